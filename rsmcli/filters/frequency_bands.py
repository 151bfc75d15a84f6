"""Split planes into bands of spatial frequency, and join them again."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import fft

from rsmcli.filters.annuli import Annuli
from rsmcli.filters.planes import Grid, Planes
from rsmcli.imaging.geometry import Shape, star_pixel
from rsmcli.imaging.psf import central_crop
from rsmcli.jit import kernel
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


@dataclass(frozen=True, eq=False)
class FrequencyBand:
    """One band of frequencies, on a grid that is just fine enough to hold it."""

    number: int
    shape: Shape
    annuli: Annuli
    sample_px2: float  # the area of one of its pixels
    span: slice  # of the `Bands`' frequencies: its own…
    n_lower: int  # …of which so many lie below its middle
    places: np.ndarray  # of each, in the flat spectrum of its grid
    window: np.ndarray

    def fill(self, spectra: np.ndarray, values: np.ndarray, threads: int) -> None:
        """From (image, frequency) spectra to (image, pixel) values in this band."""
        height, width = self.shape

        def fill(block: slice) -> None:
            own = np.zeros((block.stop - block.start, height, width // 2 + 1), np.complex64)
            _scatter(spectra[block], self.span.start, self.window, self.places, own.reshape(len(own), -1))
            self.annuli.arranged(fft.irfft2(own, self.shape, norm="forward", overwrite_x=True), values[block])

        in_blocks(fill, values, threads)

    def empty(self, values: np.ndarray, spectra: np.ndarray, carried: np.ndarray, threads: int) -> np.ndarray:
        """The way back, through its window once more.

        Above its middle no coarser band reads the `spectra`. There they become the result, with what the band
        before has `carried` down. What lies below is returned, to be carried on.
        """
        lower = np.empty((len(values), self.n_lower), np.complex64)

        def empty(block: slice) -> None:
            own = fft.rfft2(self.annuli.restored(values[block], self.shape), norm="forward")
            own = own.reshape(len(own), -1).take(self.places, 1, mode="wrap")
            own *= self.window
            lower[block] = own[:, : self.n_lower]
            np.add(own[:, self.n_lower :], carried[block], out=spectra[block, self.span][:, self.n_lower :])

        in_blocks(empty, values, threads)
        return lower


@kernel
def _scatter(
    spectra: np.ndarray, start: int, window: np.ndarray, places: np.ndarray, out: np.ndarray
) -> None:
    for image in range(len(out)):
        for index in range(len(places)):
            out[image, np.uintp(places[index])] = spectra[image, np.uintp(start + index)] * window[index]


@dataclass(frozen=True, eq=False)
class Bands:
    """How images in one box of the planes are split. The box's sides are even, and it wraps round."""

    shape: Shape
    places: np.ndarray  # of the frequencies that any band holds, from the lowest up, in the flat spectrum
    each: Sequence[FrequencyBand]  # finest first

    @classmethod
    def of(cls, planes: Planes, box: Box) -> "Bands":
        """Those of the whole grid are kept with it, as they serve every filter of its planes."""
        grid, usable = planes.grid, planes.usable[box]
        if usable.shape != grid.shape:
            return cls._of(grid, usable, box)
        if cls not in grid.kept:
            grid.kept[cls] = cls._of(grid, usable, box)
        return grid.kept[cls]

    @classmethod
    def _of(cls, grid: Grid, usable: np.ndarray, box: Box) -> "Bands":
        full, each = (len(usable), usable.shape[1]), []
        frequency = np.hypot(fft.fftfreq(full[0])[:, None], fft.rfftfreq(full[1])).ravel() * grid.fwhm_px
        zone = (frequency / _BAND_STEP).astype(np.int8)
        places = np.argsort(zone, kind="stable")
        starts = np.searchsorted(zone[places], range(-1, BANDS + 1))
        rows, columns = np.divmod(places, full[1] // 2 + 1)
        rows = np.where(rows < full[0] // 2, rows, rows - full[0])
        y0, x0 = (star - side.start for star, side in zip(star_pixel(grid.shape), box, strict=True))
        for number in reversed(range(BANDS)):
            top = ((number + 1) * _BAND_STEP + 0.15) / grid.fwhm_px
            height, width = (
                min(2 * fft.next_fast_len(int(top * size) + 1, real=True), size) for size in full
            )
            y, x = np.arange(height) * full[0] / height, np.arange(width) * full[1] / width
            own = usable[np.ix_(np.rint(y).astype(int), np.rint(x).astype(int))]
            span = slice(int(starts[number]), int(starts[number + 2]))
            each.append(
                FrequencyBand(
                    number,
                    (height, width),
                    Annuli.of(grid, np.hypot(y[:, None] - y0, x - x0), own),
                    usable.size / (height * width),
                    span,
                    int(starts[number + 1] - starts[number]),
                    rows[span] % height * (width // 2 + 1) + columns[span],
                    _window(number, frequency[places[span]]),
                )
            )
        return cls(full, places[: starts[-1]], each)

    def spectra(self, cube: np.ndarray, threads: int) -> np.ndarray:
        """(image, y, x) → (image, frequency)"""
        spectra = np.empty((len(cube), len(self.places)), np.complex64)

        def transform(block: slice) -> None:
            own = fft.rfft2(cube[block], norm="forward")
            own.reshape(len(own), -1).take(self.places, 1, spectra[block], "wrap")

        in_blocks(transform, cube, threads)
        return spectra

    def images(self, spectra: np.ndarray) -> np.ndarray:
        """(image, frequency) → (image, y, x)"""
        own = np.zeros((len(spectra), self.shape[0], self.shape[1] // 2 + 1), np.complex64)
        _scatter(spectra, 0, np.ones(len(self.places), np.float32), self.places, own.reshape(len(own), -1))
        return fft.irfft2(own, self.shape, norm="forward", overwrite_x=True)

    def split(
        self, spectra: np.ndarray, memory: np.ndarray, threads: int
    ) -> Iterator[tuple[FrequencyBand, np.ndarray]]:
        """Each band in turn, with its (image, pixel) values, which are held in the `memory` of the images."""
        for band in self.each:
            values = memory.ravel()[: len(spectra) * len(band.annuli.order)].reshape(len(spectra), -1)
            band.fill(spectra, values, threads)
            yield band, values

    def mixed(
        self, cube: np.ndarray, count: int, mix: Callable[[FrequencyBand, np.ndarray], None], threads: int
    ) -> np.ndarray:
        """The spectra of a cube's first `count` images, once `mix` has changed each band. It is lost."""
        spectra, carried = self.spectra(cube, threads), np.zeros((count, 1), np.complex64)
        for band, values in self.split(spectra, cube, threads):
            mix(band, values)
            carried = band.empty(values[:count], spectra, carried, threads)
        return spectra[:count]
