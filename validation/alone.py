"""Does one observation's own `tail` admit what it names, and how many candidates do empty fields hold?

Each field's thresholds come from its own maps and nulls, as in `rsm run`. The share of the pixels above them
is counted in its last map: the joint one, if it has two bands.
"""

from dataclasses import replace

import numpy as np

from rsmcli.recipe import PRESETS
from rsmcli.workflows.candidates import Search
from scenes.optics import Night, outside_fields
from validation._data import apart, fitted, maps_and_nulls, real_fields
from validation._runner import verdict

FAPS = (1e-3, 1e-4)


def judged(label, preset, fields):
    recipe, above, pixels, candidates = replace(PRESETS[preset], model="tail"), np.zeros(3), 0, 0
    for field in fields:
        maps, nulls = maps_and_nulls(field, recipe)
        for index, fap in enumerate((*FAPS, recipe.fap)):
            thresholds = fitted(maps + nulls, "tail", fap)
            above[index] += np.sum(maps[-1].scores > thresholds.curves[maps[-1].key].image(field.shape))
        pixels += np.isfinite(maps[-1].scores).sum()
        candidates += len(Search.of(maps, thresholds).candidates)
    label = f"{preset}, {len(fields)} {label}"
    print(f"     {label}: at {recipe.fap:g}, {above[-1] / pixels:.2g} pass")
    return [
        *(
            verdict(f"{label}: at {fap:g}", n / pixels, fap / 2, 2 * fap)
            for fap, n in zip(FAPS, above, strict=False)
        ),
        verdict(f"{label}: candidates at {recipe.fap:g}", candidates, high=0.05 * len(fields)),
    ]


def main():
    one_band = Night(39500, frames=24, wavelengths_um=(1.593,))
    outside = outside_fields(one_band, 70) + apart(outside_fields(Night(39600, frames=24), 30))
    real, met = real_fields(24, first=1300), []
    for preset, count in (("deep", 100), ("fast", 100), ("paper", 40)):
        met += judged("outside fields", preset, outside[:count])
        met += judged("fields of β Pic", preset, real) if real else []
    return all(met)
