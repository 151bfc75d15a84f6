"""Split planes into bands of spatial frequency, and join them again."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import fft

from rsmcli.filters.annuli import Annulus, annuli_of
from rsmcli.filters.planes import Planes
from rsmcli.imaging.geometry import Shape, star_pixel
from rsmcli.imaging.psf import central_crop
from rsmcli.parallel import spread

BANDS = 5  # on β Pic, both three and seven do worse
_BAND_STEP = 0.275  # in cycles per FWHM; the last band is about where a PSF's power ends
_BLOCK_PIXELS = 2**17  # are transformed at a time, which the processor's cache can hold
Box = tuple[slice, slice]


def _window(band: int, frequency_fwhm: np.ndarray) -> np.ndarray:
    """The squares of these windows add up to 1, up to the middle of the last band."""
    return np.cos(np.pi / 2 * np.clip(frequency_fwhm / _BAND_STEP - band, -1, 1)).astype(np.float32)


@lru_cache(maxsize=8)
def band_powers(fwhm_px: float) -> tuple[np.ndarray, np.ndarray]:
    """(y, x), in cycles per FWHM, on a square that holds the PSF; and (band, y, x), the squared windows."""
    axis = np.fft.fftfreq(32 * round(fwhm_px))
    frequency = np.hypot(axis[:, None], axis) * fwhm_px
    return frequency, np.array([_window(band, frequency) ** 2 for band in range(BANDS)])


def psf_spectrum(psf: np.ndarray, shape: Shape) -> np.ndarray:
    """The Fourier transform of as much of the PSF as an image of this shape holds."""
    half = (min(len(psf), *shape) - 1) // 2
    padded = np.pad(central_crop(psf, 2 * half + 1), [(0, size - 2 * half - 1) for size in shape])
    return fft.fft2(np.roll(padded, (-half, -half), (0, 1)))


def in_blocks(work: Callable[[slice], None], images: np.ndarray, threads: int) -> None:
    """`work` on all of (image, y, x), a few images at a time."""
    size, count = max(_BLOCK_PIXELS // images[0].size, 1), len(images)
    spread(work, [slice(first, min(first + size, count)) for first in range(0, count, size)], threads)


def _low(spectra: np.ndarray, shape: Shape) -> np.ndarray:
    """The frequencies of a coarser grid, from (…, y, x) spectra of real images."""
    half, own = shape[0] // 2, spectra[..., : shape[1] // 2 + 1]
    return own if own.shape[-2] == shape[0] else np.concatenate([own[..., :half, :], own[..., -half:, :]], -2)


@dataclass(frozen=True, eq=False)
class FrequencyBand:
    """Some planes in one band of frequencies, on a grid that is just fine enough to hold it."""

    number: int
    images: np.ndarray  # (plane, y, x)
    annuli: dict[int, Annulus]
    sample_px2: float  # the area of one of its pixels
    window: np.ndarray

    def add_to(self, spectra: np.ndarray, threads: int) -> None:
        """Add its first images to as many spectra, through its window once more."""
        half, columns = len(self.window) // 2, self.window.shape[1]

        def add(block: slice) -> None:
            own = fft.rfft2(self.images[block], norm="forward") * self.window
            spectra[block, :half, :columns] += own[:, :half]
            spectra[block, -half:, :columns] += own[:, half:]

        in_blocks(add, self.images[: len(spectra)], threads)


def split(planes: Planes, cube: np.ndarray, box: Box, threads: int) -> Iterator[FrequencyBand]:
    """The bands of a (plane, y, x) cube that lies in this box of the planes, finest first.

    The box's sides are even, and it wraps round. Each band in turn is held in the cube's own memory.
    """
    grid, (count, *full) = planes.grid, cube.shape
    spectra = np.empty((count, full[0], full[1] // 2 + 1), np.complex64)

    def transform(block: slice) -> None:
        spectra[block] = fft.rfft2(cube[block], norm="forward")

    in_blocks(transform, cube, threads)
    frequency = np.hypot(fft.fftfreq(full[0])[:, None], fft.rfftfreq(full[1])) * grid.fwhm_px
    y0, x0 = (star - side.start for star, side in zip(star_pixel(grid.shape), box, strict=True))
    for number in reversed(range(BANDS)):
        top = ((number + 1) * _BAND_STEP + 0.15) / grid.fwhm_px
        height, width = (min(2 * fft.next_fast_len(int(top * size) + 1, real=True), size) for size in full)
        y, x = np.arange(height) * full[0] / height, np.arange(width) * full[1] / width
        usable = planes.usable[box][np.ix_(np.rint(y).astype(int), np.rint(x).astype(int))]
        band = FrequencyBand(
            number,
            cube.ravel()[: count * height * width].reshape(count, height, width),
            annuli_of(grid, np.hypot(y[:, None] - y0, x - x0), usable),
            cube[0].size / (height * width),
            _window(number, _low(frequency, (height, width))),
        )

        def fill(block: slice, band: FrequencyBand = band) -> None:
            shape = band.images.shape[1:]
            band.images[block] = fft.irfft2(_low(spectra[block], shape) * band.window, shape, norm="forward")

        in_blocks(fill, band.images, threads)
        yield band
