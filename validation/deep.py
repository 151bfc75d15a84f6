"""How much deeper is `deep`? Against `paper`, its own parts, PCA and FastPACO, at equal false candidates."""

import numpy as np

from scenes.optics import Night, outside_fields
from validation._data import apart, real_fields
from validation._fastpaco import agreement_with_vip
from validation._runner import verdict
from validation._stick import Stick

PARTS = ("tcov", "paco", "chain")
METHODS = ("deep", "paper", *PARTS, "FastPACO", "PCA")
RADII_PX = np.array([11.0, 16, 23, 29, 37])
FIELDS, RUNS = 16, 98


def mean(ratios):
    return np.exp(np.log(ratios).mean())


def judged(label, fields, gain):
    curves = Stick(fields, METHODS).limits(RADII_PX, RUNS)
    ratios = {name: curve / curves["deep"] for name, curve in curves.items()}
    print(f"{label:12}", *(f"{radius:5.0f} px" for radius in RADII_PX), "    mean")
    print(f"  {'deep':10}", *(f"{contrast:8.2e}" for contrast in curves["deep"]))
    for name in METHODS[1:]:
        print(f"  {name:10}", *(f"{ratio:8.2f}" for ratio in (*ratios[name], mean(ratios[name]))))
    return [
        verdict(f"{label}: paper's contrast over deep's, geometric mean", mean(ratios["paper"]), low=gain),
        *(
            verdict(f"{label}: {name}'s over deep's, at its least", ratios[name].min(), low=1 / 1.05)
            for name in ("paper", *PARTS)
        ),
    ]


def main():
    fields = apart(outside_fields(Night(9100), FIELDS))
    twin = agreement_with_vip(fields[0].bands[0], fields[0].angles_deg)
    met = [verdict("correlation of our FastPACO with vip-hci's", twin, low=0.99)]
    met += judged("outside", fields, 1.2)
    if fields := real_fields(FIELDS, first=100):
        met += judged("β Pic", fields, 1.3)
    return all(met)
