"""Combine correlated evidence: of detectors on the same frames, or of bands that share their speckles.

On each ring the weights are Σ⁻¹ρ, with Σ the parts' measured correlation and ρ their response to a planet.
No weight is negative, so an error in Σ or ρ cannot turn one part against another.
"""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from rsmcli.evidence.ring_noise import smoother
from rsmcli.filters.evidence import Evidence
from rsmcli.imaging.geometry import Rings, rings

_NOISE_SIGMAS = 4.0  # a pixel that is higher in any part says nothing of their correlation
_SHRINKAGE = 0.05  # of Σ towards no correlation, which shares the weight among parts that are nearly alike
_ONE_BAND_ODDS = 0.25  # that a planet shows in only one band, whichever it is, and not in all


def combine(parts: Sequence[Evidence], mapped: range, fwhm_px: float) -> Evidence:
    """Parts whose S/N has a spread of 1, as one such. Where a part knows nothing, the others serve."""
    if len(parts) == 1:
        return parts[0]
    shape = parts[0].b.shape
    pixels = rings((shape[0], shape[1]), mapped.start, mapped.stop)
    snr = np.column_stack([part.snr[pixels.y, pixels.x] for part in parts])
    response = np.column_stack([np.sqrt(part.a[pixels.y, pixels.x]) for part in parts])
    known = np.isfinite(snr)
    correlations, combined = (
        ring_correlations(snr, pixels, mapped, fwhm_px),
        np.full((2, len(pixels)), np.nan),
    )
    snr[~known] = response[~known] = 0
    for ring, correlation in zip(mapped, correlations, strict=True):
        own = pixels.rows(ring, ring + 1)
        if not (covered := known[own].any(axis=1)).any():
            continue
        typical = response[own].sum(axis=0) / np.maximum(known[own].sum(axis=0), 1)
        weights = _weights(correlation, typical / typical.max()) * known[own]
        weights /= np.sqrt(np.where(covered, ((weights @ correlation) * weights).sum(axis=1), np.nan))[
            :, None
        ]
        combined[:, own] = (weights * snr[own]).sum(axis=1), (weights * response[own]).sum(axis=1)
    return Evidence.from_snr(*pixels.unpack(combined.T))


def ring_correlations(snr: np.ndarray, pixels: Rings, mapped: range, fwhm_px: float) -> np.ndarray:
    """(ring, part, part): that of the noise in (pixel, part) values, which may be NaN. None is negative."""
    counted = np.isfinite(snr) & ~(np.abs(snr) >= _NOISE_SIGMAS).any(axis=1, keepdims=True)
    snr, rows = np.where(counted, snr, 0), [pixels.rows(ring, ring + 1) for ring in mapped]
    smooth = smoother(mapped, np.ones(len(mapped)), fwhm_px)
    products = np.tensordot(smooth, [snr[own].T @ snr[own] for own in rows], 1)
    # Each part's squares, over the pixels that it shares with each other part.
    squares = np.tensordot(smooth, [snr[own].T ** 2 @ counted[own] for own in rows], 1)
    measured = products / (np.sqrt(squares * squares.transpose(0, 2, 1)) + 1e-300)
    same = np.eye(snr.shape[1], dtype=bool)
    return np.where(same, 1, np.maximum(measured, 0))


def _weights(correlation: np.ndarray, response: np.ndarray) -> np.ndarray:
    """The non-negative weights that give the highest S/N. None is quite 0, as it may be the only one left."""
    from scipy.optimize import nnls

    values, vectors = np.linalg.eigh((1 - _SHRINKAGE) * correlation + _SHRINKAGE * np.eye(len(response)))
    root = np.sqrt(np.maximum(values, _SHRINKAGE))
    return nnls(root[:, None] * vectors.T, vectors.T @ response / root)[0] + 1e-6


def best_response(correlation: np.ndarray, response: np.ndarray) -> float:
    """Of some parts together, with their best weights."""
    weights = _weights(correlation, response)
    return float(weights @ response / np.sqrt(weights @ correlation @ weights))


def odds_against(name: str, names: Collection[str], asked: Sequence[str]) -> float:
    """Of one spectrum among `names`. The first that was `asked` for is the likeliest; the rest are bands."""
    if name == asked[0]:
        return 1.0
    return len({*asked}) if name in asked else len({*names} - {*asked}) / _ONE_BAND_ODDS


def rival_snrs(snrs: Mapping[str, np.ndarray], asked: Sequence[str]) -> dict[str, np.ndarray]:
    """The S/N of several spectra, to be compared. Of those that were `asked` for, the first is the likeliest.

    Each of the others pays for being one of many: 2 ln(the odds against it) is taken off its S/N squared.
    """
    rivals = {asked[0]: snrs[asked[0]]}
    for name in (name for name in snrs if name != asked[0]):
        surplus = np.maximum(snrs[name], 0) ** 2 - 2 * np.log(odds_against(name, snrs, asked))
        rivals[name] = np.sqrt(np.where(surplus > 0, surplus, np.nan))
    return rivals


def best_snr(snrs: Mapping[str, np.ndarray], asked: Sequence[str]) -> np.ndarray:
    """The highest of the `rival_snrs`."""
    return np.fmax.reduce([*rival_snrs(snrs, asked).values()])
