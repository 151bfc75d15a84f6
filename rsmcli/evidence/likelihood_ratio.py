"""A peak's significance: the likelihood ratio of a source there, with the noise learnt anew either way.

A planet that stands s errors high in the frames without it gives b ∝ s / (1 + s² / ν) in the frames with
it, as it does for a covariance of ν samples (Kelly 1986). The ratio is b's integral up to the best fit.
"""

import numpy as np


def likelihood_ratio(sigmas: np.ndarray, uncertainty: np.ndarray) -> np.ndarray:
    """√(2 ln Λ), for a source whose contrast is so many times its error in the frames without it.

    `uncertainty` is 1 / ν, plus one over the samples behind the ring's noise, which may be low by chance.
    """
    return np.sign(sigmas) * np.sqrt(np.log1p(uncertainty * sigmas**2) / uncertainty)


def sigmas_of(ratio: np.ndarray | float, uncertainty: np.ndarray) -> np.ndarray:
    """The inverse of `likelihood_ratio`."""
    return np.sign(ratio) * np.sqrt(np.expm1(np.minimum(uncertainty * ratio**2, 50)) / uncertainty)


def errors_of(ratio: np.ndarray | float, uncertainty: np.ndarray) -> np.ndarray:
    """A source's contrast in units of a map's error, which is such that five of them give a ratio of 5."""
    return 5 * sigmas_of(ratio, uncertainty) / sigmas_of(5, uncertainty)


def unsaturated(snr: np.ndarray, saturation: np.ndarray) -> np.ndarray:
    """From b / √a with a source in the frames, to its contrast over the error without it."""
    return snr / np.sqrt(1 - np.minimum(saturation * snr**2, 0.5))
