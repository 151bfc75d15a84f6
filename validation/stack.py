"""Does the stack find planets that no one night shows, and only those? In the outside simulator's speckles.

Each set takes six different nights from one pool. Planets go into the frames, which are then imaged again.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from rsmcli.imaging.injection import Planet, inject
from rsmcli.io.products.images import read_night, write_images
from rsmcli.options.vetting import Stacking
from rsmcli.population.orbits import Orbits
from rsmcli.stacking.stack import stack
from rsmcli.vetting.host import Host
from scenes.optics import Night, outside_fields
from validation._data import images_of
from validation._runner import verdict

POOL, PLANETS, EMPTY, OTHERS = 36, 50, 200, 20
HOST = Host("star", parallax_mas=25.0, mass_msun=1.5)
MJD = 58000 + 365.25 * np.array([0, 0.9, 2.1, 3, 3.9, 5])
SEEN_MAS = (150, 480)


def night_of(field):
    with tempfile.TemporaryDirectory() as folder:
        write_images(path := Path(folder) / "images.fits", images_of(field))
        return read_night(path)


class Set:
    """Six nights of the pool, and what is put into their frames."""

    def __init__(self, pool, rng):
        self.rng, self.planets = rng, [[] for _ in MJD]
        self.fields, self.nights = zip(
            *(pool[n] for n in rng.choice(len(pool), len(MJD), False)), strict=True
        )

    def add(self, snr, only=None, clear_of=None):
        """A planet of one contrast, whose S/N has this root mean square, in all nights or `only` one."""
        rng, numbers = self.rng, range(len(MJD)) if only is None else [only]
        while True:
            angles = np.degrees(np.arccos(rng.uniform(-1, 1))), *rng.uniform(0, 360, 3)
            mass = HOST.mass_msun * rng.normal(1, 0.1)
            self.orbit = Orbits(rng.uniform(5, 20), rng.uniform(0, 0.6), *angles, MJD[0], mass)
            east, north = self.orbit.offsets_au(MJD)
            path = (north + 1j * east) * HOST.parallax_mas
            is_clear = clear_of is None or np.abs(path - clear_of).min() > 4 * self.nights[0].fwhm_mas
            if is_clear and SEEN_MAS[0] < np.abs(path).min() and np.abs(path).max() < SEEN_MAS[1]:
                break
        weights = [self.nights[n].at(path[n : n + 1])[1] for n in numbers]
        self.contrast = snr / np.sqrt(np.mean(np.square(weights)))
        for n in numbers:
            self.planets[n].append(Planet(abs(path[n]), np.angle(path[n], deg=True), (self.contrast,)))
        return path

    def stacked(self, turned=False):
        nights = []
        for field, night, planets, mjd in zip(self.fields, self.nights, self.planets, MJD, strict=True):
            night = replace(night_of(inject(field, planets)) if planets else night, mjd=mjd)
            if turned:
                angle = self.rng.uniform(0, 360)
                weight = ndimage.rotate(night.weight, angle, reshape=False, order=0)
                snr = ndimage.rotate(night.snr, angle, reshape=False, order=5) * (weight > 0)
                night = replace(night, snr=snr, weight=weight)
            nights.append(night)
        result = stack(nights, HOST, Stacking(seed=int(self.rng.integers(2**32))))
        return result, [found for found in result.orbits if found.fap < 0.01]

    def fwhms(self, found, path):
        return np.abs(found.path_mas - path) / self.nights[0].fwhm_mas


def faint(pool, rng, count):
    first, every, followed, snrs, pulls, held = 0, 0, 0, [], [], []
    for _ in range(count):
        one = Set(pool, rng)
        path = one.add(3)
        result, significant = one.stacked()
        snrs += [night.at(path[n : n + 1])[0][0] for n, night in enumerate(result.nights)]
        followed += any(np.median(one.fwhms(found, path)) < 0.5 for found in significant[:1])
        for found in (found for found in significant[:1] if one.fwhms(found, path)[0] < 0.5):
            first, every = first + 1, every + (one.fwhms(found, path).max() < 0.5)
            pulls.append(found.sums.snr - one.contrast * np.linalg.norm(found.weights))
            alike = vars(result.space.orbits(found.alike)[0])
            names = "sma_au", "eccentricity", "inclination_deg"
            held.append([alike[n].min() <= getattr(one.orbit, n) <= alike[n].max() for n in names])
    print(f"     found within half a FWHM on most nights: {followed / count:.2f}")
    print(f"     S/N at the true places: {np.mean(snrs):.2f} on average")
    print(f"     the contrast's error, in σ: mean {np.mean(pulls):.2f}, spread {np.std(pulls):.2f}")
    print(f"     the ranges that hold the true a, e and i: {np.mean(held, axis=0).round(2)}")
    return [
        verdict(f"of {count} planets at S/N 3, found within half a FWHM {when}", found / count, 0.8)
        for when, found in (("at the first date", first), ("on every night", every))
    ]


def empty(pool, rng, count, turned):
    faps = np.array([Set(pool, rng).stacked(turned)[0].orbits[0].fap for _ in range(count)])
    label = f"of {count} planet-free sets, {'turned' if turned else 'as observed'}"
    print(f"     {label}: FAP under 0.1 in {np.sum(faps < 0.1)}, and under 0.5 in {np.sum(faps < 0.5)}")
    return verdict(f"{label}: FAP under 0.01", np.sum(faps < 0.01), high=np.ceil(0.03 * count))


def spots(pool, rng, count):
    alarms = 0
    for snr in np.geomspace(5, 100, count):
        one = Set(pool, rng)
        one.add(snr, only=rng.integers(len(MJD)))
        alarms += len(one.stacked()[1])
    return verdict(f"significant orbits in {count} sets with one spot of S/N 5 to 100", alarms, high=0)


def companions(pool, rng, count):
    hits = spawned = 0
    for snr in np.geomspace(8, 300, count):
        one = Set(pool, rng)
        bright = one.add(snr)
        path = one.add(3, clear_of=bright)
        significant = one.stacked()[1]
        hits += any(one.fwhms(found, path)[0] < 0.5 for found in significant)
        spawned += sum(np.median(one.fwhms(found, path)) > 1 for found in significant)
    label = f"{count} sets with a companion of S/N 8 to 300"
    return [
        verdict(f"{label}: a planet at S/N 3 is found", hits / count, 0.8),
        verdict(f"{label}: other significant orbits", spawned, high=0),
    ]


def nights_pool():
    fields = outside_fields(Night(46200, frames=12, size_px=91, wavelengths_um=(1.593,)), POOL)
    return [(field, night_of(field)) for field in fields]


def main():
    pool, rngs = nights_pool(), np.random.default_rng(1630).spawn(5)
    return all(
        [
            *faint(pool, rngs[0], PLANETS),
            empty(pool, rngs[1], EMPTY, turned=True),
            empty(pool, rngs[2], EMPTY // 4, turned=False),
            spots(pool, rngs[3], OTHERS),
            *companions(pool, rngs[4], OTHERS),
        ]
    )
