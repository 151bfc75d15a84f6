"""The core-hours of the paper's sample, estimated from a survey's steps on two bands of its sizes."""

import csv
import multiprocessing
import resource
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from scipy.optimize import nnls

from benchmarks._timing import folder
from rsmcli import Scene, simulate
from rsmcli.imaging.injection import Planet, inject
from rsmcli.recipe import PRESETS
from rsmcli.report.page.writing import write_report
from rsmcli.surveys.sizing import CUBES, IDLE_BYTES
from rsmcli.surveys.steps import tunable
from rsmcli.workflows import run, thresholds
from rsmcli.workflows.candidates import Search
from rsmcli.workflows.tuning import tune
from validation._runner import verdict

F150 = Path(__file__).parent.parent / "examples" / "f150"
SIZE_PX = 201
FRAMES = (40, 100, 240)  # nine in ten of the F150's sequences have up to 256
HOURS = {"deep": 4, "fast": 1}
WITH_SOURCE = 0.25  # of the observations are taken to hold a source, which must be fitted


def time_steps(name, frames, has_source, path):
    """CPU seconds of a survey's steps for one observation; and its memory, over what is set aside for it."""
    warnings.simplefilter("ignore")
    observation = inject(simulate(Scene(3, frames, SIZE_PX)), [Planet(600, 70, (2e-5,))] * has_source)
    recipe, start = PRESETS[name].fitted(observation), time.process_time()
    path.mkdir()
    made = run.Mapped.of(observation, recipe, alone=False, checkpoints=path / "checkpoints")
    made.write(path)
    sampled = thresholds.sample(made.maps + made.nulls[0])
    fitted = thresholds.fit("1", sampled, recipe.model, recipe.fap).thresholds
    search = Search.of(made.maps, fitted)
    del made
    run.write_findings(path, observation, search, recipe)
    run.write_limits(path, observation, fitted, recipe, path / "checkpoints")
    write_report(path, path / "report.html")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 2**10
    cubes = sum(band.cube.nbytes for band in observation.bands)
    return time.process_time() - start, peak / (IDLE_BYTES + CUBES * cubes)


def time_tuning(path):
    """CPU seconds for one band of the shortest sequence."""
    warnings.simplefilter("ignore")
    observation, start = simulate(Scene(0, FRAMES[0], SIZE_PX, ("H2",))), time.process_time()
    tune(path, observation, tunable(PRESETS["deep"].settings))
    return time.process_time() - start


def law(seconds):
    """a + b n + c n², with no negative term, through the times at FRAMES."""
    terms, _ = nnls(np.vander(FRAMES, 3) / np.array(seconds)[:, None], np.ones(len(FRAMES)))
    return np.poly1d(terms)


def f150_frames():
    """The frame counts of all the observations, and of the paper's six centres."""
    with (F150 / "obs.csv").open() as table, (F150 / "paper_clusters.csv").open() as clusters:
        frames = {(row["star"], row["date"]): int(row["n_frames"]) for row in csv.DictReader(table)}
        centres = [row for row in csv.DictReader(clusters) if row["is_center"].lower() in ("true", "1")]
    return np.array([*frames.values()]), np.array([frames[row["star"], row["date"]] for row in centres])


def main():
    cases = [*((count, False) for count in FRAMES), (FRAMES[0], True)]
    # Each measurement gets a fresh process, so that its peak memory is its own. Two run at a time.
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        tuning = pool.submit(time_tuning, folder() / "params.toml")
        steps = {
            name: [pool.submit(time_steps, name, *case, folder() / f"{name}{case}") for case in cases]
            for name in HOURS
        }
    (frames, centres), met = f150_frames(), []
    for name, each in steps.items():
        (*empty_s, source_s), shares = np.transpose([one.result() for one in each])
        print(f"{name}, {FRAMES} frames: {np.round(empty_s)} CPU s; the first, with a source: {source_s:.0f}")
        growth = law(empty_s)
        hours = growth(frames).sum() * (1 + WITH_SOURCE * (source_s / empty_s[0] - 1)) / 3600
        if PRESETS[name].settings.subtractors:
            tuning_h = 2 * tuning.result() * growth(centres).sum() / growth(FRAMES[0]) / 3600
            print(f"{name}: {hours:.1f} core-hours, and {tuning_h:.1f} to tune {len(centres)} centres")
            hours += tuning_h
        met.append(verdict(f"{name}: core-hours for {len(frames)} observations", hours, high=HOURS[name]))
        met.append(verdict(f"{name}: a worker's peak memory, over what is set aside", shares.max(), high=1))
    return all(met)
