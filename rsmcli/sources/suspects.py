"""Where a further source may lie: the peaks that are worth a fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rsmcli.evidence.ring_noise import on_pixels
from rsmcli.evidence.scan import Scan
from rsmcli.evidence.spectra import FLAT
from rsmcli.evidence.views import Views
from rsmcli.imaging.gaps import lost_share
from rsmcli.imaging.geometry import radii, to_pixel, to_polar
from rsmcli.imaging.injection import Spectral
from rsmcli.imaging.lanczos import interpolate
from rsmcli.imaging.peaks import centroid, disc, local_peaks
from rsmcli.sources.fit import fit_sources, neighbours

CLOSE_FWHM = 1.5  # a source may have one neighbour this near
_INNER_FWHM = 8  # within this, a source swells its ring's noise much, and a fit costs little
_INNER_SIGMAS, _OUTER_SIGMAS = 4.2, 4.7  # that a peak needs, to be fitted
_OVERSTATED = 1.5  # by up to this, the model's error there exceeds the noise; on β Pic and `rsm simulate`
# More is needed off the rings, or in a blank, where the noise is not measured.
_SIGMAS_PER_FWHM = 5.0
# A peak this near a higher one, or this much lower, may be its ring, and waits.
_APART_FWHM, _LOWER = 4.0, 0.25
_SPLIT_SIGMAS = 8.0  # that a source needs, for a second to be tried beside it
_HOLE_SHARE = 0.4  # of a source's core, that a hole hides
ROUGHLY_RESOLVED = 1e-3  # a filter that resolves no more fits a bright source from any start


@dataclass(frozen=True, eq=False)
class Suspect:
    """A peak that is being fitted."""

    source: Spectral
    view: int  # that showed it best…
    height: float  # …and how high, by the model's own error; once it stays, as high as its fit


def least_sigmas(views: Views, is_mapped: np.ndarray) -> np.ndarray:
    """(y, x) of the wide sky: the S/N that a source needs."""
    from scipy.ndimage import distance_transform_edt

    is_inner = radii(views.wide_shape) < _INNER_FWHM * views.fwhm_px
    off_fwhm = distance_transform_edt(~is_mapped) / views.fwhm_px
    return np.where(is_inner, _INNER_SIGMAS, _OUTER_SIGMAS) + _SIGMAS_PER_FWHM * off_fwhm


def _peaks(
    views: Views, scans: Sequence[Scan], least: np.ndarray, closed: np.ndarray, may_hide: bool
) -> list[list[Suspect]]:
    """The peaks that are worth a fit, highest first, outside the `closed` pixels of the wide sky.

    Each comes with any rival: a higher one nearby, which is further off the map.
    """
    shape, fwhm_px = views.wide_shape, views.fwhm_px
    snrs = np.nan_to_num([scan.best_snr(view.asked) for view, scan in zip(views.all, scans, strict=True)])
    if views.channels and views.bands:  # where the channels do not overlap, each band knows better
        snrs[-1] *= scans[-1].is_mapped
    heights = snrs * [on_pixels(scan.noise[FLAT].scale, shape) for scan in scans]
    snr, best = np.where(closed, 0, snrs.max(axis=0)), snrs.argmax(axis=0)
    height = np.where(closed, 0, np.take_along_axis(heights, best[None], 0)[0])
    # Near the star, a source may swell the noise so much that only the model's own error shows it. None
    # `may_hide` so once a higher peak there has proved to be noise.
    inner = height * np.interp(radii(shape) / fwhm_px, (0, _INNER_FWHM), (_OVERSTATED, 1), right=0)
    top = np.unravel_index(inner.argmax(), shape)
    snr[top] = max(snr[top], inner[top] * may_hide)
    margin = snr / least
    peaks = local_peaks(margin, margin > max(_LOWER * margin.max(), 1), _APART_FWHM * fwhm_px)
    dark, suspects = np.zeros(len(views.observation.bands)), []
    for peak in peaks:
        near = disc(shape, peak[0], peak[1], _APART_FWHM * fwhm_px)
        highest = np.transpose(near)[np.argmax(snr[near] * (margin[near] > 1))]
        places = dict.fromkeys([tuple(peak), tuple(highest)])
        suspects.append(
            [Suspect(Spectral(*to_polar(shape, *at), dark), best[at], height[at]) for at in places]
        )
    return suspects


def _likeliest(views: Views, rivals: Sequence[Suspect], known: Sequence[Spectral]) -> Suspect:
    """A source off the map has a ring on it, and the other way round. So each is fitted alone."""
    if len(rivals) == 1:
        return rivals[0]
    fits = [fit_sources(views, [one.source], known, resolved=ROUGHLY_RESOLVED)[0] for one in rivals]
    best = int(np.argmax([fit.snr * fit.is_settled for fit in fits]))
    return replace(rivals[best], source=fits[best].source) if fits[best].is_settled else rivals[0]


def _closed(views: Views, found: Sequence[Suspect], tried: Sequence[Spectral]) -> np.ndarray:
    """(y, x): where no further source is tried. One that is faint, or not alone, is not split."""
    shape, fwhm_px = views.wide_shape, views.fwhm_px
    closed = np.zeros(shape, bool)
    for group in neighbours([one.source for one in found], CLOSE_FWHM * fwhm_px):
        for one in (found[number] for number in group):
            may_split = len(group) == 1 and one.height > _SPLIT_SIGMAS
            closed[disc(shape, *one.source.pixel(shape), (0.4 if may_split else CLOSE_FWHM) * fwhm_px)] = True
    for source in tried:
        closed[disc(shape, *source.pixel(shape), max(0.75 * fwhm_px, 1.5))] = True
    return closed


def _in_blank_cores(views: Views, suspects: Sequence[Suspect], known: Sequence[Spectral]) -> list[Suspect]:
    """A star whose core is saturated shows only its rings. So a peak beside a hole starts in it."""
    band, fwhm_px = views.observation.bluest, views.fwhm_px
    if band.blank is None or not suspects:
        return [*suspects]
    lost, moved = lost_share(band, views.observation.angles_deg), [*suspects]
    for y, x in local_peaks(lost, lost > _HOLE_SHARE, 2 * fwhm_px):
        hole = Spectral(*to_polar(lost.shape, *centroid(lost, y, x, fwhm_px)), suspects[0].source.contrasts)
        around = interpolate(lost, *to_pixel((2 * y, 2 * x), 1.5 * fwhm_px, np.arange(0, 360, 30)))
        near = [one for one in moved if abs(one.source.place - hole.place) < _APART_FWHM * fwhm_px]
        is_new = all(abs(one.place - hole.place) > fwhm_px for one in known)
        if near and is_new and np.median(around) < lost[y, x] / 2 and hole.radius_px > fwhm_px:
            moved = [replace(near[0], source=hole, height=np.inf), *(one for one in moved if one not in near)]
    return moved


def next_suspects(
    views: Views,
    scans: Sequence[Scan],
    least: np.ndarray,
    found: Sequence[Suspect],
    tried: Sequence[Spectral],
) -> list[Suspect]:
    """Highest first. `scans` are of the frames less those `found`; those `tried` proved to be noise."""
    known = [one.source for one in found]
    may_hide = all(one.radius_px > _INNER_FWHM * views.fwhm_px for one in tried)
    rivals = _peaks(views, scans, least, _closed(views, found, tried), may_hide)
    return _in_blank_cores(views, [_likeliest(views, one, known) for one in rivals], [*known, *tried])
