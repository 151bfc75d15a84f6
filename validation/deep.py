"""How much deeper is `deep`? Against `paper`, its own parts and three rivals, at equal false candidates."""

import numpy as np

from scenes.optics import Night, outside_fields
from validation._data import apart, real_fields
from validation._fastpaco import agreement_with_vip
from validation._runner import verdict
from validation._stick import RIVALS, Stick
from validation._trap import agreement_with_trap

PARTS = ("tcov", "paco", "chain")
METHODS = ("deep", "paper", *PARTS, "TRAP", "FastPACO", "PCA")
RADII_PX = np.array([11.0, 16, 23, 29, 37])
FIELDS, RUNS = 16, 98


def mean(ratios):
    return np.exp(np.log(ratios).mean())


def judged(label, fields, gain, rival_gain=None):
    curves = Stick(fields, METHODS).limits(RADII_PX, RUNS)
    ratios = {name: curve / curves["deep"] for name, curve in curves.items()}
    print(f"{label:12}", *(f"{radius:5.0f} px" for radius in RADII_PX), "    mean")
    print(f"  {'deep':10}", *(f"{contrast:8.2e}" for contrast in curves["deep"]))
    for name in METHODS[1:]:
        print(f"  {name:10}", *(f"{ratio:8.2f}" for ratio in (*ratios[name], mean(ratios[name]))))
    met = [
        verdict(f"{label}: paper's contrast over deep's, geometric mean", mean(ratios["paper"]), low=gain),
        *(
            verdict(f"{label}: {name}'s over deep's, at its least", ratios[name].min(), low=1 / 1.05)
            for name in ("paper", *PARTS)
        ),
    ]
    if rival_gain:
        best = list(RIVALS)[np.argmin([mean(ratios[name]) for name in RIVALS])]  # or one with no limit
        figure = f"{label}: the best rival's ({best}) over deep's, geometric mean"
        met.append(verdict(figure, mean(ratios[best]), low=rival_gain))
    return met


def main():
    fields = apart(outside_fields(Night(39100), FIELDS))
    twin = agreement_with_vip(fields[0].bands[0], fields[0].angles_deg)
    met = [verdict("correlation of our FastPACO with vip-hci's", twin, low=0.99)]
    twin = agreement_with_trap(fields[0].bands[0], fields[0].angles_deg)
    met.append(verdict("correlation of our TRAP with trap-hci's", twin, low=0.99))
    met += judged("outside", fields, 1.2)
    if fields := real_fields(FIELDS, first=1100):
        met += judged("β Pic", fields, 1.3, rival_gain=2)
    return all(met)
