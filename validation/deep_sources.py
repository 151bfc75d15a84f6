"""Two kinds of planet that the paper's method loses: a red one, and the neighbour of a bright source."""

import warnings
from dataclasses import replace

import numpy as np

from rsmcli.contrast.summary import ADOPTED
from rsmcli.errors import DataWarning
from rsmcli.imaging.geometry import to_pixel
from rsmcli.imaging.injection import Planet, inject
from rsmcli.imaging.simulation import Scene
from rsmcli.workflows.contrast import CurveRequest, measure_contrast
from validation._data import THREADS, apart, real_fields, search, simulated_fields
from validation._runner import verdict
from validation._stick import Stick

RADII_PX = np.array([14.0, 22, 34])
RED, FIELDS, RUNS = (0.5, 1.0), 8, 32


def red_planets():
    """At equal false candidates. "Just detectable in H3" is the 50% limit of the paper's maps of H3 alone."""
    fields = apart(simulated_fields(Scene(38500, 48, 91), FIELDS))
    limit = Stick([replace(field, bands=field.bands[1:]) for field in fields], ("paper",)).limits(
        RADII_PX, RUNS
    )
    stick = Stick(fields, ("paper", "deep"))
    runs = [stick.found(run, RADII_PX, limit["paper"], RED)[0] for run in range(RUNS, 2 * RUNS)]
    paper, deep = (np.concatenate([run[name] for run in runs]) for name in stick.names)
    print(f"of {len(deep)} red planets, four maps find {paper.mean():.0%}, deep {deep.mean():.0%}")
    return verdict("deep's share over the four-map rule's", deep.mean() / max(paper.mean(), 1e-9), low=2)


def listed(field, preset, planets):
    """Whether each planet is a candidate, and how many other candidates there are."""
    candidates = search(inject(field, planets), preset)[0].candidates
    scale, places = field.identity.pixel_scale_mas, np.reshape([(c.y, c.x) for c in candidates], (-1, 1, 2))
    truth = [to_pixel(field.shape, planet.sep_mas / scale, planet.pa_deg) for planet in planets]
    hits = (np.linalg.norm(places - truth, axis=2) <= field.bands[0].fwhm_px).any(axis=0)
    return *hits, len(candidates) - hits.sum()


def neighbours(field, times, seed):
    """For each case: preset, brightness, (source found, neighbour found, others, neighbour found alone)."""
    scale, rng = field.identity.pixel_scale_mas, np.random.default_rng(seed)
    request = CurveRequest(separations_mas=tuple(RADII_PX * scale), seed=seed)
    rows = measure_contrast(field, search(field, "deep")[1], request, threads=THREADS)
    for row in [row for row in rows if row["combo"] == ADOPTED][-len(RADII_PX) :]:
        for factor in times:
            pa_deg, apart_deg = rng.uniform(0, 360), rng.uniform(60, 300)
            bright = Planet(row["sep_mas"], pa_deg, (factor * row["contrast"],))
            faint = Planet(row["sep_mas"], pa_deg + apart_deg, (2 * row["contrast"],))
            for preset in ("paper", "deep") if factor == 100 else ("deep",):
                outcome = listed(field, preset, [bright, faint])
                yield preset, factor, *outcome, outcome[1] or listed(field, preset, [faint])[0]


def main():
    warnings.simplefilter("ignore", DataWarning)
    met = [red_planets()]
    fields = [*simulated_fields(Scene(38610, 48, 91, ("H2",)), 1), *real_fields(1)]
    results = {}
    for seed, field in enumerate(fields):
        for preset, factor, *outcome in neighbours(field, (10, 100, 1000), 860 + seed):
            results.setdefault((preset, factor), []).append(outcome)
    for (preset, factor), rows in sorted(results.items()):
        bright, faint, others, findable = np.sum(rows, axis=0)
        print(
            f"{preset}, a source {factor} times deep's limit, {len(rows)} cases: itself found in {bright}, "
            f"its neighbour in {faint}, and {findable - faint} more only if alone; {others} other candidates"
        )
    bright, faint, others, findable = np.mean(results["deep", 100], axis=0)
    met.append(verdict("share of the sources at 100 times the limit found", bright, low=1))
    met.append(verdict("share found of the neighbours that are found alone", faint / findable, low=1))
    return all([*met, verdict("artefacts listed in a field", others, high=0)])
