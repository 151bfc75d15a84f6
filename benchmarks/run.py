"""Whole runs, with their curves and reports, against a quick look; two threads; the first run."""

from benchmarks._timing import best, once, rival
from validation._runner import verdict

MOST = {"deep": 1, "fast": 0.35}


def run(preset, obs="two.h5", threads=1):
    return f"rsm run {obs} --preset {preset} --threads {threads} -o {preset}-{obs[:-3]}"


def main():
    once("rsm simulate --seed 27002 -o two.h5; rsm inject two.h5 --planet 600,70,2e-5 -o planet.h5")
    first = {name: once(f"NUMBA_CACHE_DIR={name}-cache {run(name)}").cpu_s for name in MOST}
    once(f"rsm simulate --size 61 | {run('deep', '-')}tiny")  # so that all is compiled
    quick, klip, met = rival("quick_look", "two.h5"), rival("pyklip", "two.h5"), []
    print(f"two bands: the quick look {quick:.1f} CPU s; pyKLIP's image alone {klip:.1f}")
    for name, most in MOST.items():
        single, double = (best(run(name, threads=count), 2) for count in (1, 2))
        with_planet = once(run(name, "planet.h5")).cpu_s
        print(
            f"{name}: {single.cpu_s:.1f} CPU s; {first[name]:.0f} the first time, which compiles; "
            f"{with_planet:.1f} with a planet to fit, or {with_planet / quick:.2f} quick looks"
        )
        met.append(verdict(f"{name} over the quick look", single.cpu_s / quick, high=most))
        gain = single.wall_s / double.wall_s
        met.append(verdict(f"{name}: speed-up of two threads", gain, low=1.7 if name == "deep" else 1))
    return all(met)
