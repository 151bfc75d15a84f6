"""Do a cluster's thresholds admit the share of noise that they name?

Each model is fitted on some planet-free maps, and the share of pixels above it is counted on others. A pixel
is a resolution element's centre like any other, so counting all of them only steadies the figure.
"""

import numpy as np

from rsmcli.imaging.peaks import local_peaks
from rsmcli.imaging.simulation import Scene
from rsmcli.workflows.maps import detect
from validation._data import THREADS, fitted, real_fields, settings_of, simulated_fields
from validation._runner import verdict

SCENE, FIELDS, REAL_FIELDS = Scene(34300, 32, 161), 40, 48
MODELS, FACTORS = ("tail", "lognormal", "lognormal-log"), {1e-3: 2, 1e-4: 3}


def admitted(pairs, model, fap):
    """For (maps to fit, maps to try) pairs: (share of pixels above, peaks a map, peaks foretold)."""
    counts = []
    for fit_on, try_on in pairs:
        curves = fitted(fit_on, model, fap).curves
        for one in try_on:
            curve = curves[one.key]
            above = one.scores > curve.image(one.scores.shape)
            peaks = len(local_peaks(one.scores, above, one.fwhm_px))
            foretold = curve.columns.get("expected_false", [np.nan])[0]
            counts.append((above.sum() / np.isfinite(one.scores).sum(), peaks, foretold))
    return np.mean(counts, axis=0)


def judged(label, pairs, models):
    met = []
    for model in models:
        for fap in (*FACTORS, 3e-7):
            share, peaks, foretold = admitted(pairs, model, fap)
            line = f"{label}, {model} at {fap:g} ({peaks:.3g} peaks a map"
            line += f", {foretold:.3g} foretold)" if model == "tail" else ")"
            if model == "tail" and fap in FACTORS:
                met.append(verdict(line, share, fap / FACTORS[fap], fap * FACTORS[fap]))
            else:
                print(f"     {line}: {share:.3g}")
    return met


def flat(groups):
    return [one for maps in groups for one in maps]


def main():
    met = []
    for name, fields in (("simulated", simulated_fields(SCENE, FIELDS)), ("β Pic", real_fields(REAL_FIELDS))):
        if own := [list(detect(field, settings_of("paper"), (), THREADS)) for field in fields]:
            first, second = flat(own[: len(own) // 2]), flat(own[len(own) // 2 :])
            met += judged(name, [(first, second), (second, first)], MODELS)
    return all(met)
