"""The thresholds that belong to one observation: its brightest false positive, and the best F1 score."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from rsmcli.detection.combinations import MapKey
from rsmcli.detection.injections import Probe, place
from rsmcli.errors import InputError
from rsmcli.imaging.injection import Source
from rsmcli.imaging.peaks import best_near
from rsmcli.thresholds.curve import ThresholdCurve
from rsmcli.thresholds.samples import Samples

RUNS = 20
_SIGMAS = (2.0, 3.0)
_WINDOW_PLANETS = 60
_SMOOTHING = 0.25  # in natural log of the threshold


def first_false_positive(samples: Samples) -> ThresholdCurve:
    """The brightest score in the field, on every ring."""
    rings = np.array(samples.rings)
    columns = {"n_samples": np.full(len(rings), len(samples.elements))}
    return ThresholdCurve("first-fp", np.nan, rings, np.full(len(rings), samples.peaks.score.max()), columns)


def positives(probe: Probe, avoid_yx: np.ndarray, seed: int) -> Iterator[dict[MapKey, np.ndarray]]:
    """For each run and map, (planet, 2): ring and score of planets at 2–3σ of APCA's noise."""
    observation, rng = probe.observation, np.random.default_rng(seed)
    rings, fwhm_px = np.array(sorted(probe.rings)), max(band.fwhm_px for band in observation.bands)
    sigmas = [probe.apca_sigmas(band, rings + 0.5) for band in range(len(observation.bands))]
    avoid_yx = np.vstack([np.reshape(avoid_yx, (-1, 2)), probe.found_yx])
    for _ in range(RUNS):
        chosen = rng.permutation(len(rings))[: len(rings) // 2 + 1]
        angles_deg = place(
            rings[chosen] + 0.5, rng.uniform(0, 360, len(chosen)), fwhm_px, avoid_yx, rng, probe.mapped
        )
        placed = np.isfinite(angles_deg)
        planets = list(
            zip(chosen[placed], angles_deg[placed], rng.uniform(*_SIGMAS, placed.sum()), strict=True)
        )
        images = probe.images(
            [[Source(rings[i] + 0.5, pa, k * sigma[i]) for i, pa, k in planets] for sigma in sigmas]
        )
        yield {
            key: np.reshape(
                [(rings[i], best_near(image, rings[i] + 0.5, pa, fwhm_px)) for i, pa, _ in planets], (-1, 2)
            )
            for key, image in images.items()
        }


@dataclass(frozen=True, eq=False)
class Rates:
    """How planets and noise near one ring fare against each trial threshold."""

    thresholds: np.ndarray
    true_positive: np.ndarray
    false_positive: np.ndarray
    n_planets: int
    n_samples: int

    @property
    def f1(self) -> np.ndarray:
        """2·TP / (2·TP + FP + FN), with planets and noise samples counted as equally many."""
        return 2 * self.true_positive / (1 + self.true_positive + self.false_positive)

    @property
    def smooth_f1(self) -> np.ndarray:
        """F1 as a smooth curve against log threshold."""
        step = np.log(self.thresholds[1] / self.thresholds[0])
        return gaussian_filter1d(self.f1, _SMOOTHING / step, mode="nearest")


def rates(samples: Samples, planets: np.ndarray, ring: int) -> Rates:
    """The rates on the nearest rings that hold enough planets."""
    counts = np.bincount(planets[:, 0].astype(int), minlength=samples.rings.stop)
    window = samples.window(ring, counts, _WINDOW_PLANETS)
    found = planets[np.isin(planets[:, 0], window), 1]
    noise = samples.elements.score[np.isin(samples.elements.ring, window)]
    if min(len(found), len(noise)) < 10:
        raise InputError(
            f"{len(found)} planets and {len(noise)} noise samples are too few for F1; map more rings"
        )
    thresholds = np.geomspace(np.median(noise) / 2, max(found.max(), noise.max()), 400)
    true_positive, false_positive = ((scores > thresholds[:, None]).mean(axis=1) for scores in (found, noise))
    return Rates(thresholds, true_positive, false_positive, len(found), len(noise))


def f1_thresholds(samples: Samples, runs: Sequence[np.ndarray]) -> ThresholdCurve:
    """On each ring, the threshold at which the smoothed F1 score is highest."""
    planets, rows = np.vstack(runs), []
    for ring in samples.rings:
        near = rates(samples, planets, ring)
        best = np.argmax(near.smooth_f1)
        shares = (near.f1[best], near.true_positive[best], near.false_positive[best])
        rows.append((near.thresholds[best], near.n_samples, near.n_planets, *shares))
    threshold, n_samples, n_planets, f1, tpr, fpr = np.transpose(rows)
    columns = {
        "n_samples": n_samples.astype(int),
        "n_planets": n_planets.astype(int),
        "f1": f1,
        "tpr": tpr,
        "fpr": fpr,
    }
    return ThresholdCurve("f1", np.nan, np.array(samples.rings), threshold, columns)
