"""Measure a filter's gain where the data end: at the frames' edge, and beside wide blanks."""

import numpy as np

from rsmcli.filters.planes import Planes
from rsmcli.imaging.geometry import radii, ring_medians

_EDGE_FWHM = 2.0  # how far in from an edge the filter feels it


def edge_gain(planes: Planes, cube: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """(y, x): by how much a filter answers more strongly than its `gain` says; 1 away from the edges.

    An edge cuts speckles and planets alike, which gives them fine detail, and that weighs most. As the
    variance of b is a, it is measured: against the same rings, where they are far from any edge. The frames'
    edge and the blanks' are measured apart, as those cut through brighter speckles.
    """
    from scipy.ndimage import binary_opening, distance_transform_edt

    grid, (rows, columns) = planes.grid, np.nonzero(gain > 0)
    depth, wide = int(_EDGE_FWHM * grid.fwhm_px) + 1, np.ones((2 * int(grid.fwhm_px / 2) + 1,) * 2, bool)
    outside = np.ones(gain.shape, bool)
    outside[grid.framed] = False
    beyond = binary_opening(~planes.usable, wide) | outside
    distance, nearest = distance_transform_edt(~beyond, return_indices=True)
    # In steps of a pixel, from `depth` outside the data to as far inside; those by a blank come second.
    inset = np.where(beyond, 1 - distance_transform_edt(beyond), distance).round().astype(int)
    inset = (inset + depth - 1).clip(0, far := 2 * depth)
    strip = np.where((inset == far) | outside[*nearest], inset, inset + far + 1)
    bluest, ring = cube[grid.zooms.argmin()], radii(gain.shape)[rows, columns].astype(int)
    variances = np.einsum("tyx,tyx->yx", bluest, bluest)[rows, columns] / gain[rows, columns] ** 2
    strips, levels = strip[rows, columns], np.zeros(2 * far + 1)
    usual = ring_medians(variances[strips == far], ring[strips == far], ring.max(initial=0) + 1)[ring]
    for number in np.unique(strips[usual > 0]):
        ratios = variances[own := (strips == number) & (usual > 0)] / usual[own]
        levels[number] = np.mean(ratios.clip(max=4 * np.median(ratios)))
    return np.sqrt(np.maximum(levels / (levels[far] or np.inf), 1), dtype=np.float32)[strip]
