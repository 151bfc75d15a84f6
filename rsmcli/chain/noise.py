"""The mean and standard deviation of the residuals, against which a ring's patches are judged.

The sample is an annulus as wide as a patch: all of it (ST), one frame of it (FR), or the arc about a pixel
without the pixel's own surroundings (SM). Blank pixels, whose residuals are exactly 0, are no part of it.
"""

from dataclasses import dataclass

import numpy as np

from rsmcli.jit import inlined, kernel
from rsmcli.subtraction.parameters import Parameters
from rsmcli.subtraction.residuals import Residuals

# The histogram that `auto` judges: quarters of a standard deviation out to ±4, and a bin for each tail.
_BINS = 34
_EDGES = np.concatenate([[-np.inf], np.linspace(-4, 4, _BINS - 1), [np.inf]])


@dataclass(frozen=True, eq=False)
class Noise:
    """Each array broadcasts to (pixel of the ring, frame)."""

    mean: np.ndarray
    sigma: np.ndarray
    laplace: np.ndarray  # true where the density is Laplace's, false where it is Gaussian


@kernel
def _add_moments(values: np.ndarray, by_pixel: np.ndarray, by_frame: np.ndarray) -> None:
    for pixel in range(len(values)):
        total = squares = count = 0.0
        for frame in range(values.shape[1]):
            value = np.float64(values[pixel, frame])
            total += value
            squares += value * value
            count += value != 0
            by_frame[0, frame] += value
            by_frame[1, frame] += value * value
            by_frame[2, frame] += value != 0
        by_pixel[pixel, 0], by_pixel[pixel, 1], by_pixel[pixel, 2] = total, squares, count


@inlined
def _arc_rows(
    pixel: int,
    y: np.ndarray,
    x: np.ndarray,
    pa_deg: np.ndarray,
    starts: np.ndarray,
    half_arc_deg: float,
    crop: int,
    rows: np.ndarray,
) -> int:
    """Fill `rows` with the SM sample of `pixel`, from the rings that begin at `starts`; return its size."""
    count, limit = 0, min(half_arc_deg, 180.0)
    begin_deg = (pa_deg[pixel] - limit) % 360
    for ring in range(len(starts) - 1):
        first, stop = starts[ring], starts[ring + 1]
        row, high = first, stop
        while row < high:
            probe = (row + high) // 2
            row, high = (probe + 1, high) if pa_deg[probe] < begin_deg else (row, probe)
        end_deg = begin_deg + 2 * limit
        for _ in range(stop - first):
            if row == stop:
                row, end_deg = first, end_deg - 360
            if pa_deg[row] > end_deg:
                break
            rows[count] = row
            count += 4 * ((y[row] - y[pixel]) ** 2 + (x[row] - x[pixel]) ** 2) >= crop * crop
            row += 1
    return count


@kernel
def _arc_sums(
    sums: np.ndarray,
    first: int,
    stop: int,
    y: np.ndarray,
    x: np.ndarray,
    pa_deg: np.ndarray,
    starts: np.ndarray,
    half_arc_deg: float,
    crop: int,
) -> np.ndarray:
    """For each pixel from `first` to `stop`, the total over its SM sample of the rows of `sums`.

    `sums` starts at the annulus's first pixel.
    """
    out, rows = np.zeros((stop - first, sums.shape[1])), np.empty(len(sums) + 1, np.int64)
    for pixel in range(first, stop):
        count = _arc_rows(pixel, y, x, pa_deg, starts, half_arc_deg, crop, rows)
        for column in range(sums.shape[1]):
            total = 0.0
            for index in range(count):
                total += sums[rows[index] - starts[0], column]
            out[pixel - first, column] = total
    return out


@inlined
def _bin(value: float, mean: float, sigma: float) -> int:
    return int(min(max(4 * (value - mean) / max(sigma, 1e-300) + _BINS / 2, 0), _BINS - 1))


@kernel
def _frame_histograms(values: np.ndarray, mean: np.ndarray, sigma: np.ndarray) -> np.ndarray:
    counts = np.zeros((values.shape[1], _BINS))
    for pixel in range(len(values)):
        for frame in range(values.shape[1]):
            counts[frame, _bin(values[pixel, frame], mean[frame], sigma[frame])] += values[pixel, frame] != 0
    return counts


@kernel
def _arc_histograms(
    values: np.ndarray,
    mean: np.ndarray,
    sigma: np.ndarray,
    first: int,
    stop: int,
    y: np.ndarray,
    x: np.ndarray,
    pa_deg: np.ndarray,
    starts: np.ndarray,
    half_arc_deg: float,
    crop: int,
) -> np.ndarray:
    counts, rows = np.zeros((stop - first, _BINS)), np.empty(starts[-1] - starts[0] + 1, np.int64)
    for index in range(stop - first):
        for row in rows[: _arc_rows(first + index, y, x, pa_deg, starts, half_arc_deg, crop, rows)]:
            for value in values[row]:
                counts[index, _bin(value, mean[index], sigma[index])] += value != 0
    return counts


def _nearer_laplace(counts: np.ndarray) -> np.ndarray:
    """For each histogram (…, bin) of standardised values, whether Laplace's density is the nearer."""
    from scipy.special import ndtr

    shares = counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1)
    gaussian = np.diff(ndtr(_EDGES))
    laplace = np.diff(np.sign(_EDGES) * -np.expm1(-np.sqrt(2) * np.abs(_EDGES)) / 2)
    return np.abs(shares - laplace).sum(axis=-1) < np.abs(shares - gaussian).sum(axis=-1)


def ring_noise(residuals: Residuals, ring: int, parameters: Parameters) -> Noise:
    """The noise of one ring."""
    pixels, crop, n_frames = residuals.pixels, parameters.crop, residuals.values.shape[1]
    inner = max(ring - crop // 2, 0)
    annulus = residuals.values[pixels.rows(inner, ring - crop // 2 + crop)]
    by_pixel, by_frame = np.empty((len(annulus), 3)), np.zeros((3, n_frames))
    _add_moments(annulus, by_pixel, by_frame)
    if parameters.variance == "SM":
        own, starts = pixels.rows(ring, ring + 1), pixels.starts[inner : ring - crop // 2 + crop + 1]
        half_arc_deg = float(np.degrees((1.5 * crop + 2) / (ring + 0.5)))
        arcs = (own.start, own.stop, pixels.y, pixels.x, pixels.pa_deg, starts, half_arc_deg, crop)
        total, squares, count = _arc_sums(by_pixel, *arcs).T[:, :, None]
    elif parameters.variance == "FR":
        total, squares, count = by_frame[:, None]
    else:
        total, squares, count = by_pixel.sum(axis=0)[:, None, None]
    count = np.maximum(count, 1)
    mean = total / count
    sigma = np.sqrt(np.maximum(squares / count - mean**2, 0))

    laplace = np.full((1, 1), parameters.distribution == "laplace")
    if parameters.distribution == "auto" and parameters.variance == "SM":
        laplace = _nearer_laplace(_arc_histograms(residuals.values, mean.ravel(), sigma.ravel(), *arcs))[
            :, None
        ]
    elif parameters.distribution == "auto":
        counts = _frame_histograms(annulus, *(np.resize(moment, n_frames) for moment in (mean, sigma)))
        laplace = _nearer_laplace(counts if parameters.variance == "FR" else counts.sum(axis=0))
    return Noise(mean, sigma, laplace)
