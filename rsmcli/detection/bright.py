"""A quick look for a source so bright that it spoils a map, where the sources are not fitted and taken out.

A bright source swells its ring's noise estimate and leaks into the libraries. It hides its neighbours, leaves
artefacts, and, past some tens of times the limit, itself scores no higher than noise. Plain linear images
show it at any brightness.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rsmcli.detection.settings import Settings
from rsmcli.evidence.ring_noise import standardised
from rsmcli.imaging.binning import averaged, frame_bins
from rsmcli.imaging.geometry import to_polar
from rsmcli.imaging.observation import Band
from rsmcli.subtraction.parameters import Parameters
from rsmcli.subtraction.residuals import subtract_band

BRIGHT_SIGMAS = 9.0
# One component leaves the brightest sources whole; more reach down to where the maps take over.
SEARCH_COMPONENTS = (1, 8)
_FRAMES = 32


def brightest(
    band: Band,
    angles_deg: np.ndarray,
    settings: Settings,
    components: int,
    threads: int = 1,
) -> tuple[float, float, float]:
    """(S/N, radius, position angle) of the highest peak of annular PCA."""
    shape, fwhm_px = (band.cube.shape[1], band.cube.shape[2]), band.fwhm_px
    plain = Settings.of(["apca"], inner=settings.inner, outer=settings.outer).rings(shape)
    bins = frame_bins(angles_deg, np.degrees(0.5 * fwhm_px / plain.stop), _FRAMES)
    parameters = Parameters(components=max(min(components, len(bins) // 4), 1), rotation=1.0, crop=1)
    (part,) = subtract_band(band.binned(bins), averaged(angles_deg, bins), "apca", parameters, plain, threads)
    half = round(fwhm_px / 2)
    image = np.pad(np.nan_to_num(part.pixels.unpack(part.values.mean(axis=1, dtype=float))), half)
    weights = np.exp(-2 * (np.arange(-half, half + 1) / half) ** 2)
    for axis in (0, 1):
        image = sliding_window_view(image, len(weights), axis) @ weights
    image[image == 0] = np.nan  # blank
    sigmas = standardised(image, [part.rings], fwhm_px)
    y, x = np.unravel_index(np.argmax(sigmas := np.nan_to_num(sigmas)), shape)
    radius_px, pa_deg = to_polar(shape, y, x)
    return float(sigmas[y, x]), float(radius_px), float(pa_deg)
