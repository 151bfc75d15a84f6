"""An observation's channels as planes on one grid of λ/D."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rsmcli.detection.channels.scaling import shrunk, speckle_scales
from rsmcli.detection.detectors.local_noise import leveller
from rsmcli.detection.detectors.planes import Planes
from rsmcli.imaging.geometry import radii, reach
from rsmcli.imaging.injection import Source
from rsmcli.imaging.observation import Observation

_GRID_FWHM_PX = 2.8  # enough to hold all the light's frequencies
_MARGIN_FWHM = 2
_FULL_RING = 0.75  # the field ends where less than this share of the best ring's pixels hold data


@dataclass(frozen=True, eq=False)
class Spectral:
    """A point source with a contrast in each channel."""

    radius_px: float
    pa_deg: float
    contrasts: np.ndarray

    def within(self, channels: int | slice) -> Source:
        """As one channel shows it, or the mean of several."""
        return Source(self.radius_px, self.pa_deg, float(np.mean(self.contrasts[channels])))

    def mixed(self, weights: np.ndarray) -> Source:
        """As a weighted mean of the channels shows it."""
        return Source(self.radius_px, self.pa_deg, float(weights @ self.contrasts))

    @property
    def negated(self) -> "Spectral":
        """The negative planet that cancels it."""
        return replace(self, contrasts=-self.contrasts)


def field_px(observation: Observation) -> int:
    """The radius out to which the frames hold data nearly all round."""
    shape, blank = observation.shape, observation.bluest.blank
    if blank is None:
        return reach(shape)
    ring = radii(shape).astype(int).ravel()
    shares = (np.bincount(ring, ~blank.all(axis=0).ravel()) / np.bincount(ring))[: reach(shape) + 1]
    return int(np.flatnonzero(shares >= _FULL_RING * shares.max())[-1])


@dataclass(frozen=True, eq=False)
class Grid:
    """The pixels on which all channels' speckles coincide. The bluest channel reaches furthest on it."""

    observation: Observation
    rings: range  # on the sky: those that are wanted
    zooms: np.ndarray  # by channel: the frames' pixels to one of the grid's
    whole: "Grid | None" = None  # that this one is the middle of

    @classmethod
    def of(cls, observation: Observation, rings: range) -> "Grid":
        """For work on these rings."""
        scales = speckle_scales(observation.bands)
        fwhm_px = np.median([band.fwhm_px for band in observation.bands] / scales)
        return cls(observation, rings, scales * max(fwhm_px / _GRID_FWHM_PX, 1))

    def within(self, stop: int | None) -> "Grid":
        """Its middle, for the rings before `stop`. The frames are averaged as for the whole."""
        if stop is None or stop >= self.rings.stop:
            return self
        return replace(self, rings=range(self.rings.start, stop), whole=self)

    @property
    def needed(self) -> range:
        """The rings of the frames that it covers."""
        return range(self.rings.start, int(self.half * self.zooms.max()) + 1)

    @cached_property
    def fwhm_px(self) -> float:
        """On the grid."""
        return float(np.median([band.fwhm_px for band in self.observation.bands] / self.zooms))

    @cached_property
    def field_px(self) -> int:
        """In the frames' pixels."""
        return field_px(self.observation)

    @cached_property
    def half(self) -> int:
        """The grid's half-width."""
        bluest = self.zooms.min()
        return int(min(self.rings.stop / bluest + _MARGIN_FWHM * self.fwhm_px, self.field_px / bluest + 1))

    @cached_property
    def psfs(self) -> np.ndarray:
        """(channel, y, x), on the grid, in the frames' units."""
        bands = self.observation.bands
        half = max(int(len(band.psf) / 2 / zoom) for band, zoom in zip(bands, self.zooms, strict=True))
        return np.array([shrunk(band.psf, zoom, half) for band, zoom in zip(bands, self.zooms, strict=True)])

    @cached_property
    def covers(self) -> np.ndarray:
        """(channel, y, x): 1 where a channel reaches, falling smoothly to 0 at its edge."""
        inside = self.field_px / self.zooms[:, None, None] - radii((2 * self.half + 1,) * 2)
        return (np.sin(np.pi / 2 * np.clip(inside / self.fwhm_px, 0, 1)) ** 2).astype(np.float32)

    def stack(self, added: Sequence[Spectral] = ()) -> "Stack":
        """The planes, with some sources `added` or, if negative, taken out."""
        bands, angles_deg, size = self.observation.bands, self.observation.angles_deg, 2 * self.half + 1
        needed = (self.whole or self).needed
        # Only the same frames of another star show the same speckles in all channels.
        borrows = len({band.references and band.references.stars for band in bands}) == 1
        usable, peaks, values = np.ones((size, size), bool), np.empty(len(bands)), np.empty(0, np.float32)
        for number in np.argsort(self.zooms, kind="stable").tolist():
            band, zoom, cover = bands[number], self.zooms[number], self.covers[number]
            band = replace(
                band, fwhm_px=self.observation.bluest.fwhm_px, references=band.references if borrows else None
            )
            sources = [one.within(number) for one in added]
            own = Planes.of(band, angles_deg, needed, sources, keep_mean=True, within=self.needed.stop)
            if not own.usable.all():
                own = replace(own, values=leveller(own.usable.astype(np.float32), own.fwhm_px)(own.values))
                usable &= (shrunk(own.usable.astype(np.float32), zoom, self.half) > 0.5) | (cover < 1)
            if not values.size:
                values = np.empty((len(own.values), len(bands), size, size), np.float32)
            small = shrunk(own.values, zoom, self.half)
            unit = _photon_noise(small, (cover == 1) & usable)
            np.multiply(small, cover / unit, out=values[:, number])
            peaks[number] = own.peak * self.psfs[number].max() / band.psf.max() / unit
        psf = np.mean(self.psfs / self.psfs.max(axis=(1, 2), keepdims=True), axis=0)
        first = int(self.rings.start / self.zooms.max())
        planes = Planes(
            values.reshape(-1, size, size), np.repeat(own.angles_deg, len(bands)),
            usable & (self.covers.max(axis=0) > 0), None, psf, 1.0, self.fwhm_px, range(first, self.half),
            (size, size), None,
        )  # fmt: skip
        return Stack(self, planes, own.angles_deg, peaks)


def _photon_noise(planes: np.ndarray, where: np.ndarray) -> np.float32:
    """Roughly, by how much neighbouring pixels change from plane to plane, far from the star."""
    change = planes[-1] - planes[0] * (len(planes) > 1)
    steps = np.abs(np.diff(change, 2, axis=1))[where[:, 1:-1]]
    return np.float32(np.median(steps) if len(steps) else 0) or np.float32(1)


@dataclass(frozen=True, eq=False)
class Stack:
    """Each channel in units of its own noise."""

    grid: Grid
    planes: Planes  # by frame or reference, and within each by channel
    angles_deg: np.ndarray  # by frame
    peaks: np.ndarray  # by channel: the height of a source of contrast 1
