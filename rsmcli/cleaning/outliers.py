"""Hot pixels and cosmic rays: what is sharper than any light that came through the telescope.

A pixel's excess is what its neighbours do not foretell of it. That of a real source is a known share of the
light beside it, however bright it is. An outlier has more than that share, by many times the noise.
"""

from collections.abc import Sequence

import numpy as np

from rsmcli.cleaning.levels import Levels, lower_median, sampled
from rsmcli.imaging.gaps import SURROUNDINGS
from rsmcli.imaging.medians import median, median_filtered
from rsmcli.imaging.mending import continued, mend

_SIGMAS = 7.0
_NARROWEST = 0.7  # of the stated FWHM: so sharp a source is still safe
_LEAST_SHARE = 0.05  # for errors of the flat field, and a core's own photon noise
_LONE_SHARE = 2.0  # where the light may have sharp edges, only lone pixels and pairs are outliers
_NOISE_PX = 7  # the width over which the noise is measured
_TAIL, _TAIL_SIGMAS = 0.98, 2.33  # a frame's noise is read from its tail, as low counts are not Gaussian
_MOST_OUTLIERS = 0.01  # of a frame's pixels; more are its noise
_ROUNDS = 6  # each finds the highest pixel of a hit
_NEIGHBOURS, _AROUND = (np.mgrid[-half : half + 1, -half : half + 1].reshape(2, 1, -1) for half in (1, 2))


def _excess(image: np.ndarray) -> np.ndarray:
    wide = np.pad(image, 2, "reflect")
    height, width = image.shape
    excess, run = wide.copy().ravel(), slice(start := 2 * (width + 4) + 2, wide.size - start)
    for y, x in np.argwhere(SURROUNDINGS):
        first = y * (width + 4) + x
        excess[run] -= float(SURROUNDINGS[y, x]) * wide.ravel()[first : first + wide.size - 2 * start]
    return excess.reshape(wide.shape)[2 : height + 2, 2:-2]


def _beside(image: np.ndarray, y: np.ndarray, x: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """(pixel, step): the sizes of the values about each pixel."""
    return np.abs(np.pad(image, 2)[y[:, None] + steps[0] + 2, x[:, None] + steps[1] + 2])


def _light_beside(image: np.ndarray, y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """That of each pixel's second brightest neighbour, as a hit may cover two pixels."""
    return np.sort(np.delete(_beside(image, y, x, _NEIGHBOURS), 4, axis=1), axis=1)[:, -2]


def _share_of_a_source(fwhm_px: float) -> float:
    """The most that its excess can be, over the light beside it."""
    grid, middle = np.mgrid[-3:4, -3:4], np.array([3])
    shares = [_LEAST_SHARE]
    for phase in np.reshape([(0, 0), (0, 0.5), (0.5, 0.5)], (3, 2, 1, 1)):
        source = np.exp(-4 * np.log(2) * np.sum((grid - phase) ** 2, axis=0) / (_NARROWEST * fwhm_px) ** 2)
        shares.append(_excess(source)[3, 3] / _light_beside(source, middle, middle)[0])
    return max(shares)


def _noise(images: Sequence[np.ndarray], usable: np.ndarray) -> np.ndarray:
    """(y, x): the shape of the noise in the excess of these images."""
    from scipy.ndimage import uniform_filter

    usual = median(np.abs([*map(_excess, images)]), 0)
    typical = np.median(usual[usable]) or np.abs(usual).mean() or 1
    least = max(
        0.1 * typical, 3e-7 * np.median([np.abs(image).max() for image in images])
    )  # single precision
    wide = median_filtered(np.where(usable, usual, typical), _NOISE_PX)
    # With enough frames, the photon noise of each bright speckle shows.
    return np.maximum(np.maximum(wide, uniform_filter(usual, 3) * (len(images) > 4)), least)


def _outliers(
    rest: np.ndarray,
    kinks: np.ndarray,
    noise: np.ndarray,
    shares: np.ndarray,
    usable: np.ndarray,
    known: np.ndarray,
) -> np.ndarray:
    """(y, x): the `known` ones, and those of an image's `rest` beyond a model whose excess is `kinks`."""
    found, scale = known.copy(), 0.0
    for _ in range(_ROUNDS):
        mended = _mended(rest, found, usable)
        excess = _excess(mended) * (usable & ~found)
        sizes = np.abs(excess) / noise
        scale = scale or max(np.quantile(sizes[::2, ::2], _TAIL) / _TAIL_SIGMAS, 1.0)
        y, x = np.divmod(np.flatnonzero(sizes > _SIGMAS * scale), sizes.shape[1])
        if not len(y):
            break
        own, light, least = np.abs(excess[y, x]), _light_beside(mended, y, x), _SIGMAS * scale * noise[y, x]
        # A median has kinks where a bright source passes. They are not the frame's.
        kink = (-np.sign(excess[y, x]) * kinks[y, x] * (light > least / 2)).clip(0)
        is_new = (own - kink - shares[y, x] * light > least) & (
            own >= _beside(excess, y, x, _AROUND).max(axis=1)
        )
        if not is_new.any():
            break
        found[y[is_new], x[is_new]] = True
    return known if found.mean() > _MOST_OUTLIERS else found


def _mended(image: np.ndarray, found: np.ndarray, usable: np.ndarray) -> np.ndarray:
    return mend(np.where(found, np.nan, image), ~usable)[0] if found.any() else image


def mend_outliers(
    frames: Sequence[np.ndarray], blanks: Sequence[np.ndarray], usable: np.ndarray, fwhm_px: float
) -> np.ndarray:
    """In place, in frames that show the same speckles, in any units. The result is their number by frame.

    Those that last are found in the median frame, and the others in what each frame has beyond that.
    """
    from scipy.ndimage import minimum_filter, uniform_filter

    levels = Levels.of(frames, usable, fwhm_px)
    halos = levels.halos.mean(axis=1)
    halos, skies = (
        np.maximum(halos, 1e-6 * halos.max() or 1).astype(np.float32),
        levels.skies.astype(np.float32),
    )

    def levelled(number: int) -> np.ndarray:
        return (continued(frames[number], blanks[number] | ~usable) - skies[number]) / halos[number]

    some = np.array([*map(levelled, sampled(len(frames)))])
    smooth, share = median_filtered(model := lower_median(some), 5), _share_of_a_source(fwhm_px)
    lone, none = max(share, _LONE_SHARE), np.zeros_like(usable)

    def shares(own: np.ndarray, inside: float) -> np.ndarray:
        """(y, x). Beside a blank patch, a pixel may be the rim of a saturated core."""
        near = np.where(minimum_filter(own, 5, mode="constant"), inside, lone)
        is_patch = ~own & (uniform_filter(1.0 * ~own, 3) > 1.5 / 9)
        return np.where(minimum_filter(~is_patch, 3) & own, near, 1e30)

    noise = _noise([model], usable)
    lasting = _outliers(model - smooth, 0 * model, noise, shares(usable, lone), usable, none)
    lasting &= np.abs(_excess(model)) > _SIGMAS / 2 * noise
    model = np.where(lasting, _mended(model, lasting, usable), model)
    noise, counts = _noise([*((some - model) * ~lasting)], usable), np.zeros(len(frames), int)
    usual, kinks = shares(usable, share), _excess(model)
    for number, (frame, blank) in enumerate(zip(frames, blanks, strict=True)):
        own, rest = usable & ~blank, levelled(number) - model
        sharp = usual if np.array_equal(own, usable) else shares(own, share)
        found = _outliers(rest, kinks, noise, sharp, own, lasting & (sharp < 1e30))
        frame[found] = (model + _mended(rest, found, own))[found] * halos[number] + skies[number]
        counts[number] = np.count_nonzero(found)
    return counts
