"""From a band's frames to derotated residuals: the one path that every step takes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rsmcli.errors import concerning
from rsmcli.imaging.gaps import bridged
from rsmcli.imaging.geometry import Rings, patch_reach, rings
from rsmcli.imaging.lanczos import TAPS, derotate
from rsmcli.imaging.observation import Band
from rsmcli.imaging.psf import unit_psf
from rsmcli.subtraction.parameters import Parameters
from rsmcli.subtraction.registry import SUBTRACTORS
from rsmcli.subtraction.subtractor import Task

_MOSTLY_SEEN = 0.9  # of the pixels that a derotated value is interpolated from


@dataclass(frozen=True, eq=False)
class Residuals:
    """One band after one technique, north up."""

    band: str
    technique: str
    fwhm_px: float
    rings: range  # the rings that can be mapped
    pixels: Rings  # those rings, and a margin for their patches
    values: np.ndarray  # (pixel, frame), in the cube's units; exactly 0 where the frame is blank
    psf: np.ndarray  # with unit flux in an aperture one FWHM across
    models: np.ndarray | None = None  # (pixel of `rings`, frame, crop, crop): that PSF's forward models


def subtract_band(
    band: Band,
    angles_deg: np.ndarray,
    technique: str,
    parameters: Parameters,
    mapped: range,
    threads: int = 1,
    *,
    stretches: Sequence[float] = (1.0,),
    model_pixels: np.ndarray | None = None,
    with_models: bool = True,
) -> Iterator[Residuals]:
    """Subtract the star once, and yield the residuals derotated by the angles times each of `stretches`.

    A ring's residuals do not depend on which others are `mapped`. Given a mask of `model_pixels`, forward
    models are made for those of the rings' pixels alone.
    """
    method, shape = SUBTRACTORS[technique], band.cube.shape[1:]
    margin = patch_reach(parameters.crop) + TAPS // 2
    pixels = rings(shape, mapped.start - margin, mapped.stop + margin)
    filled, seen = bridged(band)
    # The corners of the derotation's kernel reach further still.
    task = Task(filled, angles_deg, parameters, rings(shape, pixels.inner - 2, pixels.stop), threads)
    with concerning(technique):
        solution = method.solve(task)
    psf = unit_psf(band.psf, band.fwhm_px)
    targets = rings(shape, mapped.start, mapped.stop)
    targets = targets if model_pixels is None else targets.within(model_pixels)
    for stretch in stretches:
        values = derotate(solution.cube, stretch * angles_deg, pixels, threads)
        if seen is not None:
            values[derotate(~seen, stretch * angles_deg, pixels, threads) > 1 - _MOSTLY_SEEN] = 0
        models = None
        if method.forward and with_models and len(targets):
            models = method.forward(replace(task, stretch=stretch), solution, targets)
        yield Residuals(band.name, technique, band.fwhm_px, mapped, pixels, values, psf, models)
