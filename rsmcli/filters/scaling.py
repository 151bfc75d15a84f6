"""Shrink each channel until its speckles lie on the others', and find the factors that do so."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from rsmcli.imaging.geometry import Shape, radii, reach
from rsmcli.imaging.observation import Band

_LOBES = 8
_BLOCK, _CACHED_PIXELS = 32, 2**17
_INNER_FWHM, _OUTER_FWHM = 3, 20  # where speckles are compared
_STEPS = 4
_MAX_CORRECTION = 0.02
_LEAST_LIKENESS = 0.3  # a channel whose speckles correlate less with the others' keeps its stated scale


@lru_cache(maxsize=256)
def _shrinker(size: int, zoom: float, half: int) -> list[tuple[slice, slice, np.ndarray]]:
    """What samples a row every `zoom` pixels from its star, less what would alias.

    The (2·half + 1, size) matrix is banded, so it comes in blocks, each with its rows and columns.
    """
    distance = (np.arange(size) - size // 2 - zoom * np.arange(-half, half + 1)[:, None]) / max(zoom, 1)
    weights = np.sinc(distance) * np.sinc(distance / _LOBES) ** 2 * (np.abs(distance) < _LOBES)
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), max(zoom, 1) / 2)
    blocks = []
    for rows in (slice(start, start + _BLOCK) for start in range(0, len(weights), _BLOCK)):
        used = np.flatnonzero(weights[rows].any(axis=0))
        columns = slice(used[0], used[-1] + 1) if len(used) else slice(0, 0)
        blocks.append((rows, columns, weights[rows, columns].astype(np.float32)))
    return blocks


def shrunk(images: np.ndarray, zoom: float, halves: Shape) -> np.ndarray:
    """(…, y, x) images, smaller by `zoom` about the star, out to `halves`. Surface brightness is kept."""
    (height, width), kind = images.shape[-2:], np.result_type(images, np.float32)
    flat, shape = images.reshape(-1, height, width), (2 * halves[0] + 1, 2 * halves[1] + 1)
    out = np.empty((len(flat), *shape), kind)
    for start in range(0, len(flat), count := max(_CACHED_PIXELS // (height * width), 1)):
        own = flat[start : start + count].astype(kind, copy=False)
        lower, result = (
            np.empty((len(own), shape[0], width), kind),
            out[start : start + count].reshape(-1, shape[1]),
        )
        for rows, columns, weights in _shrinker(height, zoom, halves[0]):
            np.matmul(weights, own[:, columns], out=lower[:, rows])
        for rows, columns, weights in _shrinker(width, zoom, halves[1]):
            np.matmul(lower.reshape(-1, width)[:, columns], weights.T, out=result[:, rows])
    return out.reshape(*images.shape[:-2], *shape)


def speckle_scales(bands: Sequence[Band]) -> np.ndarray:
    """By band: how much further out its speckles lie than the bluest band's.

    The wavelengths give the start, and the speckles of the mean frames correct it.
    """
    from scipy.ndimage import gaussian_filter

    stated = np.array([band.wavelength_um for band in bands])
    stated, fwhm_px = stated / stated.min(), bands[stated.argmin()].fwhm_px
    half = min(int(reach(bands[0].cube.shape[1:]) / stated.max() - fwhm_px), int(_OUTER_FWHM * fwhm_px))
    if half < (_INNER_FWHM + 2) * fwhm_px:
        return stated
    distance, (y, x) = radii((2 * half + 1,) * 2), np.ogrid[-half : half + 1, -half : half + 1]
    used = (distance > _INNER_FWHM * fwhm_px) & (distance < half)
    for band, scale in zip(bands, stated, strict=True):
        if band.blank is not None:
            used &= (
                gaussian_filter(
                    shrunk(band.blank.mean(axis=0, dtype=np.float32), scale, (half, half)), fwhm_px
                )
                < 0.02
            )
    means, scales = [band.cube.mean(axis=0) for band in bands], stated.copy()

    def speckles(mean: np.ndarray, scale: float) -> np.ndarray:
        image = shrunk(mean, scale, (half, half)).astype(float)
        fine = gaussian_filter(image, fwhm_px / 4) - gaussian_filter(image, fwhm_px / 1.5)
        return fine / np.sqrt(gaussian_filter(fine**2, 2 * fwhm_px) + 1e-300)

    for _ in range(_STEPS if used.any() else 0):
        images = np.array([*map(speckles, means, scales)])
        for number, image in enumerate(images):
            others, (down, across) = images.sum(axis=0) - image, np.gradient(image)
            # A companion does not move with the wavelength. So it fits badly here, and counts little.
            share = np.sum((image * others)[used]) / (np.sum(image[used] ** 2) or 1)
            misfit = gaussian_filter((others - share * image) ** 2, fwhm_px)
            weight = used / (misfit + 1e-3 * np.median(misfit[used]) + 1e-100) ** 0.75
            design = np.array([image, y * down + x * across]) * weight
            gain, growth = np.linalg.lstsq(design[:, used].T, (others * weight)[used])[0]
            if gain * np.linalg.norm(image * weight) > _LEAST_LIKENESS * np.linalg.norm(others * weight):
                scales[number] *= 1 + growth / gain * (1 - 1 / len(bands))
        scales *= np.exp(np.mean(np.log(stated / scales)))
        scales = np.clip(scales, stated * (1 - _MAX_CORRECTION), stated * (1 + _MAX_CORRECTION))
    return scales / scales.min()
