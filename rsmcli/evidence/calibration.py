"""A view whose noise and throughput are measured, in frames from which the sources are taken out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rsmcli.evidence.likelihood_ratio import unsaturated
from rsmcli.evidence.nulls import Null, swapped
from rsmcli.evidence.ring_noise import on_pixels
from rsmcli.evidence.scan import Scan
from rsmcli.evidence.spectra import FLAT
from rsmcli.evidence.throughput import Throughput, measure_throughputs
from rsmcli.evidence.views import View
from rsmcli.filters.evidence import Evidence
from rsmcli.filters.planes import Grid
from rsmcli.filters.tcov import Filtered, whiten
from rsmcli.imaging.injection import Spectral, add_sources
from rsmcli.imaging.observation import leans_on_references


@dataclass(frozen=True, eq=False)
class Calibrated:
    """Its images are of the wide sky."""

    view: View
    scan: Scan[Filtered]
    throughputs: Mapping[str, Throughput]  # by spectrum
    threads: int

    @classmethod
    def of(cls, view: View, scan: Scan[Filtered], without: Sequence[Spectral], threads: int) -> "Calibrated":
        """`scan` is of the frames `without` these sources."""
        return cls(view, scan, measure_throughputs(view, scan, without, threads), threads)

    def sigmas(self, spectrum: str, scan: Scan | None = None) -> Evidence:
        """Its contrast is a planet's own, and its error the noise's. It may be of another `scan`'s frames."""
        scaled, throughput = (scan or self.scan).scaled(spectrum), self.throughputs[spectrum]
        saturation, share = (
            on_pixels(one, scaled.a.shape) for one in (throughput.saturation, throughput.share)
        )
        return Evidence.from_snr(unsaturated(scaled.snr, saturation), share * np.sqrt(scaled.a))

    def significance(self, spectrum: str, sigmas: Evidence, scan: Scan | None = None) -> Evidence:
        """The likelihood ratio of such `sigmas`."""
        saturation = on_pixels(self.throughputs[spectrum].saturation, sigmas.a.shape)
        return (scan or self.scan).significance(sigmas, spectrum, saturation)

    def uncertainty(self, spectrum: str) -> np.ndarray:
        """(y, x): that of the sky's `likelihood_ratio`."""
        saturation = on_pixels(self.throughputs[spectrum].saturation, self.scan.pixels.shape)
        return self.scan.uncertainty(spectrum, saturation)

    def significances(self, scan: Scan) -> dict[str, Evidence]:
        """By spectrum, of other frames or another track."""
        return {name: self.significance(name, self.sigmas(name, scan), scan) for name in self.view.spectra}

    def null(self, null: Null, without: Sequence[Spectral]) -> Scan:
        """The frames `without` the sources along a wrong track; or a reference star's, if they need those."""
        view, angles_deg = self.view, self.view.grid.frame_angles_deg
        if leans_on_references(view.grid.bands[0], angles_deg):
            gone = [one.times(-1).mixed(view.mixing) for one in without]
            swaps = [
                swapped(add_sources(band, angles_deg, [one.within(n) for one in gone]), angles_deg, null)
                for n, band in enumerate(view.bands)
            ]
            grid = Grid.of([band for band, _ in swaps], swaps[0][1], view.grid.stop)
            return self.scan.along(None, self.threads, whiten(grid, threads=self.threads))
        return self.reversed if null == Null() else self.scan.along(null, self.threads)

    @cached_property
    def reversed(self) -> Scan:
        """The first null, which has several uses."""
        return self.scan.along(Null(), self.threads)

    def added_sigmas(self, source: Spectral, pixels: tuple[np.ndarray, np.ndarray]) -> dict[str, np.ndarray]:
        """By spectrum and pixel: what a source that was taken out would add to `sigmas`, were it all kept.

        b is linear in the frames, so the source alone can go through the same filter.
        """
        filtered, own, shape = self.scan.matched, source.mixed(self.view.mixing), self.scan.pixels.shape
        places = np.append((pixels[0] - shape[0] // 2) + 1j * (shape[1] // 2 - pixels[1]), source.place)
        response = filtered.response(own, places)
        # In its own place, it adds the throughput's share of a.
        wanted = filtered.a(places[-1:], own.contrasts[None]).item()
        wanted *= self.throughputs[FLAT].share.take(int(source.radius_px), mode="clip")
        response = response[:, :-1] * (wanted / made if (made := own.contrasts @ response[:, -1]) > 0 else 0)
        errors = {
            name: np.sqrt(self.scan.raw[name].a[pixels]) * on_pixels(noise.scale, shape)[pixels]
            for name, noise in self.scan.noise.items()
        }
        return {
            name: np.nan_to_num(spectrum @ response / errors[name])
            for name, spectrum in self.view.spectra.items()
        }
