"""Contrast curves from the error image, against planets that go through the whole pipeline."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.special import ndtri

from rsmcli.contrast.baseline import Pca
from rsmcli.contrast.error_curves import least_contrasts
from rsmcli.detection.injections import Probe
from rsmcli.detection.noise_level import aperture_sums
from rsmcli.detection.scores import from_scores
from rsmcli.detection.settings import Settings
from rsmcli.filters.evidence import Evidence
from rsmcli.imaging.geometry import rings, to_pixel
from rsmcli.imaging.injection import Planet, Source, add_sources, inject
from rsmcli.imaging.lanczos import derotate
from rsmcli.imaging.peaks import best_near
from rsmcli.imaging.psf import aperture_flux
from rsmcli.imaging.simulation import Scene, simulate
from rsmcli.recipe import PRESETS
from rsmcli.workflows import thresholds
from rsmcli.workflows.contrast import CurveRequest, measure_contrast
from rsmcli.workflows.maps import detect, prepare
from rsmcli.workflows.run import Mapped

FAST = PRESETS["fast"]


@pytest.fixture(scope="module")
def field():
    """Two bands, their prepared frames, and their thresholds."""
    observation = simulate(Scene(31, 24, 71))
    made = Mapped.of(observation, FAST.fitted(observation))
    sampled = thresholds.sample(one for maps in (made.maps, *made.nulls) for one in maps)
    return observation, made.prepared, thresholds.fit("1", sampled, "tail", FAST.fap).thresholds


def test_in_gaussian_noise_the_limits_are_those_of_the_textbook():
    noise = gaussian_filter(np.random.default_rng(0).normal(size=(301, 301)), 1.2)
    evidence, (radii_px, pa_deg) = Evidence.from_snr(noise / noise.std(), 1e6), np.mgrid[40:140:10, :360]
    limits = least_contrasts(
        evidence, 5 - evidence.snr, *to_pixel((301, 301), radii_px.ravel(), pa_deg.ravel()), 3.6
    )
    # The best pixel near the planet serves, which gains a few tenths of a σ.
    textbook = (5 + ndtri([0.5, 0.95])) * 1e-6
    assert np.quantile(limits, [0.5, 0.95]) / textbook == pytest.approx([0.97, 0.97], abs=0.03)


@pytest.mark.parametrize("techniques", [["tcov"], ["apca", "fmklip", "tcov", "paco"]])
def test_a_test_planet_stands_as_high_as_in_the_whole_pipeline(small, techniques):
    settings, planet = (
        Settings.of(techniques),
        Source(14, 70, 2.5e-5),
    )  # near the threshold, where they are used
    probe = Probe.of(prepare(small, settings), ["-".join(techniques)], ())
    (ours,) = probe.images([[planet]]).values()
    (whole,) = detect(inject(small, [Planet(14 * 12.25, 70, (planet.contrast,))]), settings, probe.combos)
    heights = [best_near(snr, 14, 70, 3.6) for snr in (from_scores(ours), whole.snr)]
    assert heights[0] == pytest.approx(heights[1], rel=0.07) and heights[1] > 3


def test_planets_on_the_joint_curve_stand_at_the_threshold(field):
    observation, prepared, fitted = field
    rows = measure_contrast(observation, fitted, CurveRequest((0.5, 0.95), (270,)), prepared=prepared)
    half, most = (row["contrast"] for row in rows if (row["band"], row["combo"]) == ("H2+H3", "adopted"))
    curve, heights = fitted.curves["H2+H3", "tcov"], []
    for pa_deg in range(0, 360, 60):
        *_, joint = detect(inject(observation, [Planet(270, pa_deg, (half,))]), fitted.settings)
        heights.append(
            np.log(best_near(joint.scores / curve.image(observation.shape), 270 / 12.25, pa_deg, 3.6))
        )
    assert abs(np.mean(heights) / 1.38) < 0.9  # in σ; six planets tell it to 0.4
    assert 1.15 < most / half < 1.9


def test_a_curve_is_the_same_from_the_frames_alone_and_on_two_threads(field):
    observation, prepared, fitted = field
    request = CurveRequest(separations_mas=(150, 350))
    whole = measure_contrast(observation, fitted, request, prepared=prepared)
    again = measure_contrast(observation, fitted, request, threads=2)
    assert [row["contrast"] for row in again] == [row["contrast"] for row in whole]
    assert all(row["converged"] for row in whole)


@pytest.mark.parametrize("rank", [1, 5])
def test_pcas_throughput_is_that_of_a_plain_svd(small, rank):
    band, radius_px, contrast = small.bands[0], 20.0, 3e-5
    pixels = rings(small.shape, 0, 35)

    def flux(sources, pa_deg):
        frames = add_sources(band, small.angles_deg, sources).cube.astype(float)
        flat = frames.reshape(len(frames), -1)
        modes = np.linalg.svd(flat, full_matrices=False)[2][:rank]
        residuals = (flat - flat @ modes.T @ modes).reshape(frames.shape)
        image = np.nan_to_num(pixels.unpack(np.median(derotate(residuals, small.angles_deg, pixels), axis=1)))
        return aperture_sums(image, radius_px, np.array(pa_deg), band.fwhm_px).item()

    gained = [flux([Source(radius_px, pa, contrast)], pa) - flux([], pa) for pa in range(0, 360, 15)]
    ours = Pca.of(band, small.angles_deg, 39).throughput(radius_px, contrast, rank)
    assert ours == pytest.approx(np.mean(gained) / contrast / aperture_flux(band.psf, band.fwhm_px), rel=0.07)


def test_a_later_step_takes_the_strengths_from_the_checkpoints(small, tmp_path):
    settings = Settings.of(["apca", "tcov"])
    first, later = (prepare(small, settings, 1, tmp_path) for _ in range(2))
    assert first.known_responses is None and later.known_responses.keys() > {"tcov", "chain"}
    np.testing.assert_array_equal(*(one.maps(["apca-tcov"])[0][0].scores for one in (first, later)))
    assert prepare(inject(small, [Planet(200, 70, (1e-5,))]), settings, 1, tmp_path).known_responses is None
