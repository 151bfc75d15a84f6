"""`select` and `cluster` against the paper's table, simulated faults, and real SPHERE PSFs."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter
from sklearn.metrics import adjusted_rand_score

from rsmcli.imaging.lanczos import cut_out
from rsmcli.imaging.packing import Packing, pack
from rsmcli.imaging.psf import centre_psf, combine_exposures
from rsmcli.imaging.simulation import Scene, simulate
from rsmcli.io.fits import header_value, open_fits
from rsmcli.io.reductions import Inputs, open_files, read_image
from rsmcli.io.samples import read_sample
from rsmcli.io.tables import read_table
from rsmcli.sample.clustering import cluster_rows
from rsmcli.sample.optics import Pupil, lobes, strehl
from rsmcli.sample.paper import paper_clusters
from rsmcli.sample.quality import measure
from rsmcli.sample.selection import Cuts, rejection_reasons
from validation._data import DATA

ROOT = Path(__file__).parent.parent
REAL_PSFS = {"pds70_k12/median_unsat.fits": 2.110, "tyc7415_h23/psf.fits": 1.593}
_AXIS = (np.arange(96) + 0.5) / 48 - 1
_Y, _X = np.meshgrid(_AXIS, _AXIS, indexing="ij")


def star_image(phase, size=41):
    """An H2 image by Fourier optics, for a phase in radians across the pupil. A perfect one peaks at 1."""
    rho = np.hypot(_Y, _X)
    pupil = np.exp(-1.2 * rho**2) * ((rho <= 1) & (rho >= 0.14))
    angle = (np.arange(size) - size // 2) * 12.25 / (np.degrees(1.593e-6 / 8) * 3.6e6)
    transform = np.exp(-1j * np.pi * np.outer(angle, _AXIS))
    return np.abs(transform @ (pupil * np.exp(1j * phase)) @ transform.T / pupil.sum()) ** 2


def ripples(rng, rms):
    """A phase of 2 to 4 cycles across the pupil, which scatters light just outside the core."""
    waves = zip(rng.uniform(2, 4, 30), *rng.uniform(0, 2 * np.pi, (2, 30)), strict=True)
    phase = sum(np.cos(np.pi * f * (_X * np.cos(a) + _Y * np.sin(a)) + p) for f, a, p in waves)
    return rms * phase / np.sqrt(15)


def _with_psf(observation, image):
    band = observation.bands[0]
    psf, fwhm_px = centre_psf(band.psf.max() * image)
    return replace(observation, bands=(replace(band, psf=psf, fwhm_px=fwhm_px),))


def _with_cube(observation, cube):
    return replace(observation, bands=(replace(observation.bands[0], cube=cube.astype(np.float32)),))


def low_wind(observation, rng):
    """Cold spiders put a piston between the pupil's quarters."""
    turn = rng.uniform(0, np.pi)
    quarter = ((np.arctan2(_Y, _X) + turn) // (np.pi / 2)).astype(int) % 4
    return _with_psf(
        observation, star_image(np.array([0.9, -0.9, 0.4, -0.4])[quarter] * rng.uniform(1.2, 1.5))
    )


def low_strehl(observation, rng):
    return _with_psf(observation, np.mean([star_image(ripples(rng, 1.1)) for _ in range(12)], axis=0))


def jitter(observation, rng):
    return _with_psf(observation, gaussian_filter(star_image(0.0), rng.uniform(2.0, 2.5)))


def star_outside(observation, rng):
    band = observation.bands[0]
    angle = rng.uniform(0, 2 * np.pi)
    y, x = len(band.psf) // 2 + rng.uniform(10, 20) * np.array([np.sin(angle), np.cos(angle)])
    return _with_cube(observation, band.cube + cut_out(band.psf, y, x, observation.shape))


def open_loop(observation, rng, frames=None):
    """The speckles of some frames, by default 60% of them, wash out into a brighter halo."""
    cube = observation.bands[0].cube.copy()
    for frame in rng.permutation(len(cube))[: int(0.6 * len(cube))] if frames is None else frames:
        cube[frame] = rng.poisson(3 * gaussian_filter(np.maximum(cube[frame], 0), 8))
    return _with_cube(observation, cube)


def sky_oversubtracted(observation, rng):
    cube = observation.bands[0].cube
    return _with_cube(observation, cube - rng.uniform(3, 5) * np.median(cube))


FAULTS = {
    "psf_lobes": low_wind,
    "strehl": low_strehl,
    "fwhm_px": jitter,
    "star_leak": star_outside,
    "bad_frame_fraction": open_loop,
    "raw_contrast": sky_oversubtracted,
}


def real_psf(data, name):
    """(Strehl, the header's SRMEAN, FWHM, lobes) of a real PSF's first band."""
    with open_fits(data / "hcdc" / name) as hdus:
        header = float(header_value(hdus, "SRMEAN"))
    psf, fwhm_px = combine_exposures(read_image(data / "hcdc" / name)[0])
    return strehl(psf, REAL_PSFS[name], 12.27, Pupil()), header, fwhm_px, lobes(psf)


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
    results = [_table(), _faults(range(100, 110))]
    if DATA.is_dir():
        results.append(_real(DATA))
    else:
        print("real PSFs skipped: point RSM_DATA at the public test data")
    return all(results)
