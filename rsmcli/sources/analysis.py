"""An observation as noise plus sources. The images, the maps of `tcov` and their nulls are readings of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rsmcli.evidence.calibration import Calibrated
from rsmcli.evidence.combination import rival_snrs
from rsmcli.evidence.spectra import Spectrum
from rsmcli.evidence.views import Views
from rsmcli.filters.evidence import Evidence
from rsmcli.imaging.injection import Spectral
from rsmcli.imaging.observation import Observation
from rsmcli.imaging.peaks import disc
from rsmcli.parallel import spread
from rsmcli.sources.find import find_sources, has_twin
from rsmcli.sources.fit import neighbours
from rsmcli.sources.shapes import REACH_FWHM

OWN_FWHM = 1.0  # pixels this near a source belong to it
# From here up a source spoils the chain's noise and libraries too, and `tcov` alone passes any threshold.
BRIGHT_SIGMAS = 10.0
_BRIGHT_TWIN_SIGMAS = 15.0  # two speckles that face each other reach 12σ once both are out of the noise
_BLEND_FWHM = 0.7  # two point sources this near cannot be told apart


def merged(parts: Sequence[Spectral]) -> Spectral:
    """Point sources as one, with all their light, at its centre."""
    lights = np.abs([one.contrasts.sum() for one in parts]) + 1e-300
    return Spectral.at(
        lights @ [one.place for one in parts] / lights.sum(), np.sum([one.contrasts for one in parts], 0)
    )


@dataclass(frozen=True, eq=False)
class FittedSource:
    """What is listed as one source."""

    parts: Sequence[Spectral]  # a blend has two
    pixels: tuple[np.ndarray, np.ndarray]  # of the wide sky, that it reaches
    added: Sequence[Mapping[str, np.ndarray]]  # by view, spectrum and pixel: its own S/N

    @cached_property
    def point(self) -> Spectral:
        """Its parts as one."""
        return merged(self.parts)


@dataclass(frozen=True, eq=False)
class Analysis:
    """The sources that stand out, and each view of the frames without them."""

    views: Views
    sources: Sequence[FittedSource]
    calibrated: Sequence[Calibrated]  # by view

    @classmethod
    def of(
        cls,
        observation: Observation,
        mapped: range,
        spectra: Sequence[Spectrum] | None = None,
        threads: int = 1,
    ) -> "Analysis":
        """On these rings. With a list of `spectra`, even an empty one, the channels also go together."""
        views = Views(observation, mapped, spectra, threads)
        (found, scans), shape, fwhm_px = find_sources(views), views.wide_shape, views.fwhm_px
        calibrated = spread(
            lambda pair: Calibrated.of(*pair, found, threads), zip(views.all, scans, strict=True), threads
        )

        def fitted(group: list[int]) -> FittedSource:
            parts = [found[number] for number in group]
            pixels = disc(shape, *merged(parts).pixel(shape), REACH_FWHM * fwhm_px)
            each = [[view.added_sigmas(one, pixels) for one in parts] for view in calibrated]
            return FittedSource(
                parts,
                pixels,
                [{name: np.sum([one[name] for one in own], 0) for name in own[0]} for own in each],
            )

        return cls(views, spread(fitted, neighbours(found, _BLEND_FWHM * fwhm_px), threads), calibrated)

    def parts(self, only_bright: bool = False) -> list[Spectral]:
        """The point sources of the model."""
        pairs = zip(self.sources, self.is_bright, strict=True)
        return [part for source, is_bright in pairs if is_bright or not only_bright for part in source.parts]

    @cached_property
    def owners(self) -> np.ndarray:
        """(y, x) of the wide sky: the number of the source that each pixel belongs to, or −1."""
        shape = self.views.wide_shape
        owner, nearest = np.full(shape, -1, np.int8), np.full(shape, OWN_FWHM * self.views.fwhm_px)
        for number, source in enumerate(self.sources):
            (rows, columns), (y, x) = source.pixels, source.point.pixel(shape)
            distance = np.hypot(rows - y, columns - x)
            own = distance <= nearest[source.pixels]
            owner[rows[own], columns[own]], nearest[rows[own], columns[own]] = number, distance[own]
        return owner

    @cached_property
    def restored(self) -> list[dict[str, Evidence]]:
        """By view and spectrum. Near a source, it is of the frames less the others; elsewhere, less them all.

        So the dark and bright rings that the filter gives a source do not hide its neighbours.
        """
        restored: list[dict[str, Evidence]] = []
        for view, calibrated in enumerate(self.calibrated):
            restored.append({})
            for name in calibrated.view.spectra:
                rest = calibrated.sigmas(name)
                snr = rest.snr
                for number, source in enumerate(self.sources):
                    snr[source.pixels] += source.added[view][name] * (self.owners[source.pixels] == number)
                restored[-1][name] = Evidence.from_snr(snr, np.sqrt(rest.a))
        return restored

    def _heights(self, number: int, view: int) -> dict[str, float]:
        """By spectrum: how high a source stands."""
        own, asked = self.owners == number, self.calibrated[view].view.asked
        rivals = rival_snrs(
            {name: one.b[own] / np.sqrt(one.a[own]) for name, one in self.restored[view].items()}, asked
        )
        return {name: float(np.fmax.reduce(snr, initial=0)) for name, snr in rivals.items()}

    @cached_property
    def snrs(self) -> np.ndarray:
        """(source, view): its contrast over its error, under the spectrum that shows it best."""
        shape = len(self.sources), len(self.calibrated)
        return np.reshape([max(self._heights(*at).values()) for at in np.ndindex(shape)], shape)

    def spectrum(self, number: int) -> str:
        """The name of the one that shows a source best; empty unless the channels together map it."""
        heights = self._heights(number, -1) if self.views.channels else {}
        return max(heights, key=heights.__getitem__) if any(heights.values()) else ""

    @cached_property
    def is_mapped(self) -> np.ndarray:
        """By source: whether it lies on the rings."""
        return np.isin([int(one.point.radius_px) for one in self.sources], self.views.rings)

    @cached_property
    def is_bright(self) -> np.ndarray:
        """By source: whether it is kept out of the frames that are mapped."""
        points, fwhm_px = [one.point for one in self.sources], self.views.fwhm_px
        needed = [_BRIGHT_TWIN_SIGMAS if has_twin(one, points, fwhm_px) else BRIGHT_SIGMAS for one in points]
        return (self.snrs.max(axis=1) >= needed) | ~self.is_mapped

    def framed(self, evidence: Evidence) -> Evidence:
        """From the wide sky, in the frames' shape."""
        return Evidence(self.views.framed(evidence.b), self.views.framed(evidence.a))

    def images(self, view: int) -> dict[str, Evidence]:
        """By spectrum: the contrast of a source on each pixel, and its error."""
        is_mapped = self.calibrated[view].scan.is_mapped
        return {
            name: self.framed(Evidence(*np.where(is_mapped, [one.b, one.a], np.nan)))
            for name, one in self.restored[view].items()
        }

    @cached_property
    def bright_pixels(self) -> np.ndarray:
        """(y, x) of the wide sky: those that belong to a bright source."""
        return np.isin(self.owners, np.flatnonzero(self.is_bright))

    def significance(self, view: int) -> dict[str, Evidence]:
        """By spectrum, of the sky. A faint source stays in the frames, as a null's peaks do."""
        calibrated, found = self.calibrated[view], {}
        scan, threads = calibrated.scan, self.views.threads
        if not self.is_bright.all():
            scan = scan.again(calibrated.view.whiten(self.parts(only_bright=True), threads=threads), threads)
        for name, restored in self.restored[view].items():
            faint = calibrated.sigmas(name, scan)
            sigmas = np.where(self.bright_pixels, restored.snr, np.minimum(faint.snr, BRIGHT_SIGMAS))
            found[name] = self.framed(
                calibrated.significance(name, Evidence.from_snr(sigmas, np.sqrt(restored.a)))
            )
        return found
