"""How deep a set of parameters reaches: the contrast at which each of some planets clears the map's noise.

δ stretches the log scores, so a ratio of scores would reward a large δ for nothing. A contrast does not: the
threshold is drawn from the same map's noise, and stretches with it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from rsmcli.chain.likelihood import likelihood_ratios
from rsmcli.detection.chain_maps import score_images
from rsmcli.detection.combinations import members
from rsmcli.detection.settings import Settings
from rsmcli.imaging.geometry import rings, shared_rings
from rsmcli.imaging.injection import add_sources
from rsmcli.imaging.observation import Band, Observation
from rsmcli.imaging.peaks import best_near
from rsmcli.subtraction.parameters import Parameters
from rsmcli.subtraction.registry import SUBTRACTORS
from rsmcli.subtraction.residuals import Residuals, subtract_band
from rsmcli.tuning.planets import PlanetGrid, searched_rings

FAP = 1e-4  # low enough to tell against a heavy tail, and about the lowest that one map can speak for
WIDEST_CROP = 7  # a wider one would change which rings the frames hold
NEAR_STEPS = (-0.35, 0.35)  # in log contrast, about planets that are already near the limit
_TAIL_SHARE = 0.025
_NOISE_RINGS, _PLANET_RINGS = 2, 1  # how many are scored on either side of a radius
_Subtraction = tuple[str, tuple[float, ...]]  # a technique, and the values of its keys


def log_thresholds(noise: Sequence[np.ndarray]) -> np.ndarray:
    """For each annulus's log scores, the level exceeded at `FAP`: one exponential tail, at its own scale."""
    middle, upper = np.transpose([np.quantile(scores, [0.5, 0.9]) for scores in noise])
    scale = np.maximum(upper - middle, 1e-9)
    heights = np.concatenate([(scores - m) / s for scores, m, s in zip(noise, middle, scale, strict=True)])
    start = np.quantile(heights, 1 - _TAIL_SHARE)
    return middle + scale * (start + np.mean(heights[heights >= start] - start) * np.log(_TAIL_SHARE / FAP))


def crossings(steps: Sequence[float], margins: np.ndarray) -> np.ndarray:
    """Where the (step, planet) margins pass zero; at most half a step beyond the evenly spaced steps."""
    width, planets = steps[1] - steps[0], np.arange(margins.shape[1])
    below = np.clip((margins <= 0).sum(axis=0) - 1, 0, len(steps) - 2)
    low, high = margins[below, planets], margins[below + 1, planets]
    return np.array(steps)[below] + width * np.clip(-low / np.maximum(high - low, 1e-300), -0.5, 1.5)


@dataclass(frozen=True, eq=False)
class TrialField:
    """An observation under a few subtractions. Its planet-free residuals are made once and kept."""

    observation: Observation
    start: Settings
    threads: int
    _empty: dict[tuple[str, _Subtraction], Residuals] = field(default_factory=dict)

    @property
    def rings(self) -> range:
        """The rings that are subtracted."""
        return searched_rings(self.start.rings(self.observation.shape))

    def about(self, radius_px: float, half: int) -> range:
        """The rings near a radius. Scores jump where forward models end, so these stay on one side of it."""
        ring, models_stop, first, stop = (
            int(radius_px),
            self.start.fm_outer + 1,
            self.rings.start,
            self.rings.stop,
        )
        if any(SUBTRACTORS[name].forward for name in self.start.techniques):
            first, stop = (first, min(stop, models_stop)) if ring < models_stop else (models_stop, stop)
        return range(max(ring - half, first), min(ring + half + 1, stop))

    def subtract(self, band: Band, name: str, parameters: Parameters, with_models: bool) -> Residuals:
        """Residuals that serve any crop of the search."""
        wide = replace(parameters, crop=max(WIDEST_CROP, self.start.techniques[name].crop))
        mapped = replace(self.start, techniques={name: wide}).rings(self.observation.shape)
        (part,) = subtract_band(
            band, self.observation.angles_deg, name, wide, shared_rings(mapped, self.rings), self.threads,
            with_models=with_models,
        )  # fmt: skip
        return part

    def empty(self, band: Band, name: str, parameters: Parameters) -> Residuals:
        """The residuals with no planet, and their forward models."""
        key = band.name, _subtraction(name, parameters)
        if key not in self._empty:
            self._empty[key] = self.subtract(band, name, parameters, with_models=True)
        return self._empty[key]


def _subtraction(name: str, parameters: Parameters) -> _Subtraction:
    return name, tuple(getattr(parameters, key) for key in SUBTRACTORS[name].keys)


@dataclass(frozen=True, eq=False)
class Gauge:
    """One set of planets, on which any parameters can be measured.

    Residuals are nearly linear in a faint planet's flux, so one injection serves for contrasts near its own.
    """

    base: TrialField
    grid: PlanetGrid
    contrasts: Mapping[str, np.ndarray]  # by band: as injected on each radius
    expected: Sequence[Settings]  # their subtractions are made together, as injecting is slow
    all_noise: bool = False  # whether every ring goes into the noise's tail, or only those near the radii
    _changes: dict[tuple[str, _Subtraction], list[np.ndarray]] = field(default_factory=dict)
    # A search changes one technique at a time, so each keeps its last likelihood ratios.
    _ratios: dict[tuple[object, ...], tuple[Parameters, np.ndarray]] = field(default_factory=dict)

    def limits(self, settings: Settings, combo: str, steps: Sequence[float] = NEAR_STEPS) -> np.ndarray:
        """(band, planet): the log of the contrast at which it reaches the threshold."""
        return np.array([self._limits(band, settings, combo, steps) for band in self.base.observation.bands])

    def _limits(self, band: Band, settings: Settings, combo: str, steps: Sequence[float]) -> np.ndarray:
        used = {name: settings.techniques[name] for name in members(combo)}
        empty = [self.base.empty(band, name, parameters) for name, parameters in used.items()]
        grid, shape = self.grid, self.base.observation.shape

        def log_scores(parts: Sequence[Residuals], annuli: Sequence[range], *trial: float) -> np.ndarray:
            def ratios_of(part: Residuals, ring: int, parameters: Parameters) -> np.ndarray:
                key = band.name, part.technique, ring, *trial
                if key not in self._ratios or self._ratios[key][0] != parameters:
                    self._ratios[key] = parameters, likelihood_ratios(part, ring, parameters)
                return self._ratios[key][1]

            only, threads = {ring for annulus in annuli for ring in annulus}, self.base.threads
            return np.log(score_images(parts, [combo], settings, threads, only, ratios_of=ratios_of)[combo])

        near = [self.base.about(radius_px, _PLANET_RINGS) for radius_px in grid.radii_px]
        annuli = [self.base.about(radius_px, _NOISE_RINGS) for radius_px in grid.radii_px]
        for ring in self.base.rings if self.all_noise else ():
            if not any(ring in annulus for annulus in annuli):
                annuli.append(self.base.about(min(ring + _NOISE_RINGS, self.base.rings[-1]), _NOISE_RINGS))
        image, pixels = log_scores(empty, annuli), [rings(shape, one.start, one.stop) for one in annuli]
        thresholds = log_thresholds([image[own.y, own.x] for own in pixels])

        changes = self._changes_of(band, used)
        peaks = np.empty((len(steps), len(grid.run)))
        for row, step in zip(peaks, steps, strict=True):
            for run, own in enumerate(zip(*changes, strict=True)):
                parts = [
                    replace(part, values=part.values + np.float32(np.exp(step)) * change)
                    for part, change in zip(empty, own, strict=True)
                ]
                image = log_scores(parts, near, step, run)
                for planet in np.flatnonzero(grid.run == run):
                    radius_px = grid.radii_px[grid.radius[planet]]
                    row[planet] = best_near(image, radius_px, grid.pa_deg[planet], band.fwhm_px)
        injected = np.log(self.contrasts[band.name])[grid.radius]
        return injected + crossings(steps, peaks - thresholds[grid.radius])

    def _changes_of(self, band: Band, used: Mapping[str, Parameters]) -> list[list[np.ndarray]]:
        """By technique and run: what the planets add to the residuals."""
        keys = [(band.name, _subtraction(*item)) for item in used.items()]
        if any(key not in self._changes for key in keys):
            items = [item for one in self.expected for item in one.techniques.items()] + list(used.items())
            wanted = {(band.name, _subtraction(*item)): item for item in items}
            made: dict[tuple[str, _Subtraction], list[np.ndarray]] = {
                key: [] for key in wanted if key not in self._changes
            }
            for sources in self.grid.sources(self.contrasts[band.name]):
                injected = add_sources(band, self.base.observation.angles_deg, sources)
                for key, runs in made.items():
                    part = self.base.subtract(injected, *wanted[key], with_models=False)
                    runs.append(part.values - self.base.empty(band, *wanted[key]).values)
            self._changes.update(made)
        return [self._changes[key] for key in keys]


@dataclass(frozen=True)
class Gain:
    """How much deeper some parameters are than others, in magnitudes. The error is the planets' alone."""

    mag: float
    error: float

    @classmethod
    def between(cls, grid: PlanetGrid, before: np.ndarray, after: np.ndarray) -> "Gain":
        """From the same (band, planet) limits under each. Every radius counts the same."""
        gains = 2.5 / np.log(10) * (before - after).mean(axis=0)
        weights = 1 / np.bincount(grid.radius)[grid.radius] / len(grid.radii_px)
        mag = float(weights @ gains)
        return cls(mag, float(np.linalg.norm(weights * (gains - mag))))
