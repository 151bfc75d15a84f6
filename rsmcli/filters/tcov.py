"""Whiten the planes by their covariance, separately at each spatial scale, and match the PSF.

Halo, speckles and photon noise change at different rates, and live at different spatial frequencies. Each
band of frequencies gets its own inverse covariance, annulus by annulus. The sum of the derotated result is
then the best linear test for a planet in such noise. No library rule is needed: the weights already trade
the speckles that a neighbouring frame removes against the planet that it removes too.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import fft
from scipy.sparse import csr_array

from rsmcli.filters.annuli import middles_px, mix_planes
from rsmcli.filters.covariance import Covariance, CovarianceSamples, Factored, Whole
from rsmcli.filters.frequency_bands import (
    BANDS,
    Bands,
    Box,
    FrequencyBand,
    band_powers,
    in_blocks,
    psf_spectrum,
)
from rsmcli.filters.local_noise import inverse_noise_of
from rsmcli.filters.matched import Matched, overlap
from rsmcli.filters.planes import Grid, Planes
from rsmcli.imaging.blurring import correlated
from rsmcli.imaging.geometry import star_pixel
from rsmcli.imaging.injection import Spectral
from rsmcli.imaging.lanczos import add_stamps
from rsmcli.imaging.psf import central_crop
from rsmcli.parallel import spread

_PSF_FWHM = 3  # the half-width of the PSF that is matched
_BOX_FWHM = 5  # of a box about a source's track, beyond which the filter hardly spreads its light
RESOLVED = 1e-9  # of the loudest mode's variance: what single precision can tell from it


@dataclass(frozen=True, eq=False)
class Filtered(Matched):
    """`tcov`'s result, which can also put the image of a source through the same filter."""

    inverse_noise: np.ndarray  # (y, x)
    covariances: Mapping[tuple[int, int], Covariance]  # by band of frequencies and annulus

    @cached_property
    def gain(self) -> np.ndarray:
        """(y, x): the inverse noise, over the PSF's square."""
        from scipy.ndimage import grey_dilation

        square, weight = _psf(self.planes.grid).astype(float) ** 2, self.inverse_noise.astype(float) ** 2
        # The pixels beside the data are predicted so well that they count by half.
        weight += (self.planes.missing & (weight == 0)) * grey_dilation(weight, 3) / 2
        squares = correlated(weight[None], square / square.sum())[0]
        return np.sqrt(np.where(squares > 1e-12 * squares.max(), squares, 0), dtype=np.float32)

    @cached_property
    def overlaps(self) -> np.ndarray:
        """(band of frequencies, lag)"""
        frequency, windows = band_powers(self.planes.grid.fwhm_px)
        power = np.abs(psf_spectrum(_psf(self.planes.grid), frequency.shape)) ** 2 / frequency.size
        return np.array([overlap(power * window, frequency) for window in windows])

    def couplings(self, weights: csr_array) -> np.ndarray:
        """(band of frequencies, annulus, sum, channel × channel)"""
        grid = self.planes.grid
        sums = np.zeros((BANDS, len(middles_px(grid)), weights.shape[0], len(grid.zooms) ** 2), np.float32)
        for key, covariance in self.covariances.items():
            sums[key] = covariance.throughput * covariance.summed(weights)
        return sums

    def _images(self, places: np.ndarray) -> tuple[np.ndarray, Box]:
        """(place, plane, channel, y, x): a source of contrast 1 at each, levelled, in one box about all."""
        grid, (y0, x0) = self.planes.grid, star_pixel(self.planes.grid.shape)
        turned = places[:, None, None] * np.exp(-1j * np.radians(grid.angles_deg))[:, None] / grid.zooms
        y, x = y0 + turned.real, x0 - turned.imag
        rows, columns = (
            _side(axis, _BOX_FWHM * grid.fwhm_px, size) for axis, size in zip((y, x), grid.shape, strict=True)
        )
        images = np.zeros((*turned.shape, *self.inverse_noise[rows, columns].shape), np.float32)
        flat, numbers = images.reshape(-1, *images.shape[3:]), np.arange(turned.size).reshape(turned.shape)
        for channel, psf in enumerate(grid.psfs):
            track = (y[..., channel] - rows.start).ravel(), (x[..., channel] - columns.start).ravel()
            shares = np.ravel(self.passed(channel, places, grid.angles_deg))
            add_stamps(flat, _middle(psf, grid), *track, numbers[..., channel].ravel(), shares)
        images *= self.inverse_noise[rows, columns] * grid.covers[:, rows, columns]
        self.planes.bridge(images.swapaxes(1, 2), (rows, columns))
        return images, (rows, columns)

    def response(self, source: Spectral, places: np.ndarray) -> np.ndarray:
        """(channel, place): what a source adds to b, if the covariances are not learnt anew."""
        (images,), box = self._images(np.array([source.place]))
        images *= source.contrasts[:, None, None].astype(np.float32)
        cube = _filter(self.planes, self.inverse_noise, images, box, partial(_kept, self.covariances), 1)
        y0, x0 = star_pixel(self.planes.grid.shape)
        return self.read(cube, places, star_yx=(y0 - box[0].start, x0 - box[1].start))

    def information(self, places: np.ndarray, mixing: np.ndarray) -> np.ndarray:
        """(image, channel, image, channel): hᵀC⁻¹h, for (image, place) mixtures of sources of contrast 1.

        It is Fisher's matrix, as far as the model knows its own throughput.
        """
        images, box = self._images(places)
        images = np.tensordot(mixing.astype(np.float32), images, 1)
        if self.planes.missing[box].any():  # the filter meets a source as it is continued
            images = np.concatenate([images, images])
            self.planes.inpaint(images[len(mixing) :].reshape(-1, *images.shape[3:]), box)
        total = np.zeros(2 * (len(images), images.shape[2]))
        bands, flat = Bands.of(self.planes, box), images.reshape(-1, *images.shape[3:])
        for band, values in bands.split(bands.spectra(flat, 1), flat, 1):
            for number, annulus in band.annuli.by_number.items():
                if covariance := self.covariances.get((band.number, number)):
                    own = values.reshape(*images.shape[:3], -1)[..., annulus.pixels] * np.sqrt(annulus.share)
                    total += covariance.throughput * band.sample_px2 * covariance.products(own)
        return total if len(total) == len(mixing) else _positive(total[: len(mixing), :, len(mixing) :])


def _positive(products: np.ndarray) -> np.ndarray:
    """The symmetric part of (image, channel, image, channel), with no negative eigenvalue."""
    matrix = products.reshape(len(products) * products.shape[1], -1)
    scale = np.outer(*[np.sqrt(np.abs(np.diag(matrix))) + 1e-100] * 2)
    values, vectors = np.linalg.eigh((matrix + matrix.T) / 2 / scale)
    return (vectors * np.abs(values) @ vectors.T * scale).reshape(products.shape)


def _side(track: np.ndarray, margin_px: float, size: int) -> slice:
    """The pixels of one axis about a track, of a number that transforms quickly."""
    length = min(2 * fft.next_fast_len(int(np.ptp(track) / 2 + margin_px) + 1, real=True), size)
    start = int(np.clip(round((track.min() + track.max() - length) / 2), 0, size - length))
    return slice(start, start + length)


def _middle(psf: np.ndarray, grid: Grid) -> np.ndarray:
    return central_crop(psf, min(2 * int(_PSF_FWHM * grid.fwhm_px) + 1, len(psf)))


def _psf(grid: Grid) -> np.ndarray:
    """The one that is matched in all channels, with a peak of 1."""
    return _middle(np.mean(grid.psfs / grid.psfs.max(axis=(1, 2), keepdims=True), axis=0), grid)


def _kept(
    covariances: Mapping[tuple[int, int], Covariance], band: FrequencyBand, number: int, _: np.ndarray
) -> Covariance:
    return covariances[band.number, number]


def _filter(
    planes: Planes,
    inverse_noise: np.ndarray,
    levelled: np.ndarray,
    box: Box,
    covariance: Callable[[FrequencyBand, int, np.ndarray], Covariance],
    threads: int,
) -> np.ndarray:
    """Whiten and match a (plane, channel, y, x) cube that lies in this box. The result takes its memory.

    `covariance` takes a band of frequencies, the number of an annulus, and the band's values.
    """
    grid, (_, n_channels, height, width) = planes.grid, levelled.shape
    flat, n_own = levelled.reshape(-1, height, width), len(grid.angles_deg)
    planes.inpaint(flat, box)
    bands = Bands.of(planes, box)

    def mix(band: FrequencyBand, values: np.ndarray) -> None:
        numbers = [*band.annuli.by_number][::-1]
        matrices = spread(lambda number: covariance(band, number, values), numbers, threads)
        mix_planes(values, band.annuli, dict(zip(numbers, matrices, strict=True)), threads)

    spectra = bands.mixed(flat, n_own * n_channels, mix, threads)
    template = np.conj(psf_spectrum(_psf(grid), (height, width)))[:, : width // 2 + 1]
    order, matched = np.arange(len(spectra)).reshape(n_own, n_channels).T.ravel(), flat[: len(spectra)]

    weights = inverse_noise[box] * grid.covers[:, *box]

    def weigh(block: slice) -> None:
        np.multiply(
            bands.images(spectra[order[block]]), weights[order[block] % n_channels], out=matched[block]
        )

    def match(block: slice) -> None:
        own = fft.rfft2(matched[block])
        own *= template
        matched[block] = fft.irfft2(own, (height, width), overwrite_x=True)

    in_blocks(weigh, matched, threads)
    planes.share_out(cube := matched.reshape(n_channels, n_own, height, width), box)
    in_blocks(match, matched, threads)
    return cube


def whiten(
    grid: Grid, added: Sequence[Spectral] = (), threads: int = 1, resolved: float = RESOLVED
) -> Filtered:
    """Learn the covariances from the planes, with some sources `added` or taken out, and filter those planes.

    Modes are suppressed only down to a share `resolved` of the loudest one's variance.
    """
    planes, shares = grid.planes(added), band_powers(grid.fwhm_px)[1].mean(axis=(1, 2)) + 1e-12
    model = Whole if len(grid.zooms) == 1 else Factored
    covariances, white = dict[tuple[int, int], Covariance](), dict[int, float]()

    def learn(band: FrequencyBand, number: int, values: np.ndarray) -> Covariance:
        annulus = band.annuli.by_number[number]
        samples = CovarianceSamples(
            values[:, annulus.samples], annulus, float(shares[band.number]), band.sample_px2
        )
        # The finest band comes first, and tells the others the photon noise.
        covariances[band.number, number] = learnt = model.of(grid, samples, white.get(number, 0), resolved)
        white[number] = learnt.white
        return learnt

    inverse_noise, values = inverse_noise_of(planes), planes.values
    values *= inverse_noise
    cube = _filter(planes, inverse_noise, values, np.s_[0:, 0:], learn, threads)
    return Filtered(planes, cube, inverse_noise, covariances)
