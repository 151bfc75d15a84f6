"""Are a disc's knots flagged, and a planet beside it left clean? How many lone planets are flagged?"""

import warnings
from functools import partial

import numpy as np

from rsmcli.errors import DataWarning
from rsmcli.imaging.injection import Source
from scenes.discs import belt, edge_on, with_sources
from scenes.optics import Night, outside_fields
from validation._data import error_profile, images_of, real_fields, search
from validation._runner import verdict

FIELDS = 12
DISC_SIGMAS = (6, 12, 30)  # the light in a FWHM of its length, over a point source's error
PLANET_SIGMAS, BESIDE_FWHM = 12, 4
LONE_SIGMAS, LONE_RADII_PX = (6, 6, 10, 50, 500), (13, 21, 29, 37)


def nearest(candidates, planet, fwhm_px):
    near = (one for one in candidates if planet.distance_px(Source(one.radius_px, one.pa_deg, 0)) < fwhm_px)
    return next(near, None)


def disc_outcome(field, error, number, rng):
    """(the disc's candidates, those of them that are clean, whether the planet is a clean candidate)"""
    fwhm_px, pa_deg, sigmas = field.bands[0].fwhm_px, rng.uniform(0, 360), DISC_SIGMAS[number % 3]
    per_px = sigmas * error(25) / fwhm_px
    disc = (
        edge_on(6, 60, pa_deg, lambda radius_px: per_px * (25 / np.maximum(radius_px, 12)) ** 2),
        edge_on(6, 38, pa_deg, lambda radius_px: sigmas * error(radius_px) / fwhm_px),
        belt(32, 87, pa_deg, per_px / 4),
        belt(32, 75, pa_deg, per_px / 2),
    )[number % 4]
    radius_px = rng.uniform(24, 36)
    aside_deg = np.degrees(np.arcsin(BESIDE_FWHM * fwhm_px / radius_px))
    planet = Source(radius_px, pa_deg + aside_deg, PLANET_SIGMAS * error(radius_px))
    found = search(with_sources(field, [*disc, planet]), "deep")[0].candidates
    own = nearest(found, planet, fwhm_px)
    knots = [one for one in found if one is not own]
    return len(knots), sum(one.is_clean for one in knots), own is not None and own.is_clean


def lone_flags(field, error, sigmas, rng):
    """For each of four planets that is a candidate, whether it is flagged."""
    pa_deg = rng.uniform(0, 360) + 137.5 * np.arange(len(LONE_RADII_PX))
    places = zip(LONE_RADII_PX, pa_deg, strict=True)
    planets = [Source(radius_px, pa, sigmas * error(radius_px)) for radius_px, pa in places]
    found = search(with_sources(field, planets), "fast")[0].candidates
    seen = (nearest(found, planet, field.bands[0].fwhm_px) for planet in planets)
    return [not one.is_clean for one in seen if one]


def main():
    warnings.simplefilter("ignore", DataWarning)
    met, rng = [], np.random.default_rng(231)
    for label, fields in (
        ("outside", outside_fields(Night(41800, wavelengths_um=(1.593,)), FIELDS)),
        ("β Pic", real_fields(FIELDS, 1700)),
    ):
        if not (pairs := [(field, partial(error_profile, images_of(field))) for field in fields]):
            continue
        knots, clean, kept = np.transpose([disc_outcome(*pair, n, rng) for n, pair in enumerate(pairs)])
        print(f"     {label}: the discs' candidates {knots}, of which clean {clean}; planet clean {kept}")
        alone = (clean == 0) & (kept == 1)
        met.append(verdict(f"{label}: share of discs whose planet alone is clean", alone.mean(), low=1))
        for sigmas in sorted(set(LONE_SIGMAS)):
            runs = pairs * LONE_SIGMAS.count(sigmas)
            flags = [flag for pair in runs for flag in lone_flags(*pair, sigmas, rng)]
            text = f"{label}: share flagged of {len(flags)} planets at {sigmas}σ"
            met.append(verdict(text, np.mean(flags), high=0.05))
    return all(met)
