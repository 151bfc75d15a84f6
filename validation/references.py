"""What do references gain on the outside simulator, at equal false candidates? Do thresholds still hold?"""

import warnings

import numpy as np

from rsmcli.errors import DataWarning
from validation._borrowing import Ours, Rival, annular_pca, borrowing_fields
from validation._runner import verdict
from validation.alone import judged
from validation.deep import RADII_PX, mean

OPTICS, OTHER_OPTICS, ALARM_OPTICS, FIELDS, RUNS = 443, 444, 448, 8, 56


def shown(label, ratios):
    print(f"     {label} at {RADII_PX} px: {ratios.round(2)}", flush=True)
    return mean(ratios)


def depths():
    still = Ours(borrowing_fields(OPTICS, FIELDS, 2, OPTICS))
    ours, (theirs, ranks) = still.limits(RADII_PX, RUNS), Rival(annular_pca, still).best(RADII_PX, 2 * RUNS)
    print("     annular PCA does best with", ranks)
    gains = {name: shown(f"2°, annular PCA over {name}", theirs / ours[name]) for name in ours}
    met = [verdict("2°: annular PCA's contrast over deep's", gains["deep"], low=1.8)]
    alone = Ours(borrowing_fields(OPTICS, FIELDS, 30)).limits(RADII_PX, RUNS)
    for label, lender, least in (("references", OPTICS, 1.15), ("another instrument's", OTHER_OPTICS, 0.95)):
        ours = Ours(borrowing_fields(OPTICS, FIELDS, 30, lender)).limits(RADII_PX, RUNS)
        gains = {name: shown(f"30°, {name}, none over {label}", alone[name] / ours[name]) for name in ours}
        met.append(verdict(f"30°: deep's gain from {label}", gains["deep"], low=least))
    return met


def false_alarms():
    met = []
    for label, rotation_deg, frames in (("of one frame", 0, 1), ("at 2°", 2, 24), ("at 30°", 30, 24)):
        fields = borrowing_fields(ALARM_OPTICS, 2 * FIELDS, rotation_deg, ALARM_OPTICS, frames)
        met += judged(f"fields {label}", "deep", fields[:FIELDS]) + judged(f"fields {label}", "fast", fields)
    return met


def main():
    warnings.simplefilter("ignore", DataWarning)
    np.set_printoptions(linewidth=200)
    return all(depths() + false_alarms())
