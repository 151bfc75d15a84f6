"""Where the star is, by its speckles: errors of phase make them in pairs, on opposite sides of it.

Satellite spots are such pairs too, and count for more.
"""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy import fft

from rsmcli.cleaning.levels import sampled
from rsmcli.cleaning.speckles import INNER_FWHM, OUTER_FWHM, SpeckleField, peak
from rsmcli.imaging.blurring import blurred
from rsmcli.imaging.gaps import usable_pixels
from rsmcli.imaging.geometry import opposite, radii, reach, ring_medians, star_pixel
from rsmcli.imaging.medians import median

_NEAR_FWHM, _FAR_FWHM = 1.5, 12  # how far it is looked for at first, and at most
_PAIRED_SIGMAS = 3.6  # speckles with no symmetry reach 3
_LEAST_PX, _LEAST_FWHM = 0.5, 0.1  # on NIRCam, they and spaceKLIP differ by up to 0.2 px
_DOUBT_FWHM = 1.2  # over the σ; on κ And, whose star shows, the speckles are off by 0.7 of that
_AGREED_FWHM, _ALIAS = 0.15, 0.7
_SPOT_CONTRAST, _SPOT_WEIGHT = 20.0, 4.0  # a pair so far above its ring's usual speckle counts so much more
_SPOTS = 4  # satellite spots come in two pairs; any two companions make one pair about some point
_FRAMES = 9


def _centre(image: np.ndarray, half_px: float) -> tuple[np.ndarray, float, float]:
    """The offset (y, x) about which an image is most symmetric, and how well its halves correlate: there,
    and within half a pixel of its middle.
    """
    # An image that is symmetric about c, convolved with itself, peaks at 2c.
    shape = [fft.next_fast_len(size + 2 * int(half_px) + 2, real=True) for size in image.shape]
    paired = fft.irfft2(fft.rfft2(image, shape) ** 2, shape)
    steps = np.arange(-2 * int(half_px) - 1, 2 * int(half_px) + 2)
    near = paired[
        np.ix_(*((2 * at + steps) % size for at, size in zip(star_pixel(image.shape), shape, strict=True)))
    ]
    power, middle = np.sum(image**2) or np.inf, np.abs(steps) <= 1
    return peak(near) / 2, float(near.max() / power), float(near[np.ix_(middle, middle)].max() / power)


class _Pairing(NamedTuple):
    sigmas: float  # by which the speckles pair up about the offset
    offset: np.ndarray
    start_sigmas: float  # and about where the search began


def _near(field: SpeckleField, speckles: np.ndarray, start: np.ndarray) -> Iterator[_Pairing]:
    """How the speckles pair up about the best offset near a whole-pixel one.

    It is tried on the inner speckles, on all, and on any spots. It is 0σ unless two sets of rings agree.
    """
    from scipy.ndimage import label, maximum_filter, shift

    fwhm_px, distance = field.fwhm_px, radii(speckles.shape) / field.fwhm_px
    speckles, used = shift(speckles, -start, order=0), shift(field.clear, -start, order=0)
    used &= maximum_filter(opposite(used), 3) & (distance > INNER_FWHM) & (distance < OUTER_FWHM)
    ring, levelled = distance.astype(int), np.tanh(2 * field.levelled(speckles))
    usual = ring_medians(np.abs(speckles[used]), ring[used], ring.max() + 1)[ring]
    is_spot = maximum_filter((speckles > _SPOT_CONTRAST * usual) & used, 2 * round(fwhm_px) + 1)
    is_spot &= opposite(is_spot)
    weights = [used * (distance < OUTER_FWHM / 2), used, used * np.where(is_spot, _SPOT_WEIGHT, 1)]
    for weight in filter(np.any, weights[: 2 + (label(is_spot)[1] >= _SPOTS)]):
        image = (levelled - np.average(levelled, weights=weight**2)) * weight
        offset, correlation, at_start = _centre(image, _NEAR_FWHM * fwhm_px)
        first, second = (_centre(image * (ring // 2 % 2 == own), _NEAR_FWHM * fwhm_px)[0] for own in (0, 1))
        n_pairs = np.count_nonzero(weight) / 2 / (np.pi / 4 * fwhm_px**2)
        agrees = np.hypot(*(first - second)) < _AGREED_FWHM * fwhm_px
        yield _Pairing(correlation * n_pairs**0.5 * agrees, start + offset, at_start * n_pairs**0.5)


def _halo_offset(frames: np.ndarray, usable: np.ndarray, fwhm_px: float) -> np.ndarray:
    """(y, x): the middle of the brightest tenth of the field, in which no one spot counts for much."""
    image = np.median(frames, axis=0)
    is_bright = usable & (image >= np.quantile(image[usable], 0.9))
    crowded = blurred(is_bright[None], 2 * fwhm_px)[0]
    return np.median(np.argwhere(crowded >= crowded.max() / 2), axis=0) - star_pixel(image.shape)


def star_offset(cube: np.ndarray, blanks: np.ndarray, offsets_yx: np.ndarray, fwhm_px: float) -> np.ndarray:
    """The star's y and x from where (frame, 2) `offsets_yx` put it, and how far it must be to be believed.

    All are NaN if the speckles do not tell.
    """
    usable, numbers = usable_pixels(blanks), sampled(len(cube), _FRAMES)
    if reach(usable.shape) < (INNER_FWHM + 3) * fwhm_px:
        return np.full(3, np.nan)
    field = SpeckleField.of(usable, fwhm_px, OUTER_FWHM + _FAR_FWHM)
    spectra = [field.spectrum(cube[n], blanks[n]) for n in numbers]
    field = field.without_companions(spectra[::4])  # which are symmetric too
    speckles = median(np.array([*map(field.image, spectra, offsets_yx[numbers])]), 0)
    starts, light = [np.zeros(2)], blurred(speckles[None] ** 2, 2 * fwhm_px, 2)[0]
    # Companions pair up too, with each other or with the star. But they do not take the halo with them.
    halo = _halo_offset(cube[numbers][:, *field.window], field.usable, fwhm_px)
    # The brighter half holds the speckles, wherever the star is.
    if (is_lit := field.clear & (light > np.median(light))).any():
        levelled, far_px = (
            np.tanh(2 * field.levelled(speckles)),
            min(_FAR_FWHM * fwhm_px, reach(usable.shape) / 2),
        )
        far = _centre((levelled - levelled[is_lit].mean()) * is_lit, far_px)[0].round()
        is_likely = np.hypot(*far) < 2 * fwhm_px or np.hypot(*(halo - far)) < np.hypot(*halo) / 2
        starts += [far] * bool(np.hypot(*far) > fwhm_px / 2 and is_likely)
    stated, *others = ([*_near(field, speckles, start)] for start in starts)
    sigmas, offset, _ = max(chain(stated, *others), key=lambda one: one.sigmas, default=(0, starts[0], 0))
    # A segmented pupil's speckles repeat, and so pair up about several places. The stated one then stands.
    is_alias = np.hypot(*offset) > fwhm_px / 2 and any(one.start_sigmas > _ALIAS * sigmas for one in stated)
    leaves_halo = np.hypot(*offset) > fwhm_px and np.hypot(*(halo - offset)) > np.hypot(*halo)
    if sigmas < _PAIRED_SIGMAS or is_alias or leaves_halo:
        return np.full(3, np.nan)
    return np.append(offset, max(_LEAST_PX, _LEAST_FWHM * fwhm_px, _DOUBT_FWHM * fwhm_px / sigmas))
