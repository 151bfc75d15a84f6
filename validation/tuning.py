"""Are tuned parameters at least as deep as the paper's, by `rsm contrast` on planets that tuning never saw?

Each set of parameters gets its own `tail` thresholds, from its map and its reversed map. The false-alarm
probability is one that so few samples nearly verify, and both sets meet the same seed.
"""

import tempfile
import warnings
from pathlib import Path

import numpy as np

from rsmcli.detection.combinations import choose_combinations
from rsmcli.detection.settings import Settings
from rsmcli.errors import DataWarning
from rsmcli.imaging.peaks import local_peaks
from rsmcli.imaging.simulation import Scene, simulate
from rsmcli.io.products.parameters import read_parameters
from rsmcli.workflows import thresholds
from rsmcli.workflows.contrast import ADOPTED, CurveRequest, measure_contrast
from rsmcli.workflows.maps import detect
from rsmcli.workflows.tuning import tune
from validation._data import real_fields
from validation._runner import verdict

FIVE = ("apca", "nmf", "loci", "fmklip", "fmloci")
FAP, TUNING_SEED, CONTRAST_SEED = 1e-4, 73, 74
SEPARATIONS, RUNS = 5, 40  # in frames this small, more separations crowd each other's planets out
SCENES = (
    Scene(30711, 48, 101, ("H2",), rotation_deg=45),
    Scene(30712, 64, 101, ("H2",), rotation_deg=25, seeing_arcsec=1.2, wind_speed_ms=10),
    Scene(30713, 40, 121, ("K1",), rotation_deg=80, seeing_arcsec=0.6),
)


def false_peaks(score_map, fitted):
    threshold = fitted.curves[score_map.band, score_map.combo].image(score_map.scores.shape)
    return len(local_peaks(score_map.scores, score_map.scores > threshold, score_map.fwhm_px))


def adopted_curve(observation, settings, seed, label):
    """(2, separation): the limit of the paper's two combinations in magnitudes, and its error."""
    maps = list(detect(observation, settings, choose_combinations((), FIVE), reverse=(False, True)))
    fitted = thresholds.fit("1", thresholds.sample(maps), "tail", FAP)
    # The fit takes outlying noise peaks for sources and leaves them out, which can flatter a curve.
    counts = [false_peaks(one, fitted.thresholds) for one in maps if not one.origin.reversed]
    print(f"{observation.identity.star}, {label}: false peaks above the threshold in each map: {counts}")
    mapped = settings.rings(observation.shape)
    radii_px = np.geomspace(mapped.start + 1, mapped.stop - 3, SEPARATIONS).round()
    request = CurveRequest((0.5,), tuple(radii_px * observation.identity.pixel_scale_mas), RUNS, seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)
        rows = measure_contrast(observation, fitted.thresholds, request)
    rows = [row for row in rows if row["combo"] == ADOPTED]
    return np.transpose([(row["delta_mag"], 1.086 * row["contrast_err"] / row["contrast"]) for row in rows])


def compare(observation, tuning_seed, contrast_seed):
    """Tune, print the gain at each separation, and return whether its mean is at least zero."""
    start, name = Settings.of(FIVE), observation.identity.star
    with tempfile.TemporaryDirectory() as folder:
        tuning = tune(Path(folder) / "params.toml", observation, start, tuning_seed)
        tuned = Settings.of(FIVE, read_parameters(Path(folder) / "params.toml"))
    before = adopted_curve(observation, start, contrast_seed, "paper:2")
    after = before if tuned == start else adopted_curve(observation, tuned, contrast_seed, "tuned")
    gains = after[0] - before[0]
    error = np.sqrt(np.nansum(before[1] ** 2 + after[1] ** 2)) / np.isfinite(gains).sum()
    print(f"{name}: {'; '.join(tuned.differences(start)) or 'unchanged'}")
    print(
        "  its own estimate:", ", ".join(f"{combo} {gain.mag:+.2f}" for combo, gain in tuning.gains.items())
    )
    print(
        "  by separation:", " ".join(f"{gain:+.2f}" for gain in gains), f"(the mean is good to {error:.2f})"
    )
    lost = np.count_nonzero(np.isnan(after[0]) & np.isfinite(before[0]))
    return verdict(f"{name}, mean gain in mag", np.nanmean(gains), low=0) & verdict(
        f"{name}, separations that lost their limit", lost, high=0
    )


def main() -> bool:
    observations = [*real_fields(1), *map(simulate, SCENES)]
    met = [compare(observation, TUNING_SEED, CONTRAST_SEED) for observation in observations]
    return all(met)
