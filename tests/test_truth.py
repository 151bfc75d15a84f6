"""Planets that we put there, and changes that must not matter."""

from dataclasses import replace

import numpy as np
import pytest

from rsmcli.detection.settings import Settings
from rsmcli.imaging.geometry import to_pixel
from rsmcli.imaging.injection import Planet, inject
from rsmcli.imaging.peaks import best_near, centroid
from rsmcli.imaging.psf import aperture_flux, unit_psf
from rsmcli.imaging.simulation import Scene, simulate
from rsmcli.imaging.vip import vip
from rsmcli.subtraction.registry import SUBTRACTORS
from rsmcli.subtraction.residuals import subtract_band
from rsmcli.workflows.maps import detect

FIVE = "apca-nmf-loci-fmklip-fmloci"
CONTRAST = 6e-5
pytestmark = pytest.mark.filterwarnings("ignore:.*a bright source")  # some of these planets are


def scores(observation, combo="apca-nmf-loci", threads=1, reverse=False):
    (score_map,) = detect(
        observation, Settings.of(combo.split("-"), fm_outer=24), [combo], threads, [reverse]
    )
    return score_map.scores


def miss_px(image, radius_px, pa_deg):
    found = centroid(image, *np.unravel_index(np.nanargmax(image), image.shape), 3.6)
    return np.hypot(*np.subtract(found, to_pixel(image.shape, radius_px, pa_deg)))


def with_band(observation, **changes):
    return replace(observation, bands=(replace(observation.bands[0], **changes),))


@pytest.fixture(scope="module")
def planet(small):
    return inject(small, [Planet(22 * 12.25, 40, (CONTRAST,))])


@pytest.mark.parametrize("pa_deg", [0, 35, 125, 215, 305])
def test_planets_come_back_where_we_and_vip_put_them(small, pa_deg):
    band, ours = small.bands[0], inject(small, [Planet(22 * 12.25, pa_deg, (CONTRAST,))])
    with vip("fm") as module:  # its theta runs from +x, counter-clockwise
        flux, psf = CONTRAST * aperture_flux(band.psf, band.fwhm_px), unit_psf(band.psf, band.fwhm_px)
        cube = module.cube_inject_companions(band.cube, psf, small.angles_deg, flux, [22], theta=pa_deg + 90)
    added = ours.bands[0].cube - band.cube
    assert np.abs(cube - band.cube - added).max() < 0.02 * added.max()
    for observation in (ours, with_band(small, cube=cube.astype(np.float32))):
        assert miss_px(scores(observation), 22, pa_deg) < 1


def test_an_even_oblong_frame_keeps_the_star_on_its_middle_pixel(planet):
    image = scores(with_band(planet, cube=planet.bands[0].cube[:, 4:76, :80].copy()))
    assert image.shape == (72, 80)
    assert miss_px(image, 22, 40) < 1


@pytest.mark.parametrize("turn_deg", [50, 90, 140, 230, 320])  # most put the planet on an axis
def test_a_turned_sky_gives_a_turned_map(small, turn_deg):
    faint = inject(small, [Planet(22 * 12.25, 40, (CONTRAST / 3,))])
    before, after = scores(faint), scores(replace(faint, angles_deg=faint.angles_deg + turn_deg))
    heights = np.log(
        [best_near(before, 22, 40, 3.6), best_near(after, 22, 40 + turn_deg, 3.6)] / np.nanmedian(before)
    )
    assert miss_px(after, 22, 40 + turn_deg) < 1.5
    assert heights[1] == pytest.approx(heights[0], rel=0.2)
    if turn_deg == 90:
        assert np.nanmax(np.abs(np.log10(after / np.rot90(before, -1)))) < 0.3


@pytest.mark.parametrize("factor", [1e-20, 1e20])
def test_the_flux_unit_changes_no_score(planet, factor):
    band = planet.bands[0]
    scaled = with_band(planet, cube=band.cube * np.float32(factor), psf=band.psf * np.float32(factor))
    np.testing.assert_allclose(scores(scaled, FIVE), scores(planet, FIVE), rtol=5e-3)


def test_one_thread_and_two_agree(planet):
    np.testing.assert_array_equal(scores(planet, FIVE, threads=2), scores(planet, FIVE))


def test_reversed_angles_smear_a_planet_out(planet):
    assert np.nanmax(scores(planet, reverse=True)) < 1e-2 * np.nanmax(scores(planet))


def test_reversing_equals_negating(planet):
    with pytest.warns(UserWarning, match="wrong sign"):
        negated = scores(replace(planet, angles_deg=-planet.angles_deg), "apca-loci")
    np.testing.assert_allclose(scores(planet, "apca-loci", reverse=True), negated, rtol=1e-2)


@pytest.mark.parametrize("technique", SUBTRACTORS)
def test_a_few_rings_alone_have_the_same_residuals(small, technique):
    arguments = small.bands[0], small.angles_deg, technique, Settings.of([technique]).techniques[technique]
    (whole,), (part,) = subtract_band(*arguments, range(9, 31)), subtract_band(*arguments, range(19, 22))
    np.testing.assert_allclose(
        part.values[part.pixels.rows(16, 25)],
        whole.values[whole.pixels.rows(16, 25)],
        atol=1e-4 * whole.values.std(),
    )


def test_speckles_are_correlated_in_space_and_drift_in_time():
    cube = simulate(Scene(seed=3, frames=24, size_px=61, bands=("H2",))).bands[0].cube[:, 40:55, 20:40]
    moving = cube - cube.mean(axis=0)
    frames = np.corrcoef(cube.reshape(24, -1))
    assert np.corrcoef(moving[:, 1:].ravel(), moving[:, :-1].ravel())[0, 1] > 0.6
    assert np.diag(frames, 1).mean() > np.diag(frames, 15).mean() > 0.3
