"""The annuli whose pixels share a covariance, and how to apply a matrix in each."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from rsmcli.filters.planes import Grid
from rsmcli.jit import kernel
from rsmcli.parallel import spread

# Annuli overlap, each reaching from the last one's middle to the next one's. The step was tuned on
# `rsm simulate`; β Pic does not mind it.
STEP_FWHM = 1.8
_MASKED_FWHM = 0.8  # pixels nearer the star than this are no sample of the noise


def middles_px(grid: Grid) -> np.ndarray:
    """The radius of each annulus, on the grid."""
    step = STEP_FWHM * grid.fwhm_px
    return np.arange(step, max(grid.stop / grid.zooms.min() + step / 2, step + 1), step)


@dataclass(frozen=True, eq=False)
class Annulus:
    """Pixels that share one covariance."""

    middle_px: float
    pixels: np.ndarray  # flat indices
    distance_px: np.ndarray  # of each from the star
    n_inside: int  # so many of the first pixels are shared with the annulus before
    share: np.ndarray  # of each pixel's result; over all annuli, the shares add up to 1
    weight: np.ndarray  # of each pixel as a sample


def annuli_of(grid: Grid, distance_px: np.ndarray, usable: np.ndarray) -> dict[int, Annulus]:
    """By number, the annuli that touch an image whose pixels lie at these distances from the star."""
    middles, step, found = middles_px(grid), STEP_FWHM * grid.fwhm_px, {}
    distance = distance_px.ravel()
    place = np.clip(distance / step - 1, 0, len(middles) - 1)
    below = place.astype(np.int16)
    order = np.argsort(below, kind="stable")
    starts = np.searchsorted(below[order], np.arange(-1, len(middles) + 1))
    # The corners are filtered with the last annulus, but are too far out to describe it.
    counts = np.clip(2 * (distance / grid.fwhm_px - _MASKED_FWHM), 0, 1) * usable.ravel()
    counts *= distance < middles[-1] + step
    for number, middle in enumerate(middles):
        if len(pixels := order[starts[number] : starts[number + 2]]):
            share = (1 - np.abs(place[pixels] - number)).astype(np.float32)
            n_inside = starts[number + 1] - starts[number]
            found[number] = Annulus(
                middle, pixels, distance[pixels], n_inside, share, share * counts[pixels].astype(np.float32)
            )
    return found


class Operator(Protocol):
    """A matrix, or what acts as one."""

    def __matmul__(self, samples: np.ndarray, /) -> np.ndarray: ...


def mix_planes(
    cube: np.ndarray,
    annuli: Mapping[int, Annulus],
    matrix: Callable[[int, np.ndarray], Operator],
    threads: int,
) -> None:
    """In place, multiply each pixel's series by matrix(annulus number, its samples).

    Where annuli overlap, their results are blended. Planes past a matrix's rows stay as they are.
    """
    flat, numbers = cube.reshape(len(cube), -1), list(annuli)

    def mix(number: int) -> np.ndarray:
        samples = _taken(flat, annuli[number].pixels)
        return matrix(number, samples) @ samples

    # An annulus's outer pixels keep their values until the next annulus has read them.
    before = np.zeros((len(flat), 0), np.float32)
    for start in range(0, len(numbers), size := 1 if threads == 1 else 2 * threads):
        batch = numbers[start : start + size]
        for number, mixed in zip(batch, spread(mix, batch, threads), strict=True):
            annulus = annuli[number]
            stop = len(annulus.pixels) if number == numbers[-1] else annulus.n_inside
            _blend(before, mixed, annulus.share, annulus.n_inside, annulus.pixels[:stop], flat)
            before = mixed


@kernel
def _taken(flat: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    out = np.empty((len(flat), len(pixels)), np.float32)
    for plane in range(len(flat)):
        for index in range(len(pixels)):
            out[plane, index] = flat[plane, np.uintp(pixels[index])]
    return out


@kernel
def _blend(
    before: np.ndarray,
    mixed: np.ndarray,
    share: np.ndarray,
    n_inside: int,
    pixels: np.ndarray,
    flat: np.ndarray,
) -> None:
    """Weigh `mixed` by its share, and write its first pixels; `n_inside` of them end the annulus before."""
    n_shared = min(n_inside, before.shape[1])
    for plane in range(len(mixed)):
        row, carried = mixed[plane], before[plane, before.shape[1] - n_shared :]
        for index in range(len(row)):
            row[index] *= share[index]
        for index in range(n_shared):
            row[index] += carried[index]
        for index in range(len(pixels)):
            flat[plane, np.uintp(pixels[index])] = row[index]
