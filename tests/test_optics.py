"""The outside simulator obeys optics."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from rsmcli.imaging.geometry import radii
from scenes import optics as _optics
from scenes.optics import DIAMETER, MAS, PIXEL_SCALE_MAS, Night, observe, outside_fields

NIGHT = Night(seed=1, frames=12, size_px=61, wavelengths_um=(1.593, 2.11), rotation_deg=30)
WAVELENGTH = 1.593e-6
STAR = NIGHT.size_px // 2
RADII = radii((NIGHT.size_px, NIGHT.size_px))
SPECKLES = (RADII > 14) & (RADII < 29)


@pytest.fixture(scope="module", autouse=True)
def cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_optics, "CACHE", tmp_path_factory.mktemp("optics"))
        yield


@pytest.fixture(scope="module")
def optics():
    return _optics._instrument(64, NIGHT.size_px)


@pytest.fixture(scope="module")
def observation():
    return observe(NIGHT)


def likeness(one, other):
    """The correlation of two images' speckles, without their halos."""
    fine = [(image - ndimage.gaussian_filter(image, 3))[SPECKLES] for image in (one, other)]
    return np.corrcoef(*fine)[0, 1]


def test_a_source_off_the_axis_appears_in_its_place_with_the_psfs_flux(optics):
    source = optics.tilted(optics.pupil, (20 - 12j) * PIXEL_SCALE_MAS, WAVELENGTH)
    image = optics.occulted(source, WAVELENGTH)
    assert np.unravel_index(image.argmax(), image.shape) == (STAR - 12, STAR + 20)
    assert image.max() == pytest.approx(optics.unocculted(optics.pupil, WAVELENGTH).max(), rel=0.03)


def test_the_mask_hides_a_star_on_the_axis(optics):
    assert optics.occulted(optics.pupil, WAVELENGTH).max() < 3e-3


def test_a_ripple_makes_two_speckles_of_the_known_contrast(optics):
    phase, offset_px = 0.1, 24
    ripple = phase * np.cos(2 * np.pi * offset_px * PIXEL_SCALE_MAS * MAS * optics.grid.x / WAVELENGTH)
    pair = [optics.occulted(optics.pupil * np.exp(sign * 1j * ripple), WAVELENGTH) for sign in (1, -1)]
    added = np.mean(pair, axis=0) - optics.occulted(optics.pupil, WAVELENGTH)
    assert added[STAR, [STAR - offset_px, STAR + offset_px]] == pytest.approx((phase / 2) ** 2, rel=0.05)


@pytest.mark.parametrize("samples", [64, 160])
def test_a_ripple_outside_the_pupil_turns_into_amplitude_as_talbot_found(samples):
    optics, surface = _optics._instrument(samples, NIGHT.size_px), _optics._SURFACES[-1]
    frequency, phase = 8 / (samples * optics.grid.delta[0]), 0.01
    ripple = phase * np.cos(2 * np.pi * frequency * optics.grid.x)
    field = optics.field({surface: ripple * WAVELENGTH / (2 * np.pi)}, WAVELENGTH)
    lit = optics.pupil > 0.1
    share = np.sin(np.pi * WAVELENGTH * 1e3 * surface.distance_km * frequency**2)
    assert np.std(abs(field[lit]) / optics.pupil[lit]) == pytest.approx(abs(share) * ripple.std(), rel=0.02)


def test_the_halo_is_the_mean_of_many_states_of_the_air(optics):
    air, rng = _optics._Weather(0.8, 6, 0.5, 1), np.random.default_rng(1)
    spectrum = air.spectrum(*optics.frequencies)
    phases = (2 * np.pi / WAVELENGTH * optics.screen(spectrum, rng) for _ in range(100))
    mean = np.mean([optics.occulted(optics.pupil * phase, WAVELENGTH) for phase in phases], axis=0)
    assert optics.halo(air, WAVELENGTH)[SPECKLES].mean() == pytest.approx(mean[SPECKLES].mean(), rel=0.1)


def test_the_psf_is_as_wide_as_diffraction_makes_it(observation):
    for band in observation.bands:
        resolution_px = 1e-6 * band.wavelength_um / DIAMETER / MAS / PIXEL_SCALE_MAS
        assert 1 < band.fwhm_px / resolution_px < 1.15
        assert 3e-5 < band.cube[:, SPECKLES].mean() / band.psf.max() < 5e-4


def test_speckles_move_out_with_wavelength_but_not_exactly(observation):
    short, long = (band.cube.mean(axis=0) for band in observation.bands)
    scale = NIGHT.wavelengths_um[0] / NIGHT.wavelengths_um[1]
    stretched = ndimage.affine_transform(short, np.diag([scale, scale]), STAR * (1 - scale))
    assert likeness(short, long) < 0.2
    assert 0.5 < likeness(stretched, long) < 0.95


def test_speckles_drift_and_do_not_turn_with_the_sky(observation):
    cube = observation.bands[0].cube
    assert np.ptp(observation.angles_deg) == pytest.approx(NIGHT.rotation_deg)
    assert 0.8 < likeness(cube[0], cube[-1]) < likeness(cube[0], cube[1]) < 0.999


def test_a_night_is_the_same_from_the_cache_and_afresh_and_the_next_is_another(observation):
    same, following = outside_fields(NIGHT, 2)
    assert same.digest == observation.digest
    assert np.array_equal(_optics._propagate(NIGHT)["cubes"][1], observation.bands[1].cube)
    assert following.digest == observe(replace(NIGHT, seed=2)).digest
    assert likeness(following.bands[0].cube[0], observation.bands[0].cube[0]) < 0.5
