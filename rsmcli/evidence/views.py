"""The ways in which an observation goes through the filter: each band alone, and its channels together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rsmcli.errors import InputError
from rsmcli.evidence.spectra import FLAT, Spectrum
from rsmcli.filters.planes import MARGIN_FWHM, Grid
from rsmcli.filters.tcov import RESOLVED, Filtered, whiten
from rsmcli.imaging.bins import Bins, wavelengths_um
from rsmcli.imaging.geometry import Rings, Shape, reach, rings
from rsmcli.imaging.injection import Spectral
from rsmcli.imaging.observation import Band, Observation, is_separable

# Nearer the end of the channels' field their noise has a heavier tail, so the bands serve if they can.
_EDGE_FWHM = 1.0
_APART_FWHM = 2.5  # and this near, the reddest drop out of the covariance, so each is also read alone
_NEAREST_FWHM = 0.75  # to the star, that a source is looked for


@dataclass(frozen=True, eq=False)
class View:
    """Channels that share one filter."""

    name: str  # a band's, or those of all with + between them
    bands: Sequence[Band]
    grid: Grid
    mixing: np.ndarray  # (own channel, the observation's channel): takes a source's contrasts to its own
    rings: range  # that it maps
    spectra: Mapping[str, np.ndarray]  # by name and own channel, flat first: what is looked for
    asked: Sequence[str] = (FLAT,)  # the names of those that stand for a planet; the others are single bands

    @classmethod
    def of_band(cls, band: Band, angles_deg: np.ndarray, mapped: range, mixing: np.ndarray) -> "View":
        """One band, whose contrast is this mixture of the channels'."""
        grid = Grid.of([band], angles_deg, mapped.stop)
        return cls(band.name, [band], grid, mixing[None], mapped, {FLAT: np.ones(1)})

    @property
    def fwhm_px(self) -> float:
        """On the sky."""
        return self.grid.sky_fwhm_px

    def whiten(
        self,
        without: Sequence[Spectral] = (),
        added: Sequence[Spectral] = (),
        within: float = np.inf,
        threads: int = 1,
        resolved: float = RESOLVED,
    ) -> Filtered:
        """`tcov` on the rings before `within`, of frames `without` some sources and with others `added`."""
        changes = [*(one.times(-1) for one in without), *added]
        return whiten(
            self.grid.within(within), [one.mixed(self.mixing) for one in changes], threads, resolved
        )


@dataclass(frozen=True, eq=False)
class Views:
    """An observation's."""

    observation: Observation
    rings: range
    spectra: Sequence[Spectrum] | None  # beside a flat one; None if the channels are not taken together
    threads: int = 1

    @cached_property
    def bins(self) -> Bins:
        """The bands that are mapped one by one."""
        return Bins(self.observation, is_binned=self.spectra is not None)

    @cached_property
    def bands(self) -> list[View]:
        """None, if only the channels together tell a planet from a speckle."""
        if not is_separable(self.observation):
            return []
        pairs = zip(self.bins.observation.bands, self.bins.mixing, strict=True)
        return [View.of_band(band, self.observation.angles_deg, self.rings, own) for band, own in pairs]

    @cached_property
    def channels(self) -> View | None:
        """All together, for each spectrum that was asked for and for each band alone."""
        if self.spectra is None:
            return None
        observation, bins = self.observation, self.bins
        asked = {one.name: one.at(wavelengths_um(observation)) for one in (Spectrum(FLAT), *self.spectra)}
        alone = {name: (own > 0) * 1.0 for name, own in zip(bins.names, bins.mixing, strict=True)}
        for name in asked.keys() & alone.keys():
            raise InputError(f"spectrum {name} has a band's name; rename it")
        grid, first = Grid.of(observation.bands, observation.angles_deg, self.rings.stop), self.rings.start
        edge_px = min(grid.edges_px * grid.zooms) - grid.sky_fwhm_px * _EDGE_FWHM * (1 if self.bands else 0.5)
        stop = max(min(self.rings.stop, int(edge_px)), first + 1)
        name, mixing = "+".join(bins.names), np.eye(len(grid.zooms))
        return View(name, observation.bands, grid, mixing, range(first, stop), asked | alone, [*asked])

    @property
    def all(self) -> list[View]:
        """The bands, and then the channels."""
        return [*self.bands, *filter(None, [self.channels])]

    @cached_property
    def _apart(self) -> list[View]:
        bands, angles_deg = self.observation.bands, self.observation.angles_deg
        if len(self.bands) == len(bands):
            return self.bands
        pairs = zip(bands, np.eye(len(bands)), strict=True)
        return [View.of_band(band, angles_deg, self.rings, own) for band, own in pairs]

    def measuring(self, radius_px: float) -> list[View]:
        """Those that measure a source this far out. Where there are several, their evidence is added."""
        if not (together := self.channels):
            return self._apart
        is_inside = not self.bands or radius_px < together.grid.field_px - _APART_FWHM * self.fwhm_px
        return [together, *([] if is_inside else self._apart)]

    @property
    def fwhm_px(self) -> float:
        """The mean of the channels'."""
        return float(np.mean([band.fwhm_px for band in self.observation.bands]))

    @cached_property
    def wide_shape(self) -> Shape:
        """Of a sky that also holds the sources whose light reaches the rings from outside."""
        height, width = self.observation.shape
        rim = max(self._wide_stop - reach((height, width)), 0)
        return height + 2 * rim, width + 2 * rim

    @property
    def _wide_stop(self) -> int:
        return self.rings.stop + int(MARGIN_FWHM * self.fwhm_px)

    def searched(self, view: View) -> Rings:
        """The pixels of the wide sky on which a view looks for sources."""
        stop = view.rings.stop if view is self.channels else self._wide_stop
        return rings(self.wide_shape, min(round(_NEAREST_FWHM * view.fwhm_px), view.rings.start), stop)

    def framed(self, wide: np.ndarray) -> np.ndarray:
        """The middle of an image of the wide sky, which has the frames' shape."""
        rim = (self.wide_shape[0] - self.observation.shape[0]) // 2
        return wide[rim : wide.shape[0] - rim, rim : wide.shape[1] - rim]
