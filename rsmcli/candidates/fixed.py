"""The contrast at given places, where nothing need be seen: read from the images, with an upper limit."""

from collections.abc import Sequence

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from rsmcli.evidence.spectra import FLAT
from rsmcli.imaging.injection import Source
from rsmcli.imaging.lanczos import interpolate
from rsmcli.sources.analysis import Analysis
from rsmcli.sources.measure import Measurement

UPPER_SIGMAS = 3.0


def measure_fixed(analysis: Analysis, places: Sequence[Source]) -> list[list[Measurement]]:
    """By place and band. The position is not moved, and the contrast may be negative."""
    bands = [analysis.images(band)[FLAT] for band in range(len(analysis.views.bands))]
    images = [(one.contrast, one.error) for one in bands]
    return [[_read(*pair, place) for pair in images] for place in places]


def _read(contrast: np.ndarray, error: np.ndarray, place: Source) -> Measurement:
    (height, width), (y, x) = contrast.shape, place.pixel(contrast.shape)
    if not (0 <= round(y) < height and 0 <= round(x) < width) or np.isnan(own := error[round(y), round(x)]):
        return Measurement(place, note="not fitted: it is blank there, or outside the images' rings")
    # At the images' edge, the nearest pixel stands in for those that are missing.
    filled = np.where(np.isnan(contrast), contrast[round(y), round(x)], contrast)
    source = Source(place.radius_px, place.pa_deg, float(interpolate(filled, np.array(y), np.array(x))))
    return Measurement(source, contrast_err=float(own), note="not fitted: the position is as given")


def upper_limit(contrast: float, error: float) -> float:
    """The contrast that the truth exceeds as rarely as 3σ (0.13%), under a flat prior from 0 up."""
    return float(contrast - error * ndtri_exp(log_ndtr(-UPPER_SIGMAS) + log_ndtr(contrast / error)))
