"""Nulls: how to get images of an observation's noise alone."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from rsmcli.errors import InputError
from rsmcli.filters.matched import Track
from rsmcli.filters.planes import Grid
from rsmcli.imaging.gaps import bridged, usable_pixels
from rsmcli.imaging.observation import Band, References, leans_on_references, turns_well

# Every factor is negative, so that a source is smeared over more than the field's whole rotation.
_STRETCHES = (-1.0, -1.3, -0.77, -1.65, -1.14, -0.88, -2.1, -1.46)
MAX_NULLS = len(_STRETCHES)


@dataclass(frozen=True)
class Null:
    """The frames are turned the wrong way. The same speckles then add up anew, and a planet does not.

    Where the field hardly turns, that would keep the planet. Then a reference star is taken as the target.
    """

    number: int = 1  # the first just negates the angles

    def __post_init__(self) -> None:
        if not 1 <= self.number <= MAX_NULLS:
            raise InputError(f"there is no null {self.number}; they run from 1 to {MAX_NULLS}")


def stretch_of(null: Null | None) -> float:
    """What the angles are multiplied by. With no null, the sky is mapped as it is."""
    return _STRETCHES[null.number - 1] if null else 1.0


def track_of(null: Null | None, grid: Grid) -> Track:
    """How a filter's planes are read. Where the field hardly turns, a null also reverses the channels."""
    return Track(stretch_of(null), bool(null) and len(grid.zooms) > 1 and not turns_well(grid.angles_deg))


def null_count(band: Band, angles_deg: np.ndarray) -> int:
    """How many nulls there are."""
    if band.references and leans_on_references(band, angles_deg):
        return min(len({*band.references.stars}), MAX_NULLS)
    return MAX_NULLS


def swapped(band: Band, angles_deg: np.ndarray, null: Null) -> tuple[Band, np.ndarray]:
    """(band, angles) with one reference star as the target, and no more frames than the target has.

    The star with the most frames comes first. The other stars are its references or, if there are none, the
    target is. A source is then a hole.
    """
    references, count = band.references, null_count(band, angles_deg)
    if references is None or null.number > count:
        raise InputError(
            f"there is no null {null.number}: this observation has one for each of {count} reference star(s)"
        )
    stars = np.array(references.stars)
    own = stars == Counter(references.stars).most_common()[null.number - 1][0]
    if own.all():
        others = References(
            bridged(band)[0].cube[: len(stars)], ("target",) * min(len(band.cube), len(stars))
        )
    else:
        others = References(references.cube[~own], tuple(stars[~own]))
    cube, blank = references.cube[own][: len(angles_deg)], None
    if band.blank is not None:
        blank = np.broadcast_to(~usable_pixels(band.blank), cube.shape)
        cube *= ~blank
    turned = np.linspace(angles_deg.min(), angles_deg.max(), len(cube))
    return replace(band, cube=cube, blank=blank, references=others), turned
