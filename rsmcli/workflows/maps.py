"""From an observation to its maps, with what a user should be told on the way."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from rsmcli.detection.combinations import choose_combinations
from rsmcli.detection.maps import ScoreMap
from rsmcli.detection.prepared import Prepared
from rsmcli.detection.settings import Settings
from rsmcli.errors import warn
from rsmcli.evidence.nulls import Null
from rsmcli.imaging.bins import channels_obstacle
from rsmcli.imaging.geometry import radii, reach
from rsmcli.imaging.observation import Observation
from rsmcli.io.checkpoints import Checkpoint
from rsmcli.options.searching import Searching
from rsmcli.workflows.data_checks import check_data, warn_of_bright_sources


def prepare(
    observation: Observation, settings: Settings, threads: int = 1, checkpoints: Path | None = None
) -> Prepared:
    """`Prepared.of`, with warnings of what would make its maps mislead.

    The relative responses take as long as a map, so they are kept among the `checkpoints` for the next step.
    """
    prepared = Prepared.of(observation, settings, threads)
    if checkpoints and settings.subtractors and settings.detectors:
        kept = Checkpoint.of(checkpoints, "strengths", observation, settings)
        if rows := kept.load():
            prepared = replace(prepared, known_responses={name: np.array(own) for name, own in rows})
        else:
            kept.save([(name, own.tolist()) for name, own in prepared.relative_responses.items()])
    _warn_of_blank_rings(observation, settings)
    if falls_back_to_sum(observation, settings):
        warn(
            f"{observation.identity.obs_id}: {channels_obstacle(observation)}; so their evidence is only "
            "added up, and none removes the others' speckles"
        )
    check_data(prepared.analysis)
    if prepared.keeps_bright:
        warn_of_bright_sources(prepared.analysis)
    return prepared


def falls_back_to_sum(observation: Observation, settings: Settings) -> bool:
    """Whether its bands' evidence is only added up, though the settings ask to search them together."""
    is_asked = settings.joint_bands and settings.joint_channels and "tcov" in settings.techniques
    return is_asked and len(observation.bands) > 1 and bool(channels_obstacle(observation))


def _warn_of_blank_rings(observation: Observation, settings: Settings) -> None:
    if (blank := observation.bluest.blank) is None:
        return
    with_data = set(np.unique(radii(observation.shape).astype(int)[~blank.all(axis=0)]).tolist())
    if empty := [ring for ring in settings.rings(observation.shape) if ring not in with_data]:
        warn(
            f"{observation.identity.obs_id}: {len(empty)} ring(s) between {empty[0]} and {empty[-1]} hold "
            "no data, and are not searched"
        )


def _field(observation: Observation, settings: Settings, images: Sequence[np.ndarray]) -> range:
    """The rings that hold anything in these images, or that the settings map."""
    known = radii(observation.shape)[np.isfinite(images).any(axis=0)] if images else ()
    return range(int(min(known)), int(max(known)) + 1) if len(known) else settings.rings(observation.shape)


def left_out(observation: Observation, settings: Settings, images: Sequence[np.ndarray] = ()) -> list[str]:
    """In words, each part of the frames that is not searched. `images` are NaN where they are blank."""
    shape, parts = observation.shape, []
    field, edge = _field(observation, settings, images), reach(shape)
    within = np.isin(radii(shape).astype(int), field)
    if images and (share := np.isnan(np.fmax.reduce(images))[within].mean()) >= 0.005:
        parts.append(f"{share:.0%} of the field is blank, and has no candidates or limits")
    if field[-1] == settings.outer < edge - 5:
        edge_mas = edge * observation.identity.pixel_scale_mas
        parts.append(f"the frames go on to {edge_mas:.0f} mas, which {Searching.outer(edge)} would take in")
    elif min(shape) < 0.8 * max(shape):
        parts.append("the ends of the frames, beyond the largest circle about the star, are left out")
    return parts


def searched(observation: Observation, settings: Settings, images: Sequence[np.ndarray] = ()) -> str:
    """A sentence on the field that is searched, and on what is `left_out`."""
    shape, scale = observation.shape, observation.identity.pixel_scale_mas
    field = _field(observation, settings, images)
    text = f"Searched {field.start * scale:.0f} to {field.stop * scale:.0f} mas"
    text += f" (rings {field.start} to {field[-1]})"
    if settings.detectors and settings.subtractors:
        last = max(settings.rings(shape, name)[-1] for name in settings.subtractors)
        text += f", with the chain where it helps, out to ring {last}"
    return "; ".join([text, *left_out(observation, settings, images)]) + "."


def detect(
    observation: Observation,
    settings: Settings,
    combos: Sequence[str] = (),
    threads: int = 1,
    reverse: Sequence[bool] = (False,),
    nulls: int = 0,
) -> Iterator[ScoreMap]:
    """`psfsub | rsm` in one: the maps for each sense of the angles in `reverse`, and the first `nulls`."""
    combos = choose_combinations(combos, settings.techniques)
    wanted = [Null() if negated else None for negated in reverse]
    wanted += [null for null in map(Null, range(1, nulls + 1)) if null not in wanted]
    return (one for maps in prepare(observation, settings, threads).maps(combos, wanted) for one in maps)
