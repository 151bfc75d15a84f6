"""From whitened and matched planes to evidence on the sky: b = hᵀC⁻¹d and a = hᵀC⁻¹h.

C⁻¹d does not depend on the angles, so the evidence of each further null costs one derotation.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.sparse import csr_array, vstack

from rsmcli.filters.annuli import middles_px
from rsmcli.filters.evidence import Evidence
from rsmcli.filters.planes import Planes
from rsmcli.imaging.bilinear import along_tracks
from rsmcli.imaging.blurring import blurred
from rsmcli.imaging.geometry import Rings, Shape
from rsmcli.imaging.lanczos import turn
from rsmcli.jit import kernel
from rsmcli.parallel import spread

LAGS_FWHM = np.linspace(0, 12, 481)  # at which the overlap of two images of a planet is tabulated
_FREQUENCIES = np.linspace(0, 1.5, 151)  # in cycles per FWHM
_TURNS = 96  # the angles between pairs of planes are gathered on so many values
_RADII_PER_FWHM = 4  # at which a is worked out
_PLACES_PER_TASK = 4096
# The gain along a track is a level, a slope, and a rest that is taken to change this fast. The rest matters
# where the track leaves the data: a planet that vanishes is unlike any speckle.
_HALF_WAVES = (0, 1, 4)


@cache
def _waves() -> np.ndarray:
    """(lag, frequency): a plane wave, averaged over all directions."""
    from scipy.special import j0

    return j0(2 * np.pi * np.outer(LAGS_FWHM, _FREQUENCIES))


def overlap(power: np.ndarray, frequency_fwhm: np.ndarray) -> np.ndarray:
    """By lag: the autocorrelation of an image with this power spectrum, averaged over all directions."""
    nearest = np.minimum(np.rint(frequency_fwhm / _FREQUENCIES[1]).astype(int), len(_FREQUENCIES) - 1)
    return _waves() @ np.bincount(nearest.ravel(), power.ravel(), len(_FREQUENCIES))


@dataclass(frozen=True)
class Track:
    """How the planes are read. A source adds up along the true track alone; any other is a null's."""

    stretch: float = 1.0  # what the angles are multiplied by
    reverses_channels: bool = False  # whether each is read where the planet lies in that at the other end


TRUE_TRACK = Track()


@dataclass(frozen=True, eq=False)
class Matched(ABC):
    """A filter's work on some planes, before derotation. A place is north + i × east, in sky pixels."""

    planes: Planes
    cube: np.ndarray  # (channel, own plane, y, x): C⁻¹d, correlated with a PSF whose peak is 1

    @property
    @abstractmethod
    def gain(self) -> np.ndarray:
        """(y, x): how strongly the filter answers to a source in each place, beside others on its ring."""

    @property
    @abstractmethod
    def overlaps(self) -> np.ndarray:
        """(term, lag): how much two images of a planet share."""

    @abstractmethod
    def couplings(self, weights: csr_array) -> np.ndarray:
        """(term, annulus, sum, channel × channel): C⁻¹, summed over pairs of planes with these weights."""

    @cached_property
    def peaks(self) -> np.ndarray:
        """By channel: the height of a source of contrast 1."""
        return self.planes.grid.psfs.max(axis=(1, 2)).astype(float)

    def _zooms(self, track: Track) -> np.ndarray:
        zooms = self.planes.grid.zooms
        return zooms.min() * zooms.max() / zooms if track.reverses_channels else zooms

    def passed(self, channel: int, places: np.ndarray, angles_deg: np.ndarray) -> np.ndarray | float:
        """(place, plane): the share of a source's light that the coronagraph leaves."""
        if (transmission := self.planes.grid.bands[channel].transmission) is None:
            return 1.0
        return np.maximum(1 + turn(transmission[None] - 1, angles_deg, places.real, -places.imag), 0)

    def along(
        self, cube: np.ndarray, places: np.ndarray, track: Track = TRUE_TRACK, star_yx: Shape | None = None
    ) -> Iterator[np.ndarray]:
        """For each channel, (place, plane): a (channel, plane, y, x) cube along each place's track."""
        angles_deg = track.stretch * self.planes.grid.angles_deg
        for channel, zoom in enumerate(self._zooms(track)):
            values = turn(cube[channel], angles_deg, places.real / zoom, -places.imag / zoom, about=star_yx)
            yield self.passed(channel, places, angles_deg) * values

    def read(
        self, cube: np.ndarray, places: np.ndarray, track: Track = TRUE_TRACK, star_yx: Shape | None = None
    ) -> np.ndarray:
        """(channel, place): the sum `along` each track."""
        return self.peaks[:, None] * [
            own.sum(axis=1, dtype=float) for own in self.along(cube, places, track, star_yx)
        ]

    def b(self, places: np.ndarray, track: Track = TRUE_TRACK) -> np.ndarray:
        """(channel, place): b for a source in that channel alone."""
        return self.read(self.cube, places, track)

    def a(self, places: np.ndarray, spectra: np.ndarray, track: Track = TRUE_TRACK) -> np.ndarray:
        """(spectrum, place): the model's a for each of (spectrum, channel); good to some tens of per cent."""
        grid, found = self.planes.grid, np.zeros((len(spectra), len(places)))
        angles_deg = track.stretch * grid.angles_deg
        gains = np.empty((len(self._modes), len(places), len(grid.zooms)))
        for channel, zoom in enumerate(self._zooms(track)):
            place = angles_deg, places.real / zoom, -places.imag / zoom
            squares = along_tracks(self._squared_gains[channel], *place)
            squares *= self.passed(channel, places, angles_deg) ** 2
            if self.planes.seen is not None:
                squares *= turn(self._seen[channel], *place).clip(0, 1)
            parts = self._modes[:-1] @ np.sqrt(squares).T / len(angles_deg)
            rest = np.sqrt(np.maximum(squares.mean(axis=1) - np.sum(parts**2, axis=0), 0))
            gains[..., channel] = self.peaks[channel] * np.vstack([parts, rest])
        node = np.abs(places) * _RADII_PER_FWHM / grid.sky_fwhm_px
        below = node.astype(int)
        for number in np.union1d(below, below + 1):
            own = np.flatnonzero((below == number) | (below == number - 1))
            lit = spectra[:, None, None] * gains[:, own]
            products = np.einsum("skpc,skpc->sp", lit @ self._kernel(number, track), lit)
            found[:, own] += (1 - np.abs(node[own] - number)) * products
        return found

    def evidence(
        self, pixels: Rings, spectra: np.ndarray, track: Track = TRUE_TRACK, threads: int = 1
    ) -> Sequence[Evidence]:
        """For each of (spectrum, channel), on these pixels of the sky."""
        places, _ = pixels.places, (self._squared_gains, self._couplings)  # made now, and not by each thread

        def part(start: int) -> np.ndarray:
            own = places[start : start + _PLACES_PER_TASK]
            a = self.a(own, spectra, track)
            if track.reverses_channels:  # the red ones are then read further out than they reach
                a *= a > self.a(own, spectra) / 4
            return np.array([spectra @ self.b(own, track), a])

        parts = spread(part, range(0, len(places), _PLACES_PER_TASK), threads)
        b, a = np.concatenate([np.empty((2, len(spectra), 0)), *parts], axis=2)
        return [
            Evidence(*pixels.unpack(np.where(own[1] > 0, own, np.nan).T)) for own in zip(b, a, strict=True)
        ]

    def shown(self, places: np.ndarray, track: Track = TRUE_TRACK) -> np.ndarray:
        """By place: the share of the planes and channels whose pixel there holds data."""
        planes, shares = self.planes, []
        for channel, zoom in enumerate(self._zooms(track)):
            usable = planes.usable * planes.grid.covers[channel]
            cube = usable[None] if planes.seen is None else usable * planes.seen[channel]
            along = turn(
                cube, track.stretch * planes.grid.angles_deg, places.real / zoom, -places.imag / zoom
            )
            shares.append(along.clip(0, 1).mean(axis=1))
        return np.mean(shares, axis=0)

    @cached_property
    def _squared_gains(self) -> np.ndarray:
        """(channel, y, x)"""
        return (self.gain * self.planes.grid.covers) ** 2

    @cached_property
    def _seen(self) -> np.ndarray:
        """The planes' `seen`, over the PSF's square."""
        seen = np.asarray(self.planes.seen)
        return blurred(seen.reshape(-1, *seen.shape[2:]), self.planes.grid.fwhm_px / 3.3).reshape(seen.shape)

    @cached_property
    def _modes(self) -> np.ndarray:
        """(mode, plane): orthogonal shapes of the gain along a track, each with a mean square of 1."""
        angles = self.planes.grid.angles_deg
        share = (angles - angles.min()) / (np.ptp(angles) or 1)
        waves = np.cos(np.pi * np.outer(share, _HALF_WAVES))
        return np.linalg.qr(waves)[0].T * len(angles) ** 0.5

    @cached_property
    def _couplings(self) -> tuple[np.ndarray, list[np.ndarray]]:
        """Some angles in radians, closest near 0; and `couplings` for the pairs of planes that far apart.

        There is a set for each of `_modes`.
        """
        angles = np.radians(self.planes.grid.angles_deg)
        apart = np.abs(angles[:, None] - angles).ravel()
        turns = np.linspace(0, 1, _TURNS) ** 2 * (apart.max() or 1)
        node = np.interp(apart**2, turns**2, np.arange(_TURNS)).clip(max=_TURNS - 1.000001)
        below, pairs = node.astype(int), np.tile(np.arange(len(apart)), 2)
        shares, turn_of = np.append(below + 1 - node, node - below), np.append(below, below + 1)
        sets = [
            csr_array((shares * np.outer(mode, mode).ravel()[pairs], (turn_of, pairs)), (_TURNS, len(apart)))
            for mode in self._modes
        ]
        return turns, np.split(self.couplings(vstack(sets, format="csr")), len(sets), axis=2)

    @cached_property
    def _kernels(self) -> dict[tuple[int, Track], np.ndarray]:
        return {}

    def _kernel(self, node: int, track: Track) -> np.ndarray:
        """(mode, channel, channel): a is Σ gainsᵀ · kernel · gains, over the modes of a track's gain."""
        if (key := (node, Track(abs(track.stretch), track.reverses_channels))) not in self._kernels:
            grid, (turns, couplings) = self.planes.grid, self._couplings
            radii_px, middles = (
                node / _RADII_PER_FWHM * grid.sky_fwhm_px / self._zooms(track),
                middles_px(grid),
            )
            annuli = np.interp((radii_px[:, None] + radii_px) / 2, middles, np.arange(len(middles)))
            lags = radii_px / (grid.fwhm_px * LAGS_FWHM[1])
            cosines = np.cos(track.stretch * turns)
            self._kernels[key] = np.array(
                [_summed(one, self.overlaps, annuli, lags, cosines) for one in couplings]
            )
        return self._kernels[key]


@kernel
def _summed(
    couplings: np.ndarray, overlaps: np.ndarray, annuli: np.ndarray, radii: np.ndarray, cosines: np.ndarray
) -> np.ndarray:
    """Σ over terms and angles of coupling × overlap. `annuli` are fractional, and `radii` are in lags."""
    total = np.zeros((len(radii), len(radii)))
    for c in range(len(radii)):
        for d in range(len(radii)):
            below, pair = int(annuli[c, d]), c * len(radii) + d
            above, share = min(below + 1, couplings.shape[1] - 1), annuli[c, d] - below
            for angle in range(len(cosines)):
                lag = np.sqrt(abs(radii[c] ** 2 + radii[d] ** 2 - 2 * radii[c] * radii[d] * cosines[angle]))
                first = int(lag)
                for term in range(len(overlaps) * (first + 1 < overlaps.shape[1])):
                    inner, outer = couplings[term, below, angle, pair], couplings[term, above, angle, pair]
                    start, end = overlaps[term, first], overlaps[term, first + 1]
                    total[c, d] += (inner + share * (outer - inner)) * (start + (lag - first) * (end - start))
    return total
