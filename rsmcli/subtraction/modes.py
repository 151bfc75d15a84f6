"""A zone's frames in the basis of its principal modes, from one Gram matrix that serves every library."""

from dataclasses import dataclass

import numpy as np

from rsmcli.subtraction.krylov import spectra
from rsmcli.subtraction.library import Libraries

MIN_MODES = 80  # up to this many frames, no mode is ever dropped
_NEGLIGIBLE = 1e-13  # of the largest eigenvalue: the rounding of float32 pixels


@dataclass(frozen=True, eq=False)
class Modes:
    """Gram matrix ≈ scale² · (coordinates · coordinatesᵀ + floor · identity); exact if no mode is dropped."""

    coordinates: np.ndarray  # (frame, mode); orthogonal columns, the first of norm about 1
    floor: float  # the mean of the dropped eigenvalues, which stands in for them
    scale: float

    def images(self, pixels: np.ndarray) -> np.ndarray:
        """(mode, pixel): the orthonormal modes of the (frame, pixel) values that these were made from."""
        power = (self.coordinates**2).sum(axis=0)
        norm = self.scale * np.sqrt(power * (power + self.floor))
        return (self.coordinates / np.where(power > _NEGLIGIBLE, norm, np.inf)).T @ pixels

    def coefficients(self, libraries: Libraries, keep: int, tolerance: float, steps: int) -> np.ndarray:
        """(frame, frame): each row fits a frame by its library, within the library's leading modes.

        At most `keep` modes are used, of those with singular values above `tolerance` times the largest.
        """
        filtered = [
            one.solved(1 / np.where(one.kept(self.floor, keep, tolerance**2), one.power + self.floor, np.inf))
            for one in spectra(self.coordinates, libraries, steps, range(len(libraries.first)))
        ]
        return np.vstack(filtered)[:, : self.coordinates.shape[1]] @ self.coordinates.T * libraries.mask()


def steps_for(count: int) -> int:
    """How many steps of the Lanczos process find so many of a library's leading modes."""
    return 2 * count + 8


def principal_modes(pixels: np.ndarray, at_least: int = 0, down_to: float = 1.0) -> Modes:
    """The leading modes of (frame, pixel) values: `at_least` many, and all above `down_to` × the top."""
    power, vectors = np.linalg.eigh(pixels @ pixels.T)
    top = float(power[-1]) or 1.0
    power, vectors = np.maximum(power[::-1] / top, 0), vectors[:, ::-1]
    count = max(MIN_MODES, at_least, int(np.count_nonzero(power > down_to)))
    floor = float(power[count:].mean()) if count < len(power) else 0.0
    coordinates = vectors[:, :count] * np.sqrt(np.maximum(power[:count] - floor, 0))
    return Modes(np.ascontiguousarray(coordinates), floor, float(np.sqrt(top)))
