"""`python -m benchmarks._rivals NAME OBS`: a rival at its fastest settings. It prints its CPU seconds.

They leave out its imports, its first call and the reading of the file, which our own times include.
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np

from rsmcli.imaging.simulation import Scene, simulate
from rsmcli.io.products.observations import read_observation

_OPENCV = {"imlib": "opencv", "verbose": False}


def _psf(band):
    from vip_hci.fm import normalize_psf

    psf, flux, _ = normalize_psf(band.psf, band.fwhm_px, full_output=True, **_OPENCV)
    return psf, float(np.squeeze(flux))


def pca_image(observation):
    """vip-hci's full-frame PCA with ten components, and its approximate S/N map."""
    from vip_hci.metrics import snrmap
    from vip_hci.psfsub import pca

    def work(band):
        image = pca(band.cube, observation.angles_deg, ncomp=10, **_OPENCV)
        snrmap(image, band.fwhm_px, approximated=True, nproc=1, verbose=False)

    return work


def pca_curve(observation):
    """vip-hci's contrast curve of that PCA."""
    from vip_hci.metrics import contrast_curve
    from vip_hci.psfsub import pca

    def work(band):
        psf, flux = _psf(band)
        contrast_curve(
            band.cube, observation.angles_deg, psf, band.fwhm_px, observation.identity.pixel_scale_mas / 1e3,
            flux, pca, ncomp=10, plot=False, **_OPENCV,
        )  # fmt: skip

    return work


def quick_look(observation):
    steps = pca_image(observation), pca_curve(observation)
    return lambda band: [step(band) for step in steps]


def injection(observation):
    """vip-hci's injection of one planet."""
    from vip_hci.fm import cube_inject_companions

    return lambda band: cube_inject_companions(
        band.cube, _psf(band)[0], observation.angles_deg, 100, 20, **_OPENCV
    )


def negative_planet(observation):
    """vip-hci's simplex fit of a negative planet, 20 px north of the star. It gives no errors."""
    from vip_hci.fm import firstguess

    def work(band):
        (psf, flux), middle = _psf(band), band.cube.shape[-1] // 2
        firstguess(
            band.cube, observation.angles_deg, psf, [(middle, middle + 20)], 10, band.fwhm_px,
            f_range=flux * np.geomspace(1e-5, 1e-3, 10), interpolation="lanczos4", **_OPENCV,
        )  # fmt: skip

    return work


def annular_pca(observation):
    """vip-hci's annular PCA, on annuli as wide as ours."""
    from vip_hci.psfsub import pca_annular

    return lambda band: pca_annular(
        band.cube, observation.angles_deg, fwhm=band.fwhm_px, ncomp=10, asize=5, radius_int=9, delta_rot=0.5,
        nproc=1, **_OPENCV,
    )  # fmt: skip


def pyklip(observation):
    """pyKLIP's image with ten modes, on nine annuli that are not split. It has no S/N map and no curve."""
    from pyklip import klip, parallelized

    def work(band):
        count, size = len(band.cube), band.cube.shape[-1]
        centres, ones = np.full((count, 2), size // 2, float), np.ones(count)
        residuals, *_ = parallelized.klip_parallelized(
            band.cube, centres, observation.angles_deg, ones, np.arange(count), 9, OWA=size // 2, mode="ADI",
            annuli=9, subsections=1, movement=1, numbasis=np.array([10]), numthreads=1, verbose=False,
        )  # fmt: skip
        turned = zip(residuals[0], observation.angles_deg, centres, strict=True)
        np.nanmean([klip.rotate(*one) for one in turned], axis=0)

    parallelized.debug = True  # in this process, where its time is counted
    return work


def seconds(rival, observation):
    warnings.simplefilter("ignore")
    tiny = simulate(Scene(0, 16, 61, ("H2",)))
    rival(tiny)(tiny.bands[0])  # whatever it compiles or imports on first use
    work, start = rival(observation), time.process_time()
    for band in observation.bands:
        work(band)
    return time.process_time() - start


if __name__ == "__main__":
    print(seconds(globals()[sys.argv[1]], read_observation(Path(sys.argv[2]))))
