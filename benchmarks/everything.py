"""Every command and Python function, on a small and a large input, beside its nearest rival.

A command's time is its whole process. A function's and a rival's are of the work alone, with no imports.
"""

import os
import re
import time
import warnings
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

import numpy as np
from astropy.io import fits
from astropy.table import Table

import rsmcli
from benchmarks import _rivals
from benchmarks._timing import folder, once
from rsmcli.population.sensitivity import Population
from validation._exodmc import exodmc_maps
from validation._runner import verdict
from validation.population import SEP_MAS, curve, magnitude, sample


class Size(NamedTuple):
    frames: int
    size_px: int
    stars: int  # in the tables
    nights: int  # in the survey and the stack, which are of small observations


SIZES = {"small": Size(20, 67, 12, 3), "large": Size(90, 171, 300, 8)}
SEED = 27100
PLANET = 245, 0, 2e-4  # 20 px north of the star
ORBIT = {
    "sma_au": 10, "eccentricity": 0.1, "inclination_deg": 30, "periastron_deg": 60, "node_deg": 60,
    "mean_anomaly_deg": 100, "epoch_mjd": 58000, "mass_msun": 1.5,
}  # fmt: skip


def on_frames(rival):
    return lambda: _rivals.seconds(rival, rsmcli.read_observation("obs.h5"))


def exodmc():
    parallax_mas = np.asarray(rsmcli.read_table("hosts.csv")["parallax_mas"])
    limits_mjup = np.tile(np.geomspace(20, 2, len(SEP_MAS)), (len(parallax_mas), 1))
    return exodmc_maps(1000 / parallax_mas, SEP_MAS, limits_mjup, Population())[1]


class Job(NamedTuple):
    command: str = ""
    python: str = ""  # it may use the names that earlier jobs gave
    rival: Callable[[], float] | None = None


MODEL, HOSTS = "--isochrones model.csv --hosts hosts.csv", "--hosts hosts.csv"
JOBS = [
    Job("simulate --seed {seed} --frames {frames} --size {size_px} -o x.h5", "simulate(scene)"),
    Job(
        "pack cube.fits --angles angles.fits --psf psf.fits --pixel-scale 12.25 --bands H2,H3 -o x.h5",
        "pack('cube.fits', angles='angles.fits', psf='psf.fits', pixel_scale_mas=12.25, bands='H2,H3')",
    ),
    Job("info obs.h5", "obs = read_observation('obs.h5')"),
    Job(python="write_observation('x.h5', obs)"),
    Job("inject obs.h5 --planet 245,90,1e-4 -o x.h5", "inject(obs, planet)", on_frames(_rivals.injection)),
    Job("clean obs.h5 -o x.h5", "clean(obs)"),
    Job(python="measure_frames(obs)"),
    Job(python="plot_frames(obs)"),
    Job("reference obs.h5 library.h5 -o x.h5", "add_references(obs, 'library.h5')"),
    Job("image obs.h5 --threads 1 -o x.fits", "make_images(obs, threads=1)", on_frames(_rivals.pca_image)),
    Job("run obs.h5 --threads 1 -o out", "run(obs, threads=1)", on_frames(_rivals.quick_look)),
    Job("report out -o x.html"),
    Job("psfsub obs.h5 -m apca --threads 1 -o res.h5", "list(detect(obs, Settings.of(['apca']), threads=1))",
        on_frames(_rivals.annular_pca)),
    Job("rsm res.h5 --threads 1 -o x.fits"),
    Job(python="maps = read_maps('out/map.fits')"),
    Job(python="write_maps('x.fits', maps)"),
    Job("threshold out/map.fits out/map_reversed.fits -o x.csv",
        "fit_thresholds(maps + read_maps('out/map_reversed.fits'))"),
    Job("crossmatch out/map.fits --threshold out/thresholds.csv -o x.csv",
        "find_candidates(maps, 'out/thresholds.csv')"),
    Job("characterize obs.h5 --candidates place.csv --threads 1 -o x.csv",
        "characterize(obs, 'place.csv', threads=1)", on_frames(_rivals.negative_planet)),
    Job(python="remove_sources(obs, 'place.csv', threads=1)"),
    Job(python="measure_covariances(obs, 'place.csv', threads=1)"),
    Job("contrast obs.h5 --threshold out/thresholds.csv --threads 1 -o x.csv",
        "measure_contrast(obs, 'out/thresholds.csv', threads=1)", on_frames(_rivals.pca_curve)),
    Job("optimize obs.h5 --outer 30 --threads 1 -o x.toml", "optimize(obs, outer=30, threads=1)"),
    Job(f"survey nights {HOSTS} -k 1 --preset fast --jobs 1 --threads 1 -o survey",
        "survey('nights', 'again', hosts='hosts.csv', k=1, preset='fast', jobs=1, threads=1)"),
    Job(f"stack night?.fits {HOSTS} --threads 1 -o x.csv",
        "stack_nights(nights := sorted(Path().glob('night?.fits')), 'hosts.csv', threads=1)"),
    Job(python="search_orbits(nights, 'orbits.csv', 'hosts.csv')"),
    Job(python="merge_nights(nights[:2], 'hosts.csv', 'x.fits')"),
    Job("select conditions.csv -o x.csv"),
    Job("cluster conditions.csv -k auto -o x.csv"),
    Job("summarize curves.csv -o x.csv", "curves = read_table('curves.csv')"),
    Job(python="write_table('x.csv', curves)"),
    Job(f"link sources.csv {HOSTS} -o linked.csv", "linked = link_sources('sources.csv', 'hosts.csv')"),
    Job(python="to_orbitize(linked, star='S0')"),
    Job(f"motion linked.csv {HOSTS} -o x.csv", "judge_motion(linked, 'hosts.csv')"),
    Job(f"cmd-classify sources.csv {HOSTS} -o x.csv", "classify_colors('sources.csv', 'hosts.csv')"),
    Job(f"mass curves.csv {MODEL} -o x.csv", "estimate_masses(curves, 'model.csv', 'hosts.csv')"),
    Job(f"sensitivity curves.csv {MODEL} -o sensitivity.csv",
        "chances = map_sensitivity(curves, 'model.csv', 'hosts.csv')", exodmc),
    Job("occurrence sensitivity.csv --sma 10,100 --masses 2,13 -o x.csv",
        "estimate_occurrence(chances, sma_au=(10, 100), masses_mjup=(2, 13))"),
]  # fmt: skip


def write_frames(size):
    planet = rsmcli.Planet(*PLANET)
    observation = rsmcli.simulate(rsmcli.Scene(SEED, size.frames, size.size_px, optics=SEED), planet)
    rsmcli.write_observation("obs.h5", observation)
    other = rsmcli.simulate(rsmcli.Scene(SEED + 1, size.frames, size.size_px, optics=SEED))
    rsmcli.write_observation("library.h5", other)
    fits.writeto("cube.fits", np.array([band.cube for band in observation.bands]))
    fits.writeto("psf.fits", np.array([band.psf for band in observation.bands]))
    fits.writeto("angles.fits", observation.angles_deg)
    Path("nights").mkdir()
    for night in range(size.nights):
        date = f"{2018 + night // 2}-01-0{1 + night % 2}"
        scene = rsmcli.Scene(SEED + 2 + night, 40, 67, star="S0", date=date)
        rsmcli.write_observation(f"nights/{night}.h5", observation := rsmcli.simulate(scene))
        rsmcli.make_images(observation).write(f"night{night}.fits")


def write_tables(size):
    rng = np.random.default_rng(SEED)
    stars, limits = sample(rng, size.stars)
    names, each = [star.name for star in stars], lambda low, high: rng.uniform(low, high, size.stars)
    places = list(zip(names, each(200, 900), each(0, 360), strict=True))
    tables = {
        "place": {"sep_mas": PLANET[:1], "pa_deg": PLANET[1:2]},
        "hosts": {
            "star": names, "ra_deg": each(0, 360), "dec_deg": each(-70, 10), "pmra_masyr": each(20, 90),
            "pmdec_masyr": each(-90, -20), "parallax_mas": each(15, 30), "mass_msun": each(1, 2),
            "age_myr": each(10, 200), "mag_h2": each(6, 6.1), "mag_h3": each(6, 6.1),
        },
        "conditions": {
            "star": names, "date": ["2020-01-01"] * size.stars, "delta_pa_deg": each(15, 90),
            "seeing_arcsec": each(0.5, 1.2), "wind_speed_ms": each(2, 10), "strehl": each(0.6, 0.95),
            "tau0_s": each(2e-3, 1e-2), "n_frames": each(40, 250).round(), "raw_contrast": each(2e-5, 2e-4),
        },
        "curves": [
            row for name, own in zip(names, limits, strict=True)
            for row in curve(name, own, obs_id=name, completeness=0.5)
        ],
        "sources": [
            {"star": name, "obs_id": f"{name}_{year}", "date": f"{year}-01-01", "id": 1, "band": band,
             "sep_mas": sep_mas, "sep_mas_err": 3, "pa_deg": pa_deg, "pa_deg_err": 0.4, "contrast": 1e-5,
             "contrast_err": 1e-6}
            for name, sep_mas, pa_deg in places for year in (2018, 2019, 2021) for band in ("H2", "H3")
        ],
        "model": [
            {"age_myr": age, "mass_mjup": mass, "mag_h2": magnitude(mass, age)}
            for age in (1, 1e4) for mass in np.geomspace(0.1, 200, 30)
        ],
        "orbits": {
            name: rng.normal(mean, 0.03 * mean, 30 * size.stars)
            for name, mean in ORBIT.items()
        },
    }  # fmt: skip
    for name, table in tables.items():
        Table(table).write(f"{name}.csv")


def cpu_s():
    """Of this process and its workers."""
    return time.process_time() + sum(os.times()[2:4])


def timed(name, size):
    """For each job, the CPU seconds of its command, its function and its rival; NaN where there is none."""
    (place := folder() / name).mkdir()
    names = {key: getattr(rsmcli, key) for key in dir(rsmcli)} | {"Path": Path}
    names |= {"scene": rsmcli.Scene(SEED, size.frames, size.size_px), "planet": rsmcli.Planet(245, 90, 1e-4)}
    with chdir(place):
        write_frames(size)
        write_tables(size)
        for job in JOBS:
            line = f"cd {name}; rsm {job.command.format(seed=SEED, **size._asdict())} > /dev/null"
            command_s, start = once(line).cpu_s if job.command else np.nan, cpu_s()
            exec(job.python, names)
            python_s = cpu_s() - start if job.python else np.nan
            yield command_s, python_s, job.rival() if job.rival else np.nan


def label(job):
    function = re.findall(r"(\w+)\(", job.python.removeprefix("list("))[:1]
    return ", ".join([f"rsm {word}" for word in job.command.split()[:1]] + function)


def main():
    warnings.simplefilter("ignore")
    first = once("python -c 'import rsmcli; rsmcli.run'").cpu_s
    print(f"Python's start-up and the first use of rsmcli.run: {first:.1f} CPU s")
    list(timed("unseen", SIZES["small"]))  # whatever is compiled or imported on first use
    met = []
    for name, size in SIZES.items():
        print(f"{name}: {size}\n{'CPU seconds':44}command  Python   rival")
        for job, times in zip(JOBS, timed(name, size), strict=True):
            print(
                f"     {label(job):38}" + "".join(f"{one:8.2f}" for one in times).replace("nan", "   "),
                flush=True,
            )
            if job.rival and name == "large":
                met.append(verdict("     Python over its rival", times[1] / times[2], high=1))
    return all(met)
