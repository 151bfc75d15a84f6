"""What `rsm run` keeps: the user's files, every warning, and each candidate's flags."""

import errno
import fcntl
import os
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
from pages import table_rows
from surveys import contents, has_the_planet, observe, rows

from rsmcli import write_observation
from rsmcli.cli._main import main
from rsmcli.io.provenance import record
from rsmcli.io.tables.table import read_table, table_of, write_table
from rsmcli.workflows import run

QUICK = ["--preset", "fast", "--model", "first-fp", "--no-contrast"]
STORED = Path(__file__).parent / "formats" / "1"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """obs.h5, with a planet and a warning from `pack`, and its run in out/."""
    folder = tmp_path_factory.mktemp("run")
    history = ({"step": "pack", "warnings": ["the PSF is <clipped>"]},)
    write_observation(folder / "obs.h5", replace(observe("HD 1", 0.6, 3, True), history=history))
    (folder / "mask.csv").write_text("sep_mas,pa_deg\n190,60\n")
    flags = ["--preset", "fast", "--model", "first-fp", "--fap", 1e-5, "--mask", folder / "mask.csv"]
    flags += ["--completeness", "0.5,0.9", "--north-error", 2, "--flux-error", 0.2, "--outer", 22]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(run, "CurveRequest", partial(run.CurveRequest, separations_mas=(150, 240), runs=16))
        assert main([*map(str, ["run", folder / "obs.h5", "-o", folder / "out", *flags])]) == 0
    return folder


@pytest.fixture
def again(made, rsm, tmp_path, monkeypatch):
    """Run again, in a copy of that folder. The slow page is left blank."""
    shutil.copytree(made, tmp_path, dirs_exist_ok=True)
    monkeypatch.setattr(run, "write_report", lambda folder, path, *_: path.write_text("page"))
    return lambda folder="out", code=0: (
        rsm("run", "obs.h5", "-o", folder, *QUICK, "--outer", 22, code=code).err
    )


def test_the_options_of_the_single_steps_reach_it(made):
    # Unmasked, the planet would be the first false positive, and so be lost.
    source = rows(made / "out" / "sources.csv")[0]
    assert has_the_planet(source) and float(source["pa_deg_err"]) == pytest.approx(2, rel=0.05)
    assert float(source["contrast_err"]) == pytest.approx(0.2 * float(source["contrast"]), rel=0.05)
    assert {row["completeness"] for row in rows(made / "out" / "contrast.csv")} == {"0.5", "0.9"}


def test_every_warning_is_in_the_notes_and_at_the_top_of_the_page(made):
    notes, page = ((made / "out" / name).read_text() for name in ("notes.csv", "report.html"))
    top = page.split('id="warnings"')[1].split("</ul>")[0]
    assert "the PSF is <clipped>" in notes and "the PSF is &lt;clipped&gt;" in top
    assert "--fap has no effect" in notes and "<li>--fap has no effect" in top
    assert "leave out the pixel scale (--scale-error) and the star&#39;s position (--center-error)." in page
    assert "Median gain over PCA at its best rank" in page


def test_a_rerun_removes_its_own_stale_files_and_no_other(again):
    Path("out/vetting.csv").write_text("mine")
    again()
    assert not Path("out/contrast.csv").exists() and Path("out/vetting.csv").read_text() == "mine"
    shutil.copy(STORED / "contrast.csv", "out")  # as if by `rsm contrast -o out/contrast.csv`
    assert "did not write it" in again(code=2)


@pytest.mark.parametrize("name", ["contrast.csv", "sources.csv", "notes.csv", "map.fits", "report.html"])
def test_a_users_file_is_never_replaced(again, name):
    Path("new").mkdir()
    for folder in ("new", "out"):
        with Path(folder, name).open("a") as file:
            file.write("star,remark\nHD 1,cloudy\n")
        if name != "report.html" or folder == "new":  # `rsm report` may make a run's page again
            before = contents(folder)
            assert name in again(folder, code=2) and contents(folder) == before


@pytest.mark.parametrize("stage", ["_searched", "_sources", "write_report"])
def test_a_second_job_in_the_folder_is_refused(again, rsm, monkeypatch, stage):
    write_observation(Path("other.h5"), observe("HD 2", 0.6, 3))
    real, refusals = getattr(run, stage), []

    def meanwhile(*arguments):
        monkeypatch.setattr(run, stage, real)
        refusals.append(rsm("run", "other.h5", "-o", "new", *QUICK, code=2).err)
        refusals.append(rsm("survey", ".", "-o", "new", code=2).err)
        return real(*arguments)

    monkeypatch.setattr(run, stage, meanwhile)
    again("new")
    assert f"at work in this folder (process {os.getpid()}" in refusals[0] and "another folder" in refusals[1]
    assert "HD_1" in Path("new/notes.csv").read_text()
    again("new")


def test_it_prints_its_own_candidates_though_another_job_has_taken_the_folder(again, rsm, monkeypatch):
    def overtaken(*arguments, real=run.run, **named):
        made = real(*arguments, **named)
        shutil.copy(STORED / "candidates.csv", "out")
        return made

    monkeypatch.setattr(run, "run", overtaken)
    said = rsm("run", "obs.h5", "-o", "out", *QUICK, "--mask", "mask.csv").err
    assert f"{float(rows('out/candidates.csv')[0]['sep_mas']):.0f} mas, PA" not in said and "mas, PA" in said


def test_without_locks_it_warns_and_goes_on(again, monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", flock)
    assert "cannot lock files" in again()


def test_results_on_no_list_are_the_users(again):
    Path("out/.run.json").unlink()
    assert "did not write it" in again(code=2)


def test_a_flagged_source_is_never_featured(again, rsm):
    (planet,) = (row for row in read_table(Path("out/candidates.csv")).plain_rows if has_the_planet(row))
    loud = planet | {"score": 1.0, "threshold": 1e-9, "sep_mas": 250.0}
    listed = [loud | {"candidate": 8, "flags": "extended"}, loud | {"candidate": 9, "flags": "artefact"}]
    Path("out/contrast.csv").unlink()
    table = table_of("candidates", planet, [*listed, planet])
    write_table(Path("out/candidates.csv"), table, record("candidates", {}, ""))
    page = rsm("report", "out", "-o", "-").out.decode()
    card = page.split('id="found"')[1].split("</section>")[0]
    assert "1 possible companion" in card and "flagged: <b>2</b>" in card
    assert [row["Verdict"].split()[0] for row in table_rows(page, "object-table")] == [
        "not",
        "flagged",
        "flagged",
    ]
    assert "artefact of" not in page
    Path("out/vetting.csv").write_text(
        f"obs_id,candidate,sep_mas,pa_deg,object_flags\n{planet['obs_id']},{planet['candidate']},190,60,extended\n"
    )
    page = rsm("report", "out", "-o", "-").out.decode()
    assert "No possible companion" in page and "extended at another epoch" in page


@pytest.mark.parametrize(
    ("line", "idle"),
    [
        ("threshold out/map.fits --model first-fp --fap 1e-6", "--fap"),
        ("threshold out/map.fits --model lognormal --observation obs.h5 --seed 1", "--observation --seed"),
        ("threshold out/map.fits --model lognormal --fap 1e-5", ""),
        ("crossmatch out/map.fits --threshold out/thresholds.csv --observation obs.h5", "--observation"),
        ("psfsub obs.h5 -m tcov --outer 12 --params paper:1 --fm-outer 20 -o r.h5", "--params --fm-outer"),
        ("link out/sources.csv --host-mass 2", "--host-mass"),
    ],
)
def test_an_option_with_no_effect_says_so(again, rsm, line, idle):
    said = rsm(*line.split()).err.splitlines()
    assert [line.split()[1] for line in said if "has no effect" in line] == idle.split()


def test_the_same_frames_under_another_date_are_not_another_epoch(again, rsm):
    for name, command in (("sources", "link"), ("candidates", "summarize"), ("contrast", "summarize")):
        text = Path(f"out/{name}.csv").read_text()
        Path("copy.csv").write_text(text.replace("2020-01-01", "2022-01-01"))
        assert "has the same frames as" in rsm(command, f"out/{name}.csv", "copy.csv", code=2).err


def test_masses_and_sensitivity_come_and_go_with_the_model(again, rsm, monkeypatch):
    limits = read_table(Path("out/contrast.csv"))
    monkeypatch.setattr(run, "_limits", lambda *_: limits)
    Path("model.csv").write_text("age_myr,mass_mjup,mag_h2\n10,1,20\n10,4,15\n10,16,11\n10,64,7\n")
    Path("hosts.csv").write_text("star,parallax_mas,age_myr,mag_h2\nHD 1,100,10,3.5\n")
    line = ["run", "obs.h5", "-o", "out", *QUICK[:-1], "--outer", 22, "--isochrones", "model.csv"]
    assert "need both" in rsm(*line, code=2).err
    rsm(*line, "--hosts", "hosts.csv")
    assert float(rows("out/sources.csv")[0]["mass_mjup"]) == pytest.approx(16, rel=0.05)
    assert any(row["mass_mjup"] for row in rows("out/contrast.csv"))
    assert {row["star"] for row in rows("out/sensitivity.csv")} == {"HD 1"}
    again()
    assert not Path("out/sensitivity.csv").exists()
    Path("out/sensitivity.csv").write_text("mine")
    assert "did not write it" in rsm(*line, "--hosts", "hosts.csv", code=2).err
    assert Path("out/sensitivity.csv").read_text() == "mine"
