"""When the machine fails: a clear message or a working run, and nothing lost."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import h5py
import pytest
from astropy.io import fits
from conftest import ROOT

from rsmcli import DataWarning, write_observation
from rsmcli.jit import kernel

RSM = [sys.executable, "-m", "rsmcli"]
PSFSUB = ["psfsub", "observation.h5", "-m", "apca", "--threads", "1"]
SEARCH = ["crossmatch", "map.fits", "--threshold", "thresholds.csv"]


@pytest.fixture(autouse=True)
def files(rsm):
    shutil.copytree(ROOT / "tests" / "formats" / "1", ".", dirs_exist_ok=True)


@pytest.fixture
def as_user():
    """The start of a command line that file permissions bind. Root has to give up its right to pass them."""
    if os.geteuid():
        return []
    words = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
    if not shutil.which("setpriv") or subprocess.run([*words, "true"]).returncode:
        pytest.skip("root cannot give up its rights here")
    return words


def spawn(*words, **options):
    return subprocess.run(words, **{"stderr": subprocess.PIPE, "text": True, "timeout": 120, **options})


def snapshot():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@contextmanager
def room_for(size):
    """A write past this size fails in the kernel, part-way, as it does on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(
    ("words", "name"),
    [
        (["inject", "observation.h5", "--planet", "150,0,1e-4", "-o"], "out.h5"),
        ([*PSFSUB, "-o"], "out.h5"),
        (["rsm", "residuals.h5", "-o"], "out.fits"),
        ([*SEARCH, "-o"], "out.csv"),
        ([*SEARCH, "-o"], "out.fits"),
        ([*SEARCH, "--plot"], "out.png"),
    ],
)
def test_a_full_disk_leaves_the_earlier_file(rsm, words, name):
    rsm(*words, name)
    size, before = Path(name).stat().st_size, snapshot()
    for room in (size // 2, size - 1):
        with room_for(room):
            err = rsm(*words, name, code=1).err
        assert f"{name}: cannot be written" in err and "free some space" in err
        assert snapshot() == before


def test_a_full_scratch_folder_is_named(rsm):
    content = Path("map.fits").read_bytes()
    with room_for(1000):
        assert "$TMPDIR" in rsm("threshold", "-", stdin=content, code=1).err
        assert "$TMPDIR" in rsm("threshold", "map.fits", "--model", "lognormal", code=1).err


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no /dev/full")
def test_a_full_disk_behind_standard_output():
    with Path("/dev/full").open("w") as full:
        result = spawn(*RSM, "info", "sources.csv", stdout=full, env=os.environ | {"PYTHONUNBUFFERED": ""})
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1 and "standard output: cannot be written (no space left" in line


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("simulate -o locked/obs.h5", "the folder is read-only"),
        ("run observation.h5 -o locked", "the folder is read-only"),
        ("simulate -o observation.h5", "the file is read-only"),
        ("info sources.csv", "not readable"),
    ],
)
def test_permissions(as_user, line, cause):
    Path("locked").mkdir(0o555)
    before = snapshot()
    Path("observation.h5").chmod(0o444)
    Path("sources.csv").chmod(0)
    result = spawn(*as_user, *RSM, *line.split())
    Path("sources.csv").chmod(0o644)
    assert result.returncode == 2 and cause in result.stderr.splitlines()[-1]
    assert snapshot() == before


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


def test_a_closed_output_pipe_gets_one_line(closed_pipe):
    result = spawn(*RSM, "info", "sources.csv", stdout=closed_pipe, env=os.environ | {"PYTHONUNBUFFERED": ""})
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1 and "stopped early" in line


def test_the_work_outlives_the_reader_of_its_messages(closed_pipe):
    assert spawn(*RSM, *PSFSUB, "-o", "out.h5", stderr=closed_pipe).returncode == 0
    assert h5py.is_hdf5("out.h5")


@pytest.mark.parametrize(
    ("sent", "code"), [(signal.SIGINT, -signal.SIGINT), (signal.SIGTERM, 128 + signal.SIGTERM)]
)
def test_an_interrupt_in_the_middle_of_a_write(small, sent, code):
    write_observation(Path("obs.h5"), small)
    before = snapshot()
    with subprocess.Popen(
        [*RSM, "psfsub", "obs.h5", "--params", "paper:2", "--threads", "2", "-o", "residuals.h5"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as process:
        while process.poll() is None and not any(Path().glob(".rsm-*/part")):
            time.sleep(0.002)
        process.send_signal(sent)
        err = process.communicate(timeout=120)[1]
    assert process.returncode == code and "Traceback" not in err
    assert ("interrupted" in err) == (sent == signal.SIGINT)
    assert snapshot() == before


def test_an_interrupt_that_lands_in_a_finaliser_is_not_lost():
    program = """
import signal, time, weakref
from rsmcli.cli._signals import stop_on_signals
signal.signal(signal.SIGINT, signal.SIG_DFL)
stop_on_signals()
watcher = weakref.ref(set(), lambda _: signal.raise_signal(signal.SIGINT))
time.sleep(60)
"""
    assert spawn(sys.executable, "-c", program).returncode == -signal.SIGINT


@pytest.mark.parametrize(
    "line",
    [
        "inject observation.h5 --planet 150,0,1e-4 -o ./observation.h5",
        "psfsub observation.h5 -o alias.h5",
        "psfsub observation.h5 --params parameters.toml -o parameters.toml",
        "threshold residuals.h5 map.fits -o map.fits",
        "characterize observation.h5 --candidates candidates.csv --removed observation.h5",
        "characterize observation.h5 --candidates candidates.csv --orbitize new.csv -o new.csv",
        "run observation.h5 -o observation.h5",
        "report . -o sources.csv",
    ],
)
def test_an_output_never_replaces_an_input(rsm, line):
    Path("alias.h5").symlink_to("observation.h5")
    before = snapshot()
    assert line.split()[-1].removeprefix("./") in rsm(*line.split(), code=2).err
    assert snapshot() == before


@pytest.mark.slow
def test_a_home_where_numba_cannot_cache(rsm, as_user):
    shutil.copytree(ROOT / "rsmcli", "home/rsmcli", ignore=shutil.ignore_patterns("__pycache__"))
    for folder in (Path("home"), *Path("home").rglob("*/")):
        folder.chmod(0o555)
    home = str(Path("home").resolve())
    inject = ["inject", "observation.h5", "--planet", "150,0,1e-4"]
    env = {"PYTHONPATH": home, "HOME": home, "PATH": os.environ["PATH"]}
    result = spawn(*as_user, *RSM, *inject, "-o", "out.h5", env=env)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 0 and "NUMBA_CACHE_DIR" in line
    assert Path("out.h5").read_bytes() == rsm(*inject).out


def test_a_cache_folder_that_is_full(monkeypatch, tmp_path):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))
    with room_for(100), pytest.warns(DataWarning, match="NUMBA_CACHE_DIR"):
        assert kernel(lambda x: x + 1)(2) == 3


@pytest.mark.parametrize("name", ["huge.fits", "sparse.fits", "observation.h5"])
def test_an_enormous_cube_is_refused_under_a_memory_cap(name):
    if name == "observation.h5":
        with h5py.File(name, "r+") as file:
            del file["cube"]
            file.create_dataset("cube", (2, 12, 50_000, 50_000), "f4")
        words = ["psfsub", name]
    else:
        sizes = {"SIMPLE": True, "BITPIX": 8, "NAXIS": 3, "NAXIS1": 28_800, "NAXIS2": 28_800, "NAXIS3": 12}
        fits.Header(sizes).tofile(name)
        if name == "sparse.fits":  # as long as it claims, without taking the room
            os.truncate(name, 2880 + 12 * 28_800**2)
        Path("angles.txt").write_text("\n".join(map(str, range(0, 60, 5))))
        words = ["pack", name, "--angles", "angles.txt", "--psf", "map.fits", "--pixel-scale", "12"]
    cap = (2 * 2**30,) * 2
    result = spawn(
        *RSM, *words, "-o", "out.h5", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, cap)
    )
    Path(name).unlink()
    assert result.returncode == 2 and name in result.stderr
    assert ("--crop" if name == "sparse.fits" else "damaged") in result.stderr
