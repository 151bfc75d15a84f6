"""A user's program, written from the manual of release 0.2.0.

It must pass until the next release, so mend the package and not the program. It writes into the current
folder.
"""

import warnings
from pathlib import Path

import astropy.units as u
import numpy as np

import rsmcli

SEP_MAS, PA_DEG, CONTRAST = 200, 60, 3e-4
HOSTS = {"star": "HD 1", "ra_deg": 80, "dec_deg": -30, "parallax_mas": 20, "pmra_masyr": 60}
HOSTS |= {"pmdec_masyr": -80, "mass_msun": 1, "age_myr": 10, "mag_h2": 6, "mag_h3": 6}
MODEL = {"age_myr": 10, "mass_mjup": [2, 10, 50], "mag_h2": [19, 11.3, 7], "mag_h3": [20, 12, 8]}


def is_the_planet(row):
    return abs(row["sep_mas"] - SEP_MAS) < 15 and abs(row["pa_deg"] - PA_DEG) < 5


def peaks_on_the_planet(image):
    """Within a FWHM of it."""
    y, x = np.array(np.unravel_index(np.nanargmax(image), image.shape)) - len(image) // 2
    return abs(y - 1j * x - SEP_MAS / 12.25 * np.exp(1j * np.radians(PA_DEG))) < 3.5


# From arrays to an observation, and through its file.
scene = rsmcli.Scene(seed=1, frames=16, size_px=61, bands=["H2", "H3"], rotation_deg=70)
planet = rsmcli.Planet(sep_mas=SEP_MAS, pa_deg=PA_DEG, contrasts=(CONTRAST, CONTRAST / 2))
simulated = rsmcli.inject(rsmcli.simulate(scene), [planet])
made = rsmcli.Observation.from_arrays(
    np.array([band.cube for band in simulated.bands]),
    simulated.angles_deg,
    np.array([band.psf for band in simulated.bands]),
    pixel_scale_mas=0.01225 * u.arcsec,
    psf_scale=1,
    bands=["H2", "H3"],
    star="HD 1",
    date="2020-01-01",
)
rsmcli.write_observation("obs.h5", made)
observation = rsmcli.read_observation(Path("obs.h5"))
identity = observation.identity
assert (identity.obs_id, identity.pixel_scale_mas, identity.flux_scale) == ("HD_1_2020-01-01", 12.25, "given")
assert [(band.name, band.cube.shape) for band in observation.bands] == [
    (name, (16, 61, 61)) for name in ("H2", "H3")
]

# The whole search in one call.
result = rsmcli.run(observation, preset="fast", contrast=False, threads=1)
assert is_the_planet(result.candidates[0]) and result.sources["sep_mas"].unit == u.mas
assert result.sources["band"][0] == "H2" and 0.8 < result.sources["contrast"][0] / CONTRAST < 1.2
assert peaks_on_the_planet(result.images.snr) and result.images.error.shape == (61, 61)
assert result.contrast is None and result.notes and result.maps and result.plot().axes
result.write("out")
assert Path("out/report.html").exists() and is_the_planet(rsmcli.read_table("out/sources.csv")[0])

# Step by step.
settings = rsmcli.Settings.of(["apca", "tcov"], {"apca": {"components": 3}}, outer=24, remove_bright=True)
maps = list(rsmcli.detect(observation, settings, threads=1, nulls=2))
rsmcli.write_maps("map.fits", [one for one in maps if not one.origin.reversed])
assert all(peaks_on_the_planet(one.scores) for one in rsmcli.read_maps("map.fits"))
thresholds = rsmcli.fit_thresholds(maps, model="tail", fap=1e-4)
candidates = rsmcli.find_candidates(maps, thresholds)[:1]
sources = rsmcli.characterize(observation, candidates, north_error_deg=0.1, threads=1)
assert is_the_planet(sources[0])
assert rsmcli.measure_covariances(observation, candidates, threads=1)["1"].shape == (2, 2)
empty = rsmcli.remove_sources(observation, candidates, threads=1)
assert np.nanmax(rsmcli.make_images(empty, threads=1).snr) < np.nanmax(result.images.snr) / 3
limits = rsmcli.measure_contrast(observation, result.thresholds, separations_mas=[150, 300], threads=1)
assert 0 < limits[limits["combo"] == "adopted"]["contrast"].min() < CONTRAST

# What the source is, and what else could have been found.
later = {"star": "HD 1", "date": "2022-01-01", "sep_mas": SEP_MAS + 1, "pa_deg": PA_DEG + 2}
linked = rsmcli.link_sources([sources, later], HOSTS, position_error_mas=3)
assert rsmcli.judge_motion(linked, HOSTS, position_error_mas=3)["motion_verdict"][0] == "bound"
assert -1.1 < rsmcli.classify_colors(sources, HOSTS)["color"][0] < -0.4
assert 8 < rsmcli.estimate_masses(sources, MODEL, HOSTS)["mass_mjup"][0] < 13
chances = rsmcli.map_sensitivity(limits, MODEL, HOSTS, sma_au=[8, 14], masses_mjup=[10, 40])
assert rsmcli.estimate_occurrence(chances, sma_au=(8, 14), masses_mjup=(10, 40))["upper_limit"][0]
rsmcli.write_table("sources.ecsv", sources)
assert rsmcli.read_table("sources.ecsv")["pa_deg"].unit == u.deg

# Doubtful input is warned of, and bad input is refused.
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    rsmcli.fit_thresholds(maps, model="first-fp", fap=1e-3)
assert any(issubclass(warning.category, rsmcli.DataWarning) for warning in caught)

try:
    rsmcli.Settings.of(["no-such-technique"])
except rsmcli.InputError as error:
    assert "no-such-technique" in str(error)
else:
    raise AssertionError("an unknown technique was accepted")
