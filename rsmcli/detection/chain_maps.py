"""From residuals to images of the chain's score."""

from collections.abc import Callable, Collection, Sequence
from itertools import pairwise

import numpy as np

from rsmcli.chain.likelihood import likelihood_ratios
from rsmcli.chain.markov import chain_scores
from rsmcli.detection.combinations import members
from rsmcli.detection.settings import Settings, Values
from rsmcli.errors import InputError
from rsmcli.imaging.geometry import Shape, patch_reach
from rsmcli.options.common import PSFSUB
from rsmcli.options.searching import Searching
from rsmcli.parallel import spread
from rsmcli.subtraction.parameters import Parameters
from rsmcli.subtraction.registry import SUBTRACTORS
from rsmcli.subtraction.residuals import Residuals


def score_images(
    residuals: Sequence[Residuals],
    combos: Sequence[str],
    settings: Settings,
    threads: int = 1,
    only: Collection[int] | None = None,
    least_seen: float = 0.5,
    ratios_of: Callable[[Residuals, int, Parameters], np.ndarray] = likelihood_ratios,
) -> dict[str, np.ndarray]:
    """The chain's scores for each combination, on all rings or `only` some.

    Beyond its rings, a technique drops out. The score is a median over the frames, so it is NaN on a pixel
    that less than `least_seen` of them show.
    """
    by_name = {part.technique for part in residuals}
    techniques = {combo: [name for name in members(combo) if name in by_name] for combo in combos}
    used = [part for part in residuals if any(part.technique in names for names in techniques.values())]
    for part in used:
        _check_crop(part, settings.techniques[part.technique].crop)
    images = {combo: np.full(residuals[0].pixels.shape, np.nan) for combo in combos}

    def score_ring(ring: int) -> None:
        here = [part for part in used if ring in part.rings]
        ratios = {part.technique: ratios_of(part, ring, settings.techniques[part.technique]) for part in here}
        present = {
            combo: tuple(name for name in names if name in ratios) for combo, names in techniques.items()
        }
        pixels = here[0].pixels
        rows = pixels.rows(ring, ring + 1)
        seen = (here[0].values[rows] != 0).mean(axis=1) >= least_seen
        # Where a technique has dropped out, several combinations are the same chain.
        for chain in set(present.values()) - {()}:
            scores = chain_scores([ratios[name] for name in chain], settings.estimator)
            for combo in (combo for combo, names in present.items() if names == chain):
                images[combo][pixels.y[rows], pixels.x[rows]] = np.where(seen, scores, np.nan)

    mapped = {ring for part in used for ring in part.rings if only is None or ring in only}
    spread(score_ring, sorted(mapped, reverse=True), threads)
    return images


def chain_spans(subtractors: Sequence[str], settings: Settings, shape: Shape) -> list[range]:
    """The chain's rings, split where the forward-model techniques drop out and the scores jump."""
    ends = {settings.rings(shape, name).stop for name in subtractors}
    return [range(*pair) for pair in pairwise([settings.inner, *sorted(ends)])]


def _check_crop(residuals: Residuals, crop: int) -> None:
    pixels, reach = residuals.pixels, patch_reach(crop)
    if residuals.models is not None and crop > residuals.models.shape[2]:
        stored = f"forward models, which are {residuals.models.shape[2]} px"
    elif (
        residuals.rings.stop + reach > pixels.stop
        or residuals.rings.stop + crop // 2 > (min(pixels.shape) - 1) // 2
    ):
        stored = "residuals allow"
    else:
        return
    raise InputError(
        f"{residuals.technique}: crop {crop} is wider than the stored {stored}; give it to {PSFSUB}"
    )


def retuned(settings: Settings, values: Values) -> Settings:
    """Settings with other map parameters. The subtraction is done, so its parameters must not change."""
    changed = settings.updated(values)
    for name in changed.subtractors:
        parameters = changed.techniques[name]
        for key in (*SUBTRACTORS[name].keys, "library"):
            if getattr(parameters, key) != (stored := getattr(settings.techniques[name], key)):
                raise InputError(
                    f"{Searching.parameters} sets {name}.{key} to {getattr(parameters, key)}, but the "
                    f"residuals were made with {stored}; give those parameters to {PSFSUB}"
                )
    return changed
