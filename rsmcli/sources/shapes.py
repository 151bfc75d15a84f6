"""Tell a point source from a knot in a disc, or a blob, by the light beside it in the S/N image.

Once all point sources are taken out, noise is left about a planet. A disc goes on along some line, and a blob
to both sides; or else it has been taken for a whole row of point sources. Light counts if it stands out of
the noise and is also a good share of the peak, so that a bright planet is not flagged for a PSF that fits it
imperfectly.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rsmcli.imaging.geometry import star_pixel
from rsmcli.imaging.injection import Spectral
from rsmcli.imaging.lanczos import interpolate
from rsmcli.imaging.peaks import disc, local_peaks
from rsmcli.sources.find import has_twin
from rsmcli.sources.fit import neighbours

REACH_FWHM = 4.0  # of a source's image
_DIRECTIONS = np.exp(2j * np.pi * np.arange(24) / 24)
# Where light is looked for along a line, in FWHM, and how many σ its sum needs. These and the shares were
# tuned on `rsm simulate`.
_LINES = (((-0.8, 0.8), 4.1), ((0.8, 1.6, 2.4), 4.1), ((-2.4, -1.6, -0.8, 0.8, 1.6, 2.4), 3.8))
DISC_SHARE = 0.2
_ROW_FWHM, _ROW_SHARE, _ROW_SOURCES = 2.6, 0.35, 3  # so many, so near and so alike, are a row
_END_SHARE = 0.1  # a belt's end may so outshine the knot beside it
_TWIN_SIGMAS, _TWIN_SHARE, _BELT_SIGMAS, _BELT_SHARE = 3.6, 0.4, 3.0, 0.02
_CAP = 1.5  # no place counts for more than this many times its due, so that one neighbour makes no line
_PEAK_SIGMAS, _RIDGE_SIGMAS = 2.5, 4.0  # a lower peak of this image is a candidate in no map


class Imprint(NamedTuple):
    """What a fitted source adds to an S/N image."""

    source: Spectral
    pixels: tuple[np.ndarray, np.ndarray]
    snr: np.ndarray


def _goes_on(image: np.ndarray, y: float, x: float, height: float, fwhm_px: float) -> bool:
    """Whether more light lies along some line through a peak of this S/N than a point source may have."""
    for distances_fwhm, sigmas in _LINES:
        places = x + 1j * y + fwhm_px * np.outer(_DIRECTIONS, distances_fwhm)
        due = max(sigmas / len(distances_fwhm) ** 0.5, DISC_SHARE * height)
        if np.minimum(interpolate(image, places.imag, places.real) / due, _CAP).mean(axis=1).max() > 1:
            return True
    return False


def _ends_a_belt(
    image: np.ndarray, whole: np.ndarray, y: float, x: float, height: float, fwhm_px: float
) -> bool:
    """Of an inclined belt, subtraction leaves two ends opposite each other, and faint arcs between them.

    `whole` is the `image` with all its sources in.
    """
    y0, x0 = star_pixel(image.shape)
    twin = whole[disc(image.shape, 2 * y0 - y, 2 * x0 - x, max(fwhm_px / 2, 1))].max(initial=0)
    end = complex(x - x0, y - y0)
    if twin < max(_TWIN_SIGMAS, _TWIN_SHARE * height) or abs(end) < 2.5 * fwhm_px:
        return False
    along = 1 - np.arange(0.8, min(abs(end) / fwhm_px - 1.5, 6), 0.8) * fwhm_px / abs(end)
    for opening in (0, 0.13, 0.26, 0.4):  # the ratio of its axes
        arc = along + 1j * opening * np.sqrt(1 - along**2)
        places = end * np.concatenate([arc, -arc, *([arc.conj(), -arc.conj()] if opening else [])])
        light = interpolate(image, y0 + places.imag, x0 + places.real)
        due = max(_BELT_SIGMAS / np.sqrt(len(light)), _BELT_SHARE * height)
        if light.clip(-(most := max(3, _CAP * due)), most).mean() > due:
            return True
    return False


def _in_rows(sources: Sequence[Spectral], heights: np.ndarray, fwhm_px: float) -> list[int]:
    """The sources that a disc was taken for: three alike in a row, or two with two more opposite them."""
    low, high = np.minimum.outer(heights, heights), np.maximum.outer(heights, heights)
    is_twin = np.array([has_twin(one, sources, fwhm_px) for one in sources], bool)
    kinds = (
        (low > _ROW_SHARE * high, _ROW_SOURCES),
        ((low > _END_SHARE * high) & np.outer(is_twin, is_twin), 2),
    )
    rows = (
        row
        for alike, least in kinds
        for row in neighbours(sources, _ROW_FWHM * fwhm_px, alike)
        if len(row) >= least
    )
    return sorted({number for row in rows for number in row})


def extended(rest: np.ndarray, imprints: Sequence[Imprint], fwhm_px: float) -> np.ndarray:
    """(y, x): true about each peak that a point source does not fit.

    `rest` is the S/N less all the sources. One that is found to be extended goes back in, and joins its
    neighbours to the same structure.
    """
    image, mask = np.nan_to_num(rest).astype(np.float32), np.zeros(rest.shape, bool)
    whole, heights = image.copy(), np.array([one.snr.max(initial=0) for one in imprints])
    for one in imprints:
        whole[one.pixels] += one.snr

    def is_extended(y: float, x: float, height: float) -> bool:
        return _goes_on(image, y, x, height, fwhm_px) or _ends_a_belt(image, whole, y, x, height, fwhm_px)

    knots = _in_rows([one.source for one in imprints], heights, fwhm_px)
    points = {number: one.source.pixel(rest.shape) for number, one in enumerate(imprints)}
    while knots := knots or [number for number, at in points.items() if is_extended(*at, heights[number])]:
        for number in knots:
            image[imprints[number].pixels] += imprints[number].snr
            mask[disc(mask.shape, *points.pop(number), fwhm_px)] = True
        knots = []
    # A ridge has few peaks, so all its high pixels are judged too.
    peaks = local_peaks(image, image > _PEAK_SIGMAS, max(fwhm_px / 2, 1.5))
    for y, x in [*peaks, *np.argwhere(image > _RIDGE_SIGMAS)]:
        if not mask[y, x] and is_extended(y, x, image[y, x]):
            mask[disc(mask.shape, y, x, fwhm_px)] = True
    for y, x in points.values():
        mask[disc(mask.shape, y, x, max(fwhm_px / 2, 1))] = False
    return mask
