"""The annuli whose pixels share a covariance, and how to apply a matrix in each."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol

import numpy as np

from rsmcli.filters.planes import Grid
from rsmcli.imaging.geometry import Shape
from rsmcli.parallel import spread

# Annuli overlap, each reaching from the last one's middle to the next one's. The step was tuned on
# `rsm simulate`; β Pic does not mind it.
STEP_FWHM = 1.8
_MASKED_FWHM = 0.8  # pixels nearer the star than this are no sample of the noise
_BLOCK_VALUES, _LEAST_BLOCK = 2**17, 256


def middles_px(grid: Grid) -> np.ndarray:
    """The radius of each annulus, on the grid."""
    step = STEP_FWHM * grid.fwhm_px
    return np.arange(step, max(grid.stop / grid.zooms.min() + step / 2, step + 1), step)


@dataclass(frozen=True, eq=False)
class Annulus:
    """Pixels that share one covariance. They are counted in the order of `Annuli`."""

    middle_px: float
    samples: slice  # those that describe its noise
    distance_px: np.ndarray  # of each of those from the star…
    weight: np.ndarray  # …and how much it counts
    pixels: slice  # those that it filters…
    share: np.ndarray  # …and its part in each one's result; over all annuli, the shares add up to 1


@dataclass(frozen=True, eq=False)
class Annuli:
    """An image's pixels in an order in which each annulus is one run, so that none has to be gathered."""

    order: np.ndarray  # flat indices, outward
    rank: np.ndarray  # by flat index: its place in that order
    by_number: Mapping[int, Annulus]  # those that touch the image

    @classmethod
    def of(cls, grid: Grid, distance_px: np.ndarray, usable: np.ndarray) -> "Annuli":
        """Of an image whose pixels lie at these distances from the star."""
        middles, step, found = middles_px(grid), STEP_FWHM * grid.fwhm_px, {}
        # The corners are filtered with the last annulus, but are too far out to describe it.
        zone = np.clip(distance_px.ravel() / step - 1, 0, len(middles)).astype(np.int16)
        order = np.argsort(zone, kind="stable")
        distance, starts = (
            distance_px.ravel()[order],
            np.searchsorted(zone[order], range(-1, len(middles) + 1)),
        )
        place = np.clip(distance / step - 1, 0, len(middles) - 1)
        counts = np.clip(2 * (distance / grid.fwhm_px - _MASKED_FWHM), 0, 1) * usable.ravel()[order]
        for number, middle in enumerate(middles):
            samples = slice(starts[number], starts[number + 2])
            pixels = samples if number + 1 < len(middles) else slice(samples.start, len(order))
            if len(share := (1 - np.abs(place[pixels] - number)).astype(np.float32)):
                weight = share[: samples.stop - samples.start] * counts[samples].astype(np.float32)
                found[number] = Annulus(middle, samples, distance[samples], weight, pixels, share)
        return cls(order, np.argsort(order), found)

    def arranged(self, images: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """(image, y, x) → (image, pixel)"""
        return images.reshape(len(images), -1).take(self.order, 1, out, "wrap")

    def restored(self, values: np.ndarray, shape: Shape) -> np.ndarray:
        """(image, pixel) → (image, y, x)"""
        return values.take(self.rank, 1, mode="wrap").reshape(-1, *shape)


class Operator(Protocol):
    """A matrix, or what acts as one."""

    def __matmul__(self, samples: np.ndarray, /) -> np.ndarray: ...


def blocks_of(n_pixels: int, n_planes: int) -> list[slice]:
    """Runs of pixels whose series the processor's cache can hold."""
    size = max(_BLOCK_VALUES // n_planes, _LEAST_BLOCK)
    return [slice(start, min(start + size, n_pixels)) for start in range(0, n_pixels, size)]


def mix_planes(values: np.ndarray, annuli: Annuli, matrices: Mapping[int, Operator], threads: int) -> None:
    """In place, multiply each series of (plane, pixel) values by the matrix of its annulus.

    Where annuli overlap, their results are blended. Planes past a matrix's rows stay as they are.
    """
    each = annuli.by_number

    def mix(zone: tuple[int, int]) -> None:
        numbers = [number for number, one in each.items() if one.pixels.start <= zone[0] < one.pixels.stop]
        for block in blocks_of(zone[1] - zone[0], len(values)):
            own = values[:, zone[0] :][:, block]
            first, *others = (matrices[number] @ own for number in numbers)
            if others:
                first -= others[0]
                first *= each[numbers[0]].share[zone[0] - each[numbers[0]].pixels.start :][block]
                first += others[0]
            own[: len(first)] = first

    edges = sorted({edge for one in each.values() for edge in (one.pixels.start, one.pixels.stop)})
    spread(mix, [*pairwise(edges)][::-1], threads)
