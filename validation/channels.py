"""What do channels gain together, on the outside simulator, and are the spectra and thresholds true?"""

import warnings
from dataclasses import replace

import numpy as np

from rsmcli.errors import DataWarning
from rsmcli.evidence.spectra import BUILT_IN, Spectrum
from rsmcli.imaging.bins import wavelengths_um
from rsmcli.imaging.injection import Planet, Source, inject
from rsmcli.imaging.peaks import best_near
from rsmcli.sources.measure import measure_sources
from validation._cubes import KINDS, Apart, Pca, Together, cubes
from validation._data import error_profile, images_of
from validation._runner import verdict
from validation._stick import Stick
from validation.alone import judged
from validation.deep import RADII_PX, mean
from validation.images import spreads

RUNS, SPECTRUM_RUNS = 32, 8
RANKS = (30, 60, 120, 180, 260, (3, 2), (3, 5), (8, 2), (8, 5), (15, 3))


def gain(label, ratios, least):
    print(f"     {label} at {RADII_PX} px: {ratios.round(2)}", flush=True)
    return verdict(f"{label}, geometric mean", mean(ratios), low=least)


def against_each_channel():
    met = []
    for count, least in ((2, 1.3), (12, 2)):
        ours, apart = Together(cubes(count), "fast"), Apart(cubes(count))
        every, apart.names = apart.names, ("added",)
        theirs = apart.limits(RADII_PX, RUNS)["added"]
        met.append(
            gain(
                f"{count} channels: added evidence over fast",
                theirs / ours.limits(RADII_PX, RUNS)["ours"],
                least,
            )
        )
        apart.names = every[1:]
        for name in BUILT_IN:
            ours.spectrum = apart.spectrum = Spectrum(name)
            runs = [(run, RADII_PX, 0.7 * theirs) for run in range(SPECTRUM_RUNS)]
            found = np.hstack([ours.found(*run)[0]["ours"] for run in runs]).mean()
            best = np.hstack([[*apart.found(*run)[0].values()] for run in runs]).mean(axis=1).max()
            met.append(
                verdict(
                    f"{count} channels, {name}: share found, beside the best channel's",
                    found,
                    low=round(best, 2),
                )
            )
    return met


def against_paper():
    limits = Stick(cubes(2), ("deep", "paper")).limits(RADII_PX, 2 * RUNS)
    return [gain("2 channels: paper over deep", limits["paper"] / limits["deep"], 1.6)]


def against_pca():
    fields = cubes(39)
    stick = Together(fields, "deep")
    ours = stick.limits(RADII_PX, RUNS)["ours"]
    # A first look, by the heights of like planets in one field, keeps each separation's best ranks.
    look, heights = Pca(fields[:1], RANKS, None), 0
    for first_deg in (0, 120, 240):
        planets = [
            Source(r, first_deg + 137.5 * n, 4 * c)
            for n, (r, c) in enumerate(zip(RADII_PX, ours, strict=True))
        ]
        images = look.images(0, [planets]).values()
        heights += np.array(
            [[best_near(image, one.radius_px, one.pa_deg, 4) for one in planets] for image in images]
        )
    kept = [RANKS[number] for number in sorted(set(heights.argmax(axis=0) // 2))]
    rival = Pca(fields, kept, lambda _: ours / 2)
    theirs = np.fmin.reduce([*rival.limits(RADII_PX, RUNS).values()])
    print("     PCA's best ranks:", kept)
    return [gain("39 channels: vip-hci's ADI+SDI PCA over deep", theirs / ours, 1.5)]


def spectra(count, empty, rng):
    """Planets of 30σ, two to a field."""
    met, places = [], []
    for name in BUILT_IN:
        shares, pulls, squares = [], [], []
        for number, (field, images) in enumerate(zip(cubes(count), empty, strict=True)):
            shape, own = Spectrum(name).at(wavelengths_um(field)), [number % 2, 2 + number % 2]
            truths = np.outer(30 * error_profile(images, RADII_PX)[own], shape)
            starts = [
                Source(r, pa, 0)
                for r, pa in zip(RADII_PX[own], rng.uniform(0, 360) + np.array([0, 150]), strict=True)
            ]
            planets = [
                Planet(one.radius_px * 12.25, one.pa_deg, tuple(c))
                for one, c in zip(starts, truths, strict=True)
            ]
            found = measure_sources(images_of(inject(field, planets)).analysis, starts)
            for one, start, truth in zip(found, starts, truths, strict=True):
                miss, first = (
                    np.array([each.source.contrast for each in one.measurements]) - truth,
                    one.measurements[0],
                )
                shares.append(miss.sum() / truth.sum())
                pulls += list(miss / np.sqrt(np.diag(one.covariance)))
                squares.append(miss @ np.linalg.solve(one.covariance, miss) / count)
                around_px = (
                    np.radians((first.source.pa_deg - start.pa_deg + 180) % 360 - 180) * start.radius_px
                )
                places += [
                    (first.source.radius_px - start.radius_px) / first.radial_err_px,
                    around_px / first.tangential_err_px,
                ]
        label = f"{count} channels, {len(shares)} {name} spectra"
        met.append(verdict(f"{label}: bias", np.mean(shares), -0.05, 0.05))
        met.append(verdict(f"{label}: share of points within 1σ", np.mean(np.abs(pulls) < 1), 0.6, 0.76))
        met.append(verdict(f"{label}: reduced χ²", np.mean(squares), 0.75, 1.3))
    return [
        *met,
        verdict(
            f"{count} channels: share of {len(places)} coordinates within 1σ",
            np.mean(np.abs(places) < 1),
            0.6,
            0.76,
        ),
    ]


def wrong_wavelengths(count, images):
    field = cubes(count)[0]
    signs = np.random.default_rng(count).permutation(np.resize([1, -1], count))
    bands = [
        replace(band, wavelength_um=band.wavelength_um * (1 + 0.005 * sign))
        for band, sign in zip(field.bands, signs, strict=True)
    ]
    ratios = error_profile(images_of(replace(field, bands=tuple(bands))), RADII_PX) / error_profile(
        images, RADII_PX
    )
    return [
        verdict(
            f"{count} channels, each 0.5% off: the error over that with true ones", mean(ratios), high=1.1
        )
    ]


def truths():
    met, rng = [], np.random.default_rng(151)
    for count in KINDS:
        empty = [*map(images_of, cubes(count))]
        met += spreads(f"{count} channels", empty) + wrong_wavelengths(count, empty[0])
        met += spectra(count, empty, rng) + judged(f"fields of {count} channels", "fast", cubes(count))
    return met


def main():
    warnings.simplefilter("ignore", DataWarning)
    return all(truths() + against_each_channel() + against_paper() + against_pca())
