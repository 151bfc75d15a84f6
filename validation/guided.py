"""Do two nights a week apart add up, and does a prior of orbits let a fainter planet count?"""

import os
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.stats import kstest

import rsmcli
from rsmcli.io.products.images import write_merged
from rsmcli.options.vetting import Stacking
from rsmcli.parallel import available_cpus
from rsmcli.population.orbits import Orbits
from rsmcli.stacking.guided import Prior, guided_search
from rsmcli.stacking.merging import merge
from rsmcli.stacking.stack import stack
from rsmcli.vetting.host import Host
from validation._runner import verdict

SEED = int(os.environ.get("SEED", 33100))
EMPTY, PAIRS, PLANETS, FAP = 200, 50, 120, 0.01
HOST, MJD = Host("star", parallax_mas=25.0, mass_msun=1.5), 58849.0
ELEMENTS = 3  # of resolution, that hold 95% of the prior


def night(number, planets=()):
    warnings.simplefilter("ignore", rsmcli.DataWarning)
    field = rsmcli.simulate(rsmcli.Scene(SEED + number, 12, 91, "H2"))
    images = rsmcli.make_images(rsmcli.inject(field, planets), threads=1)
    # A blind search judges the significance, in which noise stands lower than in the S/N image.
    blind = np.nan_to_num(images._made.analysis.significance(0)["flat"].snr)
    return images._night(str(number)), blind


def with_planet(empty, number, place_mas, snr):
    """`snr` is by the error image of the night without it."""
    contrast = snr / empty.at(np.array([place_mas]))[1][0]
    return night(number, [rsmcli.Planet(abs(place_mas), np.angle(place_mas, deg=True) % 360, contrast)])


def anywhere(rng):
    return rng.uniform(150, 480) * np.exp(2j * np.pi * rng.random())


def prior_about(place_mas, fwhm_mas, rng, count=500):
    """Circular orbits, face on, that are then scattered about a place; and one more place from them."""
    places = place_mas + fwhm_mas / 2 * np.sqrt(ELEMENTS / 6) * (rng.normal(size=(count + 1, 2)) @ [1, 1j])
    zero, ones = np.zeros(count), np.ones(count)
    radii_au, angles_deg = np.abs(places[1:]) / HOST.parallax_mas, np.angle(places[1:], deg=True)
    orbits = Orbits(radii_au, zero, zero, zero, angles_deg, zero, MJD * ones, HOST.mass_msun * ones)
    return Prior(orbits, HOST.parallax_mas * ones, ones / count), places[0]


def week(nights, seed):
    """The best orbit of two nights a week apart, their own sources, and the candidates of their sum."""
    warnings.simplefilter("ignore", rsmcli.DataWarning)
    nights = [replace(one, mjd=MJD + 7 * n) for n, one in enumerate(nights)]
    result = stack(nights, HOST, Stacking(seed=seed))
    with tempfile.TemporaryDirectory() as folder:
        write_merged(path := Path(folder) / "merged.fits", merge(nights, HOST))
        maps = rsmcli.read_maps(path)
    return result.orbits[0], result.singles, rsmcli.find_candidates(maps, rsmcli.fit_thresholds(maps))


def week_with_planet(empties, number):
    place = anywhere(np.random.default_rng([SEED, 1, number]))
    nights = [with_planet(one, 2 * number + n, place, 4.8)[0] for n, one in enumerate(empties)]
    best, singles, candidates = week(nights, number)
    is_near = lambda at: abs(at - place) < nights[0].fwhm_mas  # noqa: E731
    listed = (row["sep_mas"] * np.exp(1j * np.radians(row["pa_deg"])) for row in candidates)
    by_orbit = best.is_significant and is_near(best.path_mas[0])
    return by_orbit, any(is_near(one.offset_mas) for one in singles), any(map(is_near, listed))


def week_without(nights, number):
    best, singles, candidates = week(nights, number)
    return best.fap, len(singles), len(candidates)


def weeks(pool, empties):
    pairs = [empties[2 * n : 2 * n + 2] for n in range(PAIRS)]
    by_orbit, alone, merged = np.transpose([*pool.map(week_with_planet, pairs, range(PAIRS))])
    print(
        f"     of {PAIRS}, {by_orbit.sum()} make an orbit, and {(alone & ~by_orbit).sum()} pass in one night"
    )
    pairs = [(one, empties[n - 1]) for n, one in enumerate(empties)]
    faps, singles, false = np.transpose([*pool.map(week_without, pairs, range(EMPTY))])
    print(f"     of {EMPTY} empty pairs: {np.sum(faps <= 0.1)} under 0.1, {np.sum(faps <= 0.5)} under 0.5")
    print(f"     they hold {singles.sum():.0f} single-night sources, and merged {false.sum():.0f} candidates")
    print(f"     merged, and searched at a FAP of 3e-7, {merged.sum()} of the planets are candidates")
    return [
        verdict("two nights of S/N 4.8: a significant planet", np.mean(by_orbit | alone), low=0.9),
        verdict(f"empty pairs with a FAP under {FAP}", np.sum(faps <= FAP), high=6),
    ]


def guided(one, prior):
    return guided_search([one], prior, Stacking(FAP)).fap


def guided_planet(empty, number):
    """Its S/N; the FAP with a prior about it, and with one elsewhere; and the height of its peak."""
    rng, snr = np.random.default_rng([SEED, 2, number]), 1.5 + 4 * number / PLANETS
    prior, place = prior_about(middle := anywhere(rng), empty.fwhm_mas, rng)
    seen, blind = with_planet(empty, number, place, snr)
    wrong = prior_about(middle * np.exp(1j * rng.uniform(1.2, 2.6)), empty.fwhm_mas, rng)[0]
    is_near = np.abs(seen.offset_mas(*np.indices(seen.snr.shape)) - place) < empty.fwhm_mas
    return snr, guided(seen, prior), guided(seen, wrong), blind[is_near].max()


def half_found(snrs, is_found):
    """The S/N at which half are found, if noise of 1σ is added to it."""
    from scipy.special import log_ndtr

    levels = np.linspace(1, 6, 501)
    return levels[log_ndtr(np.where(is_found, 1, -1) * (snrs - levels[:, None])).sum(axis=1).argmax()]


def priors(pool, empties, blinds):
    rng = np.random.default_rng([SEED, 3])
    drawn = [prior_about(anywhere(rng), one.fwhm_mas, rng)[0] for one in empties]
    faps = np.array([*pool.map(guided, empties, drawn)])
    print(
        f"     of {EMPTY} empty nights, under 0.01, 0.1 and 0.5:",
        *(np.sum(faps <= one) for one in (0.01, 0.1, 0.5)),
    )
    snrs, right, wrong, peaks = np.transpose([*pool.map(guided_planet, empties[:PLANETS], range(PLANETS))])
    blind = np.quantile([one.max() for one in blinds], 1 - FAP)
    ours, theirs = half_found(snrs, right <= FAP), half_found(snrs, peaks > blind)
    print(f"     half are found at S/N {ours:.2f}; blind, over {blind:.2f}, at {theirs:.2f}")
    return [
        verdict("the FAP is uniform: Kolmogorov's p", kstest(faps, "uniform").pvalue, low=0.01),
        verdict("blind over guided, at the same FAP", theirs / ours, low=1.4),
        verdict(f"found by a prior that is wrong, of {PLANETS}", np.sum(wrong <= FAP), high=4),
    ]


def main():
    with ProcessPoolExecutor(available_cpus()) as pool:
        empties, blinds = zip(*pool.map(night, range(EMPTY)), strict=True)
        return all(priors(pool, empties, blinds) + weeks(pool, empties))
