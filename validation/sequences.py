"""Is the planet of each unusual sequence found with the defaults, and measured within 3σ and 5%?"""

import warnings

import numpy as np

from rsmcli.candidates.flags import doubts
from rsmcli.errors import DataWarning
from rsmcli.imaging.injection import Source
from rsmcli.workflows.sources import measure_sources
from scenes.sequences import KINDS, with_planet
from validation._data import THREADS, search
from validation._runner import verdict

SEEDS = (39411, 39412, 39413)


def outcome(kind, seed):
    """(whether it comes first, other clean candidates, its contrast's error as a share and in σ, S/N)"""
    observation, planet = with_planet(kind, seed)
    found, scale = search(observation, "deep")[0], observation.identity.pixel_scale_mas
    truth, rows = Source(planet.sep_mas / scale, planet.pa_deg, planet.contrasts[0]), found.rows()
    if not rows or truth.distance_px(Source(rows[0]["sep_mas"] / scale, rows[0]["pa_deg"], 0)) > 1:
        return False, len(rows), np.inf, np.inf, 0
    source = measure_sources(observation, found.table(), threads=THREADS).rows[0]
    miss, others = (
        abs(source["contrast"] - truth.contrast),
        sum(not doubts(row["flags"].split()) for row in rows[1:]),
    )
    return True, others, miss / truth.contrast, miss / source["contrast_err"], rows[0]["snr"]


def main():
    warnings.simplefilter("ignore", DataWarning)
    met = []
    for kind in KINDS:
        found, others, share, sigmas, snr = np.transpose([outcome(kind, seed) for seed in SEEDS])
        print(f"     {kind}: S/N {snr.round()}, and {others.sum():.0f} other clean candidates")
        met.append(verdict(f"{kind}: share found", found.mean(), low=1))
        met.append(verdict(f"{kind}: the contrast's worst error", share.max(), high=0.05))
        met.append(verdict(f"{kind}: the same in σ", sigmas.max(), high=3))
    return all(met)
