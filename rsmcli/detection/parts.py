"""One band after each technique: what `psfsub` writes, and what `rsm` makes its maps from."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from rsmcli.detection.combinations import bands_of
from rsmcli.detection.settings import Settings
from rsmcli.filters.evidence import Evidence
from rsmcli.imaging.geometry import Shape, shared_rings
from rsmcli.imaging.observation import Band
from rsmcli.parallel import spread
from rsmcli.subtraction.residuals import Residuals, subtract_band

CHAIN = "chain"  # beside the detectors' names
CHAIN_BESIDE_ALL = "chain_beside_all"  # the same, but 0 where it adds nothing to all the detectors together


@dataclass(frozen=True, eq=False)
class Parts:
    """The subtractors' residuals and the detectors' evidence, north up."""

    band: str
    fwhm_px: float
    shape: Shape
    residuals: Sequence[Residuals]
    detected: Mapping[str, Evidence]  # its S/N is a significance
    # By detector or CHAIN, and by ring: how high it puts a planet, beside the others. If absent, 1.
    relative_responses: Mapping[str, np.ndarray] = field(default_factory=dict)
    bright_snr: np.ndarray | None = None  # (y, x): the S/N about the bright sources, and NaN elsewhere

    @property
    def is_joint(self) -> bool:
        """Whether it is of the channels together. Then `detected` is by spectrum, and all that it holds."""
        return len(bands_of(self.band)) > 1


def responses_in(responses: Mapping[str, np.ndarray], detectors: Sequence[str]) -> dict[str, np.ndarray]:
    """The relative responses of these detectors, and of the chain in a map that has them."""
    own = {name: responses.get(name, np.ones(1)) for name in (*detectors, CHAIN)}
    if responses.keys() - own.keys() == {CHAIN_BESIDE_ALL}:
        own[CHAIN] = responses[CHAIN_BESIDE_ALL]
    return own


def weighted_rings(response: np.ndarray, mapped: range) -> range:
    """From the first of the `mapped` rings where a part has a weight to the last. Its last response holds."""
    weighted = np.flatnonzero(response.take(mapped, mode="clip"))
    return mapped[weighted[0] : weighted[-1] + 1] if len(weighted) else mapped[:0]


def subtracted(
    band: Band,
    angles_deg: np.ndarray,
    settings: Settings,
    threads: int = 1,
    stretches: Sequence[float] = (1.0,),
    only: range | None = None,
    model_pixels: np.ndarray | None = None,
) -> Iterator[list[Residuals]]:
    """Run each subtractor once, perhaps on `only` some rings; yield its work for each multiple of the angles.

    `model_pixels` is as in `subtract_band`.
    """
    subtractions = []
    for name in settings.subtractors:
        mapped = settings.rings(band.cube.shape[1:], name)
        if mapped := shared_rings(mapped, mapped if only is None else only):
            subtractions.append(
                subtract_band(
                    band, angles_deg, name, settings.techniques[name], mapped, threads,
                    stretches=stretches, model_pixels=model_pixels,
                )
            )  # fmt: skip
    for _ in stretches:
        yield spread(next, subtractions, threads)
