"""Continue the planes smoothly into their blank parts, and past their edges.

A step to zero would give every speckle there fine detail, which the filter weighs most. So the missing pixels
take the smoothest values that join the known ones: a polyharmonic spline's.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import splu

from rsmcli.filters.frequency_bands import Box
from rsmcli.filters.planes import Planes
from rsmcli.imaging.geometry import Shape

# The power of the Laplacian, tuned on `rsm simulate`. A higher one follows speckles better, but carries more
# photon noise outward, and that is most of what channels together leave.
_ORDER, _CHANNELS_ORDER = 4, 2
_REACH_FWHM = 1.5  # further from any data, a plane is zero


def inpaint(cube: np.ndarray, planes: Planes, box: Box) -> None:
    """In place, for (image, y, x) in this box of the planes. It wraps round, and is zero in wide blanks."""
    grid, missing = planes.grid, planes.missing[box]
    if missing.any() and not missing.all():
        order = _ORDER if len(grid.zooms) == 1 else _CHANNELS_ORDER
        _inpainter(missing.tobytes(), missing.shape, grid.fwhm_px, order)(cube.reshape(len(cube), -1))


@lru_cache(maxsize=16)
def _inpainter(mask: bytes, shape: Shape, fwhm_px: float, order: int) -> Callable[[np.ndarray], None]:
    missing, stencil = np.frombuffer(mask, bool).reshape(shape), np.pad([[1.0]], order)
    filled = np.flatnonzero(missing & (ndimage.distance_transform_edt(missing) <= _REACH_FWHM * fwhm_px))
    for _ in range(order):
        stencil = -ndimage.laplace(stencil, mode="constant")
    taps, centres = np.nonzero(stencil), np.unravel_index(filled, shape)
    near = [at[:, None] + tap - order for at, tap in zip(centres, taps, strict=True)]
    rows, columns = (
        np.arange(len(filled)).repeat(len(taps[0])),
        np.ravel_multi_index(near, shape, "wrap").ravel(),
    )
    roughness = sparse.csc_array(
        (np.tile(stencil[taps], len(filled)), (rows, columns)), (len(filled), missing.size)
    )
    known = np.unique(columns[~missing.ravel()[columns]])
    pull, solve = -roughness[:, known], splu(roughness[:, filled], "MMD_AT_PLUS_A", diag_pivot_thresh=0).solve

    def fill(flat: np.ndarray) -> None:
        flat[:, filled] = solve(pull @ flat[:, known].T).T

    return fill
