"""What the manual of release 0.2.0 describes goes on working.

`flags.json` and `columns.json` list that release's flags and columns. Never make the two other stored files
again: `observation.h5` is from `rsm simulate --seed 1 --size 51 --frames 36 --rotation 70 --bands H2 --planet
180,60,4e-5`, and `paper.fits` is its map from `rsm run --preset paper`.
"""

import csv
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import typer
from astropy.io import fits
from conftest import ROOT

from rsmcli.cli._main import build

RELEASED = Path(__file__).parent / "released"
FLAGS = json.loads((RELEASED / "flags.json").read_text())
COLUMNS = json.loads((RELEASED / "columns.json").read_text())


def run(folder, *command):
    """Run a user's file in a process of its own, in which `rsm` and `rsmcli` are this checkout's."""
    program = folder / "bin" / "rsm"
    program.parent.mkdir()
    program.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m rsmcli "$@"\n')
    program.chmod(0o755)
    paths = {"PATH": f"{program.parent}{os.pathsep}{os.environ['PATH']}", "PYTHONPATH": str(ROOT)}
    return subprocess.run(command, cwd=folder, env=os.environ | paths, capture_output=True, text=True)


def flags(command):
    """Every spelling of a command's flags. One that takes a value ends with `=`."""
    options = (one for one in command.params if one.param_type_name == "option")
    return {name + ("" if one.is_flag else "=") for one in options for name in one.opts + one.secondary_opts}


def header(path):
    with path.open(encoding="utf-8") as file:
        return next(csv.reader(file))


@pytest.mark.slow
def test_the_shell_script_passes_and_its_tables_keep_their_columns(tmp_path):
    done = run(tmp_path, "bash", RELEASED / "script.sh")
    assert done.returncode == 0, done.stderr
    lost = {name: set(columns.split()) - set(header(tmp_path / name)) for name, columns in COLUMNS.items()}
    assert not {name: columns for name, columns in lost.items() if columns}
    assert {header(tmp_path / name)[-1] for name in COLUMNS} == {"provenance"}


def test_the_python_program_passes(tmp_path):
    done = run(tmp_path, sys.executable, RELEASED / "program.py")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("name", FLAGS)
def test_a_command_keeps_its_flags(name):
    command = typer.main.get_command(build(name)).commands[name]
    assert not set(FLAGS[name].split()) - flags(command)


def test_the_paper_preset_keeps_its_map(rsm):
    rsm("run", RELEASED / "observation.h5", "--preset", "paper", "--no-contrast", "--threads", 1, "-o", "out")
    with fits.open(RELEASED / "paper.fits") as stored, fits.open("out/map.fits") as today:
        assert len(stored) == 3
        for image in stored[1:]:
            mapped = np.isfinite(image.data)
            change = np.log10(today[image.name].data[mapped] / image.data[mapped])
            assert np.abs(change).max() < 0.01, image.name
