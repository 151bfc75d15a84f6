"""`paco`'s filter: each patch's shrunk covariance over the frames, solved for the PSF.

Neighbouring patches share nearly all their pairs of pixels, so each pair's product is made once. And many
patches are solved side by side, so that the loops vectorise.
"""

import numpy as np

from rsmcli.jit import kernel
from rsmcli.parallel import spread

_LANES = 64  # patches that are solved side by side
_TASK_HEIGHTS = 4  # of a patch: the products are made twice over one such height, where two tasks meet


@kernel
def _products(series: np.ndarray, lags: np.ndarray) -> np.ndarray:
    """(pixel, lag): each series times a later one."""
    out = np.zeros((len(series), len(lags)), np.float32)
    for pixel in range(len(series)):
        for index in range(len(lags)):
            other, total = np.uintp(min(pixel + lags[index], len(series) - 1)), np.float32(0)
            for t in range(series.shape[1]):
                total += series[pixel, t] * series[other, t]
            out[pixel, index] = total
    return out


@kernel
def _shrink(
    products: np.ndarray, centres: np.ndarray, pairs: np.ndarray, n_frames: int, out: np.ndarray
) -> None:
    """out[i, j ≤ i, patch]: the scatter, shrunk to its diagonal by the share with the least expected error.

    It is 0 for a patch with no noise. `pairs` are the flat places of those products, from the centre's own.
    """
    size, flat, sums = len(pairs), products.ravel(), np.zeros((3, out.shape[2]))
    trace, diagonal, beside, starts = sums[0], sums[1], sums[2], centres * products.shape[1]
    for i in range(size):
        for j in range(i + 1):
            pair, squares = pairs[i, j], diagonal if i == j else beside
            for lane in range(len(centres)):
                out[i, j, lane] = flat[np.uintp(starts[lane] + pair)]
            for lane in range(len(centres)):
                squares[lane] += np.float64(out[i, j, lane]) ** 2
        for lane in range(len(centres)):
            trace[lane] += out[i, i, lane]
    kept = np.zeros(len(centres), np.float32)
    for lane in range(len(centres)):
        share = (2 * beside[lane] + trace[lane] ** 2 - diagonal[lane]) / (2 * (n_frames + 1) * beside[lane])
        kept[lane] = 1 - min(max(share, 1e-3), 1) if beside[lane] else 0
    for i in range(size):
        for j in range(i):
            for lane in range(len(centres)):
                out[i, j, lane] *= kept[lane]
        for lane in range(len(centres)):
            out[i, i, lane] *= beside[lane] > 0


@kernel
def _solve(factor: np.ndarray, psf: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(C⁻¹·psf, psfᵀ·C⁻¹·psf) for each C along the last axis, whose place is taken by Cholesky's factor."""
    size, _, count = factor.shape
    weights, power = np.empty((size, count), np.float32), np.zeros(count, np.float32)
    total, ridge = np.empty(count, np.float32), np.full(count, 1e-30, np.float32)
    for i in range(size):
        for lane in range(count):
            ridge[lane] += np.float32(1e-6 / size) * factor[i, i, lane]
            # A blank pixel has no variance, and shows nothing of a planet.
            weights[i, lane] = psf[i] * np.float32(factor[i, i, lane] > 0)
    for i in range(size):
        for j in range(i + 1):
            for lane in range(count):
                total[lane] = factor[i, j, lane]
            for k in range(0, j - 1, 2):
                for lane in range(count):
                    total[lane] -= (
                        factor[i, k, lane] * factor[j, k, lane]
                        + factor[i, k + 1, lane] * factor[j, k + 1, lane]
                    )
            for k in range(j - j % 2, j):
                for lane in range(count):
                    total[lane] -= factor[i, k, lane] * factor[j, k, lane]
            if j < i:
                for lane in range(count):
                    factor[i, j, lane] = total[lane] * factor[j, j, lane]
                for lane in range(count):
                    weights[i, lane] -= factor[i, j, lane] * weights[j, lane]
        for lane in range(count):  # the diagonal holds its reciprocals
            factor[i, i, lane] = np.float32(1) / np.sqrt(total[lane] + ridge[lane])
            weights[i, lane] *= factor[i, i, lane]
            power[lane] += weights[i, lane] ** 2
    for i in range(size - 1, -1, -1):
        for lane in range(count):
            total[lane] = weights[i, lane] = weights[i, lane] * factor[i, i, lane]
        for k in range(i):
            for lane in range(count):
                weights[k, lane] -= factor[i, k, lane] * total[lane]
    return weights, power


@kernel
def _weigh(
    series: np.ndarray, centres: np.ndarray, offsets: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    for lane in range(len(centres)):
        centre = np.uintp(centres[lane])
        for i in range(len(offsets)):
            pixel, weight = np.uintp(centres[lane] + offsets[i]), weights[i, lane]
            for t in range(series.shape[1]):
                out[centre, t] += weight * series[pixel, t]


def match_patches(
    series: np.ndarray, centres: np.ndarray, offsets: np.ndarray, psf: np.ndarray, threads: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """(psfᵀ·C⁻¹·patch in each frame, √(psfᵀ·C⁻¹·psf)) on each centre of (pixel, frame) series of zero mean.

    C is the covariance of the patch at these `offsets`. Both they and the centres are flat, and ascend.
    """
    out, gain = np.zeros_like(series), np.zeros(len(series), np.float32)
    lags, which = np.unique(np.abs(offsets[:, None] - offsets), return_inverse=True)
    pairs = (offsets - offsets[0]) * len(lags) + which.reshape(len(offsets), -1)

    def match(block: np.ndarray) -> None:
        products = _products(series[block[0] + offsets[0] : block[-1] + offsets[-1] + 1], lags)
        factor = np.zeros((len(offsets), len(offsets), _LANES), np.float32)
        for start in range(0, len(block), _LANES):
            own = block[start : start + _LANES]
            factor[..., len(own) :] = 0
            _shrink(products, own - block[0], pairs, series.shape[1], factor)
            weights, power = _solve(factor, psf)
            gain[own] = np.sqrt(power[: len(own)])
            _weigh(series, own, offsets, weights, out)

    tasks = (centres - centres[0]) // (_TASK_HEIGHTS * (lags[-1] + _LANES))
    spread(match, np.split(centres, np.flatnonzero(np.diff(tasks)) + 1), threads)
    return out, gain
