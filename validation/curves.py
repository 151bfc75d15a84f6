"""Does `deep`'s gain show in the presets' own contrast curves, at `--model tail --fap 1e-4`?"""

import warnings
from dataclasses import replace

import numpy as np

from rsmcli.contrast.summary import ADOPTED
from rsmcli.errors import DataWarning
from rsmcli.recipe import PRESETS
from rsmcli.workflows.contrast import CurveRequest, measure_contrast
from scenes.optics import Night, outside_fields
from validation._data import THREADS, apart, fitted, maps_and_nulls, real_fields
from validation._runner import verdict

RADII_PX = np.array([11, 16, 23, 29, 37])


def curve(field, preset):
    """The contrast that a planet needs to become a candidate: in the joint map, or else in every band."""
    maps, nulls = maps_and_nulls(field, replace(PRESETS[preset], model="tail"))
    request = CurveRequest(separations_mas=tuple(RADII_PX * field.identity.pixel_scale_mas), seed=92)
    by_band = {}
    for row in measure_contrast(field, fitted(maps + nulls, "tail", 1e-4), request, threads=THREADS):
        if row["combo"] == ADOPTED:
            by_band.setdefault(row["band"], []).append(row["contrast"])
    return np.array(by_band[maps[-1].band]) if maps[-1].key.is_joint else np.max([*by_band.values()], axis=0)


def main():
    warnings.simplefilter("ignore", DataWarning)
    met = []
    for label, fields, gain in (
        ("outside", apart(outside_fields(Night(39200), 2)), 1.2),
        ("β Pic", real_fields(1), 1.3),
    ):
        if fields:
            deep, paper = (np.log([curve(field, name) for field in fields]) for name in ("deep", "paper"))
            print(f"{label}: paper over deep at {RADII_PX} px:", np.exp((paper - deep).mean(axis=0)).round(2))
            met.append(verdict(f"{label}: the geometric mean", np.exp((paper - deep).mean()), low=gain))
    return all(met)
