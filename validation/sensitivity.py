"""Is a model planet found as often as `sensitivity` says? In two bands, and in twelve channels.

Each mass gets a star beside which it lies near the limit, where the probability is hardest to state.
"""

import os
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial

import numpy as np

import rsmcli
from rsmcli.imaging.bins import Bins
from rsmcli.imaging.injection import Source
from rsmcli.io.inputs.isochrones import read_isochrones
from rsmcli.parallel import available_cpus
from scenes.real import DATA
from validation._runner import verdict

SEED, RUNS = int(os.environ.get("SEED", 32600)), int(os.environ.get("RUNS", 30))
MODEL = DATA / "cmd" / "model.AMES-Cond-2000.M-0.0.SPHERE.Vega.txt"
MASSES, AGE_MYR, PARALLAX_MAS, SMA_AU = (1.5, 2, 3, 5, 8), 30, 25, 11
FIELDS, PER_RUN = 4, 2
# By kind: its channels, and the model's column for each band or bin.
KINDS = {"two bands": (0, ("H2", "H3")), "twelve channels": (12, ("J3", "H2", "H3"))}


def run(observation, **options):
    warnings.simplefilter("ignore", rsmcli.DataWarning)
    return rsmcli.run(observation, "fast", threads=1, **options)


@cache
def field(kind, number):
    channels = KINDS[kind][0]
    return rsmcli.simulate(
        rsmcli.Scene(SEED + number, 8 if channels else 16, 65, star="A", channels=channels)
    )


def found(kind, contrasts, number):
    """How many of a run's planets it lists. Their separations sample circular orbits evenly."""
    rng, observation = np.random.default_rng([SEED, number]), field(kind, number % FIELDS)
    depths = (number + 0.5 + RUNS * np.arange(PER_RUN)) / (RUNS * PER_RUN)
    angles_deg = rng.uniform(0, 360) + 110 * np.arange(PER_RUN)
    places = [
        Source(*own, 0)
        for own in zip(SMA_AU * PARALLAX_MAS * np.sqrt(1 - depths**2), angles_deg, strict=True)
    ]
    by_channel = tuple(Bins(observation).spread(contrasts))
    planets = [rsmcli.Planet(one.radius_px, one.pa_deg % 360, by_channel) for one in places]
    listed = run(rsmcli.inject(observation, planets), contrast=False).candidates
    return sum(
        any(one.distance_px(Source(row["sep_mas"], row["pa_deg"], 0)) < 40 for row in listed)
        for one in places
    )


def judged(kind, pool):
    curves = [run(field(kind, number)).contrast for number in range(FIELDS)]
    columns = dict(zip(Bins(field(kind, 0)).names, KINDS[kind][1], strict=True))
    joint = curves[0][(curves[0]["combo"] == "adopted") & (curves[0]["band"] == "+".join(columns))]
    row, met = joint[np.abs(joint["sep_mas"] - 0.85 * SMA_AU * PARALLAX_MAS).argmin()], []
    response = np.array([own.split() for own in row["response"].split(";")], float)
    isochrone = read_isochrones(MODEL).at(AGE_MYR, *columns.values())
    for mass in MASSES:
        absolute = np.array([isochrone.at(np.array([mass]), name.lower())[0] for name in columns.values()])
        contrasts = 10 ** (-0.4 * absolute)
        contrasts *= row["contrast"] / np.max(response @ contrasts)
        mag = absolute[0] + 2.5 * np.log10(contrasts[0]) - 5 * np.log10(PARALLAX_MAS / 100)
        host = {"star": "A", "parallax_mas": PARALLAX_MAS, "age_myr": AGE_MYR}
        host |= {f"mag_{name.lower()}": mag for name in columns.values()}
        options = {"sma_au": SMA_AU, "masses_mjup": mass, "eccentricity": "circular", "columns": columns}
        stated = np.mean(
            [rsmcli.map_sensitivity(one, MODEL, [host], **options)["probability"] for one in curves]
        )
        share = sum(pool.map(partial(found, kind, contrasts), range(RUNS))) / (RUNS * PER_RUN)
        label = f"{kind}, {mass} Jupiters {(contrasts / contrasts.max()).round(2)}: {stated:.2f} stated"
        met.append(verdict(f"{label}; found, of {RUNS * PER_RUN}", share, stated - 0.1, stated + 0.1))
    return met


def main():
    if not MODEL.exists():
        print("skipped: point RSM_DATA at the public test data")
        return True
    with ProcessPoolExecutor(available_cpus()) as pool:
        met = [one for kind in KINDS for one in judged(kind, pool)]
    return all(met)
