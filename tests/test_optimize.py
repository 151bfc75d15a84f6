import json
import tomllib
from dataclasses import replace

import numpy as np
import pytest

from rsmcli.detection.settings import Settings
from rsmcli.errors import DataWarning
from rsmcli.imaging.simulation import Scene, simulate
from rsmcli.io.products.observations import write_observation
from rsmcli.io.products.parameters import read_parameters
from rsmcli.subtraction.registry import SUBTRACTORS
from rsmcli.tuning import bayesian, depth
from rsmcli.tuning import search as tuning
from rsmcli.tuning.planets import PlanetGrid
from rsmcli.workflows.tuning import tune

POOR = {"apca": {"components": 1, "segments": 1, "rotation": 1.0}}


@pytest.fixture(scope="module")
def tiny():
    return simulate(Scene(seed=3, frames=20, size_px=57, bands=("H2",), rotation_deg=70))


@pytest.fixture(autouse=True)
def short_search(monkeypatch):
    monkeypatch.setattr(tuning, "TRIALS_PER_KEY", 4)


def test_a_poor_start_is_improved_and_psfsub_reads_the_result(rsm, tiny, tmp_path):
    write_observation(tmp_path / "obs.h5", tiny)
    (tmp_path / "poor.toml").write_text("[apca]\ncomponents=1\nsegments=1\nrotation=1\n[nmf]\ncomponents=3\n")
    done = rsm("optimize", "obs.h5", "-m", "apca", "--params", "poor.toml", "--threads", 1, "--plot", "p.png")
    document = tomllib.loads(done.out.decode())
    assert document["apca"]["components"] > 1
    assert document["nmf"] == {"components": 3}
    assert json.loads(document["provenance"])["settings"]["gain_mag"]["apca"] > 0.1
    assert "Gain" in done.err and (tmp_path / "p.png").stat().st_size
    rsm("psfsub", "obs.h5", "-m", "apca", "--params", "-", "-o", "res.h5", stdin=done.out)


def test_an_interrupted_search_resumes_to_the_same_file(tiny, tmp_path, monkeypatch):
    start = Settings.of(["apca"], POOR)
    tune(tmp_path / "whole.toml", tiny, start, 5, threads=2)

    def interrupted(items, label, total=None):
        for index, item in enumerate(items):
            if index == 9:
                raise KeyboardInterrupt
            yield item

    with pytest.raises(KeyboardInterrupt):
        tune(tmp_path / "resumed.toml", tiny, start, 5, tmp_path / "kept", progress=interrupted)
    assert not (tmp_path / "resumed.toml").exists()
    tune(tmp_path / "resumed.toml", tiny, start, 5, tmp_path / "kept")
    for module in (bayesian, depth):
        monkeypatch.setattr(module, "subtract_band", None)
    tune(tmp_path / "replayed.toml", tiny, start, 5, tmp_path / "kept")
    assert len({(tmp_path / f"{name}.toml").read_text() for name in ("whole", "resumed", "replayed")}) == 1


def test_failed_trials_are_passed_over(tiny, tmp_path, monkeypatch):
    def solve(task, real=SUBTRACTORS["loci"].solve):
        if task.parameters.rotation > 0.3:
            raise np.linalg.LinAlgError("did not converge")
        return real(task)

    monkeypatch.setitem(SUBTRACTORS, "loci", replace(SUBTRACTORS["loci"], solve=solve))
    with pytest.warns(DataWarning, match="trials failed.*did not converge"):
        result = tune(tmp_path / "p.toml", tiny, Settings.of(["loci"]))
    assert len(result.verdicts["loci"].trials) == 8
    assert read_parameters(tmp_path / "p.toml")["loci"]["rotation"] <= 0.3


def test_a_technique_without_keys_is_not_searched_and_an_unconfirmed_change_is_dropped(
    tiny, tmp_path, monkeypatch
):
    monkeypatch.setitem(SUBTRACTORS, "plain", replace(SUBTRACTORS["apca"], keys=()))
    start = Settings.of(["plain"], {"plain": {"delta": 0.05}})
    monkeypatch.setattr(tuning, "_CONVINCING_MAG", np.inf)
    result = tune(tmp_path / "p.toml", tiny, start)
    assert result.verdicts["plain"].trials == [] and result.verdicts["plain"].proposal
    assert result.settings == start


def test_two_bands_and_forward_models_share_one_set(tmp_path):
    observation = simulate(Scene(seed=4, frames=16, size_px=51, rotation_deg=70))
    start = Settings.of(["loci", "fmklip"], {"fmklip": {"components": 4}}, fm_outer=12)
    result = tune(tmp_path / "p.toml", observation, start)
    assert Settings.of(start.techniques, read_parameters(tmp_path / "p.toml"), fm_outer=12) == result.settings
    assert np.isfinite(result.curves["loci-fmklip"]).all()


def test_the_search_finds_a_known_minimum():
    dimensions = bayesian.space("apca", {"components": 14, "rotation": 0.9}, 100)
    points, losses = [{"components": 14, "rotation": 0.9}], []
    for number in range(20):
        losses.append(np.log(points[-1]["components"] / 6) ** 2 + np.log(points[-1]["rotation"] / 0.2) ** 2)
        points.append(bayesian.propose(dimensions, points, losses, [0, number]))
    assert min(losses) < 0.02
    assert {type(point["components"]) for point in points} == {int}


def test_depth_does_not_depend_on_the_scale_of_the_log_scores(tiny, monkeypatch):
    start = Settings.of(["apca"], {"apca": {"components": 5}})
    field = depth.TrialField(tiny, start, 1)
    layout = PlanetGrid.draw(field.rings, 0.5, 2, tiny.bands[0].fwhm_px, np.random.default_rng(0))
    gauge = depth.Gauge(field, layout, {"H2": np.full(len(layout.radii_px), 1e-4)}, ())
    steps = np.linspace(-3, 2, 8)
    plain, real = gauge.limits(start, "apca", steps), depth.score_images
    monkeypatch.setattr(
        depth, "score_images", lambda *given, **named: {"apca": real(*given, **named)["apca"] ** 3 / 7}
    )
    assert np.ptp(plain) > 0.3
    np.testing.assert_allclose(gauge.limits(start, "apca", steps), plain, atol=1e-6)


def test_depth_does_not_depend_on_the_contrast_that_was_injected(tiny):
    start = Settings.of(["apca"], {"apca": {"components": 5}})
    field = depth.TrialField(tiny, start, 1)
    layout = PlanetGrid.draw(field.rings, 0.5, 4, tiny.bands[0].fwhm_px, np.random.default_rng(0))

    def limits(log_contrasts, steps):
        gauge = depth.Gauge(field, layout, {"H2": np.exp(log_contrasts)}, ())
        return layout.by_radius(gauge.limits(start, "apca", steps)[0])

    rough = np.full(len(layout.radii_px), np.log(5e-5))
    for _ in range(2):
        rough = limits(rough, np.linspace(-2, 1, 6))
    faint, bright = (limits(rough + shift, depth.NEAR_STEPS) for shift in (-0.2, 0.2))
    assert abs(np.mean(bright - faint)) < 0.15


def test_thresholds_match_an_exponential_tail():
    noise = np.random.default_rng(0).exponential(size=(2, 100_000)) * [[1], [3]] - 20
    np.testing.assert_allclose(
        depth.log_thresholds(noise) + 20, -np.log(depth.FAP) * np.array([1, 3]), rtol=0.03
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [(("-m", "acpa"), "did you mean"), (("-m", "nmf", "--params", "paper:4"), "lower `components`")],
)
def test_bad_settings_are_refused(rsm, tiny, tmp_path, flags, message):
    write_observation(tmp_path / "obs.h5", tiny)
    assert message in rsm("optimize", "obs.h5", *flags, "-o", "p.toml", code=2).err
    assert not (tmp_path / "p.toml").exists()
