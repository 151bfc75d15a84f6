"""Warn of mistakes that the frames themselves give away."""

from dataclasses import replace

import numpy as np

from rsmcli.detection.images import Images
from rsmcli.detection.sources import suspects
from rsmcli.errors import warn
from rsmcli.imaging.centring import star_offset
from rsmcli.imaging.observation import Observation

_REVERSED_SIGMAS = 6.0
_REVERSED_RATIO = 1.2  # over the best source of the sky
_OFF_CENTRE_PX, _OFF_CENTRE_FWHM = 0.6, 0.12
_LISTED = 5


def _place(images: Images, number: int) -> str:
    source, scale = images.source(number), images.observation.identity.pixel_scale_mas
    return f"{source.radius_px * scale:.0f} mas, PA {source.pa_deg:.0f}° (S/N {images.snrs[number]:.0f})"


def warn_of_wrong_sign(images: Images, threads: int = 1) -> None:
    """Angles of the wrong sign smear each source into an arc, which the opposite sign gathers again."""
    observation = images.observation
    turned = [band.reversed_rest for band in images.bands]
    if not turned or not len(suspects(np.fmax.reduce(turned), images.fwhm_px)):
        return
    flipped = replace(observation, angles_deg=-observation.angles_deg)
    other = Images.of(flipped, images.rings, threads, snr_only=True)
    ours = np.max([band.snrs for band in images.bands], initial=0)
    snrs = other.snrs * [not _has_twin(other, number) for number in range(len(other.snrs))]
    if snrs.max(initial=0) >= max(_REVERSED_SIGMAS, _REVERSED_RATIO * ours):
        warn(
            f"{observation.identity.obs_id}: the angles may have the wrong sign. Negated, they show a source "
            f"at {_place(other, int(snrs.argmax()))}, which these do not; try `rsm pack --flip-angles`"
        )


def _has_twin(images: Images, number: int) -> bool:
    """Whether another as high lies opposite it. Speckles come in such pairs, and planets do not."""
    mirrored = replace(source := images.source(number), pa_deg=source.pa_deg + 180)
    return any(
        mirrored.distance_px(images.source(other)) < images.fwhm_px and snr > images.snrs[number] / 2
        for other, snr in enumerate(images.snrs)
    )


def warn_of_bright_sources(images: Images) -> None:
    """For maps that keep a bright source: say what they may miss."""
    first, *others = (_place(images, number) for number in np.argsort(-images.snrs)[:_LISTED])
    hidden = f" Without it there are also sources at {'; '.join(others)}." if others else ""
    warn(
        f"{images.observation.identity.obs_id}: a bright source at {first} can hide its neighbours, leave "
        f"false ones, and even score no higher than noise.{hidden} --remove-bright mends the maps"
    )


def warn_if_off_centre(observation: Observation) -> None:
    """Every position is measured from the middle pixel, so the star must be on it."""
    for message in observation.warnings:
        if "the star seems to lie" in message:  # in pack's words, so that it is not told as two warnings
            return warn(message)
    band = observation.bluest
    if (offset := star_offset(band)) is None:
        return
    if (distance_px := np.hypot(*offset)) > max(_OFF_CENTRE_PX, _OFF_CENTRE_FWHM * band.fwhm_px):
        warn(
            f"{observation.identity.obs_id}: the star seems to lie {offset[1]:+.1f} px in x and "
            f"{offset[0]:+.1f} px in y from the centre that was packed, so positions may be off by "
            f"{distance_px * observation.identity.pixel_scale_mas:.0f} mas, which no error bar holds; "
            "give `rsm pack --center X Y`, or add --center-error"
        )
