"""Discs, bright binaries and slips of the hand, each put into frames whose truth we know."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from rsmcli import Planet, Scene, inject, simulate
from rsmcli.detection.settings import Settings
from rsmcli.errors import DataWarning
from rsmcli.imaging.injection import Source
from rsmcli.sources.analysis import Analysis
from rsmcli.sources.flags import extended_pixels
from rsmcli.workflows.data_checks import check_data, warn_if_off_centre
from rsmcli.workflows.maps import prepare
from scenes.discs import edge_on, with_sources

RINGS = range(9, 40)


@pytest.fixture(scope="module")
def error(small):
    """A point source's 1σ contrast, by radius."""
    image = Analysis.of(small, RINGS).images(0)["flat"].error
    return lambda radius_px: np.interp(radius_px, RINGS, image[40, 49:80])


def at(mask, source):
    return mask[tuple(np.rint(source.pixel(mask.shape)).astype(int))]


def test_a_disc_is_extended_and_the_planet_beside_it_is_not(small, error):
    planet = Source(28, 75, 15 * error(28))
    disc = edge_on(6, 38, 30, lambda radius_px: 5 * error(radius_px))
    analysis = Analysis.of(with_sources(small, [*disc, planet]), RINGS)
    extended = extended_pixels(analysis)
    knots = [one for one in analysis.parts() if one.within(0).distance_px(planet) > 2]
    assert len(knots) >= 2
    assert all(at(extended, one) for one in knots)
    assert not at(extended, planet)


@pytest.mark.parametrize("turn_deg", [180, 130])
def test_two_pairs_are_the_ends_of_a_belt_only_if_they_face_each_other(small, error, turn_deg):
    ends = [
        Source(radius_px, pa_deg, sigmas * error(radius_px))
        for radius_px, sigmas in ((32, 40), (27, 12))
        for pa_deg in (30, 30 + turn_deg)
    ]
    extended = extended_pixels(Analysis.of(with_sources(small, ends), RINGS))
    assert [at(extended, one) for one in ends] == [turn_deg == 180] * 4


@pytest.mark.parametrize("sigmas", [8, 1000])
def test_a_lone_planet_is_not_extended(small, error, sigmas):
    planet = Source(21, 200, sigmas * error(21))
    assert not at(extended_pixels(Analysis.of(with_sources(small, [planet]), RINGS)), planet)


def test_angles_of_the_wrong_sign_are_named_and_right_ones_are_not(small, error):
    true = with_sources(small, [Source(25, 100, 15 * error(25))])
    with warnings.catch_warnings(action="error"):
        check_data(Analysis.of(true, RINGS))
    with pytest.warns(DataWarning, match="wrong sign.*30. mas, PA 100°.*--flip-angles"):
        check_data(Analysis.of(replace(true, angles_deg=-true.angles_deg), RINGS))


def test_a_pair_of_opposite_speckles_is_no_sign_of_wrong_angles():
    field = simulate(Scene(7, 24, 71, rotation_deg=60))
    with warnings.catch_warnings(action="error"):
        check_data(Analysis.of(field, range(9, 35)))


def test_a_star_off_centre_is_named_and_a_centred_one_is_not(small):
    with warnings.catch_warnings(action="error"):
        warn_if_off_centre(small)
    band = replace(small.bands[0], cube=ndimage.shift(small.bands[0].cube, (0, 0, 1), mode="nearest"))
    with pytest.warns(DataWarning, match=r"\+(0\.9|1\.[01]) px in x and [+-]0\.[01] px in y.*--center"):
        warn_if_off_centre(replace(small, bands=(band,)))


def test_maps_that_keep_a_binary_name_what_it_hides_and_trust_nothing_else(small, error):
    binary, hidden = Source(20, 40, 3e-2), Source(30, 200, 12 * error(30))
    scene = inject(
        small, [Planet(12.25 * one.radius_px, one.pa_deg, (one.contrast,)) for one in (binary, hidden)]
    )
    with pytest.warns(DataWarning, match="bright source at 245 mas, PA 40°.*sources at 3[67]. mas, PA 200°"):
        spoiled = prepare(scene, Settings.of(["apca"])).origin.spoiled.mask(small.shape)
    assert not at(spoiled, binary)
    assert not at(spoiled, hidden)
    assert all(at(spoiled, Source(20, 40 + turn, 0)) for turn in (-40, -13, 13, 40))
