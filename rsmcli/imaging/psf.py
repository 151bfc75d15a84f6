"""The image of the unocculted star: its centre, width and flux."""

import numpy as np

from rsmcli.errors import InputError, warn
from rsmcli.imaging.geometry import radii, reach
from rsmcli.imaging.lanczos import cut_out
from rsmcli.imaging.mending import mend
from rsmcli.imaging.observation import Band

MIN_SIZE_PX = 5
MAX_SIZE_PX = 101  # wings further out are cut off
_APERTURE_SUBSAMPLES = 64
_HALO_FROM_FWHM = 3
_HALO_FRAMES = 5
_MIN_PEAK_OVER_HALO = 3  # that far out, a star's own light is a few per cent of its peak, even in bad seeing


def centre_psf(image: np.ndarray) -> tuple[np.ndarray, float]:
    """The PSF on an odd square grid with its peak on the middle pixel, and its FWHM in pixels."""
    image, blank = mend(image)
    y, x, fwhm_px = _fit_gaussian(image)
    blank_y, blank_x = np.nonzero(blank)
    if (np.hypot(blank_y - y, blank_x - x) < fwhm_px).any():
        raise InputError("the PSF has a patch of NaN in its core, so its flux is unknown; give a whole one")
    half = min(round(y), round(x), image.shape[0] - 1 - round(y), image.shape[1] - 1 - round(x))
    if 2 * half + 1 < max(MIN_SIZE_PX, 1.5 * fwhm_px):
        raise InputError("the star is at the very edge of the PSF image; give a wider cut-out")
    # A Gaussian is within 5% of its peak over 0.06 FWHM², or on four pixels if it falls between them.
    if np.count_nonzero(image >= 0.95 * image.max()) > max(4, 0.15 * fwhm_px**2):
        warn("the PSF has a flat top: if it is saturated, its FWHM and every contrast are wrong")
    size = min(2 * half + 1, MAX_SIZE_PX)
    psf = cut_out(image, y, x, (size, size))
    # The Gaussian has no constant term: a sky of 3% of the peak widens it by 6%.
    far = psf[radii((size, size)) > 2.5 * fwhm_px]
    if far.size and abs(np.median(far)) > 0.02 * psf.max():
        warn("the PSF's background is not zero, which biases its FWHM and every contrast; subtract the sky")
    return psf, fwhm_px


def combine_exposures(exposures: np.ndarray) -> tuple[np.ndarray, float]:
    """`centre_psf` for a stack (exposure, y, x), in which the star may move or be absent."""
    centred, failures = [], []
    for exposure in exposures:
        try:
            centred.append(centre_psf(exposure))
        except InputError as error:
            failures.append(error)
    if len(failures) > len(centred):
        raise failures[0]
    if failures:
        warn(f"left out {len(failures)} of the PSF's {len(exposures)} exposures, which show no usable star")
    if len(centred) == 1:
        return centred[0]
    size = min(len(psf) for psf, _ in centred)
    median = np.median([central_crop(psf, size) for psf, _ in centred], axis=0)
    return median, _fit_gaussian(median)[2]


def _fit_gaussian(image: np.ndarray) -> tuple[float, float, float]:
    """(y, x, FWHM) of the core, fitted as vip-hci does: by an elliptical Gaussian, on about 2.5 FWHM."""
    from scipy import ndimage
    from scipy.optimize import least_squares

    if min(image.shape) < MIN_SIZE_PX or image.max() <= max(np.median(image), 0):
        raise InputError("the PSF image shows no star; give the unocculted star, at least 5 px across")
    scaled = image.astype(float) / image.max()
    # The median filter keeps a hot pixel from being taken for the star.
    smooth = ndimage.median_filter(scaled, 3)
    y, x = np.unravel_index(np.argmax(ndimage.uniform_filter(smooth, 3)), image.shape)
    blobs, _ = ndimage.label(smooth >= smooth[y, x] / 2)
    guess = 2 * np.sqrt(np.count_nonzero(blobs == blobs[y, x]) / np.pi)
    half = max(round(1.2 * guess), 3)
    top, left = max(int(y) - half, 0), max(int(x) - half, 0)
    window = scaled[top : y + half + 1, left : x + half + 1]
    places = np.arange(window.shape[1]) + left + 1j * (np.arange(len(window))[:, None] + top)

    def misfit(values: np.ndarray) -> np.ndarray:
        height, x, y, long, short, angle = values
        offsets = (places - complex(x, y)) * np.exp(-1j * angle)
        return (height * 16 ** -((offsets.real / long) ** 2 + (offsets.imag / short) ** 2) - window).ravel()

    fit = least_squares(misfit, [np.ptp(window), x, y, 1.05 * guess, 0.95 * guess, 0.3], method="lm")
    if not (fit.success and 1 <= (fwhm_px := float(np.abs(fit.x[3:5]).mean())) < min(image.shape)):
        raise InputError("no Gaussian fits the PSF image; give the unocculted star, sky-subtracted")
    return float(fit.x[2]), float(fit.x[1]), fwhm_px


def gaussian_psf(fwhm_px: float) -> np.ndarray:
    """A Gaussian with a peak of 1, on an odd square."""
    size = min(2 * int(np.ceil(3 * fwhm_px)) + 1, MAX_SIZE_PX)
    return np.exp(-4 * np.log(2) * (radii((size, size)) / fwhm_px) ** 2)


def outshines_halo(band: Band, is_occulted: bool = False) -> bool:
    """Whether the PSF is bright enough to be the unocculted star whose halo the frames show.

    The halo is the brightest ring less the faintest, which is the sky. Each ring counts by its median, so
    that no companion does. If the star is known to be occulted, the innermost rings are halo too.
    """
    shape = (band.cube.shape[1], band.cube.shape[2])
    chosen = np.unique(np.linspace(0, len(band.cube) - 1, _HALO_FRAMES).astype(int))
    inner = 0 if is_occulted else int(np.ceil(_HALO_FROM_FWHM * band.fwhm_px))
    ring = radii(shape).astype(int)
    used = np.broadcast_to((ring >= inner) & (ring <= reach(shape)), (len(chosen), *shape))
    if band.blank is not None:
        used = used & ~band.blank[chosen]
    if not used.any():
        return True
    rings = np.broadcast_to(ring, used.shape)[used].astype(np.uint16)
    values = band.cube[chosen][used][np.argsort(rings, kind="stable")]
    levels = [np.median(part) for part in np.split(values, np.cumsum(np.bincount(rings))) if part.size]
    return bool(band.psf.max() > _MIN_PEAK_OVER_HALO * np.ptp(levels))


def aperture(fwhm_px: float) -> np.ndarray:
    """An odd square: the share of each pixel that lies in a circle one FWHM across."""
    size = 2 * int(fwhm_px / 2) + 3
    fine = (np.arange(size * _APERTURE_SUBSAMPLES) + 0.5) / _APERTURE_SUBSAMPLES - size / 2
    inside = fine[:, None] ** 2 + fine**2 <= (fwhm_px / 2) ** 2
    return inside.reshape(size, _APERTURE_SUBSAMPLES, size, _APERTURE_SUBSAMPLES).mean(axis=(1, 3))


def aperture_flux(psf: np.ndarray, fwhm_px: float) -> float:
    """The flux in that circle, about the middle pixel."""
    cover = aperture(fwhm_px)
    return float((cover * central_crop(psf, len(cover))).sum())


def unit_psf(psf: np.ndarray, fwhm_px: float) -> np.ndarray:
    """The PSF with unit flux in an aperture one FWHM across."""
    return (psf.astype(float) / aperture_flux(psf, fwhm_px)).astype(np.float32)


def central_crop(psf: np.ndarray, size: int) -> np.ndarray:
    """The middle size×size pixels of an odd square image, padded with zeros if it is smaller."""
    trim = (len(psf) - size) // 2
    return psf[trim : trim + size, trim : trim + size] if trim >= 0 else np.pad(psf, -trim)
