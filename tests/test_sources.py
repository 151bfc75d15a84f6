"""One model of all the sources: near the star, beside each other, and outside."""

import warnings
from dataclasses import replace

import numpy as np
import pytest

import rsmcli
from rsmcli import Planet, Scene, inject, simulate
from rsmcli.imaging.injection import Source
from scenes.discs import edge_on, with_sources
from scenes.drawn import draw, empty_field, faults, is_clean, pulls
from scenes.real import SETS, packed

pytestmark = pytest.mark.filterwarnings("ignore::rsmcli.DataWarning")


def run(observation, preset="fast", **options):
    return rsmcli.run(observation, preset, contrast=False, threads=1, **options)


def fwhm_mas(observation):
    return observation.bands[0].fwhm_px * observation.identity.pixel_scale_mas


def apart_mas(row, sep_mas, pa_deg):
    return Source(row["sep_mas"], row["pa_deg"], 0).distance_px(Source(sep_mas, pa_deg, 0))


# The last four have references and hardly any rotation. They hold a planet with a ring past the edge, a pair
# of speckles, a saturated star, and opposite planets beside a third.
@pytest.mark.parametrize(
    "seed",
    [0, 1, 3, 4, 5, 7, 10033, 10115, 10233, 11001]
    + [pytest.param(seed, marks=pytest.mark.slow) for seed in (2, 6, 8, 9)],
)
def test_a_scene_drawn_at_random_is_right(seed):
    scene = draw(seed)
    assert faults(scene, run(scene.observation)) == []


@pytest.mark.parametrize("seed", [21011, 21046])
def test_a_pair_of_speckles_that_face_each_other_is_no_candidate(seed):
    field = empty_field(seed)
    snr = np.nan_to_num(rsmcli.make_images(field, threads=1)["H2", "snr"])
    assert np.minimum(snr, snr[::-1, ::-1]).max() > 5
    assert len(run(field).candidates) == 0


def test_twin_speckles_are_not_raised_by_taking_both_out_of_the_noise():
    result = run(empty_field(16843))
    assert np.nanmax(result.images.snr) > 10  # enough for a lone source to be bright
    assert np.nanmax(result.maps[-1].snr) < 6


def test_what_is_left_of_a_star_outside_is_an_artefact_at_the_edge_of_the_channels_too():
    scene = draw(16715, "jitter")
    result = run(scene.observation)
    assert "artefact" in result.candidates["flags"]
    assert faults(scene, result) == []


def test_a_companion_of_one_per_cent_at_one_and_a_half_fwhm_on_beta_pic(betapic):
    sep_mas = 1.5 * fwhm_mas(betapic)
    result = run(inject(betapic, Planet(sep_mas, 40, 0.01)))
    (source,) = (row for row in result.sources if apart_mas(row, sep_mas, 40) < 10)
    assert source["contrast"] == pytest.approx(0.01, abs=3 * source["contrast_err"])
    assert len(result.candidates) == 2 and all(map(is_clean, result.candidates))


@pytest.mark.parametrize(("radius_fwhm", "preset"), [(1.6, "fast"), (4.5, "deep")])
def test_the_significance_never_falls_as_a_planet_brightens(radius_fwhm, preset):
    field = simulate(Scene(seed=3, frames=16, size_px=51, bands="H2", rotation_deg=60))
    images, radius_px = rsmcli.make_images(field, threads=1), round(radius_fwhm * field.bands[0].fwhm_px)
    settings, pixel = run(field, preset).maps[0].origin.settings, (25 + radius_px, 25)
    heights = []
    for contrast in [*images.error[pixel] * np.array([3, 6, 9, 11, 14, 50]), 1e-2]:
        (sky,) = rsmcli.detect(inject(field, Planet(12.25 * radius_px, 0, contrast)), settings)
        heights.append(sky.snr[pixel])
    assert (np.diff(heights) >= 0).all() and heights[2] > 5


def test_a_pair_too_close_to_tell_apart_is_one_clean_blend_with_both_their_light(small):
    pair = [Planet(300, 90, 2e-3), Planet(300 + 0.5 * fwhm_mas(small), 90, 2e-3)]
    result = run(inject(small, pair))
    (candidate,), (source,) = result.candidates, result.sources
    assert "blend" in candidate["flags"] and is_clean(candidate)
    assert source["contrast"] == pytest.approx(4e-3, rel=0.01)
    assert candidate["sep_mas"] == pytest.approx(source["sep_mas"], abs=0.06)
    assert source["sep_mas"] == pytest.approx(300 + 0.25 * fwhm_mas(small), abs=1)


def test_a_star_outside_the_rings_is_named_and_leaves_no_candidate(small):
    result = run(inject(small, Planet(12.25 * 42, 30, 3e-3)))
    assert len(result.candidates) == 0
    assert any("taken out at 51" in note for note in result.notes)


def test_the_knots_of_one_disc_are_one_structure_and_do_not_lift_the_threshold(small):
    error = np.nanmedian(rsmcli.make_images(small, threads=1).error[40, 55:75])
    result = run(with_sources(small, edge_on(8, 38, 30, lambda radius_px: 5 * error)))
    assert len(result.candidates) > 3 and set(result.candidates["structure"]) == {1}
    assert np.max(result.thresholds["threshold"]) < 10 * np.max(run(small).thresholds["threshold"])


@pytest.mark.slow
def test_a_disc_does_not_flatter_the_curve_or_the_gain_over_pca(small):
    error = np.nanmedian(rsmcli.make_images(small, threads=1).error[40, 55:75])
    with_disc = with_sources(small, edge_on(8, 38, 30, lambda radius_px: 15 * error))
    plain, spoilt = (rsmcli.run(one, "fast", threads=1).contrast for one in (small, with_disc))
    ours, pca = (np.log(spoilt[name] / plain[name]).mean() for name in ("contrast", "contrast_pca_best"))
    assert ours > 0 and pca < ours + 0.1


def test_a_field_of_few_samples_gets_a_threshold_near_a_gaussians():
    field = simulate(Scene(seed=4, frames=12, size_px=33, bands="H2", rotation_deg=90))
    maps = list(rsmcli.detect(inject(field, Planet(130, 70, 3e-3)), rsmcli.Settings.of(["tcov"], inner=5)))
    thresholds = rsmcli.fit_thresholds(maps)
    assert thresholds["n_samples"][0] < 200
    (candidate,) = rsmcli.find_candidates(maps, thresholds)
    assert candidate["fap"] == 1e-10  # as far as it is known
    score = thresholds["threshold"][0]
    assert 4.9 < replace(maps[0], scores=np.full((1, 1), score)).snr.item() < 6


@pytest.mark.parametrize("name", ["Roman 1", "Roman 3", "IFS binary"])
def test_the_known_source_of_a_public_set_is_a_clean_candidate(data, name):
    observation, (_, (known,), allowed) = packed(name), SETS[name]
    clean = [*filter(is_clean, run(observation).candidates)]
    assert any(apart_mas(row, *known) < fwhm_mas(observation) / 3 for row in clean)
    assert len(clean) == 1 + len(allowed)


def test_other_stars_of_the_same_ifs_serve_as_references(data, tmp_path):
    for name in ("other1", "other2"):
        lender = rsmcli.pack(data / "ifs" / "binary" / name, no_rotation=True)
        rsmcli.write_observation(tmp_path / f"{name}.h5", lender)
    with warnings.catch_warnings(record=True, action="always") as said:
        target = rsmcli.add_references(packed("IFS binary"), tmp_path)
    assert len(set(target.bands[0].references.stars)) == 2
    assert not any("another instrument" in str(one.message) for one in said)


def test_a_star_beyond_the_last_ring_stays_when_speckles_beside_it_unsettle_the_fit():
    scene = draw(10047)
    assert faults(scene, run(scene.observation)) == []


# Gaps that a shift has widened; a saturated star in many frames that move.
@pytest.mark.parametrize("seed", [14117, pytest.param(14189, marks=pytest.mark.slow)])
def test_a_scene_with_jitter_is_right(seed):
    scene = draw(seed, "jitter")
    assert faults(scene, run(scene.observation)) == []


@pytest.mark.slow
def test_planets_near_the_star_under_cloud_lie_within_their_errors():
    """Those of the fluxes are up to 9%, which is more than `faults` allows a clear planet to be off."""
    scene = draw(14043, "cloud")
    result = run(scene.observation)
    assert [*map(is_clean, result.candidates)] == [True] * 3
    for _, _, figures in pulls(scene, result):
        assert (np.abs(figures) < [2, 2, 2, 0.1]).all()


@pytest.mark.slow
def test_a_star_beyond_the_field_of_a_cube_is_fitted_in_every_channel():
    scene = draw(14132)
    assert faults(scene, run(scene.observation)) == []
