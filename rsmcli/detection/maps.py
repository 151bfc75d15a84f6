"""From each band's parts to maps of the score."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np

from rsmcli.detection.chain_maps import chain_spans, score_images
from rsmcli.detection.combinations import MapKey, members
from rsmcli.detection.origin import Origin
from rsmcli.detection.parts import CHAIN, Parts, responses_in, weighted_rings
from rsmcli.detection.scores import chain_snr, from_scores, to_scores
from rsmcli.detection.settings import Settings
from rsmcli.errors import InputError
from rsmcli.evidence.combination import best_snr, combine
from rsmcli.evidence.ring_noise import on_pixels
from rsmcli.evidence.spectra import FLAT
from rsmcli.evidence.twins import without_twins
from rsmcli.filters.evidence import Evidence
from rsmcli.imaging.geometry import Shape, radii, to_pixel
from rsmcli.imaging.peaks import disc
from rsmcli.sources.analysis import OWN_FWHM

Scores = dict[MapKey, np.ndarray]
# Up to here the other parts help `tcov`. Above, no threshold needs them, and the chain's scores level off.
_HELPED_SIGMAS = 8.0
_WELL_SEEN = 0.9  # of the frames; where fewer show a pixel, the detectors judge it without the chain


@dataclass(frozen=True, eq=False)
class ScoreMap:
    """One band under one combination."""

    origin: Origin
    band: str
    combo: str
    fwhm_px: float
    scores: np.ndarray  # (y, x), from 0 to 1, in double precision; NaN where nothing is mapped

    @property
    def key(self) -> MapKey:
        """Which of its observation's maps it is."""
        return MapKey(self.band, self.combo)

    @cached_property
    def rings(self) -> range:
        """The rings that hold scores."""
        mapped = radii((self.scores.shape[0], self.scores.shape[1]))[np.isfinite(self.scores)]
        return range(int(mapped.min()), int(mapped.max()) + 1)

    @property
    def label(self) -> str:
        """Band and combination, for people."""
        return f"{self.band} {self.combo}"

    @cached_property
    def snr(self) -> np.ndarray:
        """(y, x): the scores as S/N."""
        if self.key.holds_snr:
            return from_scores(self.scores)
        shape = self.scores.shape[0], self.scores.shape[1]
        snr = chain_snr(
            self.scores, chain_spans(self.key.subtractors, self.origin.settings, shape), self.fwhm_px
        )
        for source in self.origin.removed:
            own = disc(shape, *to_pixel(shape, source.radius_px, source.pa_deg), OWN_FWHM * self.fwhm_px)
            snr[own] = from_scores(self.scores[own])
        return snr


def chain_rings(responses: Mapping[str, np.ndarray], key: MapKey, settings: Settings, shape: Shape) -> range:
    """Those on which a map needs the chain, given the parts' relative responses."""
    mapped = max((settings.rings(shape, name) for name in key.subtractors), key=len, default=range(0))
    return weighted_rings(responses_in(responses, key.detectors)[CHAIN], mapped) if key.detectors else mapped


@dataclass(frozen=True, eq=False)
class Chained:
    """One band once the chain has run, before any image is measured against the noise of its rings."""

    parts: Parts  # without the residuals
    keys: Sequence[MapKey]
    chains: Mapping[str, np.ndarray]  # by combination, for those that need the chain
    empty: Mapping[str, np.ndarray] = field(
        default_factory=dict
    )  # the same with no test planet, if these hold any

    @classmethod
    def of(
        cls,
        parts: Parts,
        combos: Sequence[str],
        settings: Settings,
        threads: int = 1,
        only: Collection[int] | None = None,
    ) -> "Chained":
        """On all rings or, if no map holds S/N, `only` some."""
        keys, chains = [MapKey(parts.band, combo) for combo in combos], dict[str, np.ndarray]()
        if parts.is_joint:
            return cls(parts, keys, chains)
        alike = defaultdict[tuple[Collection[int] | None, float], list[str]](list)
        for key in (key for key in keys if key.subtractors):
            if key.detectors:
                alike[chain_rings(parts.relative_responses, key, settings, parts.shape), _WELL_SEEN] += [
                    key.combo
                ]
            elif parts.residuals:
                alike[only and frozenset(only), 0.5] += [key.combo]
            else:
                raise InputError(f"forward models stop at ring {settings.fm_outer}, so these maps end there")
        for (scored, least_seen), own in alike.items():
            if scored is None or len(scored):
                chains |= score_images(parts.residuals, own, settings, threads, scored, least_seen)
        return cls(replace(parts, residuals=()), keys, chains)

    def snrs(self, key: MapKey, settings: Settings) -> dict[str, np.ndarray]:
        """A map's detectors and its chain, each with a spread of 1 in the noise."""
        snrs = {name: self.parts.detected[name].snr for name in key.detectors}
        if key.combo in self.chains:
            spans = chain_spans(key.subtractors, settings, self.parts.shape)
            snrs[CHAIN] = chain_snr(
                self.chains[key.combo], spans, self.parts.fwhm_px, self.empty.get(key.combo)
            )
        return snrs

    def evidence(self, key: MapKey, settings: Settings) -> Evidence:
        """One map's parts as one. About a bright source, it is what `tcov` measures with the source in."""
        parts, snrs = self.parts, self.snrs(key, settings)
        responses = responses_in(parts.relative_responses, key.detectors)
        strengths = {name: on_pixels(responses[name], parts.shape) for name in snrs}
        # The first part serves on every ring, and if it is a detector it says how high a planet stands.
        # Any other is left out where it has no strength.
        lead = next(iter(snrs))
        strengths[lead] = np.where(strengths[lead] > 0, strengths[lead], 1)
        unit = np.sqrt(parts.detected[lead].a) / strengths[lead] if key.detectors else 1
        weighed = [
            Evidence.from_snr(np.where(strengths[name] > 0, snr, np.nan), unit * strengths[name])
            for name, snr in snrs.items()
        ]
        combined = combine(weighed, settings.rings(parts.shape), parts.fwhm_px)
        return Evidence.from_snr(self.with_bright(combined.snr), np.sqrt(combined.a))

    def with_bright(self, image: np.ndarray, as_scores: bool = False) -> np.ndarray:
        """An image of the frames less their bright sources, and about each of those its measured S/N."""
        if (snr := self.parts.bright_snr) is None:
            return image
        return np.where(np.isnan(snr + image), image, to_scores(snr) if as_scores else snr)


def _has_joint(bands: Sequence[Chained], settings: Settings) -> bool:
    return settings.joint_bands and (len(bands) > 1 or bands[0].parts.is_joint)


def _summed(bands: Sequence[Chained], combo: str, settings: Settings) -> dict[str, Evidence]:
    """By band, and then for them all if that is wanted: one combination's parts, each with its weight.

    The joint S/N is that of the best spectrum, and its error that of the first one that was asked for.
    """
    singles = [band for band in bands if not band.parts.is_joint]
    found = {band.parts.band: band.evidence(MapKey(band.parts.band, combo), settings) for band in singles}
    if not _has_joint(bands, settings):
        return found
    last, fwhm_px = bands[-1].parts, float(np.mean([band.parts.fwhm_px for band in bands]))
    spectral = last.detected if last.is_joint and "tcov" in members(combo) else {}
    snrs = {name: one.snr for name, one in found.items()}
    snrs |= {name: np.fmax(one.snr, snrs.get(name, np.nan)) for name, one in spectral.items()}
    flat = combine(
        [*found.values(), *([spectral[FLAT]] if spectral else [])], settings.rings(last.shape), fwhm_px
    )
    snrs[FLAT], shaped = flat.snr, [one.name for one in settings.spectra if one.name in snrs]
    a = spectral[shaped[0]].a if shaped and shaped[0] in spectral else flat.a
    joint = Evidence.from_snr(best_snr(snrs, [FLAT, *shaped]), np.sqrt(np.where(a > 0, a, flat.a)))
    return found | {last.band if last.is_joint else MapKey.joint(found, combo).band: joint}


def evidence_of(bands: Sequence[Chained], settings: Settings) -> dict[MapKey, Evidence]:
    """Of each map that holds an S/N. One that has `tcov` in it is nowhere lower than `tcov`'s own."""
    found, summed = {}, cache(lambda combo: _summed(bands, combo, settings))
    for key in (key for key in bands[0].keys if key.detectors or _has_joint(bands, settings)):
        for band, one in summed(key.combo).items():
            if "tcov" in key.detectors and len(members(key.combo)) > 1:
                alone = summed("tcov")[band]
                snr = np.fmax(alone.snr, np.minimum(one.snr, _HELPED_SIGMAS))
                one = Evidence.from_snr(snr, np.sqrt(np.fmax(alone.a, one.a)))
            found[MapKey(band, key.combo)] = one
    return found


def _judged(snr: np.ndarray, origin: Origin, fwhm_px: float) -> np.ndarray:
    """A map without its pairs of speckles. The sources that were taken out of it have passed that test."""
    shape, rest = (snr.shape[0], snr.shape[1]), snr.copy()
    sources = origin.removed if origin.settings.remove_bright else origin.located
    for one in () if origin.null else sources:
        rest[disc(shape, *to_pixel(shape, one.radius_px, one.pa_deg), OWN_FWHM * fwhm_px)] = np.nan
    return np.where(np.isnan(rest), snr, without_twins(rest, origin.settings.rings(shape), fwhm_px))


def scores_of(bands: Sequence[Chained], origin: Origin) -> Scores:
    """Each band's scores under each combination, and then the joint ones if they are wanted.

    The last of `bands` may be the channels together.
    """
    fwhms = {band.parts.band: band.parts.fwhm_px for band in bands}
    snrs = {
        key: _judged(one.snr, origin, fwhm_of(key.band, fwhms)) if "tcov" in key.detectors else one.snr
        for key, one in evidence_of(bands, origin.settings).items()
    }
    scores = {
        key: to_scores(snrs[key]) if key.holds_snr else band.with_bright(band.chains[key.combo], True)
        for band in bands
        for key in band.keys
        if not band.parts.is_joint
    }
    return scores | {key: to_scores(snr) for key, snr in snrs.items() if key.is_joint}


def fwhm_of(band: str, fwhms: Mapping[str, float]) -> float:
    """The FWHM of a map's band; for a joint map, the mean of its bands'."""
    return fwhms.get(band, sum(fwhms.values()) / len(fwhms))


def maps_of(origin: Origin, bands: Iterable[Chained]) -> list[ScoreMap]:
    """All of an observation's maps."""
    bands = list(bands)
    fwhms, maps = {band.parts.band: band.parts.fwhm_px for band in bands}, []
    for key, image in scores_of(bands, origin).items():
        if np.isnan(image).all():
            raise InputError(
                f"band {key.band}: on the rings that are mapped, the frames are blank or hold no noise"
            )
        maps.append(ScoreMap(origin, *key, fwhm_of(key.band, fwhms), image))
    return maps
