"""`clean`, for an observation that was packed without it."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from rsmcli.cleaning.frames import Trusted, clean_frames
from rsmcli.cleaning.record import Cleaning
from rsmcli.errors import warn
from rsmcli.imaging.gathering import Gathered
from rsmcli.imaging.mending import moved_transmission
from rsmcli.imaging.observation import Observation
from rsmcli.io.products.observations import read_observation
from rsmcli.references.attaching import with_references
from rsmcli.references.given import borrowed


def _gathered(
    cubes: list[np.ndarray], blanks: list[np.ndarray | None], angles_deg: np.ndarray, stars: tuple[str, ...]
) -> Gathered:
    masks = [np.broadcast_to(False if blank is None else blank, cubes[0].shape) for blank in blanks]
    return Gathered(
        cubes, masks, np.zeros((len(cubes), len(stars), 2)), angles_deg, stars, np.ones(len(stars))
    )


def clean(observation: Observation, in_place: bool = False) -> tuple[Observation, Cleaning]:
    """With its cleaning as the last step of its history. One that has been cleaned comes back as it is.

    If it is cleaned `in_place`, the observation that was given is lost.
    """
    if earlier := Cleaning.of(observation):
        return observation, earlier
    bands, angles_deg, shape, others = observation.bands, observation.angles_deg, observation.shape, None
    cubes = [band.cube.astype(np.float32, copy=not in_place) for band in bands]
    frames = _gathered(cubes, [band.blank for band in bands], angles_deg, ("",) * len(angles_deg))
    # `reference` may choose other frames for each band. Those were cleaned when they were packed.
    if (first := bands[0].references) and all(
        band.references.stars == first.stars for band in bands if band.references
    ):
        blanks = [None if band.blank is None else np.asarray(band.blank.all(axis=0)) for band in bands]
        others = _gathered(
            [band.reference_cube.astype(np.float32) for band in bands],
            blanks,
            np.zeros(len(first.stars)),
            first.stars,
        )
    frames, others, cleaning = clean_frames(frames, others, bands, Trusted())
    history = (*observation.history, cleaning.to_step())
    if not cleaning.done:
        return replace(observation, history=history), cleaning
    places_yx, frames, mended = (
        frames.offsets_yx.mean(axis=1) + np.array(shape) // 2,
        frames.centred(shape, len(bands)),
        [],
    )
    for band, cube, blank, (y, x) in zip(bands, frames.cubes, frames.blanks, places_yx, strict=True):
        passed = None if band.transmission is None else moved_transmission(band.transmission, y, x, shape)
        mended.append(replace(band, cube=cube, blank=blank if blank.any() else None, transmission=passed))
    observation = replace(observation, bands=tuple(mended), angles_deg=frames.angles_deg, history=history)
    if others:
        observation = with_references(observation, borrowed(others.centred(shape, len(bands))))
    return observation, cleaning


def ready(observation: Observation, in_place: bool = False) -> Observation:
    """What every search starts from: cleaned, unless it was packed with --no-clean.

    Its products are still named for the frames that the user holds.
    """
    if Cleaning.of(observation) or not all(step.get("clean", True) for step in observation.history):
        return observation
    digest = observation.digest
    cleaned, cleaning = clean(observation, in_place)
    if cleaning.done:
        warn(f"{observation.identity.obs_id} had never been cleaned, so this {'; '.join(cleaning.done)}")
    vars(cleaned)["digest"] = digest
    return cleaned


def read_ready(path: Path) -> Observation:
    """`ready`, from a file."""
    return ready(read_observation(path), in_place=True)
