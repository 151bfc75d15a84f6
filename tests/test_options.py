"""An option is declared once, for the command, the function, the survey and the messages."""

import ast
import inspect
import re
import shutil
import subprocess
import sys

import pytest
import typer
from conftest import ROOT

import rsmcli
from rsmcli.cli._main import build
from rsmcli.options import common
from rsmcli.options.declaring import Step, in_python
from rsmcli.options.observing import Packing
from rsmcli.options.searching import Searching

COMMANDS = typer.main.get_command(build()).commands
# Each front end is given the new option, and its workflow says what arrived.
TRIAL = """
import rsmcli, rsmcli.workflows.run, rsmcli.surveys.drive, rsmcli.io.products.observations
from rsmcli.cli._main import main

def arrived(first, folder, chosen, *others, **named):
    print(chosen.search.halo_px)
    raise KeyboardInterrupt

rsmcli.workflows.run.run = rsmcli.surveys.drive.survey = arrived
rsmcli.io.products.observations.read_observation = str
main(["run", "obs.h5", "-o", "out", "--halo", "1"])
main(["survey", "archive", "-o", "out", "--halo", "2"])
frames = rsmcli.Observation.__new__(rsmcli.Observation)
for call in (lambda: rsmcli.run(frames, halo_px=3), lambda: rsmcli.survey("archive", "out", halo_px=4)):
    try:
        call()
    except KeyboardInterrupt:
        pass
main(["run", "--help"])
print(rsmcli.run.__doc__)
"""


def test_one_new_line_gives_an_option_to_every_front_end(tmp_path):
    shutil.copytree(ROOT / "rsmcli", tmp_path / "rsmcli")
    declarations = tmp_path / "rsmcli" / "options" / "searching.py"
    line = '    halo_px = number(7.0, "PX", "The width of the halo.", flag="--halo")\n'
    declarations.write_text(declarations.read_text().replace("    preset = ", line + "    preset = "))
    shown = subprocess.run([sys.executable, "-c", TRIAL], cwd=tmp_path, capture_output=True, text=True)
    assert shown.stdout.split()[:4] == ["1.0", "2.0", "3.0", "4.0"], shown.stderr
    assert re.search(r"--halo PX +The width of the halo. Default: 7.0.", shown.stdout)
    assert "halo_px\n    The width of the halo." in shown.stdout


def test_run_and_survey_have_every_option_of_a_search():
    for name in ("run", "survey"):
        flags = {flag for one in COMMANDS[name].params for flag in one.opts}
        assert {re.split("[ /]", one.flag)[0] for one in Searching.declared()} <= flags
        assert {one.name for one in Searching.declared()} <= {
            *inspect.signature(getattr(rsmcli, name)).parameters
        }


@pytest.mark.parametrize(
    ("named", "typed", "called"),
    [
        (lambda: Packing.fwhm_px, "--fwhm", "`fwhm_px`"),
        (lambda: Packing.crop_px(...), "--crop PX", "`crop_px`"),
        (lambda: Packing.center_xy(70.0, 3.5), "--center 70 3.5", "`center_xy=(70, 3.5)`"),
        (lambda: Packing.clean, "--no-clean", "`clean=False`"),
        (lambda: Searching.model("f1"), "--model f1", "`model='f1'`"),
        (lambda: Searching.columns({"K1": "Ks"}), "--column K1=Ks", "`columns={'K1': 'Ks'}`"),
        (lambda: common.PACK(Packing.date), "`rsm pack --date`", "`from_arrays(date=...)`"),
    ],
)
def test_a_message_names_an_option_as_its_reader_would_give_it(named, typed, called):
    assert f"{named()}" == typed
    with in_python():
        assert f"{named()}" == called


def test_every_step_that_a_message_can_name_exists():
    for step in (one for one in vars(common).values() if isinstance(one, Step)):
        assert step.command.split()[0] in COMMANDS
        assert hasattr(rsmcli, step.function) or hasattr(rsmcli.Observation, step.function)


def test_no_message_below_the_command_line_spells_a_flag_that_python_has():
    commands_only = "--planet", "--covariance", "--by", "--pupil", "--sparta-line", "--assign", "--resources"
    for path in ROOT.glob("rsmcli/*/**/*.py"):
        if re.search(r"/(cli|options)/|summarize\.py", path.relative_to(ROOT).as_posix()):
            continue
        tree = ast.parse(path.read_text())
        docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        for node in set(ast.walk(tree)) - docstrings:
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                assert {*re.findall(r"(?<![\w-])--[a-z][a-z-]+", node.value)} <= {*commands_only}, path
