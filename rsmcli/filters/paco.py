"""Whiten each patch by its shrunk covariance over the frames, and match the PSF (after Flasseur et al. 2018).

Speckles that drift make successive frames alike, so the frames are first decorrelated in time. That gives the
patch's covariance more independent samples, and keeps a slow planet from being learnt as noise.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from rsmcli.filters.annuli import Annuli, middles_px, mix_planes
from rsmcli.filters.covariance import covariance_of
from rsmcli.filters.matched import LAGS_FWHM, Matched
from rsmcli.filters.patches import match_patches
from rsmcli.filters.planes import Grid
from rsmcli.imaging.geometry import radii, rings
from rsmcli.imaging.lanczos import TAPS
from rsmcli.imaging.observation import Band, turns_well
from rsmcli.imaging.psf import central_crop
from rsmcli.parallel import spread

_SHRINKAGE = 0.3  # of the covariance in time
_PATCH_SAMPLES = 4  # along the patch's radius of one FWHM, at most; a finer PSF is sampled on a sparser grid
_ENOUGH_SAMPLES = 16  # for a patch's covariance; references make up what the target's frames lack


@dataclass(frozen=True, eq=False)
class Patched(Matched):
    """`paco`'s result."""

    patch_gain: np.ndarray  # (y, x)
    inverses: np.ndarray  # (annulus, plane, plane)

    @property
    def gain(self) -> np.ndarray:
        """(y, x): by each patch's own covariance."""
        return self.patch_gain

    @property
    def overlaps(self) -> np.ndarray:
        """(1, lag): a Gaussian PSF's."""
        return 0.25 ** LAGS_FWHM[None] ** 2

    def couplings(self, weights: csr_array) -> np.ndarray:
        """(1, annulus, sum, 1)"""
        return np.array([[weights @ inverse.reshape(-1, 1) for inverse in self.inverses]], np.float32)


def match(band: Band, angles_deg: np.ndarray, mapped: range, threads: int) -> Patched:
    """Decorrelate the planes, match every patch, and decorrelate once more."""
    # Where the field turns well, references add nothing here, and only make this detector more like `tcov`.
    band = replace(band, references=None) if turns_well(angles_deg) else band
    planes = (grid := Grid.of([band], angles_deg, mapped.stop, coarse=False)).planes()
    values, n_own, fwhm_px = planes.values[:, 0], len(grid.angles_deg), grid.fwhm_px
    values *= planes.usable
    n_planes, annuli = (
        min(max(n_own, _ENOUGH_SAMPLES), len(values)),
        Annuli.of(grid, radii(grid.shape), planes.usable),
    )
    roots, unit = np.zeros((len(middles_px(grid)), n_own, n_own), np.float32), values.std() or np.float32(1)

    def inverse_root(number: int) -> np.ndarray:
        samples = values[:, annuli.by_number[number].samples]
        own = np.diff(samples[:n_planes], axis=0) if band.references else samples
        levels = np.sqrt(np.einsum("tp,tp->p", own, own) / n_planes) + 1e-9 * unit
        covariance, basis = covariance_of(grid, annuli.by_number[number], samples / levels)
        variances, vectors = np.linalg.eigh(covariance)
        variances, vectors = np.maximum(variances, 0), basis @ vectors
        floor = max(_SHRINKAGE * np.median(variances), 1e-7 * variances.max()) or np.inf
        matrix = (vectors / np.sqrt(variances + floor) @ vectors.T).astype(np.float32)
        if band.references:
            # The target's planes are freed of what the references explain, and only then decorrelated.
            left, sizes, right = np.linalg.svd(matrix[:, :n_own], full_matrices=False)
            matrix[:n_own] = (left * (sizes > 1e-5 * sizes[0]) @ right).T @ matrix
        roots[number] = matrix[:n_own, :n_own] / unit
        return matrix / unit

    stride = max(round(fwhm_px / _PATCH_SAMPLES - 0.2), 1)
    half = int(fwhm_px / stride) * stride
    dy, dx = np.mgrid[-half : half + 1 : stride, -half : half + 1 : stride]
    inside = np.hypot(dy, dx) <= fwhm_px
    psf = central_crop(grid.psfs[0] / grid.psfs[0].max(), 2 * half + 1)[::stride, ::stride][inside]
    values, numbers = annuli.arranged(values), [*annuli.by_number]
    mix_planes(
        values, annuli, dict(zip(numbers, spread(inverse_root, numbers, threads), strict=True)), threads
    )
    cube = planes.values[:n_planes, 0]
    cube[:] = annuli.restored(values[:n_planes], grid.shape)
    # With a rim of zeros, every patch lies inside the array.
    series = np.ascontiguousarray(np.pad(cube.transpose(1, 2, 0), ((half, half), (half, half), (0, 0))))
    width = series.shape[1]
    wanted = rings(grid.shape, mapped.start - TAPS // 2, mapped.stop + TAPS // 2).within(planes.usable)
    centres, offsets = np.sort((wanted.y + half) * width + wanted.x + half), (dy * width + dx)[inside]
    matched, gain = match_patches(series.reshape(-1, n_planes), centres, offsets, psf, threads)
    matched, gain = matched.reshape(series.shape), gain.reshape(-1, width)
    values = annuli.arranged(n_planes * matched[half:-half, half:-half, :n_own].transpose(2, 0, 1))
    mix_planes(values, annuli, dict(enumerate(roots)), threads)
    (cube := cube[:n_own])[:] = annuli.restored(values, grid.shape)
    planes.share_out(cube[None])
    return Patched(planes, cube[None], n_planes**0.5 * gain[half:-half, half:-half], roots @ roots)
