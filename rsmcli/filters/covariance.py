"""The covariance of the planes in one annulus and band of frequencies, with the pixels as its samples.

That of one channel is learnt whole. That of several is too large for it, and is factored.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np
from scipy.sparse import sparray

from rsmcli.filters.annuli import STEP_FWHM, Annulus, blocks_of
from rsmcli.filters.planes import Grid, smear_bins

# Soft windows, in space and in frequency, reach more modes than their areas hold. Measured on β Pic.
_MODES_PER_SAMPLE = 1.5
# A covariance that fits more modes for each sample would explain any planet away. Tuned on β Pic, Roman's
# challenge and two simulators; from 1.5 to 2, it hardly matters.
_MOST_FITTED = 1.7
_COVERED = 0.9  # of an annulus; a channel that ends sooner takes no part in it


@dataclass(frozen=True, eq=False)
class CovarianceSamples:
    """The planes in one annulus and band of frequencies."""

    values: np.ndarray  # (plane × channel, pixel)
    annulus: Annulus
    share: float  # of white noise, that the band holds
    area_px2: float  # of one of its pixels

    @property
    def count(self) -> float:
        """How many of the pixels are independent."""
        return _MODES_PER_SAMPLE * float(self.annulus.weight.sum()) * self.area_px2 * self.share


def _photon_noise(variances: np.ndarray, n_samples: float) -> float:
    """The variance of the quieter modes. With too few samples, a few modes hold that of all."""
    rank = int(np.clip(n_samples, 1, variances.size))
    return float(np.median(np.sort(variances, axis=None)[-rank:])) * rank / variances.size


def _floor(variances: np.ndarray, least: float, n_samples: float) -> tuple[float, float]:
    """What is added to each mode's variance, and the share of a faint planet that the modes then leave."""
    floor = least if least and n_samples else np.inf  # where nothing is known, nothing counts
    while (fitted := float(np.sum(variances / (variances + floor)))) > _MOST_FITTED * n_samples + 1e-3:
        floor *= 1.05 * fitted / (_MOST_FITTED * n_samples + 1e-3)
    return floor, 1 / (1 + fitted / (n_samples or 1))


@lru_cache(maxsize=64)
def _basis(
    angles_deg: tuple[float, ...], n_references: int, radius_fwhm: float, keeps_mean: bool
) -> np.ndarray:
    """(plane, mode): orthonormal series that are level while a source here hardly moves.

    If the mean frame is taken off, they sum to 0 as the planes do.
    """
    sizes = np.array([run.stop - run.start for run in smear_bins(np.array(angles_deg), radius_fwhm, 1)])
    sizes = np.append(sizes, np.ones(n_references, int))
    roots = np.sqrt(sizes)[:, None]
    modes = np.eye(len(sizes)) if keeps_mean else np.linalg.qr(roots, mode="complete")[0][:, 1:]
    return np.repeat(modes / roots, sizes, axis=0)


def covariance_of(grid: Grid, annulus: Annulus, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From one channel's (plane, pixel) values: their covariance in a (plane, mode) basis, and that basis.

    Planes between which a source hardly moves here count as one.
    """
    outer_fwhm, n_references = annulus.middle_px / grid.fwhm_px + STEP_FWHM, len(values) - len(grid.runs)
    basis = _basis(tuple(grid.angles_deg.tolist()), n_references, outer_fwhm, grid.keeps_mean)
    scaled = values * np.sqrt(annulus.weight / (annulus.weight.sum() or 1), dtype=float)
    return basis.T @ (scaled @ scaled.T) @ basis, basis


@dataclass(frozen=True, eq=False)
class Whole:
    """One channel's C⁻¹, for noise that is white across the band of frequencies."""

    inverse: np.ndarray  # (own plane, plane)
    white: float  # the variance of photon noise
    throughput: float  # about the share of a faint planet that is left, once C is learnt with it

    @classmethod
    def of(cls, grid: Grid, samples: CovarianceSamples, white: float, resolved: float) -> "Whole":
        """No mode counts as quieter than `white`, or than a share `resolved` of the loudest.

        If `white` is 0, it is measured.
        """
        covariance, basis = covariance_of(grid, samples.annulus, samples.values)
        covariance /= samples.share
        variances = np.maximum(np.linalg.eigvalsh(covariance), 0)
        white = white or _photon_noise(variances, samples.count)
        floor, throughput = _floor(variances, max(white, resolved * variances.max()), samples.count)
        inverse = (
            basis[: len(grid.runs)]
            @ np.linalg.inv(covariance / floor + np.eye(len(covariance)))
            @ basis.T
            / floor
        )
        return cls(inverse.astype(np.float32), white, throughput)

    def __matmul__(self, values: np.ndarray) -> np.ndarray:
        """The own planes of C⁻¹ times (plane × channel, pixel) values. Planes left off the end are zero."""
        return self.inverse[:, : len(values)] @ values

    def summed(self, weights: sparray) -> np.ndarray:
        """(sum, channel × channel): of C⁻¹ over the pairs of own planes, with (sum, pair) weights."""
        return weights @ self.inverse[:, : len(self.inverse)].reshape(-1, 1)

    def products(self, images: np.ndarray) -> np.ndarray:
        """(image, channel, image, channel): hᵀC⁻¹h for each channel of (image, plane, channel, pixel)."""
        mixed = np.array([self @ image[:, 0] for image in images]).reshape(len(images), -1)
        return (images.reshape(mixed.shape) @ mixed.T)[:, None, :, None]


def _scatter(values: np.ndarray) -> np.ndarray:
    """values · valuesᵀ, which are lost. Their mean is set apart, or it would swamp single precision."""
    mean = np.full(len(values), 1 / len(values), np.float32) @ values
    values -= mean
    cross = (values @ mean).astype(float)
    return values @ values.T + (cross[:, None] + cross + float(mean @ mean))


@dataclass(frozen=True, eq=False)
class Factored:
    """Several channels' C⁻¹ = Σ over modes of (mode · modeᵀ) ⊗ inverses[mode].

    The planes are turned into the modes of their covariance, from the lasting speckles down to photon noise.
    These differ in how alike the channels are, so each octave of modes has its own covariance of channels.
    """

    modes: np.ndarray  # (plane, mode), orthonormal
    inverses: np.ndarray  # (mode, channel, channel)
    span: slice  # of the channels; outside it, the inverses are 0
    n_own: int
    white: float
    throughput: float

    @classmethod
    def of(cls, grid: Grid, samples: CovarianceSamples, white: float, resolved: float) -> "Factored":
        """As `Whole.of`."""
        n_channels, weight = len(grid.zooms), samples.annulus.weight
        reached = samples.annulus.distance_px < grid.edges_px[:, None] - grid.fwhm_px / 2
        seen = reached @ weight >= _COVERED * (reached @ weight).max()
        cube, seen = (
            samples.values.reshape(len(samples.values) // n_channels, n_channels, len(weight)),
            np.flatnonzero(seen),
        )
        n_planes, roots = len(cube), np.sqrt(weight / (weight.sum() * samples.share or 1))
        span = slice(seen[0], seen[-1] + 1)

        def weighed() -> Iterator[np.ndarray]:
            """(plane, channel × pixel), a few pixels at a time."""
            chosen = span if len(seen) == span.stop - span.start else seen
            for block in blocks_of(len(weight), n_planes * len(seen) // 4 + 1):
                yield np.multiply(cube[:, chosen, block], roots[block], order="C").reshape(n_planes, -1)

        modes = np.linalg.eigh(sum(map(_scatter, weighed()), np.zeros((n_planes, n_planes))))[1]
        modes, products = modes[:, ::-1].astype(np.float32), np.zeros((n_planes, len(seen), len(seen)))
        for own in weighed():
            turned = (modes.T @ own).reshape(n_planes, len(seen), -1)
            products += turned @ turned.transpose(0, 2, 1)
        shares, vectors = products / (np.einsum("mcc->m", products)[:, None, None] + 1e-300), 0 * products
        for start, stop in pairwise([0, *(2 ** np.arange(np.ceil(np.log2(n_planes)), dtype=int)), n_planes]):
            vectors[start:stop] = np.linalg.eigh(shares[start:stop].sum(axis=0))[1]
        # Each mode keeps its own variances along the octave's directions.
        variances = np.maximum(np.einsum("mck,mck->mk", vectors, products @ vectors), 0)
        n_samples = samples.count * len(seen)
        white = white or _photon_noise(variances, n_samples)
        floor, throughput = _floor(variances, max(white, resolved * variances.max()), n_samples)
        # The products are in single precision, and so tell only seven digits of each mode.
        variances += floor + 1e-7 * variances.max(axis=1, keepdims=True)
        inverses = np.zeros((n_planes, n_channels, n_channels), np.float32)
        inverses[np.ix_(np.arange(n_planes), seen, seen)] = (
            vectors / variances[:, None] @ vectors.swapaxes(1, 2)
        )
        return cls(modes, inverses, span, len(grid.runs), white, throughput)

    def __matmul__(self, values: np.ndarray) -> np.ndarray:
        """As `Whole`'s."""
        n_channels, span = self.inverses.shape[1], self.span
        cube = values.reshape(-1, n_channels, values.shape[1])[:, span].swapaxes(0, 1)
        mixed = self.inverses[:, span, span] @ (self.modes[: cube.shape[1]].T @ cube).swapaxes(0, 1)
        result = np.empty((self.n_own, n_channels, values.shape[1]), np.float32)
        result[:, : span.start] = result[:, span.stop :] = 0
        np.matmul(self.modes[: self.n_own], mixed.swapaxes(0, 1), out=result[:, span].swapaxes(0, 1))
        return result.reshape(-1, values.shape[1])

    def summed(self, weights: sparray) -> np.ndarray:
        """As `Whole`'s."""
        own = self.modes[: self.n_own]
        return (
            weights @ (own[:, None] * own).reshape(len(own) ** 2, -1) @ self.inverses.reshape(len(own.T), -1)
        )

    def products(self, images: np.ndarray) -> np.ndarray:
        """As `Whole`'s."""
        count, n_own, n_channels, _ = images.shape
        turned = (self.modes[:n_own].T @ images.reshape(count, n_own, -1)).swapaxes(0, 1)
        turned = turned.reshape(len(turned), count * n_channels, -1)
        overlaps = (turned @ turned.transpose(0, 2, 1)).reshape(len(turned), *2 * (count, n_channels))
        return np.einsum("mjcid,mcd->jcid", overlaps, self.inverses)


Covariance = Whole | Factored
