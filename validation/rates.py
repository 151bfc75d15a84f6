"""From frames to a rate: surveys of stars with methane planets, background stars and a known frequency.

Each star is observed twice, searched, vetted and weighed. The surveys draw their stars from one pool.
"""

import os
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache

import numpy as np
from astropy.table import vstack

import rsmcli
from rsmcli.io.dates import mjd_of_date
from rsmcli.io.inputs.isochrones import read_isochrones
from rsmcli.parallel import available_cpus
from rsmcli.population.orbits import Orbits
from rsmcli.vetting.host import Host
from scenes.motions import astropy_track
from validation._runner import verdict
from validation.sensitivity import MODEL, run

SEED = int(os.environ.get("SEED", 32900))
WITH_PLANET, WITHOUT, NIGHTS = int(os.environ.get("STARS", 100)), 20, 12
SURVEYS, STARS, FREQUENCY, BACKGROUND = 40, 20, 0.5, 0.4
BOX = {"sma_au": (6, 13), "masses_mjup": (2, 8)}
# The planets spread wider than the box, as real ones do. Only their projected separations are known.
SMA_AU = 5, 20
DATES = "2020-01-01", "2021-02-01"
MJD, AGE_MYR, MAG = np.array([*map(mjd_of_date, DATES)]), 30, 6.0
HOST = {
    "ra_deg": 80,
    "dec_deg": -50,
    "parallax_mas": 25,
    "pmra_masyr": 60,
    "pmdec_masyr": -80,
    "mass_msun": 1.5,
}


@cache
def night(number):
    return rsmcli.simulate(rsmcli.Scene(SEED + number, 16, 65))


def observed(star, epoch, rng, sources):
    """With sources (north + i·east in mas, contrasts) in a night of the pool."""
    field = night(2 * rng.integers(NIGHTS // 2) + epoch)
    identity = replace(field.identity, obs_id=f"{star}-{epoch}", star=star, date=DATES[epoch])
    planets = [
        rsmcli.Planet(abs(at), np.angle(at, deg=True) % 360, tuple(own))
        for at, own in sources
        if abs(at) < 450
    ]
    return rsmcli.inject(replace(field, identity=identity), planets)


def contrasts_of(mass):
    isochrone = read_isochrones(MODEL).at(AGE_MYR, "H2", "H3")
    absolute = np.array([isochrone.at(np.array([mass]), band)[0] for band in ("h2", "h3")])
    return 10 ** (-0.4 * (absolute - 5 * np.log10(HOST["parallax_mas"] / 100) - MAG))


def host_of(star):
    return [{"star": star, "age_myr": AGE_MYR, "mag_h2": MAG, "mag_h3": MAG, **HOST}]


def surveyed(number):
    """One star of the pool: its sensitivity, and its vetted sources with their masses, if it has any."""
    rng, star, tracks = np.random.default_rng([SEED, number]), f"S{number}", []
    if number < WITH_PLANET:
        # The pool samples the two axes evenly.
        shares = (number + 0.5) / WITH_PLANET, (0.618034 * number + 0.5) % 1
        sma, mass = (
            low * (high / low) ** own
            for (low, high), own in zip((SMA_AU, BOX["masses_mjup"]), shares, strict=True)
        )
        angles = np.degrees(np.arccos(rng.uniform(-1, 1))), *rng.uniform(0, 360, 3)
        east, north = Orbits(
            sma, min(abs(rng.normal(0, 0.3)), 0.95), *angles, MJD[0], HOST["mass_msun"]
        ).offsets_au(MJD)
        tracks.append(((north + 1j * east) * HOST["parallax_mas"], contrasts_of(mass)))
    if rng.random() < BACKGROUND:
        start = rng.uniform(150, 330) * np.exp(2j * np.pi * rng.random())
        east, north = astropy_track(Host(star, **HOST), MJD).T
        tracks.append((start + north + 1j * east, np.full(2, 10 ** rng.uniform(-5, -4))))
    results = [run(observed(star, n, rng, [(at[n], own) for at, own in tracks])) for n in (0, 1)]
    curves, hosts = [one.contrast for one in results], host_of(star)
    grid = {"sma_au": np.geomspace(*BOX["sma_au"], 6), "masses_mjup": np.geomspace(*BOX["masses_mjup"], 8)}
    chances = rsmcli.map_sensitivity(curves, MODEL, hosts, **grid)
    if not any(len(one.sources) for one in results):
        return chances, None
    linked = rsmcli.link_sources([one.sources for one in results], hosts, contrast=curves)
    vetted = rsmcli.classify_colors(rsmcli.judge_motion(linked, hosts, all_rows=True), hosts)
    return chances, rsmcli.estimate_masses(vetted, MODEL, hosts)


def rate(stars):
    """Of a survey of these stars, each under a name of its own."""
    tables = [[], []]
    for number, own in enumerate(stars):
        for table, into in zip(own, tables, strict=True):
            into += [] if table is None else [dict(row) | {"star": f"S{number}"} for row in table]
    return rsmcli.estimate_occurrence(tables[0], detections=tables[1] or None, **BOX)[0]


def rates(pool):
    stars, rng = [*pool.map(surveyed, range(WITH_PLANET + WITHOUT))], np.random.default_rng(SEED)
    truth = FREQUENCY * np.log(np.divide(*BOX["sma_au"][::-1])) / np.log(np.divide(*SMA_AU[::-1]))
    found = []
    for _ in range(SURVEYS):
        count = rng.binomial(STARS, FREQUENCY)
        chosen = (
            *rng.choice(WITH_PLANET, count, False),
            *(WITH_PLANET + rng.choice(WITHOUT, STARS - count, False)),
        )
        found.append(rate([stars[n] for n in chosen]))
    count, worth, undecided = (
        sum(one[key] for one in found) for key in ("n_detections", "effective_stars", "n_undecided")
    )
    medians = [one["frequency"] if one["n_detections"] else 0 for one in found]
    print(f"     truth {truth:.3f}; {count} bound and {undecided} undecided, in {worth:.0f} effective stars")
    print(f"     that is {count / worth / truth:.2f}, or {(count + undecided) / worth / truth:.2f} of it")
    covered = sum(one["frequency_low"] <= truth <= one["frequency_high"] for one in found)
    return [
        verdict("the mean estimate over the truth", np.mean(medians) / truth, 0.9, 1.1),
        verdict(f"68% intervals that cover it, of {SURVEYS}", covered, 22, 33),
    ]


def colours(number):
    """By kind: the verdicts of a methane planet and of three grey stars, each of about S/N 10 in H2."""
    rng = np.random.default_rng([SEED, 2, number])
    radii_mas, angles_deg = rng.permutation([170, 220, 270, 320]), rng.uniform(0, 360) + 80 * np.arange(4)
    places = {"sep_mas": radii_mas, "pa_deg": angles_deg % 360}
    methane = contrasts_of(rng.uniform(1.5, 5))
    spectra = np.array([methane / methane[0], *([1, 10 ** (0.4 * one)] for one in rng.normal(0, 0.1, 3))])
    contrasts = 12 * np.interp(radii_mas, *errors_in_h2())[:, None] * spectra
    field = observed(
        "A", number % 2, rng, zip(radii_mas * np.exp(1j * np.radians(angles_deg)), contrasts, strict=True)
    )
    # So bright a host keeps them out of the region, which would else settle it.
    table = rsmcli.characterize(field, places, threads=1)
    table = rsmcli.classify_colors(table, [host_of("A")[0] | {"mag_h2": 4, "mag_h3": 4}])
    return table[table["band"] == "H2"]["cmd_verdict", "snr", "correlation"]


@cache
def errors_in_h2():
    """In an empty night. Four sources at once raise them by a fifth."""
    radii_mas = [170, 220, 270, 320]
    places = {"sep_mas": radii_mas, "pa_deg": [0, 80, 160, 240]}
    table = rsmcli.characterize(night(0), places, threads=1)
    return radii_mas, np.array(table[table["band"] == "H2"]["contrast_err"])


def methane(pool):
    judged = vstack([*pool.map(colours, range(70))], metadata_conflicts="silent")
    is_called = (np.array(judged["cmd_verdict"]) == "candidate").reshape(-1, 4)
    print(
        "     S/N in H2, and the bands' correlation:",
        *(np.ma.median(judged[key][::4]) for key in judged.colnames[1:]),
    )
    return [
        verdict(f"methane planets that pass, of {len(is_called)}", is_called[:, 0].mean(), low=0.9),
        verdict(f"grey stars that pass, of {3 * len(is_called)}", is_called[:, 1:].mean(), high=0.02),
    ]


def main():
    warnings.simplefilter("ignore", rsmcli.DataWarning)
    if not MODEL.exists():
        print("skipped: point RSM_DATA at the public test data")
        return True
    with ProcessPoolExecutor(available_cpus()) as pool:
        return all(methane(pool) + rates(pool))
