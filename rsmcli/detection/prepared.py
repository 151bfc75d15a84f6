"""An observation that is ready to be mapped: checked, with its sources found and its parts weighed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np

from rsmcli.detection.combinations import MapKey, members
from rsmcli.detection.feasibility import check_feasible
from rsmcli.detection.maps import Chained, ScoreMap, chain_rings, maps_of
from rsmcli.detection.origin import Located, Origin, Removed, Zone
from rsmcli.detection.parts import Parts, subtracted
from rsmcli.detection.relative_responses import measure_relative_responses
from rsmcli.detection.settings import Settings
from rsmcli.evidence.nulls import Null, stretch_of, swapped
from rsmcli.evidence.scan import Scan
from rsmcli.evidence.spectra import FLAT
from rsmcli.filters import paco
from rsmcli.filters.evidence import Evidence
from rsmcli.imaging.gaps import lost_share, outside_share
from rsmcli.imaging.geometry import rings
from rsmcli.imaging.injection import Source, Spectral, add_sources
from rsmcli.imaging.observation import Band, Observation, leans_on_references
from rsmcli.imaging.peaks import disc
from rsmcli.parallel import spread
from rsmcli.sources.analysis import Analysis
from rsmcli.sources.flags import explained_pixels, extended_pixels
from rsmcli.sources.transients import transient_pixels
from rsmcli.subtraction.residuals import Residuals

_SPOILING_SIGMAS = 50.0  # left in, such a source hides others from the chain, and makes false ones
_WINGS_FWHM = 1.5
NEAR_BLANK_SHARE = 0.1
_LEFT_SIGMAS = 3.0  # a planet that any map detects stands higher than this in `tcov`'s image


class Sky(NamedTuple):
    """What injections need of one band's own maps."""

    chained: Chained
    rings: range  # that the subtractors were run on
    models: Mapping[str, np.ndarray | None]  # the forward models, by technique


@dataclass(frozen=True, eq=False)
class Prepared:
    """Every map, null and contrast curve starts here. A `band` is the number of one of its views."""

    analysis: Analysis
    settings: Settings
    known_responses: Mapping[str, np.ndarray] | None = None  # as an earlier step measured them

    @classmethod
    def of(cls, observation: Observation, settings: Settings, threads: int = 1) -> "Prepared":
        """Refuse what cannot be done; then find the sources."""
        check_feasible(observation, settings)
        mapped, spectra = settings.rings(observation.shape), settings.spectra_for(observation)
        return cls(Analysis.of(observation, mapped, spectra, threads), settings)

    @property
    def observation(self) -> Observation:
        """Whose bands are mapped one by one: where many channels go together, a few bins of them."""
        return self.analysis.views.bins.observation

    @property
    def threads(self) -> int:
        """That it may use."""
        return self.analysis.views.threads

    @property
    def n_bands(self) -> int:
        """How many are mapped one by one."""
        return len(self.analysis.views.bands)

    @property
    def names(self) -> list[str]:
        """Of the bands that have `parts`; the last may be the channels together."""
        return [view.name for view in self.analysis.views.all]

    def removed(self, band: int, only_bright: bool = False) -> list[Source]:
        """The sources that are kept out of the frames of the chain and of `paco`, as one band shows them."""
        parts = self.analysis.parts(only_bright) if self.settings.remove_bright else []
        return [one.mixed(self.analysis.views.bins.mixing).within(band) for one in parts]

    @property
    def keeps_bright(self) -> bool:
        """Whether a very bright source stays in the frames of the chain or of `paco`."""
        has_others = bool(self.settings.techniques.keys() - {"tcov"})
        return (
            has_others
            and not self.settings.remove_bright
            and bool((self.analysis.snrs >= _SPOILING_SIGMAS).any())
        )

    def _spoiled(self, extended: np.ndarray) -> np.ndarray:
        """(y, x): where a peak of the maps can only be the work of a bright source."""
        from scipy.ndimage import maximum_filter

        analysis, fwhm_px = self.analysis, self.analysis.views.fwhm_px
        if not self.keeps_bright:
            return explained_pixels(analysis, extended)
        best = np.nan_to_num([analysis.images(view)[FLAT].snr for view in range(len(self.names))]).max(axis=0)
        spoiled = maximum_filter(best, 2 * round(fwhm_px / 4) + 1) < _LEFT_SIGMAS
        for reach_fwhm, is_spoiled in ((_WINGS_FWHM, True), (0.5, False)):
            for number in np.flatnonzero(analysis.snrs.max(axis=1) >= _SPOILING_SIGMAS).tolist():
                place = analysis.sources[number].point.pixel(best.shape)
                spoiled[disc(best.shape, *place, reach_fwhm * fwhm_px)] = is_spoiled
        return spoiled

    @cached_property
    def origin(self) -> Origin:
        """That of the sky's maps."""
        analysis, observation, settings, removed = self.analysis, self.observation, self.settings, []
        for number in np.argsort(-analysis.snrs.max(axis=1)) if settings.remove_bright else ():
            if analysis.is_bright[number]:
                point = analysis.sources[number].point
                contrasts = {
                    view.name: float(np.mean(view.mixing @ point.contrasts)) for view in analysis.views.all
                }
                snrs = dict(zip(self.names, analysis.snrs[number].tolist(), strict=True))
                removed.append(Removed(point.radius_px, point.pa_deg, contrasts, snrs))
        located = [
            Located(one.point.radius_px, one.point.pa_deg, len(one.parts) > 1, analysis.spectrum(number))
            for number, one in enumerate(analysis.sources)
        ]
        is_modelled = settings.remove_bright or "tcov" in settings.techniques
        lost = np.max([lost_share(band, observation.angles_deg) for band in observation.bands], axis=0)
        lost += outside_share(observation.bluest, observation.angles_deg)
        near_blank, extended, spoiled = map(
            Zone.of, (lost > NEAR_BLANK_SHARE, knots := extended_pixels(analysis), self._spoiled(knots))
        )
        return Origin(
            observation.identity, analysis.views.observation.digest, settings, None, tuple(removed),
            near_blank, extended, spoiled, tuple(located) if is_modelled else (),
            Zone.of(transient_pixels(analysis)),
        )  # fmt: skip

    @cached_property
    def relative_responses(self) -> Mapping[str, np.ndarray]:
        """As in `Parts`."""
        if self.known_responses is not None:
            return self.known_responses
        combo = "-".join(self.settings.techniques)

        def with_planets(band: int, planets: Sequence[Source], only: range) -> Chained:
            spectral = [
                Spectral(one.radius_px, one.pa_deg, np.full(n_channels, one.contrast)) for one in planets
            ]
            return Chained.of(
                self.with_planets(band, spectral, self.settings, only), [combo], self.settings, self.threads
            )

        n_channels = len(self.analysis.views.observation.bands)
        return measure_relative_responses(self.analysis, self.settings, with_planets)

    def _paco(self, band: Band, angles_deg: np.ndarray, null: Null | None = None) -> Scan[paco.Patched]:
        mapped = self.settings.rings(self.observation.shape, "paco")
        pixels = rings(self.observation.shape, mapped.start, mapped.stop)
        matched = paco.match(band, angles_deg, mapped, self.threads)
        return Scan.of(matched, pixels, mapped, {FLAT: np.ones(1)}, null, self.threads)

    def frames(self, band: int, only_bright: bool = False, added: Sequence[Source] = ()) -> Band:
        """One band's, less the `removed` sources and with some others."""
        changes = [*(one.negated for one in self.removed(band, only_bright)), *added]
        frames = self.observation.bands[band]
        return add_sources(frames, self.observation.angles_deg, changes) if changes else frames

    def _parts(self, band: int, residuals: Sequence[Residuals], detected: Mapping[str, Evidence]) -> Parts:
        view = self.analysis.views.all[band]
        return Parts(view.name, view.fwhm_px, self.observation.shape, residuals, detected)

    def with_planets(
        self,
        band: int,
        planets: Sequence[Spectral],
        settings: Settings,
        only: range | None = None,
        model_pixels: np.ndarray | None = None,
    ) -> Parts:
        """The parts of these `settings`, with test planets in the place of the sources that were found.

        `only` and `model_pixels` are as in `subtracted`.
        """
        analysis, calibrated, threads = self.analysis, self.analysis.calibrated[band], self.threads
        detected = {}
        if "tcov" in settings.techniques:
            filtered = calibrated.view.whiten(analysis.parts(), planets, threads=threads)
            own = calibrated.significances(calibrated.scan.again(filtered, threads))
            detected = {
                name if band == self.n_bands else "tcov": analysis.framed(one) for name, one in own.items()
            }
        if band == self.n_bands or [*settings.techniques] == ["tcov"]:
            return self._parts(band, (), detected)
        frames = self.frames(band, added=[one.mixed(calibrated.view.mixing).within(0) for one in planets])
        if "paco" in settings.techniques:
            detected["paco"] = _significance(self._paco(frames, self.observation.angles_deg))
        (residuals,) = subtracted(
            frames, self.observation.angles_deg, settings, threads, (1.0,), only, model_pixels
        )
        return self._parts(band, residuals, detected)

    def _tcov(self, band: int, null: Null | None) -> dict[str, Evidence]:
        """By spectrum: of the sky, or of a null."""
        analysis, calibrated = self.analysis, self.analysis.calibrated[band]
        if null is None:
            return analysis.significance(band)
        scan = calibrated.null(null, analysis.parts())
        return {name: analysis.framed(one) for name, one in calibrated.significances(scan).items()}

    def parts(
        self,
        band: int,
        nulls: Sequence[Null | None],
        techniques: Sequence[str] = (),
        only: range | None = None,
    ) -> Iterator[Parts]:
        """One band's parts for each null, where None is the sky. No null keeps a source that was found.

        The subtractors may be run on `only` some rings.
        """
        if band == self.n_bands:
            yield from (self._parts(band, (), self._tcov(band, null)) for null in nulls)
            return
        settings, angles_deg = (
            self.settings.only(techniques or self.settings.techniques),
            self.observation.angles_deg,
        )
        has_swaps = leans_on_references(self.observation.bands[band], angles_deg)
        # The nulls that only turn the frames another way share one subtraction. So does the sky, if it can.
        keeps_faint = len(self.removed(band, only_bright=True)) < len(self.removed(band))
        for _, (*alike,) in groupby(nulls, lambda null: null if has_swaps else keeps_faint and bool(null)):
            frames, swap, patched = self.frames(band, only_bright=not alike[0]), None, None
            if has_swaps and alike[0]:
                swap = swapped(frames, angles_deg, alike[0])
            tracks = [None if swap else null for null in alike]
            if "paco" in settings.techniques:
                patched = self._paco(*(swap or (frames, angles_deg)), tracks[0])
            made = subtracted(
                *(swap or (frames, angles_deg)), settings, self.threads, [*map(stretch_of, tracks)], only
            )
            for null, track, residuals in zip(alike, tracks, made, strict=True):
                has_bright = not null and bool(self.origin.removed)
                own = self._tcov(band, null)[FLAT] if has_bright or "tcov" in settings.techniques else None
                detected = {"tcov": own} if own and "tcov" in settings.techniques else {}
                if patched:
                    detected["paco"] = _significance(
                        patched if track == tracks[0] else patched.along(track, self.threads)
                    )
                is_bright = self.analysis.views.framed(self.analysis.bright_pixels)
                bright_snr = np.where(is_bright, own.snr, np.nan) if own and has_bright else None
                yield replace(
                    self._parts(band, residuals, detected),
                    relative_responses=self.relative_responses,
                    bright_snr=bright_snr,
                )

    def maps(self, combos: Sequence[str], nulls: Sequence[Null | None] = (None,)) -> list[list[ScoreMap]]:
        """For each null, or None for the sky: a map for each band and combination."""
        origin, by_null = self.origin, zip(nulls, *self._chained(combos, nulls), strict=True)
        return spread(lambda own: maps_of(replace(origin, null=own[0]), own[1:]), by_null, self.threads)

    def skies(self, combos: Sequence[str]) -> list[Sky]:
        """By band. `maps` leaves them behind, or else they are made now."""
        if (0, *combos) not in self._skies:
            self._chained(combos, [None])
        return [self._skies[band, *combos] for band in range(len(self.names))]

    @cached_property
    def _skies(self) -> dict[tuple[object, ...], Sky]:
        return {}

    def _chained(self, combos: Sequence[str], nulls: Sequence[Null | None]) -> list[list[Chained]]:
        """By band and null."""
        # These are made now, and not by each thread.
        skies, responses, _ = self._skies, self.relative_responses, self.origin
        techniques, shape = members("-".join(combos)), self.observation.shape
        needed = [
            ring for one in combos for ring in chain_rings(responses, MapKey("", one), self.settings, shape)
        ]
        only = range(min(needed, default=0), max(needed, default=-1) + 1)

        def of_band(band: int) -> list[Chained]:
            made = []
            for null, parts in zip(nulls, self.parts(band, nulls, techniques, only), strict=True):
                made.append(Chained.of(parts, combos, self.settings, self.threads))
                if not null:
                    skies[band, *combos] = Sky(
                        made[-1], only, {one.technique: one.models for one in parts.residuals}
                    )
            return made

        return spread(of_band, range(len(self.names)), self.threads)


def _significance(scan: Scan) -> Evidence:
    """Of `paco`, whose throughput is not measured: only its weight beside `tcov` is."""
    return scan.significance(scan.scaled(FLAT), FLAT)
