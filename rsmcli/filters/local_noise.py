"""The planes' local noise, by which they are levelled. A wide blank has no weight."""

import numpy as np

from rsmcli.filters.planes import Planes
from rsmcli.imaging.blurring import blurred

_ENOUGH_OWN = 8  # with fewer planes of its own, the references' noise stands for the target's
_BLOCK_PIXELS = 2**18
_ENOUGH_PLANES = 64  # with fewer, the noise is measured over a wider area
_HOLE_FWHM = 2.0  # across
_APART = 1.04  # in wavelength: a channel whose speckles are still much the same


def inverse_noise_of(planes: Planes) -> np.ndarray:
    """(y, x): 1 over how much each place changes from plane to plane, which a slow planet hardly adds to.

    All channels share it, or their speckles would no longer match.
    """
    from scipy.ndimage import binary_fill_holes, binary_opening, gaussian_filter

    fwhm_px, usable, variance = planes.grid.fwhm_px, planes.usable.astype(np.float32), 0.0
    values, n_own = _unshared(planes), len(planes.grid.angles_deg)
    count = n_own if n_own >= _ENOUGH_OWN else len(values)
    # A planet would show in full between the target's last plane and the first reference.
    afters = np.array([n for n in range(1, count) if n != n_own] or [count - 1])
    for after in np.array_split(afters, min(len(afters), len(afters) * usable.size // _BLOCK_PIXELS + 1)):
        changes = blurred((values[after] - values[after - 1] * (count > 1)) * usable, fwhm_px / 6, truncate=2)
        variance += np.einsum("tyx,tyx->yx", changes, changes, dtype=float)
    width = fwhm_px / 2 * max(_ENOUGH_PLANES / count, 1) ** 0.5
    covered = gaussian_filter(gaussian_filter(usable, fwhm_px / 6, truncate=2) ** 2, width)
    variance = gaussian_filter(variance, width) / np.maximum(covered, 1e-6)
    if not (noisy := variance[planes.usable & (variance > 0)]).size:
        return 0 * usable
    # A small hole is interpolated, and counts: without its core, a source would answer with its dark ring.
    is_wide = binary_opening(~planes.usable, np.ones((2 * round(_HOLE_FWHM * fwhm_px / 2) + 1,) * 2))
    counts = binary_fill_holes(planes.usable) & ~is_wide
    return (counts / np.sqrt(variance + 1e-3 * np.median(noisy))).astype(np.float32)


def _unshared(planes: Planes) -> np.ndarray:
    """(plane, y, x): the bluest channel, less what a neighbour explains of it."""
    zooms, n_own = planes.grid.zooms, len(planes.grid.angles_deg)
    bluest, neighbour = zooms.argmin(), np.abs(zooms / zooms.min() - _APART).argmin()
    first, second = (
        planes.values[:, bluest],
        planes.values[:, zooms.argmax() if neighbour == bluest else neighbour],
    )
    if len(zooms) == 1:
        return first
    steps = [np.diff(one[:n_own], axis=0) if n_own > 1 else one for one in (first, second)]
    return first - np.vdot(*steps) / (np.vdot(steps[1], steps[1]) or 1) * second
