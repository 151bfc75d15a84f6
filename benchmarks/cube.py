"""`fast` on an integral-field cube of SPHERE's size, beside vip-hci's ADI+SDI PCA at one rank."""

import sys

from benchmarks._timing import once
from validation._runner import verdict

PCA = (
    "from rsmcli import read_observation; from validation._cubes import vip_pca; "
    "field = read_observation('cube.h5'); vip_pca(field, field.bands, (5, 5))"
)


def main():
    once("rsm simulate --channels 39 --frames 64 --size 290 -o cube.h5")
    ours = once("rsm run cube.h5 --preset fast --no-contrast --threads 1 -o cube")
    theirs = once(f'{sys.executable} -c "{PCA}"')
    print(f"39×64×290×290: ours {ours.cpu_s:.0f} CPU s; PCA {theirs.cpu_s:.0f} s and {theirs.peak_gb:.1f} GB")
    return all(
        [
            verdict("our peak memory in GB", ours.peak_gb, high=3),
            verdict("our time over PCA's", ours.cpu_s / theirs.cpu_s, high=1),
        ]
    )
