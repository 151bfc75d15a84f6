import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score, silhouette_score
from test_select import F150, parse, table

from rsmcli.io.inputs.samples import read_sample
from rsmcli.io.products.observations import write_observation
from rsmcli.io.tables.table import read_table
from rsmcli.sample import paper
from rsmcli.sample.clustering import cluster_rows, feature_matrix
from rsmcli.sample.k_means import k_means, silhouette
from rsmcli.sample.rows import FEATURES

ROWS = read_sample(F150).rows
LABELS = read_table(F150.with_name("paper_clusters.csv")).numbers("cluster")
# Two groups of three; b and e are the middles.
GROUPS = [
    {"obs_id": name, "path": f"{name}.h5", "star": f"HD {name}", "wind_speed_ms": wind}
    for name, wind in zip("abcdef", (1, 2, 3.5, 12, 13, 14.5), strict=True)
]
needs_make = pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")


def make(*arguments):
    return subprocess.run(["make", "-s", *arguments], capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("seed", range(3))
def test_six_clusters_are_the_papers(seed):
    assert adjusted_rand_score(LABELS, cluster_rows(ROWS, 6, seed).labels) >= 0.8


def test_the_stored_centroids_are_those_of_the_papers_table():
    values = feature_matrix(ROWS, FEATURES, "")
    np.testing.assert_allclose(paper.SPREAD, values.std(axis=0), rtol=1e-4)
    np.testing.assert_allclose(
        paper.CENTROIDS, [values[n == LABELS].mean(axis=0) for n in range(1, 7)], rtol=1e-4
    )
    assert np.mean(paper.paper_clusters(ROWS) == LABELS) >= 0.99


def test_one_row_can_be_assigned(rsm):
    [row] = parse(rsm("cluster", "-", "--assign", "paper", stdin=table({"n_frames": 600})).out)
    assert (row["paper_cluster"], row["cluster"], row["is_center"]) == ("3", "1", "true")


def test_the_order_of_rows_does_not_matter():
    forward, backward = (cluster_rows(rows, 4).labels for rows in (ROWS[:60], ROWS[:60][::-1]))
    np.testing.assert_array_equal(forward, backward[::-1])


def test_auto_finds_plain_groups_and_says_what_marks_them(rsm):
    outcome = rsm("cluster", "-", stdin=table(*GROUPS))
    assert [(row["obs_id"], row["path"], row["cluster"], row["is_center"]) for row in parse(outcome.out)] == [
        (name, f"{name}.h5", "1" if name < "d" else "2", str(name in "be").lower()) for name in "abcdef"
    ]
    for words in ("k = 3", "low wind; centre b", "high wind; centre e", "as constant: delta_pa_deg"):
        assert words in outcome.err


def test_a_barred_centre_gives_way_to_the_next_nearest(rsm):
    flags = ("-k", 2, "--not-center", "b", "--not-center", "hd_e")
    rows = parse(rsm("cluster", "-", *flags, stdin=table(*GROUPS)).out)
    assert [row["obs_id"] for row in rows if row["is_center"] == "true"] == ["a", "d"]
    assert cluster_rows(GROUPS, 2, features=["wind_speed_ms"]).members(1) == [1, 0, 2]


def test_one_cluster_needs_no_conditions(rsm):
    rows = parse(rsm("cluster", "-", "-k", 1, "--plot", "c.png", stdin=b"obs_id,strehl\na,\nb,0.8\n").out)
    assert [(row["cluster"], row["is_center"]) for row in rows] == [("1", "true"), ("1", "false")]


@pytest.mark.parametrize(
    ("rows", "flags", "message"),
    [
        (GROUPS, ["-k", 7], "7 clusters cannot be made from 6 rows"),
        (GROUPS, ["-k", 0], "whole number from 1"),
        (GROUPS, ["-k", "six"], "auto or a whole number"),
        (GROUPS, ["--not-center", "z"], "'z' is no obs_id"),
        (GROUPS, ["--features", "seeing"], "seeing_arcsec"),
        (GROUPS[:1], ["-k", 1, "--not-center", "a"], "every member"),
        ([*GROUPS, {"obs_id": "g", "strehl": ""}], [], "strehl is missing for g (standard input, line 8)"),
        ([{"star": "a"}, {"star": "b"}], ["-k", 2], "1 distinct"),
        ([{}, {}], ["-k", 1], "give each an obs_id"),
        ([{}], ["-k", 1, "--correlation", "c.csv"], "has no path"),
        ([{"path": "$(a b).h5"}], ["-k", 1, "--makefile", "c.mk"], "Make cannot name"),
    ],
)
def test_bad_requests_name_their_cause_and_write_nothing(rsm, rows, flags, message):
    assert message in rsm("cluster", "-", *flags, "-o", "out.csv", stdin=table(*rows), code=2).err
    assert not list(Path().iterdir())


@needs_make
def test_make_reads_the_variables_as_text(rsm):
    rows = [row | {"obs_id": "* $(x) #b"} if row["obs_id"] == "b" else row for row in GROUPS]
    rsm("cluster", "-", "-k", 2, "--makefile", "c.mk", stdin=table(*rows))
    recipe = "$(foreach n,$(CLUSTERS),$(MEMBERS_$n) / $(PATH_OF_$(CENTER_$n))) $(CLUSTER_OF_f)"
    Path("Makefile").write_text(f"include c.mk\nall:\n\techo {recipe}\n")
    assert make() == "x_b a c / b.h5 e d f / e.h5 2\n"


def test_frames_of_one_cluster_correlate_best_with_each_other(rsm, small):
    rng, band = np.random.default_rng(0), small.bands[0]
    patterns = rng.normal(size=(2, *small.shape))
    for index, row in enumerate(GROUPS):
        noise = 0.3 if row["obs_id"] in "cd" else 1.0
        cube = (patterns[index // 3] + noise * rng.normal(size=band.cube.shape)).astype(np.float32)
        cube[0] = rng.normal(size=small.shape)  # never the representative
        write_observation(Path(row["path"]), replace(small, bands=(replace(band, cube=cube),)))
    rsm("cluster", "-", "-k", 2, "--correlation", "c.csv", "--plot", "c.png", stdin=table(*GROUPS))
    rows = parse(Path("c.csv").read_bytes())
    assert [row["obs_id"] for row in rows if row["is_most_correlated"] == "true"] == ["c", "d"]
    assert all(
        float(row["correlation_within"]) > 0.5 > 0.1 > float(row["correlation_between"]) for row in rows
    )


@needs_make
@pytest.mark.slow
def test_the_f150_example(tmp_path):
    folder = shutil.copytree(F150.parent, tmp_path / "f150", ignore=shutil.ignore_patterns("out"))
    make("-C", folder, f"RSM={sys.executable} -m rsmcli")
    rows = parse((folder / "out" / "clusters.csv").read_bytes())
    assert len(rows) == 218 and sum(row["is_center"] == "true" for row in rows) == 6
    assert adjusted_rand_score(*([row[name] for row in rows] for name in ("cluster", "paper_cluster"))) >= 0.8
    assert all((folder / "out" / name).stat().st_size > 10_000 for name in ("clusters.png", "selection.png"))


@pytest.mark.parametrize(("count", "k"), [(9, 6), (80, 3), (600, 5)])
def test_k_means_is_as_tight_as_scikit_learns_and_has_its_silhouette(count, k):
    from sklearn.cluster import KMeans

    scores = np.random.default_rng(count).standard_t(4, (count, 4))
    labels = k_means(scores, k, 0)
    squares = sum(
        np.sum((scores[labels == own] - scores[labels == own].mean(axis=0)) ** 2) for own in {*labels}
    )
    assert len({*labels}) == k and squares <= KMeans(k, n_init=20, random_state=0).fit(scores).inertia_ + 1e-6
    assert silhouette(scores, labels) == pytest.approx(silhouette_score(scores, labels))
