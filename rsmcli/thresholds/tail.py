"""Our calibrated threshold: one tail, shared by all rings.

A map of significance is nearly Gaussian as it stands. A sample's height is −ln of a Gaussian's chance to
exceed it, so that the heights of Gaussian noise fall off exponentially, with a width of 1. The fit need only
find how much wider the tail is, and a prior carries a field with few samples.

The chain's own log scores are first standardised by a location and a scale that are smoothed with radius,
and get a generalised Pareto tail. Real sources would fatten it, so the very highest samples count only as
"at least this high", and the surroundings of peaks that no such tail explains are left out.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_ndtr, ndtri, ndtri_exp

from rsmcli.detection.scores import SLOPE, ZERO, from_scores, log_odds
from rsmcli.errors import InputError
from rsmcli.imaging.geometry import elements_on
from rsmcli.options.common import PSFSUB
from rsmcli.options.searching import Detecting, Searching
from rsmcli.thresholds.curve import ThresholdCurve
from rsmcli.thresholds.samples import MASK_FWHM, Points, Samples

LOWEST_FAP = 1e-10  # no lower one is known; it stands for all of them
_MIN_SAMPLES = 100  # of the chain's scores
_TAIL_SHARE = 0.05
_MAX_TAIL_SAMPLES = 4000  # with more samples than this, the fit moves further out into the tail
_CENSORED = 12
_SCALE_QUANTILE = 0.9
_SMOOTHING_SAMPLES = 3000  # how many samples stand behind each ring's location and scale
_SHAPE_PRIOR = 0.05  # the standard deviation of a prior on the shape, about the exponential tail's 0
_SHAPES = np.linspace(-0.2, 0.4, 61)[:, None]
_WIDTHS = np.geomspace(0.4, 2.5, 121)  # as multiples of the mean excess
_BINS, _SECTORS, _RESAMPLES = 40, 12, 200
_SOURCE_ODDS = 0.01  # a peak is a source if fewer samples than this are expected as high
_VERIFYING_SAMPLES = 20
# Of a map of significance: its tail starts at so many σ, or where so many samples of Gaussian noise are left.
_START_SIGMAS, _START_SAMPLES = 2.0, 200
# The usual width, on two simulators and β Pic, and how many samples of a tail that is worth.
_PRIOR_WIDTH, _PRIOR_SAMPLES = 1.2, 15
_SOURCE_SIGMAS = 5.0  # a higher peak of the sky may be a source, and a higher sample counts as this high
_WIDEST = 2.0  # which keeps the default threshold to about 10σ, whatever a bright source leaves in the nulls
# A wider tail than usual is that of single speckles, whose light is distributed exponentially.
# Its shape grows by so much with its width. Tuned on `rsm simulate`.
_BEND = 0.15


def _survival(excess: np.ndarray, shape: np.ndarray, width: np.ndarray) -> np.ndarray:
    shape = np.where(np.abs(shape) < 1e-9, 1e-9, shape)
    return np.exp(-np.log(np.maximum(1 + shape * excess / width, 1e-300)) / shape)


@dataclass(frozen=True, eq=False)
class _Tail:
    """A share of the samples lies above `start`, and falls off from there. Resamples follow the best fit."""

    start: float
    share: np.ndarray
    shape: np.ndarray
    width: np.ndarray

    def levels(self, fap: float) -> np.ndarray:
        shape = np.where(np.abs(self.shape) < 1e-9, 1e-9, self.shape)
        return self.start + self.width * np.expm1(shape * np.log(self.share / fap)) / shape


def _smoothed(samples: Samples, by_ring: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """A local straight line in log radius through the rings' values, weighted by their samples."""
    smooth = np.full(len(by_ring), np.nan)
    for ring in samples.rings:
        half = max(len(samples.window(ring, counts, _SMOOTHING_SAMPLES)) / 2, 1.0)
        near = np.array(
            [other for other in samples.alike_rings(ring) if counts[other]] or np.flatnonzero(counts)
        )
        weights = np.sqrt(counts[near]) * np.exp(-(((near - ring) / half) ** 2)) + 1e-9
        line = np.column_stack([weights, weights * np.log(near / ring)])
        smooth[ring] = np.linalg.lstsq(line, weights * by_ring[near], rcond=1e-6)[0][0]
    return smooth


def _standards(samples: Samples, noise: Points) -> tuple[np.ndarray, np.ndarray]:
    """By ring: the median log score, and how far above it the 90th percentile lies."""
    counts = np.bincount(noise.ring, minlength=samples.rings.stop)
    groups = np.split(np.log(noise.score[np.argsort(noise.ring, kind="stable")]), np.cumsum(counts)[:-1])
    middle, upper = np.transpose(
        [np.quantile(g, [0.5, _SCALE_QUANTILE], method="weibull") if len(g) else (0, 1) for g in groups]
    )
    scale = np.exp(_smoothed(samples, np.log(np.maximum(upper - middle, 1e-3)), counts))
    return _smoothed(samples, middle, counts), scale


def _fit(noise: Points, heights: np.ndarray, fwhm_px: float) -> _Tail:
    """The binned, censored likelihood on a grid; resampling whole sectors of maps gives its uncertainty."""
    ranked = np.sort(heights)[::-1]
    start, top = (
        ranked[min(int(_TAIL_SHARE * len(ranked)), _MAX_TAIL_SAMPLES)],
        ranked[min(_CENSORED, len(ranked) // 80)],
    )
    if top <= start:
        raise InputError("the highest scores are all equal; the frames hold no noise")
    inside = heights > start
    edges = np.append(np.linspace(0, top - start, _BINS), np.inf)
    sector = (np.arctan2(noise.dy, noise.dx) / (2 * np.pi) % 1 * _SECTORS).astype(int) % _SECTORS
    block = noise.map_index * _SECTORS + sector
    counts = np.zeros((block.max() + 1, _BINS))
    np.add.at(counts, (block[inside], np.searchsorted(edges, heights[inside] - start) - 1), 1)

    draws = np.random.default_rng(0).poisson(1.0, (_RESAMPLES, len(counts)))
    weights = np.vstack([np.ones(len(counts)), draws])
    shapes, widths = (grid.ravel() for grid in np.broadcast_arrays(_SHAPES, _WIDTHS))
    widths = widths * (np.minimum(heights[inside], top) - start).mean()
    above = np.vstack([_survival(edges[:-1, None], shapes, widths), np.zeros(len(shapes))])
    # Rings a pixel apart see the same speckles, so about half a FWHM of samples are worth one.
    log_posterior = (
        weights @ counts @ np.log(np.maximum(-np.diff(above, axis=0), 1e-300)) / max(fwhm_px / 2, 1)
    )
    best = np.argmax(log_posterior - (shapes / _SHAPE_PRIOR) ** 2 / 2, axis=1)
    share = (weights @ counts.sum(axis=1) + 1e-9) / (weights @ np.bincount(block) + 1e-9)
    return _Tail(float(start), share, shapes[best], widths[best])


def _widened(heights: np.ndarray, fwhm_px: float) -> _Tail:
    """A tail that is no narrower than a Gaussian's. No one sample can widen it by much."""
    start, top = -log_ndtr(-np.array([_START_SIGMAS, _SOURCE_SIGMAS]))
    start = min(max(start, np.log(max(len(heights), 1) / _START_SAMPLES)), top - 5)
    # Rings a pixel apart see the same speckles, so about half a FWHM of samples are worth one.
    excess, prior = heights[heights > start].clip(max=top) - start, _PRIOR_SAMPLES * max(fwhm_px / 2, 1)
    share = (len(excess) + prior) / (len(heights) + prior * np.exp(start))
    width = (excess.sum() + prior * _PRIOR_WIDTH) / (np.count_nonzero(excess < top - start) + prior)
    error = (_PRIOR_SAMPLES * (1 + len(excess) / prior)) ** -0.5
    widths = (width * (1 + error * np.append(0, ndtri(np.linspace(0.01, 0.99, 99))))).clip(1, _WIDEST)
    return _Tail(float(start), np.full(len(widths), share), _BEND * (widths - _PRIOR_WIDTH).clip(0), widths)


@dataclass(frozen=True, eq=False)
class _Fitted:
    """The noise away from some peaks, and the tail that it has."""

    noise: Points
    location: np.ndarray
    scale: np.ndarray
    tail: _Tail
    gaussian: bool

    @classmethod
    def without(cls, samples: Samples, left_out: np.ndarray) -> "_Fitted":
        clear = samples.elements.away_from(samples.peaks.where(left_out), MASK_FWHM * samples.fwhm_px)
        noise = samples.elements.where(clear)
        if samples.holds_snr:
            location, scale = np.outer([ZERO, SLOPE * ndtri(_SCALE_QUANTILE)], np.ones(samples.rings.stop))
        elif len(noise) < _MIN_SAMPLES:
            raise InputError(
                f"{len(noise)} noise samples are too few for {Searching.model('tail')}, which needs "
                f"{_MIN_SAMPLES}; add null maps ({PSFSUB(Detecting.nulls(...))}) or other observations, or "
                "map more rings"
            )
        else:
            location, scale = _standards(samples, noise)
        heights = _heights(noise.score, location[noise.ring], scale[noise.ring], samples.holds_snr)
        tail = (
            _widened(heights, samples.fwhm_px) if samples.holds_snr else _fit(noise, heights, samples.fwhm_px)
        )
        return cls(noise, location, scale, tail, samples.holds_snr)

    def heights(self, points: Points) -> np.ndarray:
        return _heights(points.score, self.location[points.ring], self.scale[points.ring], self.gaussian)

    def unexplained(self, peaks: Points) -> np.ndarray:
        return self.heights(peaks) > self.tail.levels(_SOURCE_ODDS / len(self.noise))[0]

    def scores(self, height: float, rings: np.ndarray) -> np.ndarray:
        """The inverse of `heights`."""
        standard = -ndtri_exp(-height) / ndtri(_SCALE_QUANTILE) if self.gaussian else height
        logs = self.location[rings] + self.scale[rings] * standard
        return expit(logs) if self.gaussian else np.exp(np.minimum(logs, 700))


def _heights(scores: np.ndarray, location: np.ndarray, scale: np.ndarray, gaussian: bool) -> np.ndarray:
    standard = ((log_odds(scores) if gaussian else np.log(scores)) - location) / scale
    return -log_ndtr(-ndtri(_SCALE_QUANTILE) * standard) if gaussian else standard


def _fit_without_sources(samples: Samples) -> tuple[_Fitted, np.ndarray]:
    """The fit, and which peaks it takes for sources. A null's peaks are the noise's own."""
    is_source, is_sky = (
        np.zeros(len(samples.peaks), bool),
        ~np.array(samples.is_null)[samples.peaks.map_index],
    )
    if samples.holds_snr:
        is_source = is_sky & (from_scores(samples.peaks.score) > _SOURCE_SIGMAS)
        is_source &= _Fitted.without(samples, is_source).unexplained(samples.peaks)
        return _Fitted.without(samples, is_source), is_source
    fitted = _Fitted.without(samples, is_source)
    # Together, sources can fatten the tail until it explains them. So the peaks that stand out even from a
    # Gumbel law, which is as skewed as these maps get, are judged by a fit that has not seen them.
    middle, upper = -np.log(-np.log([0.5, _SCALE_QUANTILE]))
    suspects = is_sky & (
        fitted.heights(samples.peaks) > (np.log(len(fitted.noise)) - middle) / (upper - middle)
    )
    judge = _Fitted.without(samples, suspects) if suspects.any() else fitted
    while (found := judge.unexplained(samples.peaks) & ~is_source).any():
        is_source |= found
        judge = fitted = _Fitted.without(samples, is_source)
    return fitted, is_source


def tail_thresholds(samples: Samples, fap: float) -> tuple[ThresholdCurve, Points]:
    """The thresholds, and the peaks that were taken for sources and left out."""
    if fap > _TAIL_SHARE:
        raise InputError(
            f"{Searching.model('tail')} describes the top {_TAIL_SHARE:.0%} of the noise; lower "
            f"{Searching.fap}"
        )
    fitted, is_source = _fit_without_sources(samples)
    noise, tail = fitted.noise, fitted.tail
    heights, peaks = fitted.heights(noise), fitted.heights(samples.peaks)
    rings, levels = np.array(samples.rings), tail.levels(fap)
    location, scale = fitted.location[rings], fitted.scale[rings]
    best, low, high = (
        fitted.scores(level, rings) for level in (levels[0], *np.quantile(levels[1:], [0.16, 0.84]))
    )
    # A search looks at every pixel, so it meets more peaks than the samples alone would tell. Their ratio is
    # measured where both are common; in a smooth random field it grows as the square of the height in σ.
    peaks_per_sample = samples.fwhm_px
    if (count := min(max(len(noise) // 1000, 60), len(noise) // 100)) >= 10:
        measured = np.count_nonzero(peaks[~is_source] >= np.sort(heights)[-count]) / count
        peaks_per_sample = min(measured * (ndtri(fap) / ndtri(count / len(noise))) ** 2, samples.fwhm_px)
    shared = {
        "n_samples": len(noise),
        "verified_fap": _verified_fap(tail, heights),
        "expected_false": fap * peaks_per_sample * elements_on(rings, samples.fwhm_px).sum(),
        "tail_start": tail.start,
        "tail_share": tail.share[0],
        "tail_shape": tail.shape[0],
        "tail_width": tail.width[0],
        "tail_gaussian": float(fitted.gaussian),
    }
    columns = {"threshold_low": low, "threshold_high": high, "location": location, "scale": scale}
    columns |= {name: np.full(len(rings), value) for name, value in shared.items()}
    return ThresholdCurve("tail", fap, rings, best, columns), samples.peaks.where(is_source)


def _verified_fap(tail: _Tail, heights: np.ndarray) -> float:
    """The lowest FAP down to which enough samples exceed the fit, within a factor 2 of its prediction."""
    verified = fap = float(tail.share[0])
    while (fap := fap / 1.25) * len(heights) >= _VERIFYING_SAMPLES:
        if not 0.5 <= np.mean(heights > tail.levels(fap)[0]) / fap <= 2:
            break
        verified = fap
    return verified


def tail_fap(curve: ThresholdCurve, ring: np.ndarray, score: np.ndarray) -> np.ndarray:
    """The chance that a resolution element of noise scores higher. Inside the tail's start, its share."""
    gaussian = "tail_gaussian" in curve.columns and bool(curve.columns["tail_gaussian"][0])
    height = _heights(score, curve.at(ring, "location"), curve.at(ring, "scale"), gaussian)
    start, share, shape, width = (
        curve.at(ring, f"tail_{key}") for key in ("start", "share", "shape", "width")
    )
    return np.maximum(
        share * _survival(np.maximum(height - start, 0), shape, width), min(LOWEST_FAP, curve.fap)
    )
