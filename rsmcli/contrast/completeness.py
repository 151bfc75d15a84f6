"""The paper's contrast curves: the contrast at which a given share of injected planets is found.

Each run holds planets at every separation. Their contrasts follow the limit as it is learnt, and at the end
the share found is fitted, against log contrast, with a logistic curve for each separation and map.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from rsmcli.contrast.method import Limit
from rsmcli.detection.combinations import MapKey
from rsmcli.detection.injections import Probe, place
from rsmcli.detection.maps import fwhm_of
from rsmcli.imaging.injection import Source
from rsmcli.imaging.peaks import best_near
from rsmcli.options.searching import Limiting
from rsmcli.thresholds.curve import ThresholdCurve

_FIRST_GUESS_SIGMAS = 4.0
_WIDTHS = np.geomspace(0.04, 1.0, 25)[:, None]  # of the logistic curve, in natural log of the contrast
_WIDTH_PRIOR = np.log(0.16), 0.6  # the mean and deviation of its logarithm, before any planet is seen
_WIDTH_SCATTER = 0.3  # how far its logarithm differs from one separation to another
_CLIMB = 0.35
_CEILING = 2.5  # in log contrast above the first guess; brighter planets would disturb the others of a run
_STRAY = 0.003  # the chance that a planet is found or lost whatever its contrast
_PX_PER_PLANET = 15  # a run has a planet at a separation for each so many pixels of radius…
_MAX_PER_SEPARATION = 4  # …up to this many
_MIN_EACH_WAY, _MAX_ERROR = 3, 0.35


class Injection(NamedTuple):
    """One planet in one map."""

    band: str
    combo: str
    separation: int  # an index into the radii
    pa_deg: float
    contrast: float
    found: bool


def _posteriors(trials: Sequence[Injection], n_separations: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each separation of one map: a grid of midpoints, and the (width, midpoint) posterior on it.

    The separations lend each other their widths, which one alone would pin down poorly.
    """
    grids, likelihoods = [], []
    for separation in range(n_separations):
        own = [trial for trial in trials if trial.separation == separation]
        x, found = np.log([trial.contrast for trial in own]), np.array([trial.found for trial in own], bool)
        grids.append(np.arange(x.min() - 2.5, x.max() + 2.5, 0.025) if own else np.zeros(1))
        chance = expit(np.where(found, 1, -1) * (x - grids[-1][:, None]) / _WIDTHS[:, :, None])
        log_likelihood = np.log(_STRAY + (1 - 2 * _STRAY) * chance).sum(axis=2)
        likelihoods.append(np.exp(log_likelihood - log_likelihood.max()))
    log_widths = np.log(_WIDTHS)
    scatter = np.exp(-(((log_widths - log_widths.T) / _WIDTH_SCATTER) ** 2) / 2)
    scatter /= scatter.sum(axis=1, keepdims=True)
    votes = np.log([scatter @ likelihood.sum(axis=1) + 1e-300 for likelihood in likelihoods])
    typical = votes.sum(axis=0) - ((log_widths[:, 0] - _WIDTH_PRIOR[0]) / _WIDTH_PRIOR[1]) ** 2 / 2
    posteriors = []
    for grid, likelihood, vote in zip(grids, likelihoods, votes, strict=True):
        others = typical - vote
        posterior = likelihood * (np.exp(others - others.max()) @ scatter)[:, None]
        posteriors.append((grid, posterior / posterior.sum()))
    return posteriors


def _estimate(grid: np.ndarray, posterior: np.ndarray, level: float) -> tuple[float, float]:
    """The log contrast at which a new planet is found with probability `level`, and its uncertainty."""
    at_level = grid + _WIDTHS * logit(level)
    mean = (posterior * at_level).sum()
    error = np.sqrt((posterior * (at_level - mean) ** 2).sum())
    nearby = mean + np.linspace(-3, 3, 25) * (error + 0.01)
    widths, midpoints = np.nonzero(posterior > 1e-7)
    chance = expit((nearby[:, None] - grid[midpoints]) / _WIDTHS[widths, 0]) @ posterior[widths, midpoints]
    return float(np.interp(level, chance, nearby)), float(error)


def limits(trials: Sequence[Injection], key: MapKey, n_separations: int, level: float) -> list[Limit]:
    """One map's limit at each separation."""
    own, results = [trial for trial in trials if (trial.band, trial.combo) == key], []
    for separation, posterior in enumerate(_posteriors(own, n_separations)):
        here = [trial for trial in own if trial.separation == separation]
        n_found, (x, error) = sum(trial.found for trial in here), _estimate(*posterior, level)
        contrast, tried = float(np.exp(x)), [trial.contrast for trial in here]
        if min(n_found, len(here) - n_found) < _MIN_EACH_WAY:
            note = f"{n_found} of {len(here)} planets were found"
        elif error > _MAX_ERROR or not min(tried) <= contrast <= max(tried):
            note = f"the planets tried do not pin it down; raise {Limiting.runs}"
        else:
            results.append(Limit(contrast, contrast * error, len(here)))
            continue
        results.append(Limit(np.nan, np.nan, len(here), note))
    return results


def _aims(
    trials: Sequence[Injection],
    reachable: Mapping[MapKey, np.ndarray],
    guess: np.ndarray,
    level: float,
    run: int,
) -> np.ndarray:
    """By separation, the log contrast to try next in one band. Its maps take turns, where they can."""
    keys, aims = list(reachable), np.full(len(guess), np.nan)
    for key in keys[run % len(keys) :] + keys[: run % len(keys)]:
        if not (waiting := np.flatnonzero(np.isnan(aims) & reachable[key])).size:
            continue
        own = [trial for trial in trials if (trial.band, trial.combo) == key]
        posteriors = _posteriors(own, len(guess))
        for i in waiting:
            if sum(trial.found for trial in own if trial.separation == i) >= 2:
                aims[i] = _estimate(*posteriors[i], level)[0]
            else:
                # Climb, and do not leap: a very bright planet scores low again, as it swamps the noise
                # estimate.
                aims[i] = guess[i] + _CLIMB * run % _CEILING
    return np.minimum(np.where(np.isnan(aims), guess, aims), guess + _CEILING)


def _band_aims(
    probe: Probe,
    trials: Sequence[Injection],
    steering: Mapping[MapKey, np.ndarray],
    guesses: Mapping[str, np.ndarray],
    level: float,
    turn: int,
) -> dict[str, np.ndarray]:
    """`_aims` for each band. If a joint map steers, they are of one planet."""
    if joint := next((key.band for key in steering if key.is_joint), None):
        aims = _aims(trials, steering, guesses[joint], level, turn)
        return {joint: aims, **dict.fromkeys(probe.fwhms, aims)}
    own = ({key: one for key, one in steering.items() if key.band == band} for band in probe.fwhms)
    return {
        band: _aims(trials, keys, guesses[band], level, turn)
        for band, keys in zip(probe.fwhms, own, strict=True)
    }


class TrialCurves:
    """From planets that are either found or lost. A run's result is plain rows, which can be kept."""

    runs = 32

    def __init__(
        self,
        probe: Probe,
        curves: Mapping[MapKey, ThresholdCurve],
        radii_px: np.ndarray,
        levels: Sequence[float],
        seed: int,
    ) -> None:
        self.probe, self.radii_px, self.seed, self.trials = probe, radii_px, seed, list[Injection]()
        shape, fwhms = probe.observation.shape, [*probe.fwhms]
        self.thresholds = {key: curve.image(shape) for key, curve in curves.items()}
        # A planet put on a real source, or on a false one, would be found whatever its contrast.
        occupied = np.any([probe.empty[key] > one for key, one in self.thresholds.items()], axis=0)
        self.avoid_yx = np.vstack([np.argwhere(occupied) - np.array(shape) // 2, probe.found_yx])
        numbers = {key.band: fwhms.index(key.band) if key.band in fwhms else -1 for key in curves}
        self.guesses = {
            band: np.log(_FIRST_GUESS_SIGMAS * probe.rough_sigmas(n, radii_px)) for band, n in numbers.items()
        }
        self.reachable = {key: curve.at(radii_px.astype(int)) < 1 for key, curve in curves.items()}
        self.counts = np.clip(radii_px // _PX_PER_PLANET, 1, _MAX_PER_SEPARATION).astype(int)
        self.separations = np.repeat(np.arange(len(radii_px)), self.counts)
        # The middle of the curve holds the rest in place, so it is always among the aims.
        self.targets = sorted({0.5, *levels})

    def learn(self, rows: Iterable[Sequence[Any]]) -> None:
        """Take in a run's trials."""
        self.trials += map(Injection._make, rows)

    def limits(self, key: MapKey, level: float) -> list[Limit]:
        """One map's limit at each separation."""
        return limits(self.trials, key, len(self.radii_px), level)

    def _angles_deg(self, number: int, rng: np.random.Generator) -> np.ndarray:
        """By planet of a run; NaN where there is no room."""
        separations, share = self.separations, np.concatenate([np.arange(n) / n for n in self.counts])
        start_deg = np.random.default_rng(self.seed).uniform(0, 360) + 137.508 * separations
        # Golden-section steps spread each separation's planets evenly round its ring.
        preferred_deg = start_deg + 360 * (share + number * 0.618034 / self.counts[separations])
        # Where the rings are crowded, the separations that have had the fewest planets choose first.
        had = np.bincount([trial.separation for trial in self.trials], minlength=len(self.radii_px))
        order, angles_deg = np.lexsort((had[separations], share > 0)), np.empty(len(separations))
        wanted, fwhm_px = (
            (self.radii_px[separations][order], preferred_deg[order]),
            max(self.probe.fwhms.values()),
        )
        angles_deg[order] = place(*wanted, fwhm_px, self.avoid_yx, rng, self.probe.mapped)
        return angles_deg

    def run(self, number: int) -> list[Injection]:
        """One run's trials. They depend only on the seed, its number and what was learnt before it."""
        probe, fwhms, separations, new = self.probe, self.probe.fwhms, self.separations, list[Injection]()
        angles_deg = self._angles_deg(number, rng := np.random.default_rng([self.seed, number]))
        placed = np.flatnonzero(np.isfinite(angles_deg))
        places = [(i, self.radii_px[separations[i]], float(angles_deg[i])) for i in placed]
        jitter, level = rng.normal(0, 0.2, len(separations)), self.targets[rng.integers(len(self.targets))]
        aims = _band_aims(probe, self.trials, self.reachable, self.guesses, level, number)
        contrasts = {band: np.exp(own[separations] + jitter) for band, own in aims.items()}
        images = probe.images([[Source(r, pa, contrasts[name][i]) for i, r, pa in places] for name in fwhms])
        for key, threshold in self.thresholds.items():
            margin, own = images[key] / threshold, contrasts[key.band].tolist()
            for i, r, pa in places:
                is_found = best_near(margin, r, pa, fwhm_of(key.band, fwhms)) > 1
                new.append(Injection(*key, int(separations[i]), pa, own[i], is_found))
        return new
