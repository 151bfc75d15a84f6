"""Work that is left out, or done in less memory, and that must not change a result."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

import rsmcli
from rsmcli.detection.feasibility import MAX_FRAMES
from rsmcli.detection.relative_responses import _last_helps
from rsmcli.imaging.medians import median, median_filtered
from rsmcli.workflows.cleaning import ready


@pytest.mark.parametrize("shape", [(1, 4), (6, 7), (7, 6)])
def test_medians_are_those_of_numpy_and_scipy(shape):
    values = np.random.default_rng(0).normal(size=shape)
    for axis in (0, 1):
        np.testing.assert_allclose(median(values, axis), np.median(values, axis))
    np.testing.assert_array_equal(median_filtered(values, 3), ndimage.median_filter(values, 3))


def test_a_part_is_run_only_where_it_raises_the_snr():
    """Beside a part of response 1, one of r and correlation ρ gives √(1 + (r − ρ)² / (1 − ρ²)), if r > ρ."""
    rho, response = np.transpose([(0, 0.1), (0, 0.3), (0.8, 0.5), (0.8, 0.82), (0.8, 1.1)])
    correlations = np.array([[[1, one], [one, 1]] for one in rho])
    helps = _last_helps(correlations, np.column_stack([np.ones(5), response]))
    assert helps.tolist() == [False, True, False, False, True]


def test_frames_that_are_cleaned_in_place_come_out_the_same():
    spoilt = rsmcli.simulate(rsmcli.Scene(3, 12, 51, "H2", hot_pixels=1e-3, jitter_px=0.5))
    before = spoilt.bands[0].cube.copy()
    with pytest.warns(rsmcli.DataWarning, match="never been cleaned"):
        copied = ready(spoilt)
        np.testing.assert_array_equal(spoilt.bands[0].cube, before)
        own = ready(spoilt, in_place=True)
    np.testing.assert_array_equal(own.bands[0].cube, copied.bands[0].cube)
    assert own.digest == copied.digest


def test_fast_measures_a_planet_in_more_frames_than_the_chain_takes():
    short, repeats = rsmcli.simulate(rsmcli.Scene(4, 41, 41, "H2", 60)), MAX_FRAMES // 40
    cube = short.bands[0].cube.repeat(repeats, axis=0)
    cube += np.random.default_rng(0).normal(0, 50, cube.shape)
    long = replace(
        short,
        bands=(replace(short.bands[0], cube=cube),),
        angles_deg=np.linspace(*short.angles_deg[[0, -1]], len(cube)),
    )
    long = rsmcli.inject(long, rsmcli.Planet(160, 70, 1e-3))
    with pytest.raises(rsmcli.InputError, match=r"4100 frames are over the limit.*fast"):
        rsmcli.run(long, contrast=False)
    source = rsmcli.run(long, "fast", contrast=False).sources[0]
    assert (source["sep_mas"], source["pa_deg"]) == pytest.approx((160, 70), abs=2)
    assert source["contrast"] == pytest.approx(1e-3, rel=0.05)
