"""Frames of other stars: in the subtractors, the detectors, the nulls and the measurements."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from rsmcli import Planet, Scene, Settings, inject, simulate, write_observation
from rsmcli.contrast.baseline import Pca
from rsmcli.detection.prepared import Prepared
from rsmcli.errors import DataWarning, InputError
from rsmcli.evidence.nulls import Null
from rsmcli.imaging.geometry import radii
from rsmcli.imaging.injection import Source, add_sources
from rsmcli.imaging.lanczos import add_stamps
from rsmcli.imaging.psf import aperture_flux
from rsmcli.references.attaching import Borrowed, with_references
from rsmcli.sources.analysis import Analysis
from rsmcli.subtraction.classical import plain_residual
from rsmcli.subtraction.parameters import Parameters
from rsmcli.subtraction.residuals import subtract_band

RINGS = range(9, 30)


def star(seed, frames=3, rotation_deg=0):
    return simulate(Scene(seed, frames, 65, ("H2",), rotation_deg, optics=7))


@pytest.fixture(scope="module")
def library():
    cubes = [star(seed).bands[0].cube for seed in range(20, 26)]
    return Borrowed(np.concatenate(cubes), tuple(name for name in "ABCDEF" for _ in range(3)))


@pytest.fixture(scope="module")
def still(library):
    """One frame."""
    return with_references(star(1, frames=1), [library])


@pytest.fixture(scope="module")
def turning(library):
    return with_references(star(2, frames=8, rotation_deg=30), [library])


def evidence(observation):
    return Analysis.of(observation, RINGS).images(0)["flat"]


def table(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_a_references_flux_and_sky_do_not_matter(still, library):
    factors, skies = np.random.default_rng(0).uniform((0.01, -500), (30, 500), (18, 2)).T[..., None, None]
    other = with_references(still, [replace(library, cube=library.cube * factors + skies)])
    assert other.bands[0].references.cube == pytest.approx(still.bands[0].references.cube, abs=1)


@pytest.mark.parametrize("frames", [slice(0, 3), slice(4, 5)])
def test_a_references_companion_leaves_no_hole(still, library, frames):
    cube = library.cube.copy()
    add_stamps(cube[frames], 3e-3 * still.bands[0].psf, *np.full((2, len(cube[frames])), 47.0))
    snr = evidence(with_references(still, [replace(library, cube=cube)])).snr
    assert np.nanmax(np.abs(snr)) < 4.5


def test_where_the_only_reference_star_has_a_companion_the_target_is_blank(still, library):
    cube = library.cube[:3].copy()
    add_stamps(cube, 3e-3 * still.bands[0].psf, *np.full((2, 3), 47.0))
    with pytest.warns(DataWarning, match="references of more stars would fill it"):
        blank = with_references(still, [Borrowed(cube, ("A",) * 3)]).bands[0].blank
    assert blank[0, 47, 47]
    assert blank.mean() < 0.2


@pytest.mark.parametrize("library_name", ["both", "stars"])
def test_apca_projects_on_the_library_that_was_asked_for(turning, library_name):
    band, ring = turning.bands[0], (radii(turning.shape) >= 20) & (radii(turning.shape) < 25)
    angles_deg = np.array([0, 0, 0, 0, 0, 90, 90, 90.0])
    parameters = Parameters(components=6, library=library_name)
    (part,) = subtract_band(band, angles_deg, "apca", parameters, range(20, 25))
    planes = [band.references.cube, band.cube[5:]][: 1 + (library_name == "both")]
    modes = np.linalg.svd(np.concatenate(planes)[:, ring].astype(float), full_matrices=False)[2][:6]
    truth = band.cube[0][ring] - modes.T @ (modes @ band.cube[0][ring])
    assert part.pixels.unpack(part.values[:, 0])[ring] == pytest.approx(truth, abs=1e-3 * truth.std())


@pytest.mark.parametrize("technique", ["apca", "nmf", "loci"])
def test_with_no_rotation_a_subtractor_takes_the_star_and_leaves_the_planet(still, technique):
    band, source = still.bands[0], Source(20, 90, 1e-3)
    parameters = Settings.of([technique]).techniques[technique]
    before, after = (
        next(subtract_band(one, still.angles_deg, technique, parameters, RINGS))
        for one in (band, add_sources(band, still.angles_deg, [source]))
    )
    assert before.values.std() < 0.5 * band.cube[0][before.pixels.y, before.pixels.x].std()
    assert 0.5 < (after.values - before.values).max() / (1e-3 * band.psf.max()) < 1.05


@pytest.mark.parametrize("technique", ["fmklip", "fmloci"])
@pytest.mark.parametrize("name", ["still", "turning"])
def test_a_forward_model_is_what_a_faint_planet_leaves(request, name, technique):
    field = request.getfixturevalue(name)
    band, parameters = field.bands[0], Settings.of([technique]).techniques[technique]
    before, after = (
        next(subtract_band(one, field.angles_deg, technique, parameters, range(17, 18)))
        for one in (band, add_sources(band, field.angles_deg, [Source(17, 0, 1e-6)]))
    )
    change = before.pixels.unpack((after.values - before.values).mean(axis=1))[46:53, 29:36]
    ring = before.pixels.rows(17, 18)
    (row,) = np.flatnonzero((before.pixels.y[ring] == 49) & (before.pixels.x[ring] == 32))
    model = before.models[row].mean(axis=0) * 1e-6 * aperture_flux(band.psf, band.fwhm_px)
    assert np.abs(model - change).max() < 0.08 * change.max()


def test_references_deepen_a_sequence_that_hardly_turns(library):
    alone = star(3, frames=8, rotation_deg=2)
    assert np.nanmedian(evidence(alone).error / evidence(with_references(alone, [library])).error) > 2


@pytest.mark.parametrize("count", [3, 18])
def test_no_null_keeps_a_planet_that_does_not_move(library, count):
    """Even one that nobody has found and taken out."""
    planet = Planet(245, 0, (2e-3,))
    field = with_references(
        inject(star(1, frames=1), [planet]), [Borrowed(library.cube[:count], library.stars[:count])]
    )
    prepared = Prepared.of(field, Settings.of(["tcov"]))
    (sky,), (null,) = prepared.maps(["tcov"], [None, Null()])
    assert sky.snr[52, 32] > 5
    assert null.snr[51:54, 31:34].max() < 3
    with pytest.raises(InputError, match=f"one for each of {count // 3} reference star"):
        prepared.maps(["tcov"], [Null(7)])


def test_the_masks_transmission_is_allowed_for_frame_by_frame(turning):
    """The planet crosses an edge, behind which a third of its light is left."""
    band, source = turning.bands[0], Source(20, 90, 5e-4)
    track = np.radians(source.pa_deg - turning.angles_deg)
    y, x = np.indices(turning.shape) - 32
    along = y * np.sin(np.median(track)) + x * np.cos(np.median(track))
    transmission = (2 / 3 + np.tanh(along / 2) / 3).astype(np.float32)
    cube = band.cube.copy()
    for frame, angle in zip(cube, track, strict=True):
        share = 2 / 3 + np.tanh(20 * np.sin(np.median(track) - angle) / 2) / 3
        place = np.array([[32 + 20 * np.cos(angle)], [32 - 20 * np.sin(angle)]])
        add_stamps(frame[None], share * source.contrast * band.psf, *place)
    seen = evidence(replace(turning, bands=(replace(band, cube=cube, transmission=transmission),)))
    assert seen.contrast[32, 12] == pytest.approx(source.contrast, rel=0.05)


def test_the_plain_residual_and_the_yardstick_keep_a_source_that_does_not_move(still):
    band = add_sources(still.bands[0], still.angles_deg, [Source(20, 0, 2e-3)])
    assert plain_residual(band, still.angles_deg)[52, 32] == pytest.approx(2e-3 * band.psf.max(), rel=0.15)
    assert 0.8 < Pca.of(still.bands[0], still.angles_deg, 29).throughput(20, 1e-4, 5) <= 1


def test_run_finds_and_measures_a_planet_in_one_frame_and_gives_limits(rsm, still):
    write_observation("obs.h5", inject(still, [Planet(250, 120, (1e-3,))]))
    rsm("run", "obs.h5", "-o", "out", "--no-contrast")
    (source,) = table("out/sources.csv")
    assert float(source["sep_mas"]) == pytest.approx(250, abs=3)
    assert float(source["contrast"]) == pytest.approx(1e-3, abs=3 * float(source["contrast_err"]))
    rsm(
        "contrast",
        "obs.h5",
        "--threshold",
        "out/thresholds.csv",
        "--separations",
        300,
        "--runs",
        14,
        "-o",
        "c.csv",
    )
    row = table("c.csv")[-1]
    assert 3 < float(row["contrast"]) / np.nanmedian(evidence(still).error[56]) < 12
    assert 0.5 < float(row["contrast_pca_best"]) / float(row["contrast"]) < 5


@pytest.mark.parametrize(
    "command", [["run", "-o", "out"], ["image", "-o", "images.fits"], ["psfsub", "-o", "res.h5"]]
)
def test_with_neither_rotation_nor_references_the_remedy_is_named(rsm, command):
    write_observation("obs.h5", star(1))
    assert "rsm reference" in rsm(*command, "obs.h5", code=2).err
