"""What the frames say of a point source on each sky pixel.

With d the data, C its covariance and h what a planet of contrast 1 would add to it, b = hᵀC⁻¹d and
a = hᵀC⁻¹h (Flasseur et al. 2018, §3). Independent evidence adds, b to b and a to a.
"""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Evidence:
    """North-up images, NaN where nothing is known."""

    b: np.ndarray
    a: np.ndarray

    @classmethod
    def from_snr(cls, snr: np.ndarray, response: np.ndarray | float) -> "Evidence":
        """`response` is the S/N that a planet of contrast 1 would have."""
        return cls(snr * response, np.where(np.isnan(snr), np.nan, np.square(response)))

    @property
    def contrast(self) -> np.ndarray:
        """The best-fitting contrast of a source on each pixel."""
        return self.b / self.a

    @property
    def error(self) -> np.ndarray:
        """That contrast's 1σ error."""
        return 1 / np.sqrt(self.a)

    @property
    def snr(self) -> np.ndarray:
        """The contrast over its error."""
        return self.b / np.sqrt(self.a)
