"""Between a map's score, which runs from 0 to 1, and S/N."""

from collections.abc import Sequence

import numpy as np

from rsmcli.evidence.ring_noise import standardised

# Noise scores about 1e-7 and 10σ scores 0.1, as in the chain's maps. Far above, the log odds grow slowly.
ZERO, SLOPE, _KNEE = -16.0, 1.38, 12.0
# The chain's log odds, in σ, are compressed on this scale, which makes their upper tail near Gaussian on
# `rsm simulate` and β Pic.
_SKEW_SIGMAS = 3.0


def log_odds(scores: np.ndarray) -> np.ndarray:
    """They go on rising where the scores of a bright source crowd against 1."""
    scores = np.minimum(scores, 1 - 1e-16)
    return np.log(scores / (1 - scores))


def to_scores(snr: np.ndarray) -> np.ndarray:
    """S/N as a score, so that thresholds and contrast curves treat it like the chain's."""
    bent = np.where(snr > _KNEE, _KNEE + 2 * np.log1p(np.maximum(snr - _KNEE, 0) / 2), np.maximum(snr, -50))
    return 1 / (1 + np.exp(-ZERO - SLOPE * bent))


def from_scores(scores: np.ndarray) -> np.ndarray:
    """The inverse of `to_scores`."""
    bent = (log_odds(scores) - ZERO) / SLOPE
    return np.where(bent > _KNEE, _KNEE + 2 * np.expm1((bent - _KNEE) / 2), bent)


def chain_snr(
    scores: np.ndarray, spans: Sequence[range], fwhm_px: float, empty: np.ndarray | None = None
) -> np.ndarray:
    """The chain's scores as S/N, against the noise of their own rings or of an `empty` map's."""
    sigmas = standardised(log_odds(scores), spans, fwhm_px, None if empty is None else log_odds(empty))
    return _SKEW_SIGMAS * np.log1p(np.maximum(sigmas / _SKEW_SIGMAS, -0.75))
