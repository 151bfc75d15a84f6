"""Which frames may be used to model a frame."""

from dataclasses import dataclass

import numpy as np

from rsmcli.imaging.observation import Band
from rsmcli.subtraction.parameters import Parameters

_MAX_SHARE_OF_ROTATION = 0.45


@dataclass(frozen=True, eq=False)
class Libraries:
    """With the frames sorted by angle, frame t may use all but frames first[t] to stop[t] − 1.

    The references follow the frames, and are in every library.
    """

    first: np.ndarray
    stop: np.ndarray
    n_references: int = 0

    @property
    def sizes(self) -> np.ndarray:
        """The number of frames in each library."""
        return len(self.first) + self.n_references - (self.stop - self.first)

    def mask(self, rows: slice = slice(None)) -> np.ndarray:
        """(frame, frame or reference): whether the row's library holds the column."""
        frames = np.arange(len(self.first) + self.n_references)
        return (frames < self.first[rows, None]) | (frames >= self.stop[rows, None])


def references_of(band: Band, parameters: Parameters) -> np.ndarray:
    """(frame, y, x): the frames of other stars that these parameters put in the library; often none."""
    return band.cube[:0] if parameters.library == "angles" else band.reference_cube


def protection_angle_deg(radius_px: float, rotation: float, fwhm_px: float) -> float:
    """The turn that moves a planet at this radius by `rotation` FWHM."""
    return float(np.degrees(2 * np.arctan(rotation * fwhm_px / (2 * radius_px))))


def select_libraries(
    sorted_angles_deg: np.ndarray, radius_px: float, parameters: Parameters, band: Band
) -> Libraries:
    """The references, and the frames that differ from each by the protection angle.

    With no references, that angle is at most 0.45 of the total rotation.
    """
    angle = protection_angle_deg(radius_px, parameters.rotation, band.fwhm_px)
    if not (n_references := len(references_of(band, parameters))):
        angle = max(min(angle, _MAX_SHARE_OF_ROTATION * np.ptp(sorted_angles_deg)), 1e-9)
    elif parameters.library == "stars":
        angle = np.inf
    return Libraries(
        np.searchsorted(sorted_angles_deg, sorted_angles_deg - angle, side="right"),
        np.searchsorted(sorted_angles_deg, sorted_angles_deg + angle, side="left"),
        n_references,
    )
