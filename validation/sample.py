"""`select` and `cluster` against the paper's table, simulated faults, and real SPHERE PSFs."""

from pathlib import Path

import numpy as np
from sklearn.metrics import adjusted_rand_score

from rsmcli.imaging.simulation import Scene, simulate
from rsmcli.io.frames.reductions import Inputs, open_files
from rsmcli.io.inputs.samples import read_sample
from rsmcli.io.tables.table import read_table
from rsmcli.options.observing import Packing
from rsmcli.options.surveying import Cuts
from rsmcli.references.given import pack
from rsmcli.sample.clustering import cluster_rows
from rsmcli.sample.paper import paper_clusters
from rsmcli.sample.quality import measure
from rsmcli.sample.selection import rejection_reasons
from scenes.conditions import FAULTS, REAL_PSFS, real_psf
from validation._data import DATA

ROOT = Path(__file__).parent.parent


def _table() -> bool:
    rows = read_sample(ROOT / "examples/f150/obs.csv").rows
    truth = read_table(ROOT / "examples/f150/paper_clusters.csv").numbers("cluster")
    kept = [index for index, reason in enumerate(rejection_reasons(rows)) if not reason]
    dropped = [row["star"] for index, row in enumerate(rows) if index not in kept]
    agreed = int((paper_clusters(rows) == truth).sum())
    print(f"select drops {dropped}; --assign paper gives {agreed} of {len(rows)} labels")
    worst = []
    for indices in (list(range(len(rows))), kept):
        part = [rows[index] for index in indices]
        scores = [
            adjusted_rand_score(truth[indices], cluster_rows(part, 6, seed).labels) for seed in range(10)
        ]
        auto = cluster_rows(part)
        curve = " ".join(f"{k}:{value:.3f}" for k, value in auto.silhouettes.items())
        print(
            f"{len(part)} rows: ARI at k = 6 {np.round(scores, 2)}; auto picks {len(auto.clusters)} ({curve})"
        )
        worst.append(min(scores))
    return dropped == ["HD 152391"] and agreed >= 0.99 * len(rows) and min(worst) >= 0.8


def _faults(seeds) -> bool:
    found = {name: [] for name in FAULTS}
    clean, caught, passed = [], dict.fromkeys(FAULTS, 0), 0
    for seed in seeds:
        rng = np.random.default_rng(seed)
        weather = {"seeing_arcsec": rng.uniform(0.4, 1.9), "wind_speed_ms": rng.uniform(1, 15)}
        observation = simulate(Scene(seed, 40, 101, ("H2",), rng.uniform(15, 120), **weather))
        clean.append(measure(observation).row)
        passed += rejection_reasons(clean[-1:]) == [""]
        for name, fault in FAULTS.items():
            row = measure(fault(observation, rng)).row
            found[name].append(row[name])
            caught[name] += name in rejection_reasons([row])[0]
    print(f"{passed} of {len(seeds)} clean observations pass")
    for name, values in found.items():
        usual = [row[name] for row in clean]
        print(
            f"{name}: caught {caught[name]}; clean {min(usual):.2g} to {max(usual):.2g}, "
            f"faulty {min(values):.2g} to {max(values):.2g}"
        )
    return passed == len(seeds) and set(caught.values()) == {len(seeds)}


def _real(data) -> bool:
    cuts, passed = Cuts(), True
    for name in REAL_PSFS:
        ours, header, fwhm_px, lobe = real_psf(data, name)
        print(f"{name}: Strehl {ours:.2f} (SRMEAN {header:.2f}), FWHM {fwhm_px:.2f} px, lobes {lobe:.3f}")
        passed &= ours >= cuts.min_strehl and fwhm_px <= cuts.max_fwhm and lobe <= cuts.max_lobes
    cube, angles, psf = (data / "betapic" / f"{name}.fits" for name in ("cube", "angles", "psf"))
    with open_files(Inputs((cube,), angles, psf), Packing()) as files:
        row = measure(pack(files, Packing())).row
    print("β Pic:", {name: row[name] for name in (*FAULTS, "frame_correlation")})
    return passed


def main() -> bool:
    results = [_table(), _faults(range(30100, 30110))]
    if DATA.is_dir():
        results.append(_real(DATA))
    else:
        print("real PSFs skipped: point RSM_DATA at the public test data")
    return all(results)
