"""Smooth many planes at once: by a Gaussian, in loops that vectorise, or by any stamp."""

import numpy as np

from rsmcli.jit import kernel


@kernel
def _blur(padded: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    down = np.empty(padded.shape[2], np.float32)
    for plane in range(len(out)):
        for y in range(out.shape[1]):
            down[:] = 0
            for tap in range(len(weights)):
                for x in range(len(down)):
                    down[x] += weights[tap] * padded[plane, y + tap, x]
            for tap in range(len(weights)):
                for x in range(out.shape[2]):
                    out[plane, y, x] += weights[tap] * down[np.uintp(x + tap)]


def blurred(cube: np.ndarray, sigma_px: float, truncate: float = 4) -> np.ndarray:
    """(plane, y, x), in single precision. Each plane is mirrored at its edges."""
    half = int(truncate * sigma_px + 0.5)
    weights, out = (
        np.exp(-((np.arange(-half, half + 1) / sigma_px) ** 2) / 2),
        np.zeros(cube.shape, np.float32),
    )
    padded = np.pad(cube.astype(np.float32, copy=False), ((0, 0), (half, half), (half, half)), "symmetric")
    _blur(padded, (weights / weights.sum()).astype(np.float32), out)
    return out


def correlated(images: np.ndarray, stamp: np.ndarray) -> np.ndarray:
    """(image, y, x): each image's overlap with an odd square stamp on each pixel, in their precision."""
    from scipy import fft

    half, (_, height, width) = len(stamp) // 2, images.shape
    full = [fft.next_fast_len(max(size + half, len(stamp)), real=True) for size in (height, width)]
    spectrum, out = fft.rfft2(stamp[::-1, ::-1].astype(images.dtype), full), np.empty_like(images)
    for image, result in zip(images, out, strict=True):
        whole = fft.irfft2(fft.rfft2(image, full) * spectrum, full)
        result[:] = whole[half : half + height, half : half + width]
    return out
