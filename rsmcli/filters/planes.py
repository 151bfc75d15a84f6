"""What a filter starts from: planes that show the same speckles, on one grid of λ/D.

The planes are the frames and then any references, each in every channel. A single band is one channel.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from rsmcli.filters.scaling import shrunk, speckle_scales
from rsmcli.imaging.binning import averaged, frame_bins
from rsmcli.imaging.blurring import blurred
from rsmcli.imaging.gaps import fill_gaps, follow_surroundings, wide_gaps
from rsmcli.imaging.geometry import Shape, radii, reach, to_pixel
from rsmcli.imaging.injection import Spectral, add_track
from rsmcli.imaging.inpainting import inpaint
from rsmcli.imaging.observation import Band

MARGIN_FWHM = 3  # of the frames beyond the last ring, for the filters to reach into
_RIM_FWHM = 1.5  # of the grid beyond the frames, where a source shows by its wings alone
_GRID_FWHM_PX = 2.8  # enough to hold all the light's frequencies
_ENOUGH_PLANES = 64  # an annulus cannot pin down the covariances of many more
_SMEAR_FWHM = 0.3  # how far a source may move within the frames that are averaged
_ENDING_TOGETHER = 1.1  # in wavelength
_WHOLE = 0.9  # of a pixel of the grid must have been measured, or it is blank
_ORDER, _CHANNELS_ORDER = 4, 2  # of `inpaint`, tuned on `rsm simulate`; channels leave mostly photon noise
_FULL_RING = 0.75  # the channels' field ends where less than this share of the best ring's pixels hold data


def smear_bins(angles_deg: np.ndarray, radius_px: float, fwhm_px: float) -> list[slice]:
    """The runs of frames that can be averaged for sources out to this radius."""
    return frame_bins(angles_deg, np.degrees(_SMEAR_FWHM * fwhm_px / radius_px), _ENOUGH_PLANES)


def field_px(band: Band) -> int:
    """The radius out to which the frames hold data nearly all round."""
    shape = band.cube.shape[1:]
    if band.blank is None:
        return reach(shape)
    ring = radii(shape).astype(int).ravel()
    shares = (np.bincount(ring, ~band.blank.all(axis=0).ravel()) / np.bincount(ring))[: reach(shape) + 1]
    return int(np.flatnonzero(shares >= _FULL_RING * shares.max())[-1])


@dataclass(frozen=True, eq=False)
class Grid:
    """Some channels, and the pixels on which their speckles coincide. The bluest reaches furthest on it."""

    bands: Sequence[Band]  # with the frames of a long sequence averaged…
    runs: Sequence[slice]  # …over these runs
    frame_angles_deg: np.ndarray  # before that
    zooms: np.ndarray  # by channel: the frames' pixels to one of the grid's
    units: np.ndarray  # by channel: about its photon noise, in which the planes are given
    stop: int  # the first ring of the sky that is not wanted

    @classmethod
    def of(cls, bands: Sequence[Band], angles_deg: np.ndarray, stop: int, coarse: bool = True) -> "Grid":
        """For work on the rings before `stop`. Unless it is `coarse`, it has the bluest channel's pixels."""
        scales = speckle_scales(bands) if len(bands) > 1 else np.ones(1)
        fwhm_px = float(np.median([band.fwhm_px for band in bands] / scales))
        runs = smear_bins(angles_deg, stop, fwhm_px)
        # Only the same frames of another star show the same speckles in all channels.
        if len({band.references and band.references.stars for band in bands}) > 1:
            bands = [replace(band, references=None) for band in bands]
        half = int(scales.max() * (stop + MARGIN_FWHM * fwhm_px))
        bands = [band.cropped(half).binned(runs) for band in bands]
        zooms = scales * (max(fwhm_px / _GRID_FWHM_PX, 1) if coarse else 1)
        return cls(bands, runs, angles_deg, zooms, np.array([*map(_photon_noise, bands)]), stop)

    def within(self, stop: float) -> "Grid":
        """Its middle, for the rings before `stop`."""
        if stop >= self.stop:
            return self
        return self.kept.setdefault(int(stop), replace(self, stop=int(stop)))

    @cached_property
    def kept(self) -> dict[object, Any]:
        """What has been worked out from it, and is wanted again for other planes."""
        return {}

    @cached_property
    def angles_deg(self) -> np.ndarray:
        """Of the target's own planes."""
        return averaged(self.frame_angles_deg, [*self.runs])

    @cached_property
    def fwhm_px(self) -> float:
        """On the grid."""
        return float(np.median([band.fwhm_px for band in self.bands] / self.zooms))

    @cached_property
    def sky_fwhm_px(self) -> float:
        """The mean of the channels' own."""
        return float(np.mean([band.fwhm_px for band in self.bands]))

    @cached_property
    def field_px(self) -> float:
        """In the frames' pixels: where the channels end together. A single one also has its corners."""
        return field_px(self.bands[int(self.zooms.argmin())]) if len(self.bands) > 1 else np.inf

    @cached_property
    def halves(self) -> Shape:
        """How far from the star, on each axis of the grid, the frames reach."""
        bluest = self.zooms.min()
        wanted = min(self.stop / bluest + MARGIN_FWHM * self.fwhm_px, self.field_px / bluest + 1)
        height, width = (int(min(wanted, (size - 1) // 2 / bluest)) for size in self.bands[0].cube.shape[1:])
        return height, width

    @cached_property
    def shape(self) -> Shape:
        """With a rim beyond the frames, to a size that transforms quickly."""
        from scipy.fft import next_fast_len

        rim = int(_RIM_FWHM * self.fwhm_px) + 1
        height, width = (2 * next_fast_len(half + rim, real=True) for half in self.halves)
        return height, width

    @cached_property
    def framed(self) -> tuple[slice, slice]:
        """The part of the grid that the frames cover."""
        rows, columns = (
            slice(size // 2 - half, size // 2 + half + 1)
            for size, half in zip(self.shape, self.halves, strict=True)
        )
        return rows, columns

    @cached_property
    def psfs(self) -> np.ndarray:
        """(channel, y, x): a source of contrast 1, on the grid and in its units."""
        parts = [*zip(self.bands, self.zooms, self.units, strict=True)]
        half = max(int(len(band.psf) / 2 / zoom) for band, zoom, _ in parts)
        return np.array(
            [shrunk(band.psf / unit, zoom, (half, half)) for band, zoom, unit in parts], np.float32
        )

    @cached_property
    def edges_px(self) -> np.ndarray:
        """By channel: where it ends on the grid. Neighbours end together, or their speckles would differ."""
        group = (np.log(self.zooms / self.zooms.min()) / np.log(_ENDING_TOGETHER)).astype(int)
        return self.field_px / np.where(group == group[:, None], self.zooms, 0).max(axis=1)

    @cached_property
    def covers(self) -> np.ndarray:
        """(channel, y, x): 1 where a channel reaches, falling smoothly to 0 at the end of the field."""
        inside = self.edges_px[:, None, None] - radii(self.shape)
        return (np.sin(np.pi / 2 * np.clip(inside / self.fwhm_px, 0, 1)) ** 2).astype(np.float32)

    def planes(self, added: Sequence[Spectral] = ()) -> "Planes":
        """With some sources `added` or, if negative, taken out."""
        n_own, n_channels, (rows, columns) = len(self.runs), len(self.bands), self.framed
        n_planes = n_own + len(self.bands[0].reference_cube)
        values, usable = np.zeros((n_planes, n_channels, *self.shape), np.float32), np.zeros(self.shape, bool)
        fullest, seen = self.covers.max(axis=0)[rows, columns], None
        usable[rows, columns] = fullest > 0
        for channel, (zoom, cover) in enumerate(zip(self.zooms, self.covers[:, rows, columns], strict=True)):
            own, whole, gaps = self._frames(channel, added)
            np.multiply(shrunk(own, zoom, self.halves), cover, out=values[:, channel, rows, columns])
            if not whole.all():  # a channel that is fading out has no say
                usable[rows, columns] &= (shrunk(whole, zoom, self.halves) > _WHOLE) | (cover < fullest)
            if gaps is not None:
                seen = np.ones((n_channels, n_own, *self.shape), np.float32) if seen is None else seen
                seen[channel, :, rows, columns] -= shrunk(gaps, zoom, self.halves).clip(0, 1)
        return Planes(self, values, usable, seen)

    def _frames(
        self, channel: int, added: Sequence[Spectral]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """One channel's planes on its own pixels, which pixels are usable, and any `wide_gaps`."""
        band, unit = self.bands[channel], np.float32(self.units[channel])
        band = band.cropped(int((max(self.halves) + 4) * self.zooms[channel]))
        values = np.divide(band.cube, unit, dtype=np.float32, order="C")
        sizes = np.array([run.stop - run.start for run in self.runs])
        plane_of = np.repeat(np.arange(len(sizes)), sizes)
        for source, size in product(added, np.unique(sizes)):
            own = sizes[plane_of] == size
            y, x = to_pixel(values.shape[1:], source.radius_px, source.pa_deg - self.frame_angles_deg[own])
            add_track(values, band, source.contrasts[channel] / size / unit, y, x, plane_of[own])
        usable, gaps = fill_gaps(values, band.blank)
        if gaps is not None:
            follow_surroundings(values, gaps)
            gaps = wide_gaps(gaps, band.fwhm_px)
        if band.references:
            values = np.concatenate([values, band.references.cube * (usable / unit)], dtype=np.float32)
        elif not self.keeps_mean:
            values -= values.mean(axis=0)
        if not usable.all():  # a hole in the halo would look like a source
            weights = blurred(usable[None], band.fwhm_px / 3)
            values += ~usable / np.maximum(weights, 0.1) * blurred(values, band.fwhm_px / 3)
        return values, usable, gaps

    @property
    def keeps_mean(self) -> bool:
        """Whether the mean frame stays in, as references or other channels can tell its speckles."""
        return len(self.bands) > 1 or self.bands[0].references is not None


def _photon_noise(band: Band) -> float:
    """Roughly: by how much neighbouring pixels change between the first frame and the last."""
    change = band.cube[-1].astype(float) - band.cube[0] * (len(band.cube) > 1)
    steps = np.abs(np.diff(change, 2, axis=1))
    return float(np.median(steps[steps > 0])) if steps.any() else float(np.abs(band.cube).max()) or 1.0


@dataclass(frozen=True, eq=False)
class Planes:
    """The frames on a grid."""

    grid: Grid
    values: np.ndarray  # (plane, channel, y, x); the target's own planes come first
    usable: np.ndarray  # (y, x)
    seen: (
        np.ndarray | None
    )  # (channel, own plane, y, x): under 1 in wide gaps, where `values` are interpolated

    @property
    def missing(self) -> np.ndarray:
        """(y, x): where the data end in a step. Channels together have faded out before their edge."""
        return ~self.usable & (self.grid.covers.max(axis=0) > 0)

    def inpaint(self, cube: np.ndarray, box: tuple[slice, slice]) -> None:
        """In place, for (image, y, x) in a box: continue it into blanks, and past the edges.

        A step to zero would give every speckle there fine detail, which the filter weighs most.
        """
        order = _ORDER if len(self.grid.zooms) == 1 else _CHANNELS_ORDER
        inpaint(cube, self.missing[box], _RIM_FWHM * self.grid.fwhm_px, order)

    def bridge(self, cube: np.ndarray, box: tuple[slice, slice] = np.s_[:, :]) -> None:
        """In place, for (…, channel, own plane, y, x) in a box: each gap takes the other planes' mean."""
        if self.seen is not None:
            seen = self.seen[..., *box]
            cube *= seen
            cube += (1 - seen) * cube.sum(axis=-3, keepdims=True) / seen.sum(axis=1, keepdims=True).clip(0.5)

    def share_out(self, cube: np.ndarray, box: tuple[slice, slice] = np.s_[:, :]) -> None:
        """The transpose of `bridge`: the other planes take each gap's weight.

        Whitened planes cancel one another, so a gap that just had none would stand out like a source.
        """
        if self.seen is not None:
            seen = self.seen[..., *box]
            cube += np.sum((1 - seen) * cube, axis=1, keepdims=True) / seen.sum(axis=1, keepdims=True).clip(
                0.5
            )
            cube *= seen
