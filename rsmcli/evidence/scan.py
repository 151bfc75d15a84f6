"""A filter's evidence on many pixels, with the noise of its rings. The noise is measured here alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

from rsmcli.evidence.combination import best_snr
from rsmcli.evidence.likelihood_ratio import likelihood_ratio, sigmas_of
from rsmcli.evidence.nulls import Null, track_of
from rsmcli.evidence.ring_noise import RingNoise, on_pixels
from rsmcli.filters.evidence import Evidence
from rsmcli.filters.matched import Matched, Track
from rsmcli.imaging.geometry import Rings, radii, ring_medians, rings

_LEAST_SHOWN = 0.2  # of the planes; a place that fewer show is not mapped
_LEAST_WEIGHT = 1e-4  # of the usual a nearby; the filter's gain is not known so far out in its wings
_POOLED_FWHM = 8  # further out, a ring holds noise enough, and the sky's own counts in full
_CIRCLES_FWHM = 5  # from here out, a ring's own median is known well enough to be taken off

Filter = TypeVar("Filter", bound=Matched)


def _raw(
    matched: Matched, pixels: Rings, spectra: Mapping[str, np.ndarray], track: Track, threads: int
) -> dict[str, Evidence]:
    """By spectrum, with the model's error."""
    grid, ring, found = matched.planes.grid, radii(pixels.shape).astype(int), {}
    for name, one in zip(
        spectra, matched.evidence(pixels, np.array([*spectra.values()]), track, threads), strict=True
    ):
        known, b, a = np.isfinite(one.a), one.b, one.a
        usual = ring_medians(a[known], ring[known].clip(max=grid.stop - 1), grid.stop)
        # A bright source takes the weight from its own place too, so that alone does not tell.
        faint = pixels.within(a < _LEAST_WEIGHT * usual.take(ring, mode="clip"))
        unknown = matched.shown(faint.places, track) < _LEAST_SHOWN
        b[faint.y[unknown], faint.x[unknown]] = a[faint.y[unknown], faint.x[unknown]] = np.nan
        if len(grid.zooms) > 1:  # each channel's edge leaves faint circles in the others
            known = np.isfinite(a) & (ring > _CIRCLES_FWHM * grid.sky_fwhm_px)
            b -= ring_medians(b[known], ring[known], ring.max() + 1)[ring]
        found[name] = Evidence(b, a)
    return found


@dataclass(frozen=True, eq=False)
class Scan(Generic[Filter]):
    """By spectrum: the evidence along one track, and its noise."""

    matched: Filter
    pixels: Rings
    mapped: range  # the rings on which the noise is measured; the pixels may go beyond them
    spectra: Mapping[str, np.ndarray]
    track: Track
    raw: Mapping[str, Evidence]
    noise: Mapping[str, RingNoise]

    @classmethod
    def of(
        cls,
        matched: Filter,
        pixels: Rings,
        mapped: range,
        spectra: Mapping[str, np.ndarray],
        null: Null | None = None,
        threads: int = 1,
    ) -> "Scan[Filter]":
        """Near the star the same track is also read backwards, which gives the same noise in new samples."""
        grid = matched.planes.grid
        track, mirror, fwhm_px = (
            track_of(null, grid),
            track_of(None if null else Null(), grid),
            grid.sky_fwhm_px,
        )
        near = rings(
            pixels.shape, mapped.start, max(min(int(_POOLED_FWHM * fwhm_px), mapped.stop), mapped.start)
        )
        raw = _raw(matched, pixels, spectra, track, threads)
        mirrored = _raw(matched, near, spectra, replace(mirror, stretch=-track.stretch), threads)
        # They are new only as far as the two tracks part.
        parting = abs(track.stretch) * np.radians(np.ptp(grid.angles_deg))
        parting += np.log(grid.zooms.max() / grid.zooms.min()) * (
            track.reverses_channels or mirror.reverses_channels
        )
        independent = np.where(
            np.array(mapped) < near.stop, np.minimum(0.5 + parting * np.array(mapped) / fwhm_px / 4, 1), 1
        )
        noise = {
            name: RingNoise.of(np.array([raw[name].snr, mirrored[name].snr]), mapped, fwhm_px, independent)
            for name in spectra
        }
        return cls(matched, pixels, mapped, spectra, track, raw, noise)

    def along(self, null: Null | None, threads: int = 1, matched: Filter | None = None) -> "Scan[Filter]":
        """Another track, or other planes, on the mapped rings alone and with a noise of their own."""
        pixels = rings(self.pixels.shape, self.mapped.start, self.mapped.stop)
        return Scan.of(matched or self.matched, pixels, self.mapped, self.spectra, null, threads)

    def again(self, matched: Filter, threads: int = 1) -> "Scan[Filter]":
        """Of other frames, against the same noise."""
        return replace(
            self, matched=matched, raw=_raw(matched, self.pixels, self.spectra, self.track, threads)
        )

    def scaled(self, spectrum: str) -> Evidence:
        """C is only a model, so the error is scaled until the noise has an S/N of unit spread."""
        raw, noise = self.raw[spectrum], self.noise[spectrum]
        return Evidence.from_snr(
            noise.standardised(raw.snr), np.sqrt(raw.a) / on_pixels(noise.scale, raw.a.shape)
        )

    def best_snr(self, asked: Sequence[str]) -> np.ndarray:
        """(y, x): the scaled S/N under the best spectrum, of which some were `asked` for."""
        return best_snr({name: self.scaled(name).snr for name in self.spectra}, asked)

    def uncertainty(self, spectrum: str, saturation: np.ndarray | float = 0.0) -> np.ndarray:
        """(y, x): that of `likelihood_ratio`."""
        return saturation + on_pixels(1 / self.noise[spectrum].freedom, self.pixels.shape)

    def significance(self, sigmas: Evidence, spectrum: str, saturation: np.ndarray | float = 0.0) -> Evidence:
        """From a source's contrast over its error to its likelihood ratio, on the pixels that are mapped.

        Its error is such that a planet of five errors has a significance of 5.
        """
        uncertainty = self.uncertainty(spectrum, saturation)
        ratio = np.where(self.is_mapped, likelihood_ratio(sigmas.snr, uncertainty), np.nan)
        return Evidence.from_snr(ratio, np.sqrt(sigmas.a) * 5 / sigmas_of(5, uncertainty))

    @cached_property
    def is_mapped(self) -> np.ndarray:
        """(y, x): whether a pixel is on the mapped rings, and enough of the frames show it."""
        pixels, mask = (
            rings(self.pixels.shape, self.mapped.start, self.mapped.stop),
            np.zeros(self.pixels.shape, bool),
        )
        has_blanks = any(band.blank is not None for band in self.matched.planes.grid.bands)
        mask[pixels.y, pixels.x] = (
            not has_blanks or self.matched.shown(pixels.places, self.track) >= _LEAST_SHOWN
        )
        return mask
