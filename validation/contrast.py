"""Do contrast curves hold? Planets go on them one at a time, through the pipeline and the cross-match."""

import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from rsmcli.contrast.summary import ADOPTED
from rsmcli.errors import DataWarning
from rsmcli.imaging.geometry import to_pixel
from rsmcli.imaging.injection import Planet, inject
from rsmcli.imaging.simulation import Scene
from rsmcli.workflows.candidates import Search
from rsmcli.workflows.contrast import CurveRequest, measure_contrast
from rsmcli.workflows.maps import detect
from validation._data import THREADS, real_fields, search, simulated_fields
from validation._runner import verdict

SEED, FIRST = 58_000, 1524
RADII_FWHM = np.array([1.5, 2.1, 3.2, 4.6, 7])  # or the first ring, if that is further out
BOUNDS = {0.5: (0.4, 0.6), 0.95: (0.9, 1)}
# Preset, data, fields, and by level the planets at each separation of a field.
CASES = [
    *(("fast", data, 10, {0.5: 6, 0.95: 1}) for data in ("simulated", "β Pic", "two simulated bands")),
    *(("deep", data, 8, {0.5: 5, 0.95: 1}) for data in ("simulated", "β Pic")),
    ("deep", "two simulated bands", 4, {0.5: 5, 0.95: 2}),
    *(("paper", data, 1, {0.5: 20, 0.95: 20}) for data in ("simulated", "β Pic")),
]


def curve(field, thresholds, levels, seed):
    """The rows that decide on a candidate."""
    radii_px = np.maximum(
        RADII_FWHM * field.bands[0].fwhm_px, thresholds.settings.inner + 0.01 * np.arange(5)
    )
    request = CurveRequest(levels, tuple(radii_px * field.identity.pixel_scale_mas), seed=seed)
    rows = measure_contrast(field, thresholds, request)
    return [row for row in rows if row["combo"] == ADOPTED and row["band"] == rows[-1]["band"]]


def is_found(field, thresholds, sep_mas, pa_deg, contrast):
    maps = list(detect(inject(field, [Planet(sep_mas, pa_deg, (contrast,))]), thresholds.settings))
    y, x = to_pixel(field.shape, sep_mas / field.identity.pixel_scale_mas, pa_deg)
    return any(
        np.hypot(one.y - y, one.x - x) <= maps[0].fwhm_px for one in Search.of(maps, thresholds).candidates
    )


def outcomes(field, preset, level_counts, seed):
    """By level: (separation, planet), whether each was found. The thresholds are those of `rsm run`."""
    thresholds, rng = search(field, preset)[1], np.random.default_rng(seed)
    rows, found = curve(field, thresholds, tuple(level_counts), seed + 1), {}
    for level, count in level_counts.items():
        found[level] = np.full((len(RADII_FWHM), count), np.nan)
        for own, row in zip(found[level], (one for one in rows if one["completeness"] == level), strict=True):
            angles_deg = (np.arange(count) + rng.random()) * 360 / count
            if row["converged"]:
                own[:] = [
                    is_found(field, thresholds, row["sep_mas"], pa, row["contrast"]) for pa in angles_deg
                ]
    return found


def judged(preset, data, count, level_counts, first=FIRST):
    """The verdicts for one preset on so many fields of one kind."""
    warnings.simplefilter("ignore", DataWarning)
    bands = ("H2", "H3") if data == "two simulated bands" else ("H2",)
    scene = Scene(SEED + 100 * len(bands) + first, 40, 91, bands)
    fields = real_fields(count, first) if data == "β Pic" else simulated_fields(scene, count)
    with ProcessPoolExecutor(THREADS) as pool:
        jobs = [
            pool.submit(outcomes, one, preset, level_counts, scene.seed + 2 * n)
            for n, one in enumerate(fields)
        ]
        results, met = [job.result() for job in jobs], []
    for level in level_counts if results else ():
        found = np.hstack([one[level] for one in results])
        label = f"{preset}, {data}, {level:.0%} curve"
        shares = np.nanmean(found, axis=1)
        print(f"     {label}: of {found.shape[1]} at each of {RADII_FWHM} FWHM,", shares.round(2))
        if level == 0.5:
            met += [
                verdict(f"{label}: its {pick.__name__}", pick(shares), *BOUNDS[level]) for pick in (min, max)
            ]
        label += f": share found of {np.isfinite(found).sum()} ({np.isnan(found).sum()} had no limit)"
        met.append(verdict(label, np.nanmean(found), *BOUNDS[level]))
    return met


def main():
    met = [one for case in CASES for one in judged(*case)]
    return all(met)
