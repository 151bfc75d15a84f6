"""The examples, run on small fields. test_cluster.py has examples/f150, and test_survey_workers.py slurm."""

import csv
import io
import shutil
import subprocess

import numpy as np
import pytest
from conftest import ROOT
from surveys import ENVIRONMENT, METHOD, RINGS, InProcess, has_the_planet, make_archive, rows

from rsmcli import Planet, Scene, read_maps, simulate, write_observation
from rsmcli.surveys import drive

EXAMPLES = ROOT / "examples"
PSFSUB = ["-m", "apca", "--remove-bright"]
PAPER = ["RSM=", "MODEL=lognormal"]
needs_make = pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")


def call(folder, *command):
    done = subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def make(folder, example, *variables):
    """Make it, and see that nothing is then left to make."""
    for flag in ("-j2", "--question"):
        call(folder, "make", flag, "-f", EXAMPLES / example / "Makefile", *variables)


@pytest.mark.slow
def test_the_pipeline(tmp_path):
    make_archive(tmp_path / "obs", ["a.h5"])
    table = call(tmp_path, EXAMPLES / "pipeline" / "search.sh", "obs/a.h5", *PSFSUB, *RINGS)
    assert has_the_planet(next(csv.DictReader(io.StringIO(table))))


@pytest.mark.slow
@needs_make
def test_the_makefile_for_a_target(tmp_path):
    make_archive(tmp_path / "obs", ["a.h5"])
    make(tmp_path, "target", "OBS=obs/a.h5", *PAPER, f"PSFSUB={' '.join(PSFSUB)} --outer 28")
    assert has_the_planet(rows(tmp_path / "out" / "sources.csv")[0])
    assert any(row["contrast"] for row in rows(tmp_path / "out" / "contrast.csv"))
    assert (tmp_path / "out" / "report.html").exists()


@pytest.mark.slow
@needs_make
def test_the_makefile_for_a_survey_gives_what_survey_gives(rsm, monkeypatch, tmp_path):
    make_archive(tmp_path / "obs", ["a.h5", "b.h5"])
    (tmp_path / "hosts.csv").write_text("star,parallax_mas\n<script>,20\n")
    make(
        tmp_path, "survey", "DATA=obs", "HOSTS=hosts.csv", "SELECT=--min-frames 20", "CONTRAST=no",
        "CLUSTER=-k 1 --not-center '<script>'", "TUNED=apca", f"PSFSUB={' '.join(PSFSUB)}",
        f"RINGS={' '.join(RINGS)}", *PAPER,
    )  # fmt: skip
    monkeypatch.setattr(drive, "Workers", InProcess)
    rsm("survey", "obs", "-o", "one", *METHOD, "-k", 1, "--no-contrast", "--hosts", "hosts.csv")
    assert has_the_planet(rows(tmp_path / "out" / "candidates.csv")[0])
    for name in ("thresholds.csv", "candidates.csv", "vetting.csv"):
        assert rows(tmp_path / "out" / name) == rows(tmp_path / "one" / name)


@pytest.mark.slow
@needs_make
def test_the_defaults_of_the_makefiles_are_the_deep_preset(rsm, monkeypatch, tmp_path):
    (tmp_path / "obs").mkdir()
    for seed in (1, 2):
        night = simulate(Scene(seed, 40, 61, star=f"star{seed}"), Planet(250, 40, 3e-5))
        write_observation(tmp_path / "obs" / f"{seed}.h5", night)
    make(tmp_path, "survey", "DATA=obs", "CONTRAST=no", "CLUSTER=-k 1", "PARAMS=paper:2")
    monkeypatch.setattr(drive, "Workers", InProcess)
    rsm("survey", "obs", "-o", "one", "-k", 1, "--params", "paper:2", "--no-contrast")
    for name in ("thresholds.csv", "candidates.csv"):
        assert rows(tmp_path / "out" / name) == rows(tmp_path / "one" / name) != []
    call(tmp_path, "make", "-f", EXAMPLES / "target" / "Makefile", "OBS=obs/1.h5", "OUT=own", "own/map.fits")
    pairs = zip(
        *(read_maps(tmp_path / out / "map.fits") for out in ("own", "one/star1_2020-01-01")), strict=True
    )
    for own, surveyed in pairs:
        np.testing.assert_array_equal(own.scores, surveyed.scores)
