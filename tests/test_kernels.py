"""The fast kernels against their slow twins."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter, map_coordinates

from rsmcli.chain.likelihood import likelihood_ratios
from rsmcli.chain.markov import chain_scores
from rsmcli.detection.combinations import choose_combinations
from rsmcli.detection.settings import Settings
from rsmcli.filters.annuli import Annuli, mix_planes
from rsmcli.filters.matched import _summed
from rsmcli.filters.planes import Grid
from rsmcli.imaging.bilinear import along_tracks
from rsmcli.imaging.blurring import blurred
from rsmcli.imaging.geometry import radii, rings, to_pixel, to_polar
from rsmcli.imaging.lanczos import add_stamps, derotate, interpolate
from rsmcli.imaging.simulation import Scene, simulate
from rsmcli.subtraction.registry import SUBTRACTORS
from rsmcli.subtraction.residuals import subtract_band
from rsmcli.subtraction.subtractor import Task
from scenes import oracles
from scenes.oracles import zone_error

shapes = st.tuples(st.integers(20, 60), st.integers(20, 60))


@pytest.mark.parametrize("technique", ["apca", "loci", "fmklip", "fmloci"])
@pytest.mark.parametrize("inner", [10, 25])
def test_zones_match_an_svd_of_each_library(small, technique, inner):
    shuffle = np.random.default_rng(0).permutation(len(small.angles_deg))
    band = replace(small.bands[0], cube=small.bands[0].cube[shuffle])
    assert (
        zone_error(replace(small, bands=(band,), angles_deg=small.angles_deg[shuffle]), technique, inner)
        < 1e-3
    )


@pytest.mark.parametrize("technique", ["apca", "loci"])
def test_long_sequences_stay_near_the_exact_solution(technique):
    observation = simulate(Scene(seed=2, frames=200, size_px=61, bands=("H2",)))
    assert zone_error(observation, technique, 15, [0, 77, 150]) < 0.1


def test_nmf_fits_as_well_as_scikit_learn(small):
    from sklearn.decomposition import non_negative_factorization

    band = replace(small.bands[0], cube=small.bands[0].cube[:, 20:61, 20:61].copy())
    parameters = Settings.of(["nmf"], {"nmf": {"components": 5}}).techniques["nmf"]
    ours = SUBTRACTORS["nmf"].solve(Task(band, small.angles_deg, parameters, rings((41, 41), 0, 20), 1)).cube
    lifted = band.cube.reshape(len(ours), -1).astype(float) + abs(band.cube.min())
    warnings.simplefilter("ignore")  # it is still creeping down after 5,000 iterations
    weights, images, _ = non_negative_factorization(
        lifted, n_components=5, init="nndsvd", max_iter=5000, random_state=0
    )
    assert np.linalg.norm(ours) < 1.03 * np.linalg.norm(lifted - weights @ images)


@pytest.mark.parametrize("variance", ["ST", "FR", "SM"])
@pytest.mark.parametrize("distribution", ["gaussian", "laplace", "auto"])
@pytest.mark.parametrize(("ring", "crop"), [(9, 7), (22, 3)])
def test_likelihood_ratio(small, variance, distribution, ring, crop):
    settings = Settings.of(
        ["apca"], {"apca": {"variance": variance, "distribution": distribution, "crop": crop}}
    )
    parameters = settings.techniques["apca"]
    (residuals,) = subtract_band(
        small.bands[0], small.angles_deg, "apca", parameters, settings.rings(small.shape)
    )
    pixels = residuals.pixels
    ours, cube = likelihood_ratios(residuals, ring, parameters), pixels.unpack(residuals.values)
    for pixel in np.linspace(0, len(ours) - 1, 7).astype(int):
        row, frame = pixels.starts[ring] + pixel, pixel % ours.shape[1]
        slow = oracles.likelihood_ratio(cube, residuals.psf, pixels.y[row], pixels.x[row], frame, parameters)
        assert ours[pixel, frame] == pytest.approx(slow, rel=1e-4)


@given(
    st.integers(3, 12),
    st.integers(2, 9),
    st.integers(1, 3),
    st.sampled_from(["forward", "forward-backward"]),
    st.booleans(),
)
def test_chain(n_pixels, n_frames, n_techniques, estimator, closed):
    rng = np.random.default_rng([n_pixels, n_frames])
    ratios = list(rng.lognormal(-0.1, 0.5, (n_techniques, n_pixels, n_frames)).astype(np.float32))
    slow = oracles.chain(ratios, estimator, 1 + closed)
    assert chain_scores(ratios, estimator, closed=closed) == pytest.approx(slow, rel=1e-5)


def test_a_closed_ring_has_no_seam():
    ratios = np.random.default_rng(0).lognormal(-0.05, 0.2, (40, 30)).astype(np.float32)
    assert np.roll(chain_scores([ratios]), 14) == pytest.approx(
        chain_scores([np.roll(ratios, 14, axis=0)]), rel=1e-5
    )


def test_scores_rank_both_ends():
    faint, fainter, bright, brighter = (
        chain_scores([np.full((30, 50), q, np.float32)])[0] for q in (1e-3, 1e-4, 1e3, 1e4)
    )
    assert 0 < fainter < faint < 1e-9
    assert 0.999 < bright < brighter < 1


def test_there_are_28_combinations():
    assert len(choose_combinations(["all"], ["apca", "nmf", "loci", "fmklip", "fmloci"])) == 28
    assert choose_combinations([], ["loci", "apca"]) == ("apca-loci",)


@given(shapes, st.floats(0.5, 30), st.floats(0.001, 359.999))
def test_polar_round_trip(shape, radius_px, pa_deg):
    assert to_polar(shape, *to_pixel(shape, radius_px, pa_deg)) == pytest.approx(
        (radius_px, pa_deg), abs=1e-6
    )


@given(shapes, st.integers(0, 8), st.integers(1, 30))
def test_rings_hold_each_pixel_once(shape, inner, width):
    pixels, distance = rings(shape, inner, inner + width), radii(shape)
    assert ((pixels.row >= 0) == ((distance >= inner) & (distance < inner + width))).all()
    assert (pixels.row[pixels.y, pixels.x] == np.arange(len(pixels))).all()


@given(shapes, st.floats(-400, 400), st.floats(0, 360))
def test_derotation_adds_the_angle_to_the_position_angle(shape, angle_deg, pa_deg):
    def blob(at_deg):
        y, x = to_pixel(shape, 3.0, at_deg)
        return np.exp(-((np.arange(shape[0])[:, None] - y) ** 2 + (np.arange(shape[1]) - x) ** 2) / 6)

    pixels = rings(shape, 0, 6)
    turned = derotate(blob(pa_deg)[None], np.array([angle_deg]), pixels)
    assert turned == pytest.approx(pixels.pack(blob(pa_deg + angle_deg)[None]), abs=0.01)


@given(st.floats(-6, 26), st.floats(-6, 20))
def test_a_stamp_is_added_as_plain_interpolation_would(y, x):
    stamp = np.random.default_rng(0).random((9, 9)).astype(np.float32)
    add_stamps(cube := np.zeros((1, 21, 15), np.float32), stamp, np.array([y]), np.array([x]))
    rows, columns = np.indices((21, 15))
    inside = (np.abs(rows - round(y)) <= 4) & (np.abs(columns - round(x)) <= 4)
    np.testing.assert_allclose(cube[0], inside * interpolate(stamp, rows - y + 4, columns - x + 4), atol=5e-3)


@given(shapes, st.floats(0.3, 3))
def test_the_blur_is_scipys(shape, sigma_px):
    cube = np.random.default_rng(0).normal(size=(2, *shape)).astype(np.float32)
    np.testing.assert_allclose(
        blurred(cube, sigma_px), gaussian_filter(cube, (0, sigma_px, sigma_px)), atol=1e-5
    )


@given(shapes, st.floats(-400, 400))
def test_a_smooth_image_is_read_along_tracks_as_scipy_reads_it(shape, angle_deg):
    rng = np.random.default_rng(0)
    image, (radius_px, pa_deg) = rng.normal(size=shape), rng.uniform(0, [[40], [360]], (2, 50))
    ours = along_tracks(image, np.array([angle_deg]), *to_pixel((0, 0), radius_px, pa_deg))[:, 0]
    theirs = map_coordinates(
        image, to_pixel(shape, radius_px, pa_deg - angle_deg), order=1, mode="grid-constant"
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize("threads", [1, 2])
def test_annuli_are_mixed_as_a_plain_weighted_sum(small, threads):
    planes, rng = Grid.of(small.bands, small.angles_deg, 35).planes(), np.random.default_rng(0)
    annuli = Annuli.of(planes.grid, radii(planes.usable.shape), planes.usable)
    values = annuli.arranged(planes.values[:, 0])
    np.testing.assert_array_equal(annuli.restored(values, planes.usable.shape), planes.values[:, 0])
    matrices = rng.normal(size=(len(annuli.by_number), *[len(values)] * 2)).astype(np.float32)
    plain, shares = np.zeros(values.shape), np.zeros(values.shape[1])
    for number, annulus in annuli.by_number.items():
        plain[:, annulus.pixels] += annulus.share * (matrices[number] @ values[:, annulus.pixels])
        shares[annulus.pixels] += annulus.share
    mix_planes(values, annuli, dict(enumerate(matrices)), threads)
    np.testing.assert_allclose(shares, 1, atol=1e-6)
    np.testing.assert_allclose(values, plain, atol=1e-5 * np.abs(plain).max())


def test_the_kernel_of_a_is_plain_interpolation():
    rng, radii, turns = np.random.default_rng(0), np.array([8.0, 6.5]), np.linspace(0, 3, 7)
    couplings, overlaps = rng.normal(size=(3, 4, 7, 4)).astype(np.float32), rng.normal(size=(3, 20))
    lags = np.abs(radii[:, None] * np.exp(1j * turns)[:, None, None] - radii)
    between = (0.7 * couplings[:, 1] + 0.3 * couplings[:, 2]).reshape(3, 7, 2, 2)
    plain = sum(one * np.interp(lags, np.arange(20), own) for one, own in zip(between, overlaps, strict=True))
    ours = _summed(couplings, overlaps, np.full((2, 2), 1.3), radii, np.cos(turns))
    np.testing.assert_allclose(ours, plain.sum(axis=0), atol=1e-5)
