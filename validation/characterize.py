"""Bias and error bars of `characterize`, on planets from the detection threshold to 30 times it.

A radius's threshold is the contrast at which half of the planets top the planet-free map's brightest score.
Each fit starts from a place that is off by a fifth of a FWHM on each axis, as a map's peak might be.
"""

from dataclasses import replace

import numpy as np

from rsmcli.candidates.characterize import NegativeSources
from rsmcli.candidates.negative import find, refine
from rsmcli.candidates.neighbourhood import Neighbourhood
from rsmcli.detection.settings import Settings
from rsmcli.imaging.injection import Source, add_sources
from rsmcli.imaging.peaks import best_near
from rsmcli.imaging.simulation import Scene, simulate
from rsmcli.workflows.maps import detect
from validation._data import betapic
from validation._runner import verdict

COMBO = "apca-nmf-loci"
PLANETS_PER_RADIUS = 15
SCENES = (
    Scene(seed=38201, size_px=121, bands=("H2",)),
    Scene(seed=38202, size_px=121, bands=("H3",), rotation_deg=25, seeing_arcsec=1.1, wind_speed_ms=12),
    Scene(seed=38203, size_px=121, bands=("K1",), rotation_deg=80, frames=48),
)


def with_sources(observation, sources):
    return replace(observation, bands=(add_sources(observation.bands[0], observation.angles_deg, sources),))


def scores(observation, **rings):
    return next(detect(observation, Settings.of(COMBO.split("-"), **rings), [COMBO])).scores


def threshold(observation, radius, brightest, rng):
    """A staircase, which settles where half of the planets are found."""
    band = observation.bands[0]
    field = Neighbourhood.of(band, observation.angles_deg, radius)
    levels = [4 * refine(field, [Source(radius, 0.0, 0.0)], held=True, steps=1)[0].noise]
    for factor in (2, 1.6, 1.4, 1.3, 1.2, 1.2, 1.2, 1.2):
        pa = rng.uniform(0, 360)
        planet = with_sources(observation, [Source(radius, pa, levels[-1])])
        image = scores(planet, inner=radius - 2, outer=radius + 2)
        levels.append(
            levels[-1] * factor ** (-1 if best_near(image, radius, pa, band.fwhm_px) > brightest else 1)
        )
    return np.exp(np.log(levels[-5:]).mean())


def trials(observation, radii, rng):
    """For each planet: times the threshold; three errors (px, px, share); their 1σ bars."""
    fwhm, brightest = observation.bands[0].fwhm_px, np.nanmax(scores(observation))
    for radius in radii:
        limit = threshold(observation, radius, brightest, rng)
        print(f"  {observation.identity.obs_id}, ring {radius}: threshold {limit:.2g}", flush=True)
        # An odd count: speckles are point-symmetric, so opposite planets would share their errors.
        angles = rng.permutation(PLANETS_PER_RADIUS) * 360 / PLANETS_PER_RADIUS + rng.uniform(0, 360)
        for times, pa in zip(np.geomspace(1, 30, PLANETS_PER_RADIUS), angles % 360, strict=True):
            truth = Source(radius + rng.uniform(-1, 1), pa, times * limit)
            out, around = rng.normal(0, fwhm / 5, 2)
            start = Source(truth.radius_px + out, pa + np.degrees(around / radius), np.nan)
            ((found,),) = NegativeSources(with_sources(observation, [truth]), [start]).measurements()
            yield (
                times,
                found.source.radius_px - truth.radius_px,
                np.radians((found.source.pa_deg - pa + 180) % 360 - 180) * truth.radius_px,
                found.source.contrast / truth.contrast - 1,
                found.radial_err_px,
                found.tangential_err_px,
                found.contrast_err / truth.contrast,
            )


def summary(label, results):
    """Print bias, scatter and coverage. A planet without a bar counts as not covered."""
    errors, bars = results[:, 1:4], results[:, 4:]
    coverage, located = (np.abs(errors) <= bars).mean(axis=0), np.isfinite(bars).all(axis=1)
    print(f"{label}: {len(results)} planets, {np.count_nonzero(~located)} not located")
    for name, values, share in zip(
        ("radial px", "tangential px", "flux share"), errors[located].T, coverage, strict=True
    ):
        bias = f"{values.mean():+.3f} ± {values.std() / np.sqrt(len(values)):.3f}"
        print(f"  {name:14} bias {bias}, scatter {values.std():.3f}, within 1σ {share:.0%}")
    return coverage, (errors / bars)[located].mean(axis=0)


def beta_pic():
    """β Pic without its planet, and whether the planet came out as published; None without the data."""
    if (observation := betapic()) is None:
        return None, True
    scale = observation.identity.pixel_scale_mas
    near = Neighbourhood.of(observation.bands[0], observation.angles_deg, 440 / scale)
    planet = find(near, Source(440 / scale, 213, 0.0)).source
    met = [
        verdict("β Pic b, separation (mas)", planet.radius_px * scale, 442, 462),
        verdict("β Pic b, position angle (°)", planet.pa_deg, 210, 212),
        verdict("β Pic b, contrast", planet.contrast, 8e-4, 1.05e-3),
    ]
    return with_sources(observation, [planet.negated]), all(met)


def main() -> bool:
    rng = np.random.default_rng(8200)
    empty, published = beta_pic()
    sets = {"β Pic": list(trials(empty, (12, 20, 28, 36), rng))} if empty else {}
    sets["simulated"] = [row for scene in SCENES for row in trials(simulate(scene), (14, 28, 46), rng)]
    for label, rows in sets.items():
        summary(label, np.array(rows))
    results = np.vstack(list(sets.values()))
    for low, high in ((1, 2), (2, 8), (8, 31)):
        summary(f"{low} to {min(high, 30)} times", results[(results[:, 0] >= low) & (results[:, 0] < high)])
    coverage, pulls = summary("all", results)
    met = [published]
    for name, share, pull in zip(("separation", "position angle", "contrast"), coverage, pulls, strict=True):
        met.append(verdict(f"{name}: share within 1σ", share, 0.55, 0.8))
        met.append(verdict(f"{name}: mean error in σ", pull, -0.3, 0.3))
    return all(met)
