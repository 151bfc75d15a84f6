"""Channels in one covariance: against plain algebra, and planets of known spectra."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from rsmcli import Planet, Scene, Settings, inject, simulate, write_observation
from rsmcli.detection.images import Images
from rsmcli.detection.prepared import Prepared
from rsmcli.errors import DataWarning
from rsmcli.evidence.combination import best_snr
from rsmcli.evidence.nulls import Null
from rsmcli.evidence.spectra import Spectrum
from rsmcli.filters.annuli import Annulus
from rsmcli.filters.covariance import CovarianceSamples, Factored
from rsmcli.filters.planes import Grid
from rsmcli.filters.scaling import shrunk, speckle_scales
from rsmcli.filters.tcov import whiten
from rsmcli.imaging.bins import wavelengths_um
from rsmcli.imaging.geometry import radii
from rsmcli.imaging.injection import Source, Spectral
from rsmcli.io.products.maps import read_maps
from rsmcli.references.attaching import Borrowed, with_references
from rsmcli.sources.analysis import Analysis
from rsmcli.sources.measure import measure_sources
from rsmcli.workflows.maps import prepare

RINGS = range(9, 30)
TOGETHER = Settings.of(["tcov"], joint_bands=True, joint_channels=True)


def cube(seed=1, frames=8, rotation_deg=40, optics=None):
    return simulate(Scene(seed, frames, 65, rotation_deg=rotation_deg, channels=6, optics=optics))


@pytest.fixture(scope="module")
def turning():
    return cube()


@pytest.fixture(scope="module")
def still():
    return cube(2, frames=4, rotation_deg=0, optics=3)


def with_planet(observation, contrast, spectrum="flat"):
    """On pixel (50, 32)."""
    contrasts = contrast * Spectrum(spectrum).at(wavelengths_um(observation))
    return inject(observation, [Planet(18 * 12.25, 0, tuple(contrasts))]), contrasts


def table(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_shrinking_moves_a_spot_and_keeps_its_height():
    y, x = np.mgrid[-40:40, -40:41]
    spot = np.exp(-((y - 15) ** 2 + (x + 21) ** 2) / 18).astype(np.float32)
    small = np.exp(-((1.5 * y - 15) ** 2 + (1.5 * x + 21) ** 2) / 18)[20:61, 20:61]
    assert shrunk(spot, 1.5, (20, 20)) == pytest.approx(small, abs=2e-3)


def test_the_speckles_correct_wrong_wavelengths():
    turning = simulate(Scene(1, 1, 151, channels=6))
    true = wavelengths_um(turning)
    wrong = true * (1 + 0.005 * np.array([1, -1, 1, 0, -1, 1]))
    bands = [replace(band, wavelength_um=um) for band, um in zip(turning.bands, wrong, strict=True)]
    assert speckle_scales(bands) == pytest.approx(speckle_scales(turning.bands), rel=3e-4)
    assert (
        np.log(speckle_scales(bands) / true).std() < 0.002
    )  # the speckles themselves differ by half of that


def test_a_bright_companion_does_not_pull_the_speckles_scales():
    field = inject(simulate(Scene(2, 4, 61, bands=("H2", "H3"))), [Planet(220, 70, (1e-2,))])
    true = wavelengths_um(field)
    assert speckle_scales(field.bands) == pytest.approx(true / true[0], abs=1e-3)


def test_the_factored_inverse_is_that_of_a_kronecker_product():
    rng = np.random.default_rng(0)
    frames, channels = rng.normal(size=(4, 4)) + 2 * np.eye(4), rng.normal(size=(3, 3)) + 2 * np.eye(3)
    root = np.kron(frames, channels)
    values, ones = (root @ rng.normal(size=(12, 40_000))).astype(np.float32), np.ones(40_000, np.float32)
    grid = Grid.of((field := simulate(Scene(1, 4, 41, channels=3))).bands, field.angles_deg, 20)
    samples = CovarianceSamples(values, Annulus(5, slice(None), 0 * ones, ones, slice(None), ones), 1, 1)
    inverse = Factored.of(grid, samples, 1e-9, 0) @ np.eye(12, dtype=np.float32)
    assert root.T @ inverse @ root == pytest.approx(np.eye(12), abs=0.05)


@pytest.mark.parametrize("count", [1, 6])
def test_fishers_matrix_is_what_the_filter_gives_each_channel(turning, count):
    """One is summed band by band of frequencies; the other goes through the whole filter, and is read."""
    filtered, place = whiten(Grid.of(turning.bands[:count], turning.angles_deg, 30)), np.array([16 + 0j])
    plain = {key: replace(one, throughput=1.0) for key, one in filtered.covariances.items()}
    ours = replace(filtered, covariances=plain).information(place, np.ones((1, 1)))[0, :, 0]
    exact = np.hstack([filtered.response(Spectral(16, 0, one), place) for one in np.eye(count)])
    assert np.abs(ours - exact).max() < 0.05 * exact.max()


def test_channels_together_go_deeper_and_their_error_is_true(turning):
    apart, together = (Images(Analysis.of(turning, RINGS, spectra)).all for spectra in (None, ()))
    near = np.abs(radii(turning.shape) - 18) < 4
    error = np.median(together[2].pixels[near])
    assert np.median(apart[2].pixels[near]) > 2 * error
    assert 0.85 < np.nanstd(together[0].pixels) < 1.15
    after = Images(Analysis.of(with_planet(turning, 20 * error)[0], RINGS, ())).all
    assert (after[1].pixels - together[1].pixels)[50, 32] == pytest.approx(20 * error, rel=0.15)


def test_many_spectra_of_noise_stand_hardly_higher_than_one():
    noise = np.random.default_rng(0).normal(size=(40, 200_000))
    best = best_snr({str(number): one for number, one in enumerate(noise)}, ["0"])
    assert np.mean(best > 3.5) < 1.5 * np.mean(noise > 3.5)


@pytest.mark.parametrize(
    ("name", "contrast", "spectrum"), [("turning", 2e-5, "methane"), ("still", 2e-2, "red")]
)
def test_a_spectrum_comes_back_within_its_covariance(request, name, contrast, spectrum):
    field, truth = with_planet(request.getfixturevalue(name), contrast, spectrum)
    (found,) = measure_sources(Analysis.of(field, RINGS, ()), [Source(18.4, 1.5, 0)])
    miss = np.array([one.source.contrast for one in found.measurements]) - truth
    assert miss @ np.linalg.solve(found.covariance, miss) < 25
    assert np.abs(miss).max() < 0.1 * truth.max()
    first = found.measurements[0]
    assert abs(first.source.radius_px - 18) < 4 * first.radial_err_px < 0.5


def test_with_no_rotation_the_null_keeps_no_planet(still):
    (sky,), (null,) = Prepared.of(with_planet(still, 1e-4)[0], TOGETHER).maps(["tcov"], [None, Null()])
    assert sky.snr[50, 32] > 8
    assert np.nanmax(null.snr[47:54, 29:36]) < sky.snr[50, 32] / 3


def test_references_deepen_the_channels(still):
    others = [cube(seed, 2, 0, optics=3) for seed in (5, 6, 7)]
    lent = [
        Borrowed(np.concatenate([one.bands[n].cube for one in others]), tuple("AABBCC")) for n in range(6)
    ]

    def error(field):
        return np.nanmedian(Analysis.of(field, RINGS, ()).images(-1)["flat"].error)

    assert error(still) > 1.3 * error(with_references(still, lent))


def test_without_wavelengths_the_bands_are_added_and_that_is_said(turning):
    bands = tuple(replace(band, wavelength_um=np.nan) for band in turning.bands[:2])
    with pytest.warns(DataWarning, match="--wavelengths.*only added up"):
        assert prepare(replace(turning, bands=bands), TOGETHER).analysis.views.channels is None


def test_run_on_a_cube_names_the_spectrum_of_its_curve(rsm, turning):
    field, truth = with_planet(turning, 1e-5, "methane")
    write_observation("obs.h5", field)
    Path("t.csv").write_text(
        "wavelength_um,contrast\n"
        + "".join(f"{b.wavelength_um},{c}\n" for b, c in zip(field.bands, truth, strict=True))
    )
    rsm("run", "obs.h5", "-o", "out", "--preset", "fast", "--no-contrast", "--spectrum", "t.csv")
    assert table("out/candidates.csv")[0]["spectrum"] == "t"
    rows = [row for row in table("out/sources.csv") if row["candidate"] == "1"]
    assert [float(row["wavelength_um"]) for row in rows] == pytest.approx(wavelengths_um(field))
    assert len({row["sep_mas"] for row in rows}) == 1
    contrasts, errors = np.array([(row["contrast"], row["contrast_err"]) for row in rows], float).T
    assert (np.abs(contrasts - truth) < 3.5 * errors).all()
    rsm(
        "contrast",
        "obs.h5",
        "--threshold",
        "out/thresholds.csv",
        "--separations",
        250,
        "-o",
        "c.csv",
    )
    *bins, joint = (row for row in table("c.csv") if row["combo"] == "adopted")
    assert (joint["spectrum"], joint["band"], len(bins)) == ("t", "B1-B2+B3-B4+B5-B6", 3)
    assert 1e-7 < float(joint["contrast"]) < 5e-6
    assert "runs from 1 to 1.3" in refusal(rsm, "wavelength_um,contrast\n1,1\n1.3,2\n")


def refusal(rsm, text):
    Path("short.csv").write_text(text)
    return rsm("image", "obs.h5", "--spectrum", "short.csv", "-o", "images.fits", code=2).err


def test_limits_use_the_channels_together_only_if_the_maps_did(rsm, turning):
    write_observation("obs.h5", turning)
    for flags, n_maps in (((), 7), (("--joint-bands",), 4)):
        rsm(
            "rsm",
            "-",
            "--joint-bands",
            "-o",
            "map.fits",
            stdin=rsm("psfsub", "obs.h5", "-m", "tcov", *flags).out,
        )
        maps = read_maps(Path("map.fits"))
        assert len(maps) == n_maps
        assert (maps[0].origin.settings.spectra_for(turning) is not None) == bool(flags)


def test_run_finds_a_planet_by_channels_alone(rsm, still):
    write_observation("obs.h5", with_planet(still, 3e-4)[0])
    assert "nothing turns" in rsm("run", "obs.h5", "-o", "out", "--no-contrast", "--fap", 1e-4).err
    assert float(table("out/sources.csv")[0]["sep_mas"]) == pytest.approx(220.5, abs=4)


def test_a_planet_on_the_last_ring_is_one_source_of_its_own_contrast():
    field = inject(simulate(Scene(20601, 24, 61)), [Planet(29.3 * 12.25, 70, (1e-4,))])
    (source,) = Analysis.of(field, range(9, 30), ()).parts()
    assert source.contrasts == pytest.approx([1e-4] * 2, rel=0.05)


def test_a_fit_beside_a_blank_does_not_run_away():
    field = inject(simulate(Scene(20601, 32, 81)), [Planet(29 * 12.25, 70, (1e-5,))])
    (y, x), toward = np.indices((81, 81)) - 40, np.radians(70 - field.angles_deg.mean())
    blank = np.tile(y * np.cos(toward) - x * np.sin(toward) > 27, (32, 1, 1))
    field = replace(field, bands=tuple(replace(b, cube=b.cube * ~blank, blank=blank) for b in field.bands))
    sources = Analysis.of(field, range(9, 40), ()).parts()
    assert sources[0].within(0).distance_px(Source(29, 70, 0)) < 2
    assert np.abs([one.contrasts for one in sources]).max() < 3e-5


def test_a_fit_that_ends_just_inside_the_first_ring_has_errors():
    field = inject(simulate(Scene(22249, 20, 61, rotation_deg=120)), [Planet(8.7 * 12.25, 21.5, (5e-3,))])
    (found,) = measure_sources(Analysis.of(field, range(9, 30), ()), [Source(10, 20.4, np.nan)])
    for one in found.measurements:
        assert one.source.contrast == pytest.approx(5e-3, rel=0.02) and one.contrast_err > 0


@pytest.mark.parametrize("order", [(1, 0), (2, 0, 1), (3, 5, 0, 4, 1, 2)])
def test_the_order_of_the_channels_changes_no_result(order):
    rising = with_planet(simulate(Scene(1, 8, 65, rotation_deg=40, channels=len(order))), 2e-4)[0]
    blank = np.tile(np.indices((65, 65))[1] > 58, (8, 1, 1))  # in the reddest channel alone
    red = replace(rising.bands[-1], cube=rising.bands[-1].cube * ~blank, blank=blank)
    rising = replace(rising, bands=(*rising.bands[:-1], red))
    mixed = replace(rising, bands=tuple(rising.bands[number] for number in order))
    right, found = (Analysis.of(one, RINGS, ()) for one in (rising, mixed))
    np.testing.assert_allclose(
        *(one.significance(-1)["flat"].snr for one in (found, right)), atol=0.1
    )  # rounding alone moves it by 0.03
    assert found.parts()[0].contrasts == pytest.approx(right.parts()[0].contrasts[[*order]], rel=1e-3)


def test_a_planet_behind_a_mask_comes_back_whole_from_the_channels_together(turning):
    passed = np.clip(radii(turning.shape) / 30, 0, 1).astype(np.float32)
    masked = replace(turning, bands=tuple(replace(band, transmission=passed) for band in turning.bands))
    scene = inject(masked, [Planet(15 * 12.25, 40, (3e-3,))])
    (source,) = Analysis.of(scene, range(8, 25), ()).sources
    assert source.point.contrasts == pytest.approx(3e-3, rel=0.02)
