"""`fast` on very long sequences, in under three times the cube's size."""

from dataclasses import replace

import numpy as np

from benchmarks._timing import folder, once
from rsmcli import Scene, simulate, write_observation
from validation._runner import verdict

CASES = ((10_000, 101, ("H2",)), (2_000, 201, ("H2", "H3")))
SIMULATED = 100  # frames; each is repeated with more noise, as to simulate them all would take minutes


def lengthened(observation, frames):
    rng, repeats = np.random.default_rng(0), frames // len(observation.angles_deg)
    bands = []
    for band in observation.bands:
        noise = np.std(np.diff(band.cube, 2, axis=0), axis=0) / 6**0.5
        cube = np.repeat(band.cube, repeats, axis=0)
        for frame in cube:
            frame += noise * rng.standard_normal(frame.shape, np.float32)
        bands.append(replace(band, cube=cube))
    angles = np.interp(np.linspace(0, SIMULATED - 1, frames), range(SIMULATED), observation.angles_deg)
    return replace(observation, bands=tuple(bands), angles_deg=angles)


def main():
    met = []
    for frames, size, bands in CASES:
        write_observation(
            folder() / "long.h5", lengthened(simulate(Scene(5, SIMULATED, size, bands)), frames)
        )
        cost, cube_gb = (
            once("rsm run long.h5 --preset fast --threads 1 -o long"),
            4 * len(bands) * frames * size**2 / 2**30,
        )
        label = f"{len(bands)}×{frames}×{size}×{size}"
        print(f"{label}: {cost.cpu_s:.0f} CPU s, and {cost.peak_gb:.2f} GB")
        met.append(verdict(f"{label}: peak memory over the cube's size", cost.peak_gb / cube_gb, high=3))
    return all(met)
