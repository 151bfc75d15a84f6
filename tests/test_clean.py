"""Cleaning, against faults that we put into frames ourselves."""

import csv
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from scipy import ndimage

import rsmcli
from rsmcli import Planet, Scene, inject, simulate
from rsmcli.cleaning.record import Cleaning
from rsmcli.imaging.injection import Source, add_sources
from rsmcli.imaging.mending import moved, weighed
from rsmcli.imaging.psf import gaussian_psf
from scenes.drawn import draw, is_clean, resampled

INNER = np.s_[..., 8:-8, 8:-8]


@pytest.fixture(scope="module")
def night():
    return simulate(Scene(4, 20, 71, "H2", 50), Planet(250, 60, 2e-4))


def packed(night, cube, **options):
    (band,) = night.bands
    return rsmcli.Observation.from_arrays(
        cube, night.angles_deg, band.psf, pixel_scale_mas=12.25, psf_scale=1, **options
    )


def misfit(observation, truth):
    """What is left of a fault, over the speckles."""
    return np.std((observation.bands[0].cube - truth)[INNER]) / np.std(truth[INNER])


def shifted(cube, offsets_yx):
    return np.array(
        [
            ndimage.shift(frame, by, order=5, mode="reflect")
            for frame, by in zip(cube, offsets_yx, strict=True)
        ]
    )


def test_a_clean_night_comes_through_unchanged(night):
    observation = packed(night, night.bands[0].cube)
    np.testing.assert_array_equal(observation.bands[0].cube, night.bands[0].cube)
    assert str(Cleaning.of(observation)) == "The frames needed no cleaning."


@pytest.mark.parametrize("frames", [1, 2, 20])
def test_hot_pixels_and_cosmic_rays_are_mended_in_target_and_references(night, frames):
    truth, other = night.bands[0].cube[:frames], 3 * night.bands[0].cube[-3:] + 50
    cube, references = truth.copy(), other.copy()
    cube[:, 20, 50] += 2e4  # lasting
    cube[0, 55, 12] -= 1e4
    cube[-1, 12:14, 20:22] += 1e6
    references[1, 60, 40] = 1e30
    night = replace(night, bands=(replace(night.bands[0], cube=truth),), angles_deg=night.angles_deg[:frames])
    (band,), (clean,) = (
        packed(night, own, references=lent).bands for own, lent in ((cube, references), (truth, other))
    )
    assert np.abs(band.cube - clean.cube).max() < 400
    assert np.abs(band.references.cube - clean.references.cube).max() < 400


@pytest.mark.parametrize("fwhm_px", [1.8, 4])
@pytest.mark.parametrize(("frames", "rotation_deg"), [(2, 10), (12, 40)])
def test_no_source_is_clipped_or_taken_for_the_star(fwhm_px, frames, rotation_deg):
    field = resampled(simulate(Scene(6, frames, 81, "H2", rotation_deg)), fwhm_px / 3.6)
    band = replace(field.bands[0], psf=2e7 * gaussian_psf(fwhm_px).astype(np.float32))
    for number, contrast in enumerate([1e-5, 1e-3, 0.1]):
        given = add_sources(
            band, field.angles_deg, [Source((3 + 2 * number) * fwhm_px, 77 * number, contrast)]
        )
        np.testing.assert_array_equal(rsmcli.clean(replace(field, bands=(given,))).bands[0].cube, given.cube)


def test_cloud_exposure_times_a_closed_shutter_and_the_sky_are_evened_out(night):
    truth, flux = night.bands[0].cube, np.ones(20)
    flux[[3, 4, 5, 6, 12, 19]] = 0.3, 0.5, 0.4, 0.6, 2, 0
    cube = truth * flux[:, None, None] + np.random.default_rng(0).normal(0, 5, truth.shape)
    cube[15] += 3000
    observation = packed(night, cube)
    np.testing.assert_allclose(observation.angles_deg, night.angles_deg[:19])
    gains = np.sum(observation.bands[0].cube * truth[:19], axis=(1, 2)) / np.sum(truth[:19] ** 2, axis=(1, 2))
    np.testing.assert_allclose(gains, 1, atol=0.12)
    found = rsmcli.measure_frames(observation)
    assert np.flatnonzero(found["scaled"]).tolist() == [3, 4, 5, 6, 12]
    assert np.flatnonzero(found["dropped"]).tolist() == [19]


@pytest.mark.parametrize("pa_deg", [30, 45, 60])
def test_a_companion_that_outshines_the_halo_hides_no_cloud_and_makes_none(pa_deg):
    night = simulate(Scene(4, 7, 61, "H2", 20), [Planet(140, pa_deg, 0.005), Planet(230, pa_deg, 0.005)])
    cube = night.bands[0].cube.copy()
    assert not rsmcli.measure_frames(packed(night, cube))["scaled"].any()
    cube[[2, 3]] *= 0.55
    assert np.flatnonzero(rsmcli.measure_frames(packed(night, cube))["scaled"]).tolist() == [2, 3]


def test_poor_seeing_is_not_taken_for_more_light_or_for_cloud(night):
    cube = night.bands[0].cube.copy()
    cube[5:10] = 0.6 * cube[5:10] + 1.5 * ndimage.gaussian_filter(cube[5:10], (0, 4, 4))
    assert not rsmcli.measure_frames(packed(night, cube))["scaled"].any()


def test_jitter_and_a_star_far_from_its_place_are_undone_by_one_shift(night):
    truth, offsets_yx = night.bands[0].cube, np.random.default_rng(1).normal((4.3, -5.6), 0.7, (20, 2))
    observation = packed(night, cube := shifted(truth, offsets_yx))
    found = rsmcli.measure_frames(observation)
    np.testing.assert_allclose(np.transpose([found["y_px"], found["x_px"]]), offsets_yx, atol=0.12)
    assert misfit(observation, truth) < 0.05
    (given,) = packed(night, cube, centers_xy=35 + offsets_yx[:, ::-1], clean=False).bands
    assert np.std(given.cropped(20).cube - night.bands[0].cropped(20).cube) < 0.03 * truth[INNER].std()


def test_satellite_spots_give_the_centre_where_the_speckles_have_no_symmetry(night):
    rng, (band,) = np.random.default_rng(2), night.bands
    cube = 300 * ndimage.gaussian_filter(rng.normal(size=(121, 121)), 1.5) + rng.normal(size=(20, 121, 121))
    spots = [Source(45, 45 + 90 * number, 3e-4) for number in range(4)]
    cube = add_sources(replace(band, cube=cube.astype(np.float32)), np.zeros(20), spots).cube
    found = rsmcli.measure_frames(packed(night, shifted(cube, [(1.4, -2.2)] * 20)))
    assert (found["y_px"].mean(), found["x_px"].mean()) == pytest.approx((1.4, -2.2), abs=0.15)


def test_two_planets_are_not_taken_for_satellite_spots():
    assert not any(rsmcli.measure_frames(rsmcli.clean(draw(17642).observation))["shifted"])


def test_speckles_that_repeat_do_not_move_the_star(night):
    rng, (y, x) = np.random.default_rng(3), np.indices((121, 121)) - 60
    chance = ndimage.gaussian_filter(rng.normal(size=y.shape), 1.5)
    chance = np.roll(chance + chance[::-1, ::-1], 4, axis=1)  # by which the next lattice point pairs best
    cube = 300 * (np.cos(2 * np.pi * y / 8) + np.cos(2 * np.pi * x / 8) + 1.5 * chance)
    assert not any(rsmcli.measure_frames(packed(night, cube + rng.normal(size=(20, 121, 121))))["shifted"])


def test_each_channel_gets_its_own_centre():
    truth, drift_px = simulate(Scene(7, 4, 71, channels=5)), np.linspace(0, 2, 5)
    bands = tuple(
        replace(band, cube=shifted(band.cube, [(by, 0)] * 4))
        for band, by in zip(truth.bands, drift_px, strict=True)
    )
    for ours, theirs in zip(rsmcli.clean(replace(truth, bands=bands)).bands, truth.bands, strict=True):
        assert np.std((ours.cube - theirs.cube)[INNER]) < 0.12 * np.std(theirs.cube[INNER])


def test_a_pixel_of_known_variance_counts_by_its_weight():
    image, weights = np.full((9, 9), 5.0), np.ones((9, 9))
    image[4, 4], weights[4, 4], weights[1, 1] = 105, 0.01, 0
    result = weighed(image, weights)
    assert 6 < result[4, 4] < 8 and np.isnan(result[1, 1]) and result[7, 7] == 5


@pytest.mark.parametrize("form", ["table", "fits"])
def test_a_users_fluxes_and_centres_take_the_place_of_ours(rsm, night, form):
    (band,), rng = night.bands, np.random.default_rng(3)
    flux, offsets_yx = np.append(rng.uniform(0.75, 0.8, 5), [1] * 15), rng.normal(0, 0.1, (20, 2))
    files = {
        "cube": shifted(band.cube, offsets_yx) * flux[:, None, None],
        "angles": night.angles_deg,
        "psf": band.psf,
    }
    for name, values in (files | {"flux": 7 * flux, "xy": 35 + offsets_yx[:, ::-1]}).items():
        fits.writeto(f"{name}.fits", values)
    rows = (f"{n};{35 + x};{35 + y};{7 * flux[n]}" for n, (y, x) in reversed([*enumerate(offsets_yx)]))
    Path("own.csv").write_text("\n".join(["Frame;X;Y;Flux", *rows]))
    own = ("own.csv", "own.csv") if form == "table" else ("flux.fits", "xy.fits")
    command = (
        "pack",
        "cube.fits",
        "--angles",
        "angles.fits",
        "--psf",
        "psf.fits",
        "--pixel-scale",
        12.25,
        "-o",
        "obs.h5",
    )
    rsm(*command, "--frame-flux", own[0], "--centers", own[1])
    assert misfit(rsmcli.read_observation("obs.h5"), band.cube) < 0.005
    assert "20 frames in 1 band(s) need (20, 2)" in rsm(*command, "--centers", "flux.fits", code=2).err


def test_a_spoilt_night_gives_the_clear_nights_planet_by_every_way_in(rsm):
    faults = ("--cloud", 0.25, "--jitter", 0.7, "--hot-pixels", 6e-4)
    rsm(
        "simulate",
        "--bands",
        "H2",
        "--frames",
        20,
        "--size",
        61,
        "--planet",
        "250,60,2e-4",
        *faults,
        "-o",
        "obs.h5",
    )
    said = rsm("clean", "obs.h5", "--frames", "frames.csv", "--plot", "frames.png", "-o", "clean.h5").err
    assert all(word in said for word in ("outlying", "rescaled", "shifted")) and Path("frames.png").exists()
    assert b"rescaled" in rsm("info", "clean.h5").out
    assert (
        "had never been cleaned" in rsm("run", "obs.h5", "--preset", "fast", "--no-contrast", "-o", "out").err
    )
    (source,) = csv.DictReader(Path("out/sources.csv").read_text().splitlines())
    assert float(source["contrast"]) == pytest.approx(2e-4, rel=0.05)
    assert float(source["sep_mas"]) == pytest.approx(250, abs=1.2)
    assert 'id="frames"' in Path("out/report.html").read_text()
    assert Path("out/cleaning.csv").read_text().count("\n") == Path("frames.csv").read_text().count("\n") > 20
    (again,) = csv.DictReader(
        rsm("characterize", "obs.h5", "--candidates", "out/candidates.csv").out.decode().splitlines()
    )
    assert float(again["contrast"]) == pytest.approx(float(source["contrast"]), rel=0.002)


@pytest.mark.filterwarnings("ignore::rsmcli.DataWarning")
def test_a_flash_in_one_roll_is_transient_and_the_planet_is_not():
    scene = Scene(9, 2, 71, "H2", 12, optics=1)
    rolls, lent = simulate(scene, Planet(300, 60, 3e-4)), simulate(replace(scene, seed=10, frames=12))
    cube = rolls.bands[0].cube.copy()
    cube[1] = inject(rolls, Planet(330, 200, 4e-4)).bands[0].cube[1]
    candidates = rsmcli.run(
        packed(rolls, cube, references=lent.bands[0].cube), "fast", contrast=False
    ).candidates
    assert [round(row["pa_deg"]) for row in candidates if is_clean(row)] == [60]
    assert any("transient" in str(row["flags"]) for row in candidates if abs(row["pa_deg"] - 200) < 5)


def test_cleaning_takes_little_more_memory_than_its_result():
    observation = simulate(Scene(8, 300, 61, "H2", cloud=0.2, jitter_px=0.5))
    rsmcli.clean(simulate(Scene(8, 4, 61, "H2", jitter_px=0.5)))
    tracemalloc.start()
    rsmcli.clean(observation)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * observation.bands[0].cube.nbytes


def test_a_shift_does_not_spread_a_blank_core_into_the_pixels_beside_it():
    y, x = np.mgrid[-15:16, -15:16]
    blank, star = np.hypot(y, x) < 3.6, np.exp(-(y**2 + x**2) / 13)
    image, is_blank = moved(star * ~blank, blank, np.array([15.5, 15.4]), star.shape)
    assert np.abs(image - np.exp(-((y + 0.5) ** 2 + (x + 0.4) ** 2) / 13))[~is_blank].max() < 3e-3


def test_a_hot_pixel_beside_a_lone_blank_one_is_mended(small):
    (band,), blank = small.bands, np.zeros(small.bands[0].cube.shape, bool)
    blank[:, 12, 20] = True
    cube = band.cube * ~blank
    cube[3, 12, 21] += 1e5
    (cleaned,) = rsmcli.clean(replace(small, bands=(replace(band, cube=cube, blank=blank),))).bands
    assert abs(cleaned.cube[3, 12, 21] - band.cube[3, 12, 21]) < 1e3


def test_planets_that_outshine_the_speckles_of_two_frames_are_not_taken_for_a_drift():
    scene = draw(16022)
    assert len(scene.observation.angles_deg) == 2 and len(scene.planets) == 3
    assert not rsmcli.measure_frames(scene.observation)["shifted"].any()
