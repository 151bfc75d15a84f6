"""The first stage of tuning: a Bayesian search for the subtraction with the lowest classical contrast."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from skopt import Optimizer
from skopt.space import Dimension, Integer, Real
from skopt.utils import cook_estimator

from rsmcli.detection.feasibility import check_feasible
from rsmcli.detection.noise_level import aperture_noise, aperture_sums
from rsmcli.detection.settings import Settings
from rsmcli.errors import InputError
from rsmcli.imaging.geometry import shared_rings
from rsmcli.imaging.injection import add_sources
from rsmcli.imaging.medians import median
from rsmcli.imaging.observation import Band, Observation
from rsmcli.imaging.psf import aperture_flux
from rsmcli.options.searching import Searching
from rsmcli.parallel import spread
from rsmcli.subtraction.residuals import subtract_band
from rsmcli.tuning.planets import PlanetGrid, searched_rings

Point = dict[str, Any]  # key → value
RANGES = {"components": (2, 45), "segments": (1, 4), "rotation": (0.1, 1.0), "tolerance": (1e-3, 1e-2)}
_MAX_NMF_COMPONENTS = 25
_MAX_SHARE_OF_FRAMES = 2 / 3  # more components than this would fill most libraries
_CANDIDATES = 500  # the points among which the expected improvement is maximised
_PROBE_SIGMAS = 8.0


def space(technique: str, start: Point, n_frames: int) -> dict[str, Dimension]:
    """The range of each key, widened if need be to hold its starting value."""
    dimensions = {}
    for key, value in start.items():
        low, high = RANGES[key]
        if key == "components":
            most = _MAX_NMF_COMPONENTS if technique == "nmf" else high
            high = max(min(most, int(_MAX_SHARE_OF_FRAMES * n_frames)), low + 1)
        kind = Integer if isinstance(value, int) else Real
        dimensions[key] = kind(
            min(low, value), max(high, value), "uniform" if key == "segments" else "log-uniform"
        )
    return dimensions


def propose(
    dimensions: Mapping[str, Dimension], points: Sequence[Point], losses: Sequence[float], seed: Sequence[int]
) -> Point:
    """The next point to try. It depends only on the arguments, so a search resumes from its trials alone.

    A loss is NaN where the trial failed; the surrogate is told the worst loss instead.
    """
    state, axes = int(np.random.default_rng(seed).integers(2**31)), list(dimensions.values())
    # A loss's last digits can differ from run to run, and that is enough to steer the surrogate's fit.
    told = np.nan_to_num(losses, nan=np.nanmax(losses)).round(4).tolist()

    def ask(_: None) -> list[Any]:
        optimizer = Optimizer(
            axes,
            cook_estimator("GP", axes, n_restarts_optimizer=0, random_state=state),
            n_initial_points=2 * len(axes) + 2,
            acq_func="EI",
            acq_optimizer="sampling",
            acq_optimizer_kwargs={"n_points": _CANDIDATES},
            random_state=state,
        )
        optimizer.tell([[point[key] for key in dimensions] for point in points], told)
        return optimizer.ask()

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The objective has been evaluated|Predicted variances")
        (values,) = spread(ask, [None], 1)
    return {
        key: int(value) if isinstance(axis, Integer) else float(np.clip(float(f"{value:.3g}"), *axis.bounds))
        for (key, axis), value in zip(dimensions.items(), values, strict=True)
    }


@dataclass(frozen=True, eq=False)
class ClassicalLoss:
    """One technique's aperture noise over its throughput, as the mean logarithm over radii and bands.

    In the logarithm no radius dominates, and the small-sample penalty is a constant, which is left out.
    """

    observation: Observation
    start: Settings
    technique: str
    seed: Sequence[int]
    threads: int

    def __call__(self, point: Point) -> float:
        """The loss with these parameters; NaN if nothing gets through where it did at the start."""
        settings = self.start.updated({self.technique: point})
        check_feasible(self.observation, settings)
        levels = self._at_start if settings == self.start else self._levels(settings)
        usable = np.isfinite(self._at_start)
        if not usable.any():
            raise InputError(
                f"{self.technique}: no planet gets through at the start; give other {Searching.parameters}"
            )
        return float(np.log(levels[usable]).mean())

    @cached_property
    def _at_start(self) -> np.ndarray:
        return self._levels(self.start)

    def _levels(self, settings: Settings) -> np.ndarray:
        """(band, radius): the flux of a 1σ planet."""
        grid, contrasts = self._layout, []
        for band, (injected, fluxes) in zip(self.observation.bands, self._injected, strict=True):
            empty = self._image(band, settings)
            change = self._image(injected, settings) - empty
            places = zip(grid.radii_px[grid.radius], grid.pa_deg, strict=True)
            recovered = np.concatenate([aperture_sums(change, *at, band.fwhm_px) for at in places])
            throughput = grid.by_radius(recovered) / fluxes
            contrasts.append(self._noise(empty, band) / np.where(throughput > 0, throughput, np.nan))
        return np.array(contrasts)

    @cached_property
    def _rings(self) -> range:
        return searched_rings(self.start.rings(self.observation.shape, self.technique))

    @cached_property
    def _layout(self) -> PlanetGrid:
        fwhm_px = max(band.fwhm_px for band in self.observation.bands)
        return PlanetGrid.draw(self._rings, 0.5, 1, fwhm_px, np.random.default_rng(self.seed))

    @cached_property
    def _injected(self) -> list[tuple[Band, np.ndarray]]:
        """Each band with the planets that every trial shares, and their flux on each radius."""
        made = []
        for band in self.observation.bands:
            fluxes = _PROBE_SIGMAS * self._noise(self._image(band, self.start), band)
            if not (fluxes > 0).all():
                raise InputError(f"band {band.name}: {self.technique} leaves no noise; are the frames blank?")
            (sources,) = self._layout.sources(fluxes / aperture_flux(band.psf, band.fwhm_px))
            made.append((add_sources(band, self.observation.angles_deg, sources), fluxes))
        return made

    def _image(self, band: Band, settings: Settings) -> np.ndarray:
        angles_deg = self.observation.angles_deg
        parameters = settings.techniques[self.technique]
        mapped = shared_rings(settings.rings(self.observation.shape, self.technique), self._rings)
        (part,) = subtract_band(
            band, angles_deg, self.technique, parameters, mapped, self.threads, with_models=False
        )
        return np.nan_to_num(part.pixels.unpack(median(part.values)))

    def _noise(self, image: np.ndarray, band: Band) -> np.ndarray:
        """By radius. One ring holds few apertures, so its neighbours count too."""
        near = self._layout.radii_px[:, None] + np.array([-0.5, 0, 0.5]) * band.fwhm_px
        near = np.clip(near, self._rings.start, self._rings.stop)
        return np.mean([[aperture_noise(image, r, band.fwhm_px) for r in row] for row in near], axis=1)
