"""Sequences of several channels from the outside simulator, and the sticks that measure methods on them."""

import warnings
from dataclasses import replace
from functools import cache

import numpy as np
from scipy import ndimage

from rsmcli.detection.injections import Probe
from rsmcli.detection.prepared import Prepared
from rsmcli.detection.scores import from_scores
from rsmcli.evidence.combination import combine
from rsmcli.evidence.ring_noise import standardised
from rsmcli.evidence.scan import Scan
from rsmcli.evidence.spectra import FLAT, Spectrum
from rsmcli.filters.planes import Grid
from rsmcli.filters.tcov import whiten
from rsmcli.imaging.bins import wavelengths_um
from rsmcli.imaging.geometry import rings
from rsmcli.imaging.injection import Spectral, add_sources
from rsmcli.imaging.psf import central_crop
from rsmcli.imaging.vip import vip
from rsmcli.recipe import PRESETS
from scenes.optics import Night, outside_fields
from validation._data import THREADS
from validation._stick import Staircase

# channels: (first seed, fields, frames)
KINDS = {2: (45100, 8, 24), 12: (45210, 4, 16), 39: (45300, 3, 12)}


@cache
def cubes(channels):
    seed, count, frames = KINDS[channels]
    spread_um = (1.593, 1.667) if channels == 2 else tuple(np.linspace(1.2, 1.7, channels).round(4).tolist())
    return outside_fields(Night(seed, frames, 91, spread_um), count)


class OnCubes(Staircase):
    """Methods that are shown one planet of a spectrum, whose contrast is its mean over the channels."""

    false_per_field = 1

    def __init__(self, fields, spectrum="flat"):
        self.fields, self.spectrum = fields, Spectrum(spectrum)
        self.mapped = PRESETS["fast"].settings.rings(fields[0].shape)
        empty = [self.images(index, [[]]) for index in range(len(fields))]
        super().__init__(fields, tuple(empty[0]), empty)

    def by_channel(self, field, planets):
        shares = self.spectrum.at(wavelengths_um(field))
        return [[replace(one, contrast=share * one.contrast) for one in planets] for share in shares]


class Together(OnCubes):
    """A preset's joint map."""

    def __init__(self, fields, preset):
        settings = replace(PRESETS[preset].fitted(fields[0]).settings, remove_bright=False)
        self.probes = [
            Probe.of(Prepared.of(one, settings, THREADS), ["-".join(settings.techniques)], ())
            for one in fields
        ]
        super().__init__(fields)

    def images(self, index, sources):
        probe = self.probes[index]
        shares = self.spectrum.at(wavelengths_um(self.fields[index]))
        planets = [Spectral(one.radius_px, one.pa_deg, shares * one.contrast) for one in sources[0]]
        return {"ours": from_scores([*(probe.scores(planets) if planets else probe.empty).values()][-1])}

    def rough_sigmas(self, radii_px):
        return self.probes[0].rough_sigmas(-1, radii_px)


class Apart(OnCubes):
    """`tcov` on each channel, and their evidence added up with the best weights."""

    def images(self, index, sources):
        field = self.fields[index]
        each = {}
        for band, own in zip(field.bands, self.by_channel(field, sources[0]), strict=True):
            filtered = whiten(
                Grid.of([add_sources(band, field.angles_deg, own)], field.angles_deg, self.mapped.stop)
            )
            pixels = rings(field.shape, self.mapped.start, self.mapped.stop)
            each[band.name] = Scan.of(filtered, pixels, self.mapped, {FLAT: np.ones(1)}).scaled(FLAT)
        added = combine([*each.values()], self.mapped, field.bands[0].fwhm_px)
        self.error = added.error
        return {"added": added.snr, **{name: one.snr for name, one in each.items()}}

    def rough_sigmas(self, radii_px):
        return np.interp(radii_px, np.arange(46), np.nan_to_num(self.error[45, 45:]))


def vip_pca(field, bands, ranks):
    """vip-hci's ADI+SDI PCA with OpenCV: in one pass, or with two ranks over channels and then frames."""
    scales = wavelengths_um(field).max() / wavelengths_um(field)
    cube = np.array([band.cube / band.psf.max() for band in bands])
    with vip("psfsub") as module, warnings.catch_warnings(action="ignore"):
        return module.pca(
            cube, field.angles_deg, scale_list=scales, ncomp=ranks, svd_mode="eigen", collapse="mean",
            adimsdi="single" if isinstance(ranks, int) else "double", imlib="opencv", imlib2="opencv",
            interpolation="lanczos4", nproc=1, verbose=False,
        )  # fmt: skip


class Pca(OnCubes):
    """That PCA at some ranks. Each image gets a matched filter, and our scaling by rings."""

    def __init__(self, fields, ranks, guess):
        self.ranks, self.rough_sigmas = ranks, guess
        super().__init__(fields)

    def images(self, index, sources):
        field, images = self.fields[index], {}
        bands = [add_sources(band, field.angles_deg, sources[0]) for band in field.bands]
        middle = field.bands[len(bands) // 2]
        core = central_crop(middle.psf, 2 * round(middle.fwhm_px) + 1)
        for ranks in self.ranks:
            image = np.nan_to_num(vip_pca(field, bands, ranks)).astype(float)
            for label, kernel in (("", core), (", high-passed", core - core.mean())):
                images[f"{ranks}{label}"] = standardised(
                    ndimage.correlate(image, kernel), [self.mapped], middle.fwhm_px
                )
        return images
