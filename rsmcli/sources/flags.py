"""Where the peaks of an analysis are no planets: on a disc, or in what is left of a bright source."""

import numpy as np

from rsmcli.evidence.spectra import FLAT
from rsmcli.imaging.geometry import radii
from rsmcli.imaging.peaks import disc
from rsmcli.sources.analysis import Analysis
from rsmcli.sources.shapes import Imprint, extended
from rsmcli.sources.suspects import CLOSE_FWHM

_NOISE_SIGMAS = 4.0  # that noise alone may leave beside a source
_LEAST_MISFIT = 0.01  # of its contrast; a blank core cannot show it, and no PSF is known better
# The share of a source's contrast that a PSF which was guessed may miss beside it, and how far that goes.
_LOBES_SHARE, _LOBES_FWHM = 0.45, 3.5


def extended_pixels(analysis: Analysis) -> np.ndarray:
    """(y, x): true about each peak that a point source does not fit, in the bands or in the channels."""
    count, masks = len(analysis.views.bands), []
    mapped = [one for one, is_mapped in zip(analysis.sources, analysis.is_mapped, strict=True) if is_mapped]
    for group in filter(None, (range(count), range(count, len(analysis.calibrated)))):
        # Bands share some of their noise. A disc would swell the sky's image, so a null gives the scale.
        turned = np.array([analysis.calibrated[view].reversed.scaled(FLAT).snr for view in group])
        scale = np.sqrt(np.nansum(np.nansum(turned, axis=0) ** 2) / np.nansum(turned**2) * len(turned))
        scans = (analysis.calibrated[view].scan for view in group)
        rest = np.nansum([np.where(scan.is_mapped, scan.scaled(FLAT).snr, 0) for scan in scans], axis=0)
        added = (np.sum([one.added[view][FLAT] for view in group], axis=0) for one in mapped)
        imprints = [
            Imprint(one.point, one.pixels, snr / scale) for one, snr in zip(mapped, added, strict=True)
        ]
        masks.append(extended(rest / scale, imprints, analysis.views.fwhm_px))
    return analysis.views.framed(np.any(masks, axis=0))


def explained_pixels(analysis: Analysis, knots: np.ndarray) -> np.ndarray:
    """(y, x): where a peak is no brighter than what the PSF may have failed to fit of a bright source.

    How well it fits shows in the source's own core, and what it misses falls off with the distance. The
    sources on `knots` are no points, and explain nothing. Nor is one explained that some view shows clear.
    """
    shape, fwhm_px = analysis.views.wide_shape, analysis.views.fwhm_px
    is_guessed = analysis.views.observation.identity.flux_scale == "uncalibrated"
    rotation = np.radians(np.ptp(analysis.views.observation.angles_deg))
    points = {
        number: one.point
        for number, one in enumerate(analysis.sources)
        if analysis.is_bright[number]
        and not knots[disc(knots.shape, *one.point.pixel(knots.shape), 0.75)].any()
    }
    (y, x), is_explained, is_clear = np.indices(shape), np.zeros(shape, bool), np.zeros(shape, bool)
    for calibrated, restored in zip(analysis.calibrated, analysis.restored, strict=True):
        rest, bound = calibrated.sigmas(FLAT), np.zeros(shape)
        misfit = np.nan_to_num((np.abs(rest.snr) - _NOISE_SIGMAS) * rest.error) * calibrated.scan.is_mapped
        psf = calibrated.view.bands[0].psf
        half_fwhm, rim = len(psf) // 2 / fwhm_px, psf[radii(psf.shape) > len(psf) // 2 - 2].max() / psf.max()
        for number, point in points.items():
            contrast, (y0, x0) = np.mean(calibrated.view.mixing @ point.contrasts), point.pixel(shape)
            apart_fwhm = np.maximum(np.hypot(y - y0, x - x0) / fwhm_px, CLOSE_FWHM)
            core = max(2 * misfit[apart_fwhm == CLOSE_FWHM].max(initial=0), _LEAST_MISFIT * contrast)
            fall = (CLOSE_FWHM / apart_fwhm) ** 2
            # Further out, lobes fall as the cube of the distance, and the sky's rotation smears them.
            has_lobes = is_guessed & ((apart_fwhm <= _LOBES_FWHM) | (apart_fwhm * rotation < CLOSE_FWHM))
            lobe = _LOBES_SHARE * contrast * fall * np.minimum(_LOBES_FWHM / apart_fwhm, 1) * has_lobes
            # Beyond the PSF's image, nothing of it is fitted.
            beyond = np.where(apart_fwhm < half_fwhm, 0, rim * contrast * (half_fwhm / apart_fwhm) ** 3)
            lobe = np.maximum(lobe, beyond / np.maximum(apart_fwhm * rotation / CLOSE_FWHM, 1))
            lobe += np.minimum(lobe, 2 * np.nan_to_num(rest.error))  # as noise may raise it
            missed = np.minimum(np.maximum(core * fall, lobe), contrast / 2)
            bound = np.maximum(bound, np.where(analysis.owners == number, 0, missed))
        stands = restored[FLAT].snr > 2
        is_explained |= stands & (restored[FLAT].contrast < bound)
        is_clear |= stands & (bound == 0) & (analysis.owners >= 0)
    is_explained &= ~is_clear
    # A source is judged at its peak, as its middle may lie off the map that shows it.
    highest = np.nan_to_num([one[FLAT].snr for one in analysis.restored]).max(axis=0)
    for number in np.unique(analysis.owners[analysis.owners >= 0]):
        own = analysis.owners == number
        is_explained[own] = is_explained[own][highest[own].argmax()]
    return analysis.views.framed(is_explained)
