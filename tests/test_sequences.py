"""`run` with its defaults on any sequence: short, small, partly blank, oddly sampled, and real."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from rsmcli import Settings, detect, write_observation
from rsmcli.candidates.flags import doubts
from rsmcli.imaging.geometry import radii, to_pixel
from scenes.drawn import blanked
from scenes.sequences import KINDS, with_planet


def table(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def distance_mas(row, sep_mas, pa_deg):
    ours = to_pixel((0, 0), float(row["sep_mas"]), float(row["pa_deg"]))
    return np.hypot(*np.subtract(ours, to_pixel((0, 0), sep_mas, pa_deg)))


def clean(rows):
    return [row for row in rows if not doubts(row["flags"].split())]


@pytest.mark.parametrize("kind", KINDS)
def test_the_planet_is_found_and_measured(rsm, kind):
    observation, planet = with_planet(kind, 21)
    write_observation(Path("obs.h5"), observation)
    large = kind in ("a FWHM of 12 px", "a planet at 108 px", "patches of bad pixels")
    rsm("run", "obs.h5", "-o", "out", "--no-contrast", *["--preset", "fast"] * large)
    source, *others = table("out/sources.csv")
    assert not clean(others)
    assert distance_mas(source, planet.sep_mas, planet.pa_deg) < 5
    miss = abs(float(source["contrast"]) - planet.contrasts[0])
    assert miss < min(3 * float(source["contrast_err"]), 0.05 * planet.contrasts[0])
    if kind != "patches of bad pixels":
        assert ("near_blank" in source["flags"]) == (kind == "half behind a wedge")
    assert ("is blank" in table("out/notes.csv")[0]["note"]) == (
        kind in ("half behind a wedge", "a half-blank field")
    )


@pytest.mark.slow
def test_kappa_and_b(rsm, kappa_and):
    write_observation(Path("obs.h5"), kappa_and)
    assert "not calibrated" in rsm("run", "obs.h5", "-o", "out", "--no-contrast").err
    first, *others = clean(table("out/candidates.csv"))
    assert distance_mas(first, 911, 50.4) < 25
    assert len(others) <= 1
    assert {row["flux_scale"] for row in table("out/sources.csv")} == {"uncalibrated"}
    assert "not calibrated" in Path("out/report.html").read_text()


def test_what_cannot_run_is_left_out_unless_it_is_asked_for(rsm, small):
    write_observation(Path("obs.h5"), replace(small, angles_deg=small.angles_deg / 50))
    outcome = rsm("run", "obs.h5", "-o", "out", "--no-contrast")
    assert "apca is left out: empty library" in outcome.err
    assert "apca is left out" in Path("out/notes.csv").read_text()
    assert "empty library" in rsm("run", "obs.h5", "-o", "other", "-m", "apca,tcov", code=2).err


def test_a_search_that_ends_inside_the_frames_says_so(rsm, small):
    write_observation(Path("obs.h5"), small)
    assert "the frames go on to 490 mas" in rsm("psfsub", "obs.h5", "-m", "apca", "--outer", 20).err
    assert "go on" not in rsm("psfsub", "obs.h5", "-m", "apca").err


@pytest.mark.parametrize("technique", ["apca", "tcov", "paco"])
def test_blank_pixels_are_not_taken_for_quiet_ones(small, technique):
    """Zeros in a ring's sample would shrink its noise, and lift every score in the half that is left."""
    hidden = np.indices(small.shape)[1] < 40
    (whole,), (half,) = (detect(one, Settings.of([technique])) for one in (small, blanked(small, hidden)))
    assert np.isnan(half.scores[radii(small.shape) > 9]).mean() > np.isnan(whole.scores).mean()
    known = np.isfinite(half.scores)
    for share in (0.5, 0.99):
        ours, theirs = (np.quantile(np.log(one.scores[known]), share) for one in (half, whole))
        assert ours == pytest.approx(theirs, abs=1)


def test_a_half_blank_field_has_the_limits_of_the_half_that_is_there(rsm, small):
    depths = []
    for observation in (small, blanked(small, np.indices(small.shape)[1] < 40)):
        write_observation(Path("obs.h5"), observation)
        rsm("rsm", "-", "-o", "map.fits", stdin=rsm("psfsub", "obs.h5", "-m", "tcov").out)
        rsm("threshold", "map.fits", "--model", "first-fp", "-o", "t.csv")
        rsm("contrast", "obs.h5", "--threshold", "t.csv", "--separations", "400", "--runs", 16, "-o", "c.csv")
        depths.append(float(table("c.csv")[-1]["contrast"]))
    # Half the planets would be lost at any contrast if they went on the blank half too.
    assert 0.8 < depths[1] / depths[0] < 2
