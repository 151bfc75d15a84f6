"""Do the warnings of slips keep quiet on ordinary observations, and speak when there is a slip?"""

import warnings
from collections import Counter
from dataclasses import replace

import numpy as np
from scipy import ndimage

from rsmcli.imaging.injection import Source
from rsmcli.imaging.reduction import Reduction
from rsmcli.options.observing import Packing
from rsmcli.recipe import PRESETS
from rsmcli.references.given import pack
from rsmcli.workflows.data_checks import warn_if_off_centre
from rsmcli.workflows.maps import prepare
from scenes.discs import with_sources
from scenes.optics import Night, observe
from validation._data import THREADS, error_profile, images_of, real_fields
from validation._runner import verdict

ORDINARY, SLIPPED = 100, 12


def nights(count, first):
    for seed in range(first, first + count):
        frames, rotation_deg, seeing = np.random.default_rng(seed).uniform((16, 15, 0.6), (40, 70, 1.1))
        yield observe(Night(seed, int(frames), 91, (1.593,), round(rotation_deg), round(seeing, 2)))


def with_planet(field, rng, low, high):
    radius_px, sigmas = rng.uniform(12, 38), np.exp(rng.uniform(np.log(low), np.log(high)))
    return with_sources(
        field, [Source(radius_px, rng.uniform(0, 360), sigmas * error_profile(images_of(field), radius_px))]
    )


def said(field):
    """Every warning from packing a field's arrays anew, and from looking at them."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        repacked(field)
        prepare(field, PRESETS["fast"].fitted(field).settings, THREADS)
        warn_if_off_centre(field)
    return {str(one.message).removeprefix(f"{field.identity.obs_id}: ")[:28] for one in caught}


def repacked(field):
    (band,) = field.bands
    reduction = Reduction(
        band.cube[None], field.angles_deg, band.psf, pixel_scale_mas=field.identity.pixel_scale_mas
    )
    return pack(reduction, Packing(obs_id=field.identity.obs_id))


def shifted(field, rng):
    """By 1 px, in any direction."""
    step = np.exp(2j * np.pi * rng.random())
    cube = ndimage.shift(field.bands[0].cube, (0, step.imag, step.real), mode="nearest")
    return replace(field, bands=(replace(field.bands[0], cube=cube),))


def main():
    met, rng = [], np.random.default_rng(133)
    for label, fields in (("outside", [*nights(ORDINARY, 39900)]), ("β Pic", real_fields(24, 1500))):
        ordinary = (with_planet(one, rng, 3, 300) if n % 2 else one for n, one in enumerate(fields))
        counts = Counter(text for field in ordinary for text in said(field))
        print(f"     {label}: over {len(fields)} observations, half with a planet: {dict(counts)}")
        met.append(
            verdict(f"{label}: the commonest warning's count", max(counts.values(), default=0), high=2)
        )
        planted = [with_planet(one, rng, 8, 100) for one in fields[:SLIPPED]]
        flipped = [replace(one, angles_deg=-one.angles_deg) for one in planted]
        for word, slipped in (("angles", flipped), ("star", [shifted(one, rng) for one in fields[:SLIPPED]])):
            count = sum(any(word in text for text in said(one)) for one in slipped)
            print(f"     {label}: the slip of the {word} is named in {count} of {len(slipped)}")
    return all(met)
