"""Are the defaults right on scenes that are drawn at random? SCENES=FIRST:STOP chooses the seeds."""

import os
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import rsmcli
from rsmcli.parallel import available_cpus
from scenes.drawn import COMPLICATIONS, NIGHTS, draw, faults, pulls
from validation._runner import verdict

SEEDS = range(*map(int, os.environ.get("SCENES", "17500:18000").split(":")))
PRESET = os.environ.get("PRESET", "deep")


def outcome(seed):
    """(the scene's complications, its faults, (planet and band, 5): radius in FWHM and `pulls`)"""
    warnings.simplefilter("ignore", rsmcli.DataWarning)
    scene, figures = None, []
    try:
        scene = draw(seed, [None, None, None, *NIGHTS][seed % 6])
        result = rsmcli.run(scene.observation, PRESET, contrast=False, threads=1)
        said, fwhm_px = faults(scene, result), max(band.fwhm_px for band in scene.observation.bands)
        figures = [(one.radius_px / fwhm_px, *row) for one, _, rows in pulls(scene, result) for row in rows]
    except Exception as error:
        said = [f"stopped: {error!r}"]
    if said:
        print(f"     {scene or seed}", *said, sep="\n         ", flush=True)
    return scene.complications if scene else (), said, np.reshape(figures, (-1, 5))


def main():
    with ProcessPoolExecutor(available_cpus()) as pool:
        kinds, said, figures = zip(*pool.map(outcome, SEEDS), strict=True)
    right, figures = np.array([not one for one in said]), np.concatenate(figures)
    for name in (*COMPLICATIONS, *NIGHTS):
        own = right[[name in one for one in kinds]]
        print(f"     {name}: {own.sum()} of {len(own)}")
    stopped = sum(one[0].startswith("stopped") for one in said if one)
    met = [
        verdict(f"share of {len(right)} scenes that are right", right.mean(), low=0.97),
        verdict("crashes and refusals", stopped, high=0),
    ]
    for label, near in (("inside 3 FWHM", figures[:, 0] < 3), ("further out", figures[:, 0] >= 3)):
        for name, own in zip(("flux", "separation", "angle"), figures[near, 1:4].T, strict=True):
            share = np.mean(np.abs(own[np.isfinite(own)]) < 1)
            met.append(verdict(f"{label}: {name} within 1σ, of {np.isfinite(own).sum()}", share, 0.6, 0.76))
    return all(met)
