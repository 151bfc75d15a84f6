"""Are the images' S/N, contrast and error true? In planet-free fields, and on planets from 3σ to 4e-3."""

from dataclasses import replace

import numpy as np

from rsmcli.candidates.fixed import measure_fixed
from rsmcli.evidence.spectra import FLAT
from rsmcli.imaging.geometry import radii, to_pixel
from rsmcli.imaging.injection import Source, add_sources, source_on
from rsmcli.imaging.peaks import disc
from scenes.optics import Night, outside_fields
from validation._data import apart, images_of, kappa_and, real_fields
from validation._runner import verdict

FIELDS, PLACES = 8, 40
RADII_PX = np.array([8, 11, 16, 23, 29, 37])
LEVELS = {"3σ": 3, "5σ": 5, "10σ": 10, "50σ": 50, "4e-3": None}


def spreads(label, empty):
    """The root mean square of the S/N in annuli one FWHM wide, over all the fields."""
    rings, fwhm_px = empty[0].analysis.views.rings, empty[0].all[0].fwhm_px
    snr = np.array([one.all[0].pixels for one in empty])
    for own, one in zip(snr, empty, strict=True):
        for source in (source for source in one.analysis.parts(only_bright=True)):
            own[disc(own.shape, *source.pixel(own.shape), fwhm_px)] = np.nan
    annulus = (radii(snr.shape[1:]) - rings.start) // fwhm_px
    rms = [np.sqrt(np.nanmean(snr[:, annulus == n] ** 2)) for n in range(int(len(rings) / fwhm_px))]
    return [
        verdict(f"{label}: the S/N's {word} spread at any of {len(rms)} separations", pick(rms), 0.85, 1.2)
        for word, pick in (("least", min), ("greatest", max))
    ]


def empty_places(label, empty, rng):
    ratios = []
    for analysis in (one.analysis for one in empty):
        rings = analysis.views.rings
        places = rng.uniform((rings.start + 1, 0), (rings.stop - 1, 360), (PLACES, 2))
        found = measure_fixed(analysis, [Source(*place, np.nan) for place in places])
        ratios += [first.source.contrast / first.contrast_err for first, *_ in found]
    return [
        verdict(
            f"{label}: contrast over error at {len(ratios)} empty places, mean", np.mean(ratios), -0.3, 0.3
        ),
        verdict(f"{label}: the same, spread", np.std(ratios), 0.8, 1.25),
    ]


def planets(label, empty, rng):
    """In the first band. The share that comes back leaves out the noise of the planet-free image."""
    met = []
    for name, sigmas in LEVELS.items():
        shares, pulls = np.full((2, len(empty), len(RADII_PX)), np.nan)
        for run, images in enumerate(empty):
            field, before, own = images.observation, images.analysis.images(0)[FLAT], slice(run % 2, None, 2)
            pa_deg = rng.uniform(0, 360) + 137.5 * np.arange(len(RADII_PX))
            y, x = np.rint(to_pixel(field.shape, RADII_PX, pa_deg)).astype(int)[:, own]
            contrasts = sigmas * before.error[y, x] if sigmas else np.full(len(y), 4e-3)
            sources = [source_on(field.shape, *cells) for cells in zip(y, x, contrasts, strict=True)]
            band = add_sources(field.bands[0], field.angles_deg, sources)
            after = images_of(replace(field, bands=(band,))).analysis.images(0)[FLAT]
            shares[run, own] = (after.contrast - before.contrast)[y, x] / contrasts
            pulls[run, own] = (after.contrast[y, x] - contrasts) / after.error[y, x]
        pulls = np.abs(pulls[np.isfinite(pulls)])
        print(
            f"     {label}, {name}: the share that comes back at {RADII_PX} px:",
            np.nanmean(shares, 0).round(2),
        )
        met.append(
            verdict(f"{label}, {name}: its greatest bias", np.abs(np.nanmean(shares, 0) - 1).max(), high=0.1)
        )
        met.append(verdict(f"{label}, {name}: the worst of {len(pulls)} planets, in σ", pulls.max(), high=3))
    return met


def main():
    met, rng = [], np.random.default_rng(97)
    for label, fields in (
        ("outside", apart(outside_fields(Night(39700), FIELDS))),
        ("β Pic", real_fields(FIELDS, 1250)),
    ):
        if empty := [*map(images_of, fields)]:
            met += spreads(label, empty) + empty_places(label, empty, rng) + planets(label, empty, rng)
    if field := kappa_and():
        met += spreads("κ And, less its sources", [images_of(field)])
    return all(met)
