"""Where a map has its peaks."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rsmcli.imaging.geometry import to_pixel


def local_peaks(image: np.ndarray, wanted: np.ndarray, radius_px: float) -> np.ndarray:
    """(peak, 2): y and x of the `wanted` pixels that are the highest within `radius_px`, highest first.

    Of equal neighbours, the first counts.
    """
    half = int(radius_px)
    offsets = np.hypot(*np.ogrid[-half : half + 1, -half : half + 1])
    padded = np.pad(np.nan_to_num(image, nan=-np.inf), half, constant_values=-np.inf)
    y, x = np.nonzero(wanted)
    around = sliding_window_view(padded, offsets.shape)[y, x][:, offsets <= radius_px]
    is_peak = around.argmax(axis=1) == around.shape[1] // 2
    return np.column_stack([y, x])[is_peak][np.argsort(-image[y, x][is_peak], kind="stable")]


def disc(shape: tuple[int, ...], y: float, x: float, radius_px: float) -> tuple[np.ndarray, np.ndarray]:
    """(y, x) of the frame's pixels within `radius_px` of a point."""
    rows, columns = (
        np.arange(max(int(middle - radius_px), 0), min(int(middle + radius_px) + 1, size))
        for middle, size in zip((y, x), shape, strict=True)
    )
    i, j = np.nonzero(np.hypot(rows[:, None] - y, columns - x) <= radius_px)
    return rows[i], columns[j]


def best_near(image: np.ndarray, radius_px: float, pa_deg: float, fwhm_px: float) -> float:
    """The highest value within half a FWHM of a place on the sky; NaN if none of that is mapped."""
    y, x = to_pixel((image.shape[0], image.shape[1]), radius_px, pa_deg)
    return float(np.fmax.reduce(image[disc(image.shape, y, x, fwhm_px / 2)], initial=np.nan))


def centroid(heights: np.ndarray, y: int, x: int, fwhm_px: float) -> tuple[float, float]:
    """The sub-pixel centre of the peak on (y, x): the mean of the upper half of it."""
    rows, columns = disc(heights.shape, y, x, fwhm_px)
    near = heights[rows, columns]
    weights = np.nan_to_num(np.maximum(near - (np.nanmax(near) + np.nanmin(near)) / 2, 0)) + 1e-300
    return float(np.average(rows, weights=weights)), float(np.average(columns, weights=weights))
