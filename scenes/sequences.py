"""Sequences of unusual kinds, each with one planet. The tests take them too, on another seed."""

import numpy as np
from scipy import ndimage

from rsmcli import Planet, Scene, inject, simulate
from rsmcli.imaging.geometry import to_polar
from scenes.drawn import blanked, resampled


def _field(seed, frames=24, size_px=71, rotation_deg=50):
    return simulate(Scene(seed, frames, size_px, ("H2",), rotation_deg))


def _resampled(observation, fwhm_px):
    return resampled(observation, fwhm_px / observation.bands[0].fwhm_px)


def _hidden(observation, first_deg, last_deg):
    """A mask of the detector, between two position angles counted from the middle of a planet at PA 70°."""
    pa_deg = to_polar(observation.shape, *np.indices(observation.shape))[1]
    turn_deg = (pa_deg - (70 - np.median(observation.angles_deg)) + 180) % 360 - 180
    return (first_deg < turn_deg) & (turn_deg < last_deg)


def _wedge(seed):
    field = _field(seed)
    return blanked(field, _hidden(field, 0, 50))


def _half_blank(seed):
    field = _field(seed)
    return blanked(field, ~_hidden(field, -90, 90))


def _bad_pixels(seed):
    field, rng = _field(seed), np.random.default_rng(seed)
    patches = ndimage.binary_dilation(rng.random(field.shape) < 0.004, np.ones((3, 3)))
    passing = ndimage.binary_dilation(rng.random(field.bands[0].cube.shape) < 0.001, np.ones((1, 4, 4)))
    return blanked(field, patches | passing)


# name: (seed → the planet-free sequence, the planet's separation in pixels, its contrast)
KINDS = {
    "five frames": (lambda seed: _field(seed, frames=5), 24, 5e-4),
    "41 px frames": (lambda seed: _field(seed, size_px=41), 13, 1e-3),
    "half behind a wedge": (_wedge, 24, 4e-4),
    "a half-blank field": (_half_blank, 24, 3e-4),
    "patches of bad pixels": (_bad_pixels, 24, 3e-4),
    "a FWHM of 2 px": (lambda seed: _resampled(_field(seed, size_px=101), 2.0), 14, 3e-4),
    "a FWHM of 12 px": (lambda seed: _resampled(_field(seed, frames=16, size_px=51), 12.0), 58, 6e-4),
    "a planet at 108 px": (lambda seed: _field(seed, frames=12, size_px=241), 108, 1e-4),
}


def with_planet(kind, seed):
    """(the observation, its planet)"""
    make, radius_px, contrast = KINDS[kind]
    field = make(seed)
    planet = Planet(radius_px * field.identity.pixel_scale_mas, 70, (contrast,))
    return inject(field, [planet]), planet
