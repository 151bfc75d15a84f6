"""`tcov` on all channels at once: b for each channel, from which the evidence for any spectrum follows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rsmcli.detection.channels.covariance import Factored
from rsmcli.detection.channels.stack import Spectral, Stack
from rsmcli.detection.detectors.annuli import Annulus, middles_px
from rsmcli.detection.detectors.frequency_bands import PSF_FWHM, filtered
from rsmcli.detection.detectors.local_noise import inverse_noise_of
from rsmcli.detection.detectors.matched import LAGS_FWHM
from rsmcli.detection.detectors.tcov import band_overlaps, band_shares
from rsmcli.imaging.bilinear import along_tracks
from rsmcli.imaging.geometry import Rings, star_pixel, to_pixel
from rsmcli.imaging.lanczos import add_stamps, interpolate, turn
from rsmcli.parallel import spread

_COVERED = 0.9  # of an annulus; a channel that ends sooner takes no part in it
_LAG_FWHM = 0.002
_APART = 1.04  # in wavelength


@dataclass(frozen=True, eq=False)
class Joint:
    """The channels' planes, whitened and matched."""

    stack: Stack
    cube: np.ndarray  # (frame, channel, y, x): C⁻¹d, correlated with the PSF
    inverse_noise: np.ndarray
    inverses: Mapping[tuple[int, int], Factored]  # by band of frequencies and annulus
    zooms: np.ndarray  # by channel: where it is read; the grid's, but for a null

    @classmethod
    def of(cls, stack: Stack, threads: int = 1) -> "Joint":
        """Learn the covariances from the planes, and filter those same planes in place."""
        planes, grid, n_channels = stack.planes, stack.grid, len(stack.peaks)
        values = planes.values.reshape(-1, n_channels, *planes.usable.shape)
        bandwidths, inverses, white = band_shares(planes.fwhm_px), {}, dict[int, float]()

        def mixer(band: int, annuli: Mapping[int, Annulus], _: float) -> Callable[..., Factored]:
            def inverse(number: int, samples: np.ndarray) -> Factored:
                annulus, bandwidth = annuli[number], bandwidths[band]
                weight = annulus.weight / (annulus.weight.sum() or 1)
                covered = (
                    annulus.distance_px < grid.field_px / grid.zooms[:, None] - planes.fwhm_px / 2
                ) @ weight
                weighted = samples.compress(weight > 0, axis=1)
                weighted *= np.sqrt(weight[weight > 0] / bandwidth)
                learnt = Factored.of(
                    weighted.reshape(*values.shape[:2], -1),
                    covered >= _COVERED * covered.max(),
                    white.get(number, 0),
                )
                inverses[band, number], white[number] = learnt, learnt.white
                return learnt

            return inverse

        inverse_noise = _inverse_noise(stack, values)
        cube = filtered(planes, inverse_noise, planes.values, np.s_[0:, 0:], mixer, threads)
        return cls(stack, cube.reshape(-1, *values.shape[1:]), inverse_noise, inverses, grid.zooms)

    def b(self, dy: np.ndarray, dx: np.ndarray, stretch: float = 1.0, threads: int = 1) -> np.ndarray:
        """(channel, place): b of a source in that channel alone, at these offsets from the star."""
        stack = self.stack

        def derotated(channel: int) -> np.ndarray:
            zoom = self.zooms[channel]
            values = turn(self.cube[:, channel], stretch * stack.angles_deg, dy / zoom, dx / zoom)
            return stack.peaks[channel] * values.sum(axis=1, dtype=float)

        return np.array(spread(derotated, range(len(stack.peaks)), threads))

    def weights(self, dy: np.ndarray, dx: np.ndarray, stretch: float = 1.0) -> np.ndarray:
        """(channel, place): roughly how a changes round a ring, with the local noise."""
        squares, angles_deg = self.gain**2, stretch * self.stack.angles_deg
        along = [along_tracks(squares, angles_deg, dy / zoom, dx / zoom).sum(axis=1) for zoom in self.zooms]
        return self.stack.peaks[:, None] ** 2 * along

    def on_rings(
        self, pixels: Rings, stretch: float = 1.0, threads: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """`b` and `weights` on these pixels. The sky's and the first null's are asked for again and again."""
        if (kept := self._read.get(key := (pixels.inner, pixels.stop, stretch))) is None:
            y0, x0 = star_pixel(pixels.shape)
            place = pixels.y - float(y0), pixels.x - float(x0), stretch
            kept = self.b(*place, threads), self.weights(*place)
        if abs(stretch) == 1:
            self._read[key] = kept
        return kept

    @cached_property
    def _read(self) -> dict[tuple[int, int, float], tuple[np.ndarray, np.ndarray]]:
        return {}

    def response(self, source: Spectral, dy: np.ndarray, dx: np.ndarray) -> np.ndarray:
        """(channel, place): what a source adds to b at these offsets, through the filter as it stands."""
        stack, planes, shape = self.stack, self.stack.planes, self.gain.shape
        angles_deg, radii_px = stack.angles_deg, source.radius_px / self.zooms
        track = np.array(to_pixel((shape[0], shape[1]), radii_px[:, None], source.pa_deg - angles_deg))
        margin = (PSF_FWHM + 3) * planes.fwhm_px
        box = rows, columns = tuple(
            slice(max(int(axis.min() - margin), 0), min(int(axis.max() + margin) + 1, size))
            for axis, size in zip(track, shape, strict=True)
        )
        cube = np.zeros((len(angles_deg), len(radii_px), *self.gain[box].shape), np.float32)
        flat = cube.reshape(-1, *cube.shape[2:])
        for channel, (psf, y, x) in enumerate(zip(stack.grid.psfs, track[0], track[1], strict=True)):
            stamp = source.contrasts[channel] * stack.peaks[channel] / psf.max() * psf
            add_stamps(
                flat, stamp, y - rows.start, x - columns.start, np.arange(channel, len(flat), len(radii_px))
            )
        cube *= stack.grid.covers[:, rows, columns]

        def mixer(band: int, *_: object) -> Callable[..., Factored]:
            return lambda number, _: self.inverses[band, number]

        filtered(planes, self.inverse_noise, flat, (rows, columns), mixer, 1)
        turns, (y0, x0) = np.exp(-1j * np.radians(angles_deg)), star_pixel(shape)
        total = np.zeros((len(radii_px), len(dy)))
        for frame, channel in np.ndindex(cube.shape[:2]):
            places = (dy - 1j * dx) * turns[frame] / self.zooms[channel]
            y, x = y0 - rows.start + places.real, x0 - columns.start - places.imag
            total[channel] += interpolate(cube[frame, channel], y, x)
        return stack.peaks[:, None] * total

    def responses(self, source: Spectral, steps: np.ndarray) -> np.ndarray:
        """(step, channel read, channel lit): `response` to a contrast of 1, quickly, to within some 10%.

        The places that are read are `steps` from the source, in pixels outward + i × round.
        """
        stack, planes, (y0, x0) = self.stack, self.stack.planes, star_pixel(self.gain.shape)
        turns = np.exp(1j * np.radians(source.pa_deg - stack.angles_deg)) / self.zooms[:, None]
        lit = (source.radius_px * turns).astype(np.complex64)  # (channel, frame), as north + i × east
        y, x, middles = y0 + lit.real, x0 - lit.imag, middles_px(planes)
        gains = (interpolate(self.gain, y, x).clip(0) * stack.peaks[:, None]).astype(np.float32)
        shown = gains * np.array([*map(interpolate, stack.grid.covers, y, x)])
        fine = np.arange(0, LAGS_FWHM[-1], _LAG_FWHM)
        tables = [
            np.interp(fine, LAGS_FWHM, row).astype(np.float32)
            for row in band_overlaps(planes.psf, planes.fwhm_px)
        ]
        found = np.zeros((len(steps), len(lit), len(lit)))
        for channel, zoom in enumerate(self.zooms):
            place = float(np.interp(source.radius_px / zoom, middles, np.arange(len(middles))))
            couplings = np.zeros((len(tables), *lit.shape, lit.shape[1]), np.float32)
            for (band, number), inverse in self.inverses.items():
                if (share := 1 - abs(number - place)) > 0:
                    couplings[band] += share * inverse.row(channel, lit.shape[1])
            couplings *= shown[:, None] * gains[channel, :, None]
            for step, row in zip(steps, found[:, channel], strict=True):
                read = ((source.radius_px + step) * turns[channel]).astype(np.complex64)
                lags = (np.abs(read[:, None] - lit[:, None]) / (planes.fwhm_px * _LAG_FWHM) + 0.5).astype(
                    np.intp
                )
                for table, coupling in zip(tables, couplings, strict=True):
                    row += np.einsum("cst,cst->c", coupling, table.take(lags, mode="clip"))
        return found

    @cached_property
    def gain(self) -> np.ndarray:
        """(y, x): the inverse noise, over the PSF's square."""
        from scipy.ndimage import gaussian_filter

        return gaussian_filter(self.inverse_noise, self.stack.planes.fwhm_px / 3.3, mode="constant")


def _inverse_noise(stack: Stack, values: np.ndarray) -> np.ndarray:
    """One image for all channels, or their speckles would no longer match.

    It is the noise that is left in the bluest channel once a neighbour is taken from it.
    """
    zooms = stack.grid.zooms
    bluest, neighbour = zooms.argmin(), np.abs(zooms / zooms.min() - _APART).argmin()
    first, second = values[:, bluest], values[:, zooms.argmax() if neighbour == bluest else neighbour]
    steps = [
        np.diff(one[: len(stack.angles_deg)], axis=0) if len(stack.angles_deg) > 1 else one
        for one in (first, second)
    ]
    factor = np.vdot(*steps) / (np.vdot(steps[1], steps[1]) or 1)
    return inverse_noise_of(
        replace(stack.planes, values=first - factor * second, angles_deg=stack.angles_deg)
    )
