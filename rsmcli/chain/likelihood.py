"""How much better a patch fits noise plus a planet than noise alone.

    q = Σ f(X − μ − δ·σ·P) / Σ f(X − μ)

These are sums of densities over the patch, not products, which is what makes the score robust.
"""

import numpy as np

from rsmcli.chain.noise import ring_noise
from rsmcli.imaging.psf import central_crop
from rsmcli.jit import inlined, kernel, padded
from rsmcli.subtraction.parameters import Parameters
from rsmcli.subtraction.residuals import Residuals

FORWARD_MODEL_BOOST = 5  # δ is multiplied by this, as forward models keep only part of the flux
_LOG2_LIMIT = 100.0  # q stays within 2^±100, and so within float32
_GAUSSIAN, _LAPLACE = np.float32(-0.5 / np.log(2)), np.float32(-np.sqrt(2) / np.log(2))
# 2^x on [−½, ½], good to 2e-7: the Taylor series of e^(x ln 2).
_C1, _C2, _C3, _C4, _C5, _C6 = np.cumprod(np.log(2) / np.arange(1, 7)).astype(np.float32)


@inlined
def _log2_density(z: np.float32, laplace: bool) -> np.float32:
    return _LAPLACE * abs(z) if laplace else _GAUSSIAN * z * z


@inlined
def _exp2(power: np.float32) -> np.float32:
    """2^power for power ≤ 0, in operations that vectorise; no smaller than 2^−125."""
    power = power if power > np.float32(-125) else np.float32(-125)
    whole = np.rint(power)
    x = power - whole
    series = np.float32(1) + x * (_C1 + x * (_C2 + x * (_C3 + x * (_C4 + x * (_C5 + x * _C6)))))
    return series * np.int32((np.int32(whole) + np.int32(127)) << np.int32(23)).view(np.float32)


@kernel
def _far_ratio(z: np.ndarray, planet: np.ndarray, laplace: bool) -> float:
    """q for a patch so far from the noise that its densities underflow."""
    top_with = top_without = np.float32(-np.inf)
    for j in range(len(z)):
        top_with = max(top_with, _log2_density(z[j] - planet[j], laplace))
        top_without = max(top_without, _log2_density(z[j], laplace))
    with_planet = without = 0.0
    for j in range(len(z)):
        with_planet += 2.0 ** float(_log2_density(z[j] - planet[j], laplace) - top_with)
        without += 2.0 ** float(_log2_density(z[j], laplace) - top_without)
    return with_planet / without * 2.0 ** min(max(float(top_with - top_without), -_LOG2_LIMIT), _LOG2_LIMIT)


@kernel
def _ratios(
    values: np.ndarray,
    rows: np.ndarray,
    mean: np.ndarray,
    scale: np.ndarray,
    models: np.ndarray,
    delta: np.float32,
    laplace: bool,
    n_frames: int,
) -> np.ndarray:
    """q as (pixel, frame). rows[pixel] are its patch's rows in the `padded` values; `scale` is 1/σ.

    models is (pixel, frame, patch pixel); with a single pixel and frame, that one model serves all.
    """
    (n_pixels, area), width = rows.shape, values.shape[1]
    out, planet = np.empty((n_pixels, n_frames), np.float32), np.zeros((area, width), np.float32)
    with_planet, without, z = (
        np.empty(width, np.float32),
        np.empty(width, np.float32),
        np.empty(area, np.float32),
    )
    for pixel in range(n_pixels):
        if pixel < len(models):
            for frame in range(n_frames):
                shown = np.uintp(min(frame, models.shape[1] - 1))
                for j in range(area):
                    planet[j, frame] = delta * models[pixel, shown, j]
        with_planet[:], without[:] = 0, 0
        for j in range(area):
            row = rows[pixel, j]
            for frame in range(width):
                deviation = (values[row, frame] - mean[pixel, frame]) * scale[pixel, frame]
                with_planet[frame] += _exp2(_log2_density(deviation - planet[j, frame], laplace))
                without[frame] += _exp2(_log2_density(deviation, laplace))
        for frame in range(n_frames):
            if scale[pixel, frame] == 0:  # a sample with no noise in it is no evidence either way
                out[pixel, frame] = 1
            elif min(with_planet[frame], without[frame]) > 1e-28:
                out[pixel, frame] = with_planet[frame] / without[frame]
            else:
                for j in range(area):
                    z[j] = (values[rows[pixel, j], frame] - mean[pixel, frame]) * scale[pixel, frame]
                out[pixel, frame] = _far_ratio(z, planet[:, frame].copy(), laplace)
    return out


def likelihood_ratios(residuals: Residuals, ring: int, parameters: Parameters) -> np.ndarray:
    """q as (pixel, frame), for the ring's pixels in order of position angle."""
    pixels, crop, delta = residuals.pixels, parameters.crop, parameters.delta
    own = pixels.rows(ring, ring + 1)
    dy, dx = np.indices((crop, crop)).reshape(2, -1) - crop // 2
    rows = pixels.row[pixels.y[own, None] + dy, pixels.x[own, None] + dx]
    if residuals.models is None:
        models = central_crop(residuals.psf, crop)[None, None]
    else:
        first, trim = int(pixels.starts[residuals.rings.start]), (residuals.models.shape[2] - crop) // 2
        models = residuals.models[
            own.start - first : own.stop - first, :, trim : trim + crop, trim : trim + crop
        ]
        delta *= FORWARD_MODEL_BOOST
    models = np.ascontiguousarray(models, np.float32).reshape(*models.shape[:2], -1)

    noise = ring_noise(residuals, ring, parameters)
    values, n_frames = padded(residuals.values[rows.min() : rows.max() + 1]), residuals.values.shape[1]
    mean, scale = np.zeros((2, len(rows), values.shape[1]), np.float32)
    mean[:, :n_frames], scale[:, :n_frames] = (
        noise.mean,
        1 / np.where(noise.sigma > 1e-37, noise.sigma, np.inf),
    )

    def ratios(laplace: bool) -> np.ndarray:
        return _ratios(values, rows - rows.min(), mean, scale, models, np.float32(delta), laplace, n_frames)

    if noise.laplace.all() or not noise.laplace.any():
        q = ratios(bool(noise.laplace.all()))
    else:
        q = np.where(noise.laplace, ratios(True), ratios(False))
    # Noise has a q below 1, so a q of 1 on blank pixels would favour a planet there.
    if (blank := residuals.values[own] == 0).any() and not blank.all():
        q[blank] = np.median(q[~blank])
    return q
