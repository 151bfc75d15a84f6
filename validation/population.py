"""Masses, detection probability and occurrence: against the literature, algebra, Exo-DMC and orbitize!."""

import warnings
from dataclasses import replace

import numpy as np
from scipy.special import expit

from rsmcli.errors import DataWarning
from rsmcli.io.inputs.hosts import Hosts
from rsmcli.io.inputs.isochrones import read_isochrones
from rsmcli.io.tables.table import table_of
from rsmcli.population.isochrones import Isochrone, Isochrones
from rsmcli.population.occurrence import PRIORS, Box, Posterior
from rsmcli.population.orbits import Orbits
from rsmcli.population.sensitivity import Population
from rsmcli.sample.names import star_key
from rsmcli.vetting.host import Host
from rsmcli.workflows import contrast
from rsmcli.workflows.masses import mass_cells
from rsmcli.workflows.sensitivity import SensitivityRequest, sensitivities
from rsmcli.workflows.sources import measure_sources
from validation._data import DATA, THREADS, betapic, search
from validation._exodmc import exodmc_maps
from validation._runner import verdict

SEED = 34160
BETA_PIC = Host("beta Pic", parallax_mas=51.44, parallax_mas_err=0.12, magnitudes={"lp": 3.454})
# The age and the hot-start mass from the luminosity, each with the ends of its interval.
PUBLISHED = {
    "Bonnefoy et al. 2013": ((12, 8, 20), (9, 7, 12)),
    "Males et al. 2014": ((21, 17, 25), (11.9, 11.2, 12.6)),
    "Morzinski et al. 2015": ((23, 20, 26), (12.7, 12.4, 13.0)),
}
SEP_MAS = np.geomspace(120, 4000, 10)


def magnitude(mass_mjup, age_myr):
    """A model that is linear in both logarithms, so that interpolation in it is exact."""
    return 14 - 6 * np.log10(mass_mjup) + 3 * np.log10(age_myr)


_MASSES = np.geomspace(0.1, 200, 30)
MODEL = Isochrones("law", [Isochrone(age, _MASSES, {"h2": magnitude(_MASSES, age)}) for age in (0.1, 1e4)])


def hosts_of(*hosts):
    return Hosts({star_key(host.name): host for host in hosts})


def table(rows):
    return table_of("rows", rows[0], rows)


def sample(rng, count):
    """Young stars within 100 pc, and each one's Δmag at `SEP_MAS`."""
    stars = [
        Host(f"S{n}", parallax_mas=10 ** rng.uniform(1, 2), age_myr=age, age_myr_err=age / 4, mass_msun=1.2,
             magnitudes={"h2": rng.uniform(4, 8)})
        for n, age in enumerate(10 ** rng.uniform(1, 2.3, count))
    ]  # fmt: skip
    return stars, rng.normal(14.5, 0.7, (count, 1)) - 5 * (SEP_MAS[0] / SEP_MAS) ** 0.8


def curve(star, delta_mags, sep_mas=SEP_MAS, **cells):
    return [
        {"star": star, "band": "H2", "sep_mas": sep, "contrast": 10 ** (-0.4 * delta), **cells}
        for sep, delta in zip(sep_mas, delta_mags, strict=True)
    ]


def orbits(rng):
    from orbitize.kepler import calc_orbit

    count, mjd = 20_000, np.linspace(52000, 62000, 7)
    sma, e, mass = 10 ** rng.uniform(0, 2.5, count), rng.uniform(0, 0.99, count), rng.uniform(0.1, 3, count)
    angles, tau = rng.uniform(0, 1, (3, count)) * [[180], [360], [360]], rng.uniform(0, 1, count)
    ours = 100 * np.array(Orbits(sma, e, *angles, -360 * tau, 58849, mass).offsets_au(mjd))
    theirs = calc_orbit(mjd, sma, e, *np.radians(angles), tau, np.full(count, 100.0), mass)[:2]
    return verdict(
        "orbits against orbitize!, at 10 pc, mas",
        abs(ours - np.transpose(theirs, (0, 2, 1))).max(),
        high=0.01,
    )


def sharp_edge():
    host, sma = Host("A", parallax_mas=50, age_myr=10, magnitudes={"h2": 5}), np.geomspace(5, 200, 300)
    request = SensitivityRequest(Population(tuple(sma), (10.0,), "circular"))
    (found,) = sensitivities([table(curve("A", [20, 20], [500, 1e5]))], hosts_of(host), MODEL, request)
    truth = np.sqrt(np.maximum(1 - (10 / sma) ** 2, 0))
    return verdict(
        "circular orbits against √(1 − s²/a²)", abs(found.probability[:, 0] - truth).max(), high=0.02
    )


def coverage(rng):
    """Each survey has 100 of 300 stars. Its planets are drawn and found one by one, not from the maps."""
    frequency, width_mag, box = 0.15, 0.15, Box((10, 100), (2, 13))
    stars, limits = sample(rng, 300)
    rows = [
        row
        for host, own in zip(stars, limits, strict=True)
        for level in (0.5, 0.95)
        for row in curve(host.name, own - width_mag * np.log(level / (1 - level)), completeness=level)
    ]
    maps = sensitivities(
        [table(rows)], hosts_of(*stars), MODEL, SensitivityRequest(Population(eccentricity="uniform"))
    )
    means, shape = np.array([*map(box.mean, maps)]), (len(stars), 500)
    sma, mass = (np.exp(rng.uniform(*np.log(ends), shape)) for ends in (box.sma_au, box.mass_mjup))
    tilt, angles = np.degrees(np.arccos(rng.uniform(-1, 1, shape))), rng.uniform(0, 360, (3, *shape))
    sep_au = np.hypot(*Orbits(sma, rng.uniform(0, 1, shape), tilt, *angles, 0, 1).offsets_au(0))[..., 0]
    found = rng.random(shape) < frequency
    for index, host in enumerate(stars):
        z = rng.normal(size=shape[1])
        absolute = magnitude(mass[index], host.age_myr * np.where(z < 0, 0.75, 1.25) ** abs(z))
        delta = absolute + 5 * np.log10(100 / host.parallax_mas) - host.magnitude("H2")
        limit = np.interp(np.log(sep_au[index] * host.parallax_mas), np.log(SEP_MAS), limits[index], -99, -99)
        found[index] &= rng.random(shape[1]) < expit((limit - delta) / width_mag)
    surveys = [(rng.permutation(len(stars))[:100], own) for own in found.T]
    print(f"a survey finds {np.mean([own[chosen].sum() for chosen, own in surveys]):.1f} planets on average")
    met = []
    for prior in PRIORS:
        _, low, high = np.transpose([Posterior.of(means[at], own[at], prior).interval for at, own in surveys])
        share = np.mean((low <= frequency) & (frequency <= high))
        met.append(verdict(f"500 surveys, {prior} prior: the 68% interval covers", share, 0.62, 0.75))
    return all(met)


def against_exodmc(rows, model, seed):
    """Exo-DMC gets the masses of the same curve, as a user would give them, and 10 000 orbits."""
    hosts = hosts_of(replace(BETA_PIC, age_myr=23, parallax_mas_err=0))
    limits = [one["mass_mjup"] for one in mass_cells(table(rows), hosts, model)]
    population = Population(tuple(np.geomspace(1, 300, 30)), tuple(np.geomspace(1, 30, 60)))
    (ours,) = sensitivities([table(rows)], hosts, model, SensitivityRequest(population))
    sep_mas, many = [row["sep_mas"] for row in rows], replace(population, orbits=10_000)
    (theirs,), _ = exodmc_maps([1000 / BETA_PIC.parallax_mas], sep_mas, [limits], many, seed)
    difference = abs(ours.probability - theirs)
    print(f"β Pic's map against Exo-DMC's: {np.sqrt(np.mean(difference**2)):.4f} rms")
    return verdict("its largest difference", difference.max(), high=0.05)


def beta_pic():
    if (frames := betapic()) is None:
        return True
    model = read_isochrones(DATA / "isochrones" / "model.AMES-Cond-2003.M-0.0.NaCo")
    found, thresholds = search(frames, "fast")
    named = {"star": BETA_PIC.name, "band": "Lp"}
    (planet,) = measure_sources(frames, table(found.rows()[:1]), threads=THREADS).rows
    print(f"β Pic b's contrast: {planet['contrast']:.3g} ± {planet['contrast_err']:.1g}")
    for paper, ((age, young, old), (value, low, high)) in PUBLISHED.items():
        host = replace(BETA_PIC, age_myr=age, age_myr_low=young, age_myr_high=old)
        (cells,) = mass_cells(table([planet | named]), hosts_of(host), model)
        ours = [cells[f"mass_mjup{end}"] for end in ("", "_low", "_high")]
        print(f"β Pic b at {age} Myr: {ours[0]} ({ours[1]} to {ours[2]}); {paper}: {value} ({low} to {high})")
    rows = contrast.measure_contrast(frames, thresholds, contrast.CurveRequest(seed=SEED), threads=THREADS)
    return against_exodmc([row | named for row in rows if row["combo"] == "adopted"], model, SEED)


def main():
    warnings.simplefilter("ignore", DataWarning)
    rng = np.random.default_rng(SEED)
    return all([orbits(rng), sharp_edge(), coverage(rng), beta_pic()])
