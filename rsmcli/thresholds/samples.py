"""Noise samples: the scores at the centres of the resolution elements of each ring."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from functools import lru_cache

import numpy as np

from rsmcli.detection.maps import ScoreMap
from rsmcli.detection.settings import has_models
from rsmcli.imaging.geometry import Shape, elements_on, rings, to_pixel, to_polar
from rsmcli.imaging.peaks import disc, local_peaks

BRIGHT_SCORE = 0.1  # from here up, the paper takes a score for a source and not for noise
MASK_FWHM = 2.0  # the radius of the disc that is left out about a source
_PEAK_QUANTILE = 0.97  # a map's lower peaks are of no use to a threshold


@dataclass(frozen=True, eq=False)
class Points:
    """Scores at some pixels of several maps."""

    score: np.ndarray
    ring: np.ndarray
    dy: np.ndarray  # from the star
    dx: np.ndarray
    map_index: np.ndarray

    def __len__(self) -> int:
        return len(self.score)

    def where(self, chosen: np.ndarray) -> "Points":
        """Some of the points."""
        return Points(*(getattr(self, key.name)[chosen] for key in fields(self)))

    def away_from(self, others: "Points", radius_px: float) -> np.ndarray:
        """Whether each point is further than `radius_px` from all the others of its own map."""
        clear = np.ones(len(self), bool)
        for dy, dx, index in zip(others.dy, others.dx, others.map_index, strict=True):
            own = slice(*np.searchsorted(self.map_index, [index, index + 1]))
            clear[own] &= np.hypot(self.dy[own] - dy, self.dx[own] - dx) > radius_px
        return clear


@dataclass(frozen=True, eq=False)
class Samples:
    """What a threshold needs of the maps of one band and combination. The maps themselves can be let go."""

    elements: Points  # the samples
    peaks: Points  # the maps' higher peaks, on whatever pixel they fall
    fwhm_px: float
    rings: range
    models_stop: int  # the first ring without the forward-model techniques, where the scores jump; or 0
    holds_snr: bool = False  # whether the log scores are an S/N, whose noise is nearly Gaussian
    is_null: tuple[bool, ...] = (False,)  # by map

    @property
    def bright_peaks(self) -> Points:
        """The peaks that the paper takes for sources."""
        return self.peaks.where(self.peaks.score >= BRIGHT_SCORE)

    def alike_rings(self, ring: int) -> range:
        """The rings that are scored by the same techniques as this one."""
        if self.models_stop not in self.rings:
            return self.rings
        return (
            range(self.rings.start, self.models_stop)
            if ring < self.models_stop
            else range(self.models_stop, self.rings.stop)
        )

    def window(self, ring: int, counts: np.ndarray, wanted: float) -> range:
        """The nearest rings that hold `wanted` things, given counts[ring] of them on each.

        It takes in rings of other techniques only if its own hold fewer than half as many.
        """
        bounds = self.alike_rings(ring)
        if counts[bounds.start : bounds.stop].sum() < wanted / 2:
            bounds = self.rings
        for half in range(len(bounds)):
            window = range(max(ring - half, bounds.start), min(ring + half + 1, bounds.stop))
            if counts[window.start : window.stop].sum() >= wanted:
                break
        return window


@lru_cache(maxsize=8)
def _element_centres(shape: Shape, mapped: range, fwhm_px: float) -> np.ndarray:
    """(sample, 2): y and x. Each ring starts a golden section further on, to see other speckles."""
    pixels, rows = rings(shape, mapped.start, mapped.stop), []
    for ring in mapped:
        count, own = int(elements_on(ring, fwhm_px)), pixels.rows(ring, ring + 1)
        pa_deg = (np.arange(count) + ring * 0.618034 % 1) * 360 / count
        rows.append(own.start + np.searchsorted(pixels.pa_deg[own], pa_deg) % (own.stop - own.start))
    return np.column_stack([pixels.y, pixels.x])[np.concatenate(rows)]


def sample_map(score_map: ScoreMap, masked: Iterable[tuple[float, float]] = ()) -> Samples:
    """One map's samples, less those about its removed sources and the `masked` ones: (sep_mas, pa_deg)."""
    scores, origin, fwhm_px = score_map.scores.copy(), score_map.origin, score_map.fwhm_px
    shape, mapped = (scores.shape[0], scores.shape[1]), score_map.rings
    places = [(sep_mas / origin.identity.pixel_scale_mas, pa_deg) for sep_mas, pa_deg in masked]
    places += [(source.radius_px, source.pa_deg) for source in origin.removed]
    for radius_px, pa_deg in () if origin.reversed else places:
        scores[disc(shape, *to_pixel(shape, radius_px, pa_deg), MASK_FWHM * fwhm_px)] = np.nan
    if (
        score_map.key.holds_snr and not origin.reversed
    ):  # a disc, or what is left of a source, is no noise either
        scores[origin.extended.mask(shape) | origin.spoiled.mask(shape)] = np.nan

    def points(y: np.ndarray, x: np.ndarray) -> Points:
        ring = to_polar(shape, y, x)[0].astype(np.int16)
        dy, dx = (y - shape[0] // 2).astype(np.int16), (x - shape[1] // 2).astype(np.int16)
        return Points(scores[y, x], ring, dy, dx, np.zeros(len(y), np.int32)).where(np.isfinite(scores[y, x]))

    pixels, high = rings(shape, mapped.start, mapped.stop), np.zeros(shape, bool)
    for ring in mapped:
        y, x = (axis[pixels.rows(ring, ring + 1)] for axis in (pixels.y, pixels.x))
        if len(known := (own := score_map.scores[y, x])[np.isfinite(own)]):
            high[y, x] = scores[y, x] >= np.quantile(known, _PEAK_QUANTILE, method="lower")
    key = score_map.key
    jumps = not key.holds_snr and any(map(has_models, key.subtractors))
    return Samples(
        points(*_element_centres(shape, mapped, fwhm_px).T),
        points(*local_peaks(scores, high, fwhm_px).T),
        fwhm_px,
        mapped,
        origin.settings.fm_outer + 1 if jumps else 0,
        key.holds_snr,
        (origin.reversed,),
    )


def pool(parts: Sequence[Samples]) -> Samples:
    """The samples of several maps as one set, in which `map_index` counts the parts."""

    def joined(sets: list[Points]) -> Points:
        columns = (np.concatenate([getattr(one, key.name) for one in sets]) for key in fields(Points)[:-1])
        return Points(*columns, np.repeat(np.arange(len(sets)), [len(one) for one in sets]))  # type: ignore[call-arg]

    return Samples(
        joined([part.elements for part in parts]),
        joined([part.peaks for part in parts]),
        float(np.median([part.fwhm_px for part in parts])),
        range(min(part.rings.start for part in parts), max(part.rings.stop for part in parts)),
        parts[0].models_stop,
        parts[0].holds_snr,
        tuple(flag for part in parts for flag in part.is_null),
    )
