"""Locally optimised combination of images: the least-squares combination of each frame's library."""

from rsmcli.subtraction.modes import MIN_MODES, principal_modes, steps_for
from rsmcli.subtraction.subtractor import Solution, Subtractor, Task, Zone, ZoneFit
from rsmcli.subtraction.zones import ANNULUS_PX, annulus_pixels, gather, solve_zones


def fit_zone(task: Task, zone: Zone) -> ZoneFit:
    """The coefficients are fitted on an annulus with the zone's inner edge and twice its width."""
    ((y, x),) = annulus_pixels(task.pixels.shape, zone.inner, 2 * ANNULUS_PX)
    values, tolerance = gather(task, y, x), task.parameters.tolerance
    n_frames = len(values)
    # A library's largest eigenvalue, and so its cut, shrinks with its share of the frames.
    lowest_cut = tolerance**2 * zone.libraries.sizes.min() / n_frames
    modes = principal_modes(values, down_to=lowest_cut / 2)
    most = int(((modes.coordinates**2).sum(axis=0) + modes.floor > lowest_cut / 2).sum())
    coefficients = modes.coefficients(zone.libraries, n_frames, tolerance, min(steps_for(most), MIN_MODES))
    return ZoneFit(
        zone, gather(task, zone.y, zone.x), coefficients, modes, 2 * ANNULUS_PX, 0.0, n_frames, tolerance
    )


def _solve(task: Task) -> Solution:
    return solve_zones(task, fit_zone)


LOCI = Subtractor(("tolerance", "rotation"), _solve)
