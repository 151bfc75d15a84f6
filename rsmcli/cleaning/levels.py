"""How bright a frame's halo and its sky are, in a way that no outlier or companion changes."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from rsmcli.imaging.blurring import blurred
from rsmcli.imaging.geometry import to_polar
from rsmcli.imaging.medians import median

_SAMPLED_FRAMES = 15
_BRIGHT_SHARE, _FAINT_SHARE = 0.08, 0.3  # of the pixels
_MOST_PIXELS = 500  # of each kind
_LOPSIDED = 2.0  # a quadrant so much brighter than the opposite one is left out


def sampled(count: int, most: int = _SAMPLED_FRAMES) -> list[int]:
    """The numbers of some frames, from all along a sequence."""
    return np.unique(np.linspace(0, count - 1, most).round().astype(int)).tolist()


def lower_median(images: np.ndarray) -> np.ndarray:
    """Along the first axis. Of two frames, it leaves out a hit in either."""
    return np.sort(images, axis=0)[(len(images) - 1) // 2]


@dataclass(frozen=True, eq=False)
class Levels:
    """By frame."""

    halos: np.ndarray  # (frame, quadrant): over the sky, where the star's light is most; 0 if there is none
    skies: np.ndarray  # where it is least
    spreads: np.ndarray  # of the pixels there

    @classmethod
    def of(cls, frames: Sequence[np.ndarray], usable: np.ndarray, fwhm_px: float) -> "Levels":
        """On the (y, x) pixels that are `usable` in most frames."""
        some = np.array([frames[number] for number in sampled(len(frames), 5)])
        typical = lower_median(some - np.median(some[:, usable], axis=1)[:, None, None])
        light = blurred((typical + np.abs(typical))[None] * usable, fwhm_px)[0]

        def values(among: np.ndarray, share: float, sign: int) -> np.ndarray:
            order = np.flatnonzero(among)[np.argsort(sign * light[among], kind="stable")]
            order = order[: int(share * len(order)) + 1]
            pixels = np.unravel_index(order[:: len(order) // _MOST_PIXELS + 1], usable.shape)
            return np.array([frame[pixels] for frame in frames])

        skies = median(far := values(usable, _FAINT_SHARE, 1))
        quadrant = to_polar(usable.shape, *np.indices(usable.shape))[1] // 90
        sides = np.unique(quadrant[usable]).tolist()
        near = (values(usable & (quadrant == side), _BRIGHT_SHARE, -1) for side in sides)
        spreads, *halos = (median(np.abs(own - skies[:, None])) for own in chain([far], near))
        # A halo is alike on opposite sides of the star. The light of a companion is not, and moves.
        usual = {side: float(np.median(own)) for side, own in zip(sides, halos, strict=True)}
        is_halo = [own <= _LOPSIDED * usual.get((side + 2) % 4, own) for side, own in usual.items()]
        return cls(
            np.array(halos, float)[is_halo].T,
            skies.astype(float),
            1.4826 * spreads + 1e-6 * np.abs(some).max(axis=(1, 2)).min(),
        )
