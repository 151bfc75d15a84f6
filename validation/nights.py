"""Does cleaning give back what cloud, hot pixels, jitter and cosmic rays take, and harm nothing else?"""

import os
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache, partial

import numpy as np

import rsmcli
from rsmcli.imaging.faults import spoilt
from rsmcli.imaging.geometry import to_pixel
from rsmcli.imaging.injection import Source, add_sources
from rsmcli.imaging.psf import gaussian_psf
from rsmcli.parallel import available_cpus
from scenes.drawn import NIGHTS, is_clean, resampled
from scenes.real import DATA, SETS, packed
from validation._runner import verdict

SEED = int(os.environ.get("SEED", 30501))
FAULTS = NIGHTS | {"all": {key: value for own in NIGHTS.values() for key, value in own.items()}}
SEPARATIONS_MAS = np.array([272, 408, 598, 816, 1006])
RUNS = 30  # each has a planet at every separation


def fast(observation, **options):
    warnings.simplefilter("ignore", rsmcli.DataWarning)
    return rsmcli.run(observation, "fast", threads=1, **{"contrast": False} | options)


def curve(result):
    return np.exp(np.interp(SEPARATIONS_MAS, result.contrast["sep_mas"], np.log(result.contrast["contrast"])))


def place(row, observation):
    return Source(row["sep_mas"] / observation.identity.pixel_scale_mas, row["pa_deg"], 0)


@cache
def raw(name):
    """As it was reduced. It has no history, so a search cleans it."""
    return replace(packed(name, clean=False), history=())


def night(fault, planets=()):
    return spoilt(rsmcli.inject(raw("β Pic"), planets), np.random.default_rng(SEED), **FAULTS[fault])


def as_it_is(observation):
    return replace(observation, history=({"clean": False},))


def best_of_what_remains(fault):
    """With no fault but the cloud, and the deeper of two cures: the true flux, or the clear frames alone."""
    if "cloud" not in FAULTS[fault]:
        return curve(fast(raw("β Pic"), contrast=True))
    cloudy, (clear,) = night("cloud"), raw("β Pic").bands
    flux = np.sum(cloudy.bands[0].cube * clear.cube, axis=(1, 2)) / np.sum(clear.cube**2, axis=(1, 2))
    cures = (
        replace(cloudy, bands=(replace(clear, cube=cloudy.bands[0].cube / flux[:, None, None]),)),
        replace(
            cloudy,
            bands=(replace(clear, cube=clear.cube[flux > 0.9]),),
            angles_deg=cloudy.angles_deg[flux > 0.9],
        ),
    )
    return min((curve(fast(as_it_is(one), contrast=True)) for one in cures), key=np.prod)


def found_on_the_curve(fault, limits, thresholds, number):
    """By the night's own thresholds: five planets at once would lift those of their run by 0.2σ."""
    # The real planet is taken out, so that all the ring is free.
    angles_deg = np.random.default_rng([SEED, number]).uniform(0, 360) + 137.5 * np.arange(len(limits))
    planets = [rsmcli.Planet(*own) for own in zip(SEPARATIONS_MAS, angles_deg % 360, limits, strict=True)]
    result = fast(observation := night(fault, [rsmcli.Planet(451, 210.4, -9.2e-4), *planets]))
    listed = [place(row, observation) for row in rsmcli.find_candidates(result.maps, thresholds)]
    return [any(place(vars(one), observation).distance_px(own) < 3 for own in listed) for one in planets]


def spoilt_nights(pool):
    clear, met = fast(raw("β Pic")).sources[0], []
    for fault in FAULTS:
        result = fast(observation := night(fault), contrast=True)
        source, ratios = result.sources[0], curve(result) / best_of_what_remains(fault)
        untreated = fast(as_it_is(observation)).sources
        print(f"     {fault}: {result.notes[1]}")
        print(f"       uncleaned, the planet reads {untreated[0]['contrast'] / clear['contrast']:.2f}")
        print(f"       the limit over the best, by separation: {ratios.round(2)}")
        found = np.array(
            [*pool.map(partial(found_on_the_curve, fault, curve(result), result.thresholds), range(RUNS))]
        )
        met += [
            verdict(
                f"{fault}: flux over the clear night's", source["contrast"] / clear["contrast"], 0.95, 1.05
            ),
            verdict(
                f"{fault}: px off",
                place(source, observation).distance_px(place(clear, observation)),
                high=0.1,
            ),
            verdict(f"{fault}: the limit over the best", np.exp(np.log(ratios).mean()), 0.9, 1.1),
            verdict(f"{fault}: share found of {found.size} planets on it", found.mean(), 0.4, 0.6),
        ]
    return met


def unspoilt(name):
    cleaned = packed(name)
    if cleaned.digest == raw(name).digest:
        return verdict(f"{name}: unchanged", 0, high=0)
    before, after = (fast(one, contrast=True) for one in (as_it_is(raw(name)), cleaned))
    figures = [
        [
            one.candidates["snr"][0],
            *(one.sources[key][0] for key in ("contrast", "sep_mas")),
            np.exp(np.nanmean(np.log(one.contrast["contrast"]))),
        ]
        for one in (before, after)
    ]
    changes = np.divide(*figures[::-1]) - 1
    print(f"     {name}: {repr(cleaned).splitlines()[1]}")
    return verdict(
        f"{name}: change of S/N, flux, separation and limit {changes.round(3)}", abs(changes).max(), high=0.02
    )


def kept_flux(fwhm_px, frames, rotation_deg):
    """The largest share by which cleaning changes a planet's light in the frames, of all brightnesses."""
    scene = rsmcli.Scene(SEED, frames, 101, "H2", rotation_deg)
    field, worst = resampled(rsmcli.simulate(scene), fwhm_px / 3.6), 0.0
    band, rng = (
        replace(field.bands[0], psf=2e7 * gaussian_psf(fwhm_px).astype(np.float32)),
        np.random.default_rng(SEED),
    )
    for contrast in np.geomspace(1e-6, 0.1, 11):
        planet = Source(rng.uniform(2, 12) * fwhm_px, rng.uniform(0, 360), contrast)
        given = add_sources(band, field.angles_deg, [planet])
        light, (cleaned,) = given.cube - band.cube, rsmcli.clean(replace(field, bands=(given,))).bands
        worst = max(worst, abs(np.sum((cleaned.cube - given.cube) * light) / np.sum(light**2)))
    return worst


def false_after_hit(name, number):
    """Whether one raised pixel makes a clean candidate. The heights run from 3σ of a pixel to a million."""
    observation, rng = raw(name), np.random.default_rng([SEED, number])
    band, hit = observation.bands[0], Source(rng.uniform(12, 95), rng.uniform(0, 360), 0)
    cube, frame = band.cube.copy(), number % len(band.cube)
    y, x = np.rint(to_pixel(cube.shape, hit.radius_px, hit.pa_deg - observation.angles_deg[frame])).astype(
        int
    )
    rest = (cube[frame] - band.reference_cube[0])[y - 5 : y + 6, x - 5 : x + 6]
    cube[frame, y, x] += (
        np.std(np.diff(rest)) / 2**0.5 * np.append(np.geomspace(3, 60, 14), np.geomspace(100, 1e6, 6))[number]
    )
    result = fast(replace(observation, bands=(replace(band, cube=cube),)))
    known = [Source(*own, 0) for own in SETS[name][1] + SETS[name][2]]
    clean = [Source(row["sep_mas"], row["pa_deg"], 0) for row in result.candidates if is_clean(row)]
    return any(all(one.distance_px(own) > 150 for own in known) for one in clean)


def cost():
    observation = rsmcli.simulate(rsmcli.Scene(SEED))
    spoiled, seconds = spoilt(observation, np.random.default_rng(SEED), **FAULTS["all"]), []
    for work in (
        lambda: rsmcli.clean(observation),
        lambda: rsmcli.clean(spoiled),
        lambda: fast(observation, contrast=True),
    ):
        start, _ = time.process_time(), work()
        seconds.append(time.process_time() - start)
    return [
        verdict(f"cleaning {name} over a fast run", own / seconds[2], high=0.1)
        for name, own in zip(("a clear night", "all faults"), seconds, strict=False)
    ]


def main():
    warnings.simplefilter("ignore", rsmcli.DataWarning)
    met = [
        verdict(
            f"FWHM {case[0]} px, {case[1]} frames over {case[2]}°: a planet's flux changes",
            kept_flux(*case),
            high=0.01,
        )
        for case in ((1.8, 2, 10), (1.8, 30, 45), (3.6, 30, 4), (3.6, 30, 45), (7, 12, 20))
    ]
    if DATA.is_dir():
        with ProcessPoolExecutor(available_cpus()) as pool:
            met += [*spoilt_nights(pool), *map(unspoilt, SETS)]
            for name in ("AU Mic F444W", "AU Mic F356W", "HD 106906"):
                false = sum(pool.map(false_after_hit, [name] * 20, range(20)))
                met.append(verdict(f"{name}: clean candidates from 20 hits", false, high=0))
    return all(met + cost())
