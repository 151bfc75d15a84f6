"""Verdicts on published astrometry and photometry, and on simulated companions and background stars."""

import warnings
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from rsmcli.errors import DataWarning
from rsmcli.io.inputs.hosts import Hosts
from rsmcli.io.inputs.photometry import read_photometry_table
from rsmcli.io.products.orbitize import orbitize_positions
from rsmcli.io.tables.table import table_of
from rsmcli.options.vetting import Assumptions
from rsmcli.vetting.colors import APPROXIMATE_REGION
from rsmcli.vetting.motion import judge_motion
from rsmcli.workflows.color_magnitude import classify_sources
from rsmcli.workflows.proper_motion import read_astrometry
from rsmcli.workflows.vetting import vet
from scenes.motions import (
    PUBLISHED,
    field_star,
    heading,
    orbit,
    random_dates,
    random_host,
    simulated_verdicts,
    track_error_mas,
)
from validation._data import DATA

SEED = 30001


def simulated_fields(trials: int, seed: int) -> dict[str, Counter]:
    """The fate of a planet, a background star and an artefact, in three epochs over 1 to 3 years."""
    rng = np.random.default_rng(seed)
    fates: dict[str, Counter] = {name: Counter() for name in ("planet", "star", "artefact")}
    for _ in range(trials):
        host, mjd = random_host(rng), random_dates(rng, 3, 1, 3)
        artefact = np.full((3, 2), np.nan)
        artefact[rng.integers(3)] = rng.uniform(200, 1000) * heading(rng)
        paths = {"planet": orbit(rng, host, mjd), "star": field_star(rng, host, mjd), "artefact": artefact}
        sources, curves = [], []
        for name, offsets in paths.items():
            contrast = 10 ** rng.uniform(-5.5, -4.5)
            for date, (east, north) in zip(mjd, offsets + rng.normal(0, 3, (3, 2)), strict=True):
                if 110 < (sep := np.hypot(east, north)) < 1100:
                    sources.append({
                        "star": "s", "mjd": date, "truth": name, "band": "H2",
                        "sep_mas": sep, "sep_mas_err": 3,
                        "pa_deg": np.degrees(np.arctan2(east, north)), "pa_deg_err": np.degrees(3 / sep),
                        "contrast": contrast * rng.normal(1, 0.1), "contrast_err": contrast / 10,
                    })  # fmt: skip
        for date in mjd:
            curves += [
                {"star": "s", "mjd": date, "band": "H2", "sep_mas": sep, "contrast": 1.5e-6}
                for sep in (110, 1100)
            ]
        hosts = Hosts({"s": replace(host, mass_msun=np.nan)})
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            table = vet([table_of("sources", sources[0], sources)], hosts, [table_of("c", curves[0], curves)])
        for name, counts in fates.items():
            if own := [row for row in table.rows if row["truth"] == name]:
                objects = {row["object"] for row in own}
                mixed = len(objects) > 1 or sum(row["object"] in objects for row in table.rows) > len(own)
                false = any(row["false_positive"] == "true" for row in own)
                counts["false" if false else "mislinked" if mixed else own[0]["motion_verdict"]] += 1
    return fates


def _shares(counts: Counter) -> str:
    return ", ".join(f"{name} {count / counts.total():.1%}" for name, count in counts.most_common())


def _published(data: Path) -> bool:
    good = True
    for name, (host, truth) in PUBLISHED.items():
        positions = list(orbitize_positions(read_astrometry(data / "astrometry" / f"{name}.csv")).values())
        steps = [judge_motion(positions[:n], host, Assumptions()) for n in range(2, len(positions) + 1)]
        fits = steps[-1].evidence
        print(
            f"{name}: {steps[-1].verdict}; χ² still {fits.still.chi2:.1f}, moving {fits.background.chi2:.1f},"
            f" bound {fits.bound.chi2:.1f}; as points are added: {' '.join(step.verdict for step in steps)}"
        )
        good &= steps[-1].verdict == truth and {step.verdict for step in steps} <= {truth, "ambiguous"}
    companions = read_photometry_table(data / "cmd" / "companions_h23.csv")
    verdicts = Counter(classify_sources(companions, Hosts(), APPROXIMATE_REGION)[0].texts("cmd_verdict"))
    print(f"known companions: {dict(verdicts)}")
    return good and set(verdicts) <= {"candidate", "not-excluded"}


def main() -> bool:
    """Print the figures on vetting in docs/validation.md."""
    good = _published(DATA) if DATA.is_dir() else True
    if not DATA.is_dir():
        print("published sources: skipped; point RSM_DATA at the public test data")
    rng = np.random.default_rng(SEED)
    hosts = [*(host for host, _ in PUBLISHED.values()), *(random_host(rng) for _ in range(50))]
    errors = [track_error_mas(host) for host in hosts]
    print(f"track against astropy, mas: {errors[0]:.4f}, {errors[1]:.4f}; worst of 52 {max(errors):.4f}")
    good &= max(errors) < 0.1
    for epochs, years in ((2, (0.02, 0.2)), (2, (1, 3)), (3, (1, 3)), (5, (3, 8))):
        for path, wrong in ((orbit, "background"), (field_star, "bound")):
            verdicts = simulated_verdicts(path, 1000, epochs, years, SEED)
            print(f"{path.__name__}, {epochs} epochs over {years[0]} to {years[1]} yr: {_shares(verdicts)}")
            good &= verdicts[wrong] <= 10
    fates = simulated_fields(500, SEED)
    for name, counts in fates.items():
        print(f"three epochs, {name}: {_shares(counts)}")
    return good and fates["planet"]["false"] + fates["planet"]["background"] <= 5
