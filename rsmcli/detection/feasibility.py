"""Whether an observation can bear some settings, and how to fit them to it."""

from dataclasses import replace

import numpy as np

from rsmcli.detection.settings import Settings, has_models
from rsmcli.errors import InputError, warn
from rsmcli.filters.planes import smear_bins
from rsmcli.imaging.bins import channels_obstacle, wavelengths_um
from rsmcli.imaging.geometry import radii, reach
from rsmcli.imaging.observation import Observation, check_separable, leans_on_references
from rsmcli.options.common import PACK, REFERENCE
from rsmcli.options.observing import Packing
from rsmcli.options.searching import Searching
from rsmcli.subtraction.library import protection_angle_deg, references_of, select_libraries
from rsmcli.subtraction.nmf import library_size
from rsmcli.subtraction.registry import SUBTRACTORS

MAX_FRAMES = 4000
MAX_BYTES = 16 * 2**30  # of one band's residuals and forward models
_INNER_FWHM = 1.25


def check_feasible(observation: Observation, settings: Settings) -> None:
    """Refuse, at once, settings that this observation cannot bear; warn if they suit it badly."""
    if (spectra := settings.spectra_for(observation)) is None or len(settings.techniques) > 1:
        check_separable(observation)
    if settings.spectra and spectra is None:
        why = channels_obstacle(observation) or f"that takes tcov and {Searching.joint_bands}"
        raise InputError(f"{Searching.spectra} needs channels that are searched together, but {why}")
    for spectrum in settings.spectra:
        spectrum.at(wavelengths_um(observation))
    check_length(observation, settings)
    if (size := _size(observation, settings)) > MAX_BYTES:
        raise InputError(
            f"a band's residuals would take {size / 2**30:.0f} GB, over the limit of {MAX_BYTES >> 30}; "
            f"lower {Searching.fm_outer} or {Searching.outer}, or average frames with "
            f"{PACK(Packing.bin_frames(...))}"
        )
    for name in settings.subtractors:
        if settings.techniques[name].library == "stars" and observation.bands[0].references is None:
            raise InputError(f"{name}: library = stars needs references; add them with {REFERENCE}")
        if problem := _library_problem(observation, settings, name):
            raise InputError(
                f"{name}: {problem}; lower `rotation` with {Searching.parameters}, or use a longer sequence"
            )
        components = settings.techniques[name].components
        if {"rotation", "components"} <= set(SUBTRACTORS[name].keys) and components > _frames(
            observation, settings, name
        ):
            warn(f"{name}: {components} components exceed each library; all of it is used")


def check_length(observation: Observation, settings: Settings) -> None:
    """Refuse too many frames. The detectors average those between which a source hardly moves."""
    if (count := len(angles_deg := observation.angles_deg)) <= MAX_FRAMES:
        return
    fwhm_px = min(band.fwhm_px for band in observation.bands)
    can_average = len(smear_bins(angles_deg, reach(observation.shape), fwhm_px)) <= MAX_FRAMES
    if settings.subtractors or not can_average:
        raise InputError(
            f"{count} frames are over the limit of {MAX_FRAMES}; average them with "
            f"{PACK(Packing.bin_frames(-(-count // 1000)))}"
            + f", or use {Searching.preset('fast')}"
            * can_average
        )


def _size(observation: Observation, settings: Settings) -> float:
    areas = (
        np.pi * settings.rings(observation.shape, name).stop ** 2 * (1 + has_models(name) * one.crop**2)
        for name, one in settings.techniques.items()
    )
    return 4 * len(observation.angles_deg) * sum(areas)


def _frames(observation: Observation, settings: Settings, name: str) -> int:
    """How many frames a subtractor can learn from."""
    return library_size(observation.bluest, observation.angles_deg, settings.techniques[name])


def _library_problem(observation: Observation, settings: Settings, name: str) -> str:
    if "rotation" not in SUBTRACTORS[name].keys:
        return ""
    angles_deg, parameters = observation.angles_deg, settings.techniques[name]
    band, rotation = max(observation.bands, key=lambda band: band.fwhm_px), parameters.rotation
    if len(references_of(band, parameters)):
        return ""
    outer = max(settings.rings(observation.shape, other)[-1] for other in settings.subtractors)
    needed_deg = protection_angle_deg(outer, rotation, band.fwhm_px)
    smallest = select_libraries(np.sort(angles_deg), outer, parameters, band).sizes.min()
    if needed_deg <= np.ptp(angles_deg) and smallest >= 2:
        return ""
    return (
        f"empty library: even on ring {outer}, rotation = {rotation:g} asks for two frames "
        f"{needed_deg:.1f}° from each, and {len(angles_deg)} frames span {np.ptp(angles_deg):.1f}°"
    )


def first_ring(observation: Observation) -> int:
    """As near the star as a planet can be told from it, and out of a blank middle."""
    shape, first = (
        observation.shape,
        max(int(_INNER_FWHM * max(band.fwhm_px for band in observation.bands)), 2),
    )
    for band in observation.bands:
        if band.blank is not None:
            first = max(first, int(radii(shape)[~band.blank.all(axis=0)].min(initial=reach(shape))))
    return first


def with_fewer_components(observation: Observation, settings: Settings) -> Settings:
    """Where there are as many components as frames, which would take up every source, a third as many.

    References hold no source, so a target that leans on them keeps one for each.
    """
    band, changes = observation.bluest, {}
    for name in settings.subtractors:
        count = _frames(observation, settings, name)
        if settings.techniques[name].components >= count and "components" in SUBTRACTORS[name].keys:
            fewer = count if leans_on_references(band, observation.angles_deg) else max(count // 3, 1)
            changes[name] = {"components": fewer}
    return settings.updated(changes)


def obstacle(observation: Observation, settings: Settings, name: str) -> str:
    """Why this subtractor cannot run; empty if it can."""
    components, n_frames = settings.techniques[name].components, _frames(observation, settings, name)
    try:
        chain = replace(settings.only(settings.subtractors), whole_field=False)
        size = _size(observation, chain)
    except InputError:
        return "the frames are too small for its patches"
    if size > MAX_BYTES / 2:
        return f"the chain's residuals would take {size / 2**30:.0f} GB"
    if "rotation" not in SUBTRACTORS[name].keys and components >= n_frames > len(
        observation.bands[0].reference_cube
    ):
        return f"its {components} components would fit all {n_frames} frames exactly"
    return _library_problem(observation, settings, name)
