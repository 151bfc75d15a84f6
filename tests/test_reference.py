"""Against PyRSM's results on β Pic."""

import numpy as np
import pytest

from rsmcli.detection.settings import Settings
from rsmcli.imaging.geometry import to_pixel
from rsmcli.workflows.maps import detect
from scenes.oracles import forward_model_against_injection
from scenes.pyrsm import PLAIN_MAPS, Reference


@pytest.fixture(scope="module")
def reference(data, betapic):
    return Reference(data, betapic)


@pytest.mark.parametrize("name", PLAIN_MAPS)
def test_its_residuals_give_its_maps(reference, name):
    assert reference.worst_error_on_its_residuals(name) < 1e-3


@pytest.mark.parametrize(("technique", "least"), [("apca", 0.99), ("loci", 0.99), ("nmf", 0.97)])
def test_residuals_correlate(reference, technique, least):
    assert reference.residual_correlation(technique) >= least


def test_three_technique_map_from_raw_frames(reference):
    assert reference.map_agreement("apca-nmf-loci_FR_gaussian")[0] >= 0.97


@pytest.mark.parametrize("technique", ["fmklip", "fmloci"])
def test_forward_model_maps(reference, technique):
    correlation, difference = reference.map_agreement(f"{technique}_FR_gaussian")
    assert correlation >= 0.95
    assert difference < 0.4


@pytest.mark.parametrize("technique", ["fmklip", "fmloci"])
def test_a_forward_model_alone_finds_beta_pic_b(betapic, technique):
    with pytest.warns(UserWarning, match="bright source at 45. mas"):
        (score_map,) = detect(betapic, Settings.of([technique]), [technique])
    best = np.unravel_index(np.nanargmax(score_map.scores), betapic.shape)
    assert np.hypot(*np.subtract(best, to_pixel(betapic.shape, 452 / 27.19, 211.2))) < 2


@pytest.mark.parametrize("technique", ["fmklip", "fmloci"])
@pytest.mark.parametrize("ring", [10, 20, 30])
@pytest.mark.parametrize("name", ["betapic", "small"])
def test_forward_models_match_an_injection(request, name, ring, technique):
    observation, settings = request.getfixturevalue(name), Settings.of([technique])
    correlation, amplitude = forward_model_against_injection(
        observation, technique, settings, ring, [70, 320]
    )
    assert correlation >= 0.95
    assert amplitude == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize("technique", ["fmklip", "fmloci"])
def test_forward_models_with_reversed_angles(small, technique):
    agreement = forward_model_against_injection(
        small, technique, Settings.of([technique]), 14, [200], reverse=True
    )
    assert agreement == pytest.approx((1, 1), abs=0.05)
