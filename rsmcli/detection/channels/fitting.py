"""Fit one position, and a contrast in every channel, by taking a negative planet from all of them.

The unknowns are the contrasts and a move outward and round. They are found where as many readings of b
vanish: each channel's on the source, and the two slopes of their sum.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rsmcli.detection.channels.bins import Bins
from rsmcli.detection.channels.joint import Joint
from rsmcli.detection.channels.stack import Grid, Spectral
from rsmcli.imaging.geometry import to_pixel
from rsmcli.imaging.injection import Source
from rsmcli.imaging.lanczos import turn
from rsmcli.imaging.observation import Observation
from rsmcli.parallel import spread

_SHIFT_FWHM = 0.2  # over which a slope is taken
_MAX_STEPS = 16
_MAX_MOVE_FWHM, _SEARCH_FWHM = 0.3, 1.0  # in one step, and in all
# A fit can run away where the channels fade out: at the frames' edge, or beside a blank. What it adds to the
# frames then passes for noise, and the source's weight falls. So in either case, the start stands.
_RIM_FWHM, _LOST = 0.75, 0.1
_LOCATED_SIGMAS = 3.0  # a source that stands lower is held in its place
_SETTLED_SIGMAS, _SETTLED_SHARE = 0.5, 2e-4
_MAX_PACE = 2.5
_SMOOTH_SPECTRA = 5
_PLAIN_SIGMAS, _GLANCED_FRAMES = 10.0, 4


@dataclass(frozen=True, eq=False)
class Equations:
    """A source's readings, and how they answer to the unknowns. The slopes come last, unless it is held."""

    source: Spectral
    weights: np.ndarray  # by channel, in the slopes
    shift_px: float
    matrix: np.ndarray  # (reading, unknown)

    @classmethod
    def of(cls, joint: Joint, source: Spectral, held: bool) -> "Equations":
        """At the source's present values."""
        observation = joint.stack.grid.observation
        shift_px, bins = _SHIFT_FWHM * observation.bluest.fwhm_px, Bins(observation)
        steps = shift_px * np.array([0] if held else [0, 1, -1, 2, -2, 1j, -1j, 2j, -2j])
        on, *beside = joint.responses(source, steps)
        # A faint source's own spectrum is mostly noise, and would pull it to wherever that noise fits.
        weights, contrasts = np.maximum(bins.spread(bins.mixing @ source.contrasts), 0), source.contrasts
        if held or weights @ on @ weights < _LOCATED_SIGMAS**2:
            return cls(source, weights, shift_px, on)
        matrix = np.pad(on, (0, 2))
        for axis, (after, before, far_after, far_before) in zip(
            (-2, -1), (beside[:4], beside[4:]), strict=True
        ):
            slope = (after - before) / (2 * shift_px)
            matrix[axis, :-2], matrix[:-2, axis] = weights @ slope, -slope @ contrasts
            matrix[axis, axis] = weights @ (2 * on - far_after - far_before) @ contrasts / (2 * shift_px) ** 2
        return cls(source, weights, shift_px, matrix)

    @property
    def is_held(self) -> bool:
        """Whether the position is no unknown."""
        return len(self.matrix) == len(self.weights)

    def exact(self, joint: Joint) -> "Equations":
        """With the moves and the smooth spectra put through the filter itself, as they set the errors."""
        source, count = self.source, len(self.weights)
        place = np.array([source.radius_px]), np.array([source.pa_deg])

        def read(planet: Spectral) -> np.ndarray:
            return self.readings(partial(joint.response, planet), *place)[:, 0]

        order = np.argsort(np.argsort(joint.zooms))
        smooth = np.linalg.qr(np.vander(order / count - 0.5, min(count, _SMOOTH_SPECTRA)))[0]
        columns = np.transpose([read(replace(source, contrasts=one)) for one in smooth.T])
        matrix = self.matrix.copy()
        matrix[:, :count] += (columns - matrix[:, :count] @ smooth) @ smooth.T
        for axis, step in zip(range(count, len(matrix)), (self.shift_px, 1j * self.shift_px), strict=False):
            matrix[:, axis] = (
                read(_moved(source, step / 2)) - read(_moved(source, -step / 2))
            ) / self.shift_px
        return replace(self, matrix=matrix)

    def readings(
        self, b: Callable[[np.ndarray, np.ndarray], np.ndarray], radius_px: np.ndarray, pa_deg: np.ndarray
    ) -> np.ndarray:
        """(reading, place). `b` gives each channel's at some offsets from the star."""
        steps = self.shift_px * np.array([0] if self.is_held else [0, 1, -1, 1j, -1j])
        places = ((radius_px + steps[:, None]) * np.exp(1j * np.radians(pa_deg))).ravel()
        on, *beside = b(places.real, -places.imag).reshape(len(self.weights), len(steps), -1).swapaxes(0, 1)
        pairs = zip(beside[::2], beside[1::2], strict=True)
        return np.vstack(
            [on, *(self.weights @ (after - before) / (2 * self.shift_px) for after, before in pairs)]
        )

    @property
    def inverse(self) -> np.ndarray:
        """(unknown, reading). A channel that does not show the source gets no contrast."""
        scale = np.sqrt(np.abs(np.diag(self.matrix)))
        scale = np.outer(*[np.divide(1, scale, out=0 * scale, where=scale > 0)] * 2)
        return np.linalg.pinv(self.matrix * scale, 1e-6) * scale


@dataclass(frozen=True, eq=False)
class _Step:
    source: Spectral
    change: np.ndarray  # of the contrasts
    pace: float = 1.0
    is_settled: bool = False
    least_weight: float = 0.0  # that the filter must still give the source


def _moved(source: Spectral, move_px: complex) -> Spectral:
    """By so much outward + i × round."""
    place = (source.radius_px + move_px) * np.exp(1j * np.radians(source.pa_deg))
    return Spectral(float(abs(place)), float(np.angle(place, deg=True) % 360), source.contrasts)


def _step(joint: Joint, held: bool, pair: tuple[_Step, Spectral]) -> _Step:
    last, start = pair
    source, fwhm_px = last.source, joint.stack.grid.observation.bluest.fwhm_px
    given_up = _Step(start, 0 * last.change, is_settled=True, least_weight=np.inf)
    if start.radius_px > joint.stack.grid.field_px - _RIM_FWHM * fwhm_px:
        return given_up
    equations, count = Equations.of(joint, source, held), len(source.contrasts)
    if (weight := np.trace(equations.matrix[:count, :count])) < last.least_weight:
        return given_up
    readings = equations.readings(joint.b, np.array([source.radius_px]), np.array([source.pa_deg]))[:, 0]
    solution, on = equations.inverse @ readings, equations.matrix[:count, :count]
    change, move = solution[:count], complex(*solution[count:])
    # The covariance takes up much of what is left of the source, so the steps can fall short.
    again, size = change @ on @ last.change, last.change @ on @ last.change
    pace = (
        min(1.6 * last.pace, _MAX_PACE) if again > 0.4 * size else size / (size - again) if again < 0 else 1.0
    )
    move *= min(1, _MAX_MOVE_FWHM * fwhm_px / (abs(move) or 1))
    moved = replace(_moved(source, move), contrasts=source.contrasts + pace * change)
    if moved.within(0).distance_px(start.within(0)) > _SEARCH_FWHM * fwhm_px:
        moved = replace(source, contrasts=moved.contrasts)
    allowed = max(_SETTLED_SIGMAS**2, _SETTLED_SHARE**2 * moved.contrasts @ on @ moved.contrasts)
    return _Step(
        moved, change, pace, bool(abs(solution @ readings) < allowed), max(last.least_weight, _LOST * weight)
    )


def first_guess(observation: Observation, place: Source) -> Spectral:
    """No light, unless a source outshines the raw speckles: the covariance would take such a one up whole."""
    from scipy.ndimage import gaussian_filter

    contrasts, sigmas, around_deg = [], [], place.pa_deg + np.linspace(0, 360, 48, endpoint=False)
    chosen = np.s_[:: -(-len(observation.angles_deg) // _GLANCED_FRAMES)]
    for band in observation.bands:

        def compact(image: np.ndarray, width_px: float = band.fwhm_px) -> np.ndarray:
            return gaussian_filter(image, width_px / 4, mode="constant") - gaussian_filter(
                image, width_px, mode="constant"
            )

        near = band.cropped(int(place.radius_px + 4 * band.fwhm_px)).cube[chosen]
        dy, dx = to_pixel((0, 0), place.radius_px, around_deg)
        ring = turn(np.array([*map(compact, near)]), observation.angles_deg[chosen], dy, dx).mean(axis=1)
        ring -= np.median(ring)
        contrasts.append(ring[0] / compact(band.psf).max())
        sigmas.append(ring[0] / (1.4826 * np.median(np.abs(ring)) or np.inf))
    return Spectral(place.radius_px, place.pa_deg, np.array(contrasts) * (np.median(sigmas) > _PLAIN_SIGMAS))


def refined(grid: Grid, starts: Sequence[Spectral], threads: int = 1, held: bool = False) -> list[Spectral]:
    """Step all sources towards their best fits, learning the noise anew each time."""
    steps = [_Step(one, 0 * one.contrasts) for one in starts]
    furthest = max((one.radius_px for one in starts), default=0) + 4 * grid.observation.bluest.fwhm_px
    near = replace(grid, rings=range(grid.rings.start, min(int(furthest), grid.rings.stop)))
    for _ in range(_MAX_STEPS):
        if all(step.is_settled for step in steps):
            break
        work = partial(_step, Joint.of(near.stack([step.source.negated for step in steps]), threads), held)
        steps = spread(work, zip(steps, starts, strict=True), threads)
        del work
    return [step.source for step in steps]
