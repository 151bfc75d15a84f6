"""Continue the planes smoothly into their blank parts, and past their edges.

A step to zero would give every speckle there fine detail, which the filter weighs most. So the missing pixels
take the smoothest values that join the known ones: a polyharmonic spline's.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import splu

from rsmcli.imaging.geometry import Shape

_ORDER = 4  # of the Laplacian. On `rsm simulate`, higher ones only carry more photon noise outward.
_REACH_FWHM = 1.5  # further from any data, a plane is zero


def inpaint(cube: np.ndarray, missing: np.ndarray, fwhm_px: float) -> None:
    """In place, for (plane, y, x) images that wrap round, and are zero where a (y, x) mask is true."""
    if missing.any() and not missing.all():
        _inpainter(missing.tobytes(), missing.shape, fwhm_px)(cube.reshape(len(cube), -1))


@lru_cache(maxsize=16)
def _inpainter(mask: bytes, shape: Shape, fwhm_px: float) -> Callable[[np.ndarray], None]:
    missing, stencil = np.frombuffer(mask, bool).reshape(shape), np.pad([[1.0]], _ORDER)
    filled = np.flatnonzero(missing & (ndimage.distance_transform_edt(missing) <= _REACH_FWHM * fwhm_px))
    for _ in range(_ORDER):
        stencil = -ndimage.laplace(stencil, mode="constant")
    taps, centres = np.nonzero(stencil), np.unravel_index(filled, shape)
    near = [at[:, None] + tap - _ORDER for at, tap in zip(centres, taps, strict=True)]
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
