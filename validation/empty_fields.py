"""Do fields with no source hold as many candidates as are stated? FIELDS=FIRST:STOP chooses the seeds."""

import os
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import rsmcli
from rsmcli.parallel import available_cpus
from scenes.drawn import empty_field
from scenes.optics import Night, observe
from scenes.real import DATA
from validation._data import real_fields
from validation._runner import verdict

SEEDS = range(*map(int, os.environ.get("FIELDS", "25100:26100").split(":")))
PRESET = os.environ.get("PRESET", "deep")
FAPS = 1e-4, 1e-5, 3e-7


def outside_field(seed):
    rng = np.random.default_rng([24, seed])
    frames, rotation_deg, seeing, wind = rng.uniform((12, 12, 0.6, 3), (40, 80, 1.1, 9)).round(2).tolist()
    return observe(Night(seed, int(frames), 81, (1.593, 1.667)[: 1 + seed % 2], rotation_deg, seeing, wind))


# name: (seed → a field, the share of the seeds that it takes)
KINDS = {
    "`rsm simulate`": (empty_field, 0.7),
    "outside simulator": (outside_field, 0.3),
    "β Pic": (lambda seed: real_fields(1, seed)[0], 0.1 * DATA.is_dir()),
}


def counts(kind, seed):
    """(FAP, 2): the field's false candidates, and those that its thresholds state."""
    warnings.simplefilter("ignore", rsmcli.DataWarning)
    result, found = rsmcli.run(KINDS[kind][0](seed), PRESET, contrast=False, threads=1), []
    for fap in FAPS:
        thresholds = rsmcli.fit_thresholds(result.maps + result.null_maps, fap=fap)
        deciding = thresholds[thresholds["band"] == result.maps[-1].band]
        found.append((len(rsmcli.find_candidates(result.maps, thresholds)), deciding["expected_false"][0]))
    for row in result.candidates:
        print(
            f"     {result.observation}: S/N {row['snr']} at {row['sep_mas']} mas, {row['flags']}",
            flush=True,
        )
    return found


def main():
    met = []
    for kind, (_, share) in KINDS.items():
        if not (seeds := SEEDS[: round(share * len(SEEDS))]):
            continue
        with ProcessPoolExecutor(available_cpus()) as pool:
            totals = np.sum([*pool.map(counts, [kind] * len(seeds), seeds)], axis=0)
        for fap, (false, stated) in zip(FAPS, totals, strict=True):
            text = (
                f"{kind}, {len(seeds)} fields, FAP {fap:g}: false candidates, where {stated:.3g} are stated"
            )
            met.append(
                verdict(text, false, *((stated / 2, 2 * stated) if fap > 1e-6 else (0, 2 * stated + 3)))
            )
    return all(met)
