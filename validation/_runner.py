"""Run the modules of a package of checks, and fail if any misses its target."""

import importlib
import os
import pkgutil
import subprocess
import sys


def run_modules(package):
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
    found = pkgutil.iter_modules(importlib.import_module(package).__path__)
    names = sys.argv[1:] or [module.name for module in found if module.name[0] != "_"]
    if len(names) == 1:
        print(f"\n== {names[0]}", flush=True)
        sys.exit(not importlib.import_module(f"{package}.{names[0]}").main())
    # A process for each, so that none inherits another's peak memory, or is stopped by its crash.
    missed = [name for name in names if subprocess.call([sys.executable, "-m", package, name])]
    sys.exit(f"\nmissed a target: {', '.join(missed)}" if missed else 0)


def verdict(label, value, low=float("-inf"), high=float("inf")):
    """Print a figure beside its target, and return whether it meets it."""
    met = bool(low <= value <= high)
    target = " and ".join(f"{sign} {end:g}" for sign, end in (("≥", low), ("≤", high)) if abs(end) < 1e300)
    print(f"{'ok  ' if met else 'MISS'} {label}: {value:.3g} (target {target})", flush=True)
    return met
