"""A threshold for each ring, whatever model gave it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from scipy.special import gammaincinv

from rsmcli.imaging.geometry import radii


def measured_fap(n_above: float, n_samples: float) -> tuple[float, float]:
    """The share of the null samples above a threshold, and its 95% Poisson upper limit. NaN with no nulls."""
    if not n_samples > 0:
        return np.nan, np.nan
    return n_above / n_samples, min(float(gammaincinv(n_above + 1, 0.95)) / n_samples, 1.0)


@dataclass(frozen=True, eq=False)
class ThresholdCurve:
    """The thresholds of one band and combination. Each array has a value for each ring."""

    model: str
    fap: float  # NaN for the models that state none
    rings: np.ndarray
    threshold: np.ndarray
    columns: Mapping[str, np.ndarray] = field(default_factory=dict)  # counts, and the fit's parameters

    @property
    def reachable(self) -> np.ndarray:
        """Whether a score, which is at most 1, could exceed the threshold."""
        return self.threshold < 1

    def total(self, column: str) -> float:
        """A count over all rings; NaN if the curve lacks it."""
        return float(self.columns[column].sum()) if column in self.columns else np.nan

    @property
    def measured_fap(self) -> tuple[float, float]:
        """On the nulls of all rings, with its upper limit."""
        return measured_fap(self.total("n_null_above"), self.total("n_null"))

    def at(self, ring: np.ndarray, column: str = "") -> np.ndarray:
        """The threshold, or another column, on these rings; NaN on a ring that the curve lacks."""
        by_ring = np.full(max(self.rings.max(), np.max(ring, initial=0)) + 1, np.nan)
        by_ring[self.rings] = self.columns[column] if column else self.threshold
        return by_ring[ring]

    def image(self, shape: tuple[int, ...]) -> np.ndarray:
        """The threshold of each pixel."""
        return self.at(radii((shape[0], shape[1])).astype(int))
