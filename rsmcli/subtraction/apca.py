"""Annular principal component analysis: project each frame on the leading modes of its library."""

from rsmcli.subtraction.modes import principal_modes, steps_for
from rsmcli.subtraction.subtractor import Solution, Subtractor, Task, Zone, ZoneFit
from rsmcli.subtraction.zones import ANNULUS_PX, gather, solve_zones


def project(task: Task, zone: Zone, centred: bool = False) -> ZoneFit:
    """Model each frame in the first right singular vectors of its library, less its mean if `centred`."""
    values, components = gather(task, zone.y, zone.x), task.parameters.components
    levels = values.mean(axis=1, keepdims=True) if centred else 0.0
    if centred:
        values -= levels
    modes = principal_modes(values, at_least=3 * components)
    coefficients = modes.coefficients(zone.libraries, components, 0.0, steps_for(components))
    return ZoneFit(zone, values, coefficients, modes, ANNULUS_PX, levels, components, 0.0)


def _solve(task: Task) -> Solution:
    return solve_zones(task, project)


APCA = Subtractor(("components", "segments", "rotation"), _solve)
