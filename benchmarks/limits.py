"""The steps that inject planets, in maps' time."""

from benchmarks._timing import FIVE, best, once, one_map, pipeline
from validation._runner import verdict


def main():
    unit, five = one_map(), one_map(FIVE)
    once(f"{pipeline()}; {pipeline('--reverse-angles', out='reversed.fits')}")
    once("rsm threshold map.fits reversed.fits --model lognormal -o thresholds.csv")
    once(
        "rsm inject obs.h5 --planet 500,70,2e-4 -o bright.h5; printf 'sep_mas,pa_deg\\n503,70.4\\n' > "
        "bright.csv"
    )
    steps = [
        ("a contrast curve at ten separations", "contrast obs.h5 --threshold thresholds.csv", unit, 25),
        ("an f1 threshold on all rings", "threshold map.fits --model f1 --observation obs.h5", unit, 25),
        ("a bright source with its errors", "characterize bright.h5 --candidates bright.csv", unit, 3),
        ("tuning five techniques, in maps of five", "optimize obs.h5", five, 40),
    ]
    costs = [best(f"rsm {line} --threads 1 -o result", 1 + (most < 5)).cpu_s for _, line, _, most in steps]
    met = [
        verdict(label, cost / of, high=most) for (label, _, of, most), cost in zip(steps, costs, strict=True)
    ]
    return all(met)
