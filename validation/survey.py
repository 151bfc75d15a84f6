"""A simulated survey with known sources, through `rsm survey` and through examples/survey/Makefile."""

import csv
import math
import os
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from astropy.time import Time

from rsmcli import Planet, Scene, inject, simulate, write_observation
from rsmcli.contrast.baseline import pca_contrast
from rsmcli.vetting.host import Host, background_track
from validation._runner import verdict

EXAMPLE = Path(__file__).parent.parent / "examples" / "survey"
SIZE_PX, OUTER_PX, FRAMES, STARS, TWICE = 85, 34, 40, 16, 8
RINGS = ["--outer", str(OUTER_PX), "--fm-outer", "14"]
# (seeing in arcsec, wind in m/s, rotation in degrees)
KINDS = {"calm": (0.55, 3.0, 70.0), "windy": (0.8, 12.0, 50.0), "poor": (1.4, 5.0, 35.0)}
DATES = ("2018-03-01", "2020-06-01")
# Each source's contrast, over five-component PCA's 5σ limit in the star's shallower epoch.
BRIGHTNESS = (0.25, 0.5, 1.0, 4.0, 16.0)
BINS = (0.0, 0.4, 0.8, 3.0, np.inf)
MATCH_MAS = 45.0  # about one FWHM


class Planted(NamedTuple):
    obs_id: str
    name: str
    nature: str  # the right motion verdict
    offset_mas: np.ndarray  # east, north
    over_pca: float


def offset(sep_mas, pa_deg):
    return float(sep_mas) * np.array([np.sin(np.radians(float(pa_deg))), np.cos(np.radians(float(pa_deg)))])


def limit_at(observation, place):
    radius_px = np.array([np.hypot(*place) / observation.identity.pixel_scale_mas])
    return pca_contrast(observation.bands[0], observation.angles_deg, radius_px, OUTER_PX).five.item()


def make_archive(folder):
    """Write the observations and hosts.csv; give the planted sources, and each obs_id's kind of weather."""
    rng, planted, kinds, hosts = np.random.default_rng(30007), [], {}, []
    (folder / "obs").mkdir()
    for number in range(STARS):
        motion = offset(rng.uniform(38, 48), rng.uniform(0, 360))
        host = Host(f"star{number:02}", rng.uniform(0, 360), rng.uniform(-60, 0), 10.0, *motion)
        hosts.append([host.name, host.ra_deg, host.dec_deg, host.parallax_mas, *motion, 6.0, 6.0, 1.0])
        dates, epochs = DATES[: 1 + (number < TWICE)], []
        for date in dates:
            kind = list(KINDS)[len(kinds) % len(KINDS)]
            seeing, wind, rotation = np.array(KINDS[kind]) * rng.uniform(0.92, 1.08, 3)
            scene = Scene(
                30100 + len(kinds), FRAMES, SIZE_PX, ("H2", "H3"), rotation, seeing, wind, host.name, date
            )
            epochs.append(simulate(scene))
            kinds[epochs[-1].identity.obs_id] = kind
        track = background_track(host, Time(dates).mjd)
        natures, sources = (
            [("bound",), ("background",), ("bound", "background"), ()][number % 4],
            defaultdict(list),
        )
        for order, nature in enumerate(natures):
            middle = offset(rng.uniform(200, 340), 37 * number + 150 * order)
            places = middle + (track - track.mean(axis=0)) * (nature == "background")
            limits = [limit_at(one, place) for one, place in zip(epochs, places, strict=True)]
            contrast = max(limits) * BRIGHTNESS[len({one.name for one in planted}) % len(BRIGHTNESS)]
            for one, place, limit in zip(epochs, places, limits, strict=True):
                obs_id, pa_deg = one.identity.obs_id, np.degrees(np.arctan2(*place)) % 360
                planted.append(Planted(obs_id, f"{host.name} {nature}", nature, place, contrast / limit))
                sources[obs_id].append(Planet.parse(f"{np.hypot(*place)},{pa_deg},{contrast}"))
        for one in epochs:
            own = sources[one.identity.obs_id]
            write_observation(folder / "obs" / f"{one.identity.obs_id}.h5", inject(one, own) if own else one)
    columns = "star ra_deg dec_deg parallax_mas pmra_masyr pmdec_masyr mag_h2 mag_h3 mass_msun"
    with (folder / "hosts.csv").open("w") as file:
        csv.writer(file).writerows([columns.split(), *hosts])
    return planted, kinds


def rows(path):
    with path.open() as file:
        return [{key: row[key] for key in row if key != "provenance"} for row in csv.DictReader(file)]


def agree(one, other):
    """To single precision: `psfsub` subtracts every ring, and a survey only those that count."""

    def same(first, second):
        try:
            return first == second or math.isclose(float(first), float(second), rel_tol=1e-6)
        except ValueError:
            return False

    return one.keys() == other.keys() and all(same(one[key], other[key]) for key in one)


def call(folder, *command):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        command, cwd=folder, env={**os.environ, "PATH": path}, capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(f"{command}\n{done.stderr[-3000:]}")


def is_at(row, source):
    near = np.hypot(*(offset(row["sep_mas"], row["pa_deg"]) - source.offset_mas)) < MATCH_MAS
    return row["obs_id"] == source.obs_id and near


def judge(out, planted, kinds):
    candidates, clusters = rows(out / "candidates.csv"), rows(out / "clusters.csv")
    found = np.array([any(is_at(row, source) for row in candidates) for source in planted])
    over_pca = np.array([source.over_pca for source in planted])
    print(f"{len(kinds)} observations; {found.sum()} of {len(planted)} planted sightings are found")
    for low, high in pairwise(BINS):
        own = found[(over_pca >= low) & (over_pca < high)]
        print(f"  {low:g} to {high:g} times the PCA limit: {own.sum()} of {len(own)}")
    false = [row for row in candidates if not any(is_at(row, source) for source in planted)]
    flagged = sum(bool(row["artefact_of"]) for row in false)
    print(f"false candidates: {len(false)}, of which {flagged} are flagged as artefacts")

    vetted = rows(out / "vetting.csv")
    seen = Counter(source.name for source, is_found in zip(planted, found, strict=True) if is_found)
    verdicts = {
        (source.name, source.nature, row["motion_verdict"])
        for source in planted
        for row in vetted
        if is_at(row, source)
    }
    twice = Counter((nature, said) for name, nature, said in verdicts if seen[name] == 2)
    print("found in both epochs: " + ", ".join(f"{n} {a} called {b}" for (a, b), n in sorted(twice.items())))
    pairs = {(kinds[row["obs_id"]], row["cluster"]) for row in clusters}
    return [
        verdict("pairs of a kind of weather and a cluster", len(pairs), len(KINDS), len(KINDS)),
        verdict("share found of those over 3 times the PCA limit", found[over_pca >= 3].mean(), low=0.9),
        verdict("false candidates", len(false), high=2),
        verdict(
            "wrong motion verdicts",
            sum(said not in (true, "ambiguous") for _, true, said in verdicts),
            high=0,
        ),
    ]


def main():
    with tempfile.TemporaryDirectory(prefix="rsm-validation-") as scratch:
        folder = Path(scratch)
        planted, kinds = make_archive(folder)
        call(folder, "rsm", "survey", "obs", "-o", "survey", "--hosts", "hosts.csv", "--no-contrast", *RINGS)
        met = judge(folder / "survey", planted, kinds)

        # The Makefile has no eye for bright sources, so it is told what the survey saw.
        bright = [
            row["obs_id"] for row in rows(folder / "survey" / "notes.csv") if "centre instead" in row["note"]
        ]
        print(f"centres replaced for a bright source: {len(bright)}")
        centres = {
            row["obs_id"] for row in rows(folder / "survey" / "clusters.csv") if row["is_center"] == "true"
        }
        barred = " ".join(f"--not-center {name}" for name in kinds if name not in centres) if bright else ""
        call(
            folder, "make", "-j2", "-f", EXAMPLE / "Makefile", "DATA=obs", "OUT=make", "HOSTS=hosts.csv",
            "CONTRAST=no", f"RINGS={' '.join(RINGS)}", f"CLUSTER={barred}",
        )  # fmt: skip
        for name in ("thresholds.csv", "candidates.csv", "vetting.csv"):
            ours, theirs = (rows(folder / out / name) for out in ("survey", "make"))
            apart = sum(not any(agree(one, other) for other in theirs) for one in ours)
            apart += abs(len(ours) - len(theirs))
            met.append(verdict(f"rows of {name} that the two routes do not share", apart, high=0))
    return all(met)
