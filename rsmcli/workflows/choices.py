"""From what a user chose, by flags or by arguments, to settings and recipes."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from rsmcli.candidates.known import KnownSource
from rsmcli.detection.settings import Settings, Values
from rsmcli.evidence.spectra import Spectrum
from rsmcli.recipe import Recipe

if TYPE_CHECKING:
    from rsmcli.io.hosts import Hosts


def settings_of(
    techniques: Iterable[str], values: Values | None, inner: int | None, outer: int | None, **others: Any
) -> Settings:
    """The settings for these techniques, on the rings that were given."""
    settings = Settings.of(techniques, values, inner=min(inner or Settings.inner, Settings.outer), **others)
    whole_field = settings.whole_field and bool(settings.detectors)
    return replace(settings, whole_field=whole_field).on_rings(inner, outer)


def recipe_of(
    preset: str,
    *,
    techniques: Sequence[str],
    values: Values | None,
    inner: int | None,
    outer: int | None,
    fm_outer: int,
    combos: Sequence[str],
    estimator: str,
    remove_bright: bool | None,
    joint_bands: bool | None,
    spectra: tuple[Spectrum, ...],
    model: str | None,
    masks: Sequence[KnownSource] = (),
    hosts: "Hosts | None" = None,
    **others: Any,
) -> Recipe:
    """The preset, changed by whatever is not None or empty. `others` are fields of the recipe.

    With `hosts`, a mask holds under every name of its star.
    """
    start = Recipe.named(preset)
    joint = start.settings.joint_bands if joint_bands is None else joint_bands
    settings = settings_of(
        techniques or start.settings.techniques, values, inner, outer,
        whole_field=start.settings.whole_field, fm_outer=fm_outer, estimator=estimator, spectra=spectra,
        remove_bright=start.settings.remove_bright if remove_bright is None else remove_bright,
        joint_bands=joint, joint_channels=joint,
    )  # fmt: skip
    given = {"inner": inner, "parameters": values is not None, "techniques": techniques or combos}
    if hosts:
        masks = [replace(one, star=name) for one in masks for name in hosts.names(one.star)]
    return replace(
        start,
        settings=settings,
        model=(model or start.model).lower(),
        requested_combos=tuple(combos),
        masks=tuple(masks),
        free=frozenset(name for name in start.free if not given[name]),
        **others,
    )
