"""Does an outsider agree with our limits? applefy (Bonse et al. 2023) measures our image and PCA on β Pic.

Its contrast grid puts in planets of its own, one at a time, and finds the contrast at which the median one
passes a t-test at 5σ. Its analytic curve would take the image to be linear in the planet, and ours is not.
The test knows the noise only from the planet's own ring, so near the star it asks for more than we do.
"""

import io
from contextlib import redirect_stderr, redirect_stdout
from tempfile import TemporaryDirectory

import numpy as np
from applefy.detections.contrast import Contrast, DataReductionInterface
from applefy.statistics import TTest, gaussian_sigma_2_fpf
from applefy.utils.photometry import AperturePhotometryMode
from applefy.utils.positions import get_number_of_apertures
from scipy import ndimage

import rsmcli
from rsmcli.imaging.psf import aperture
from rsmcli.imaging.vip import vip
from validation._data import real_fields
from validation._runner import verdict

SEPARATIONS_FWHM = np.array([2, 3, 4.5, 6, 8])
RANKS = [3, 5, 10, 20, 30]
PLANETS = 6  # at each separation and contrast; applefy's most
FPF = gaussian_sigma_2_fpf(5)
# The planets' contrasts, over what our curve leads us to expect. applefy interpolates between them.
RSM_GRID, PCA_GRID = np.array([0.6, 1.1, 2]), np.array([1.0, 2, 4, 8])


class Rsm(DataReductionInterface):
    """Our S/N image. It is already filtered with the PSF, so read single pixels of it, not apertures."""

    def __init__(self, pixel_scale_mas):
        self.pixel_scale_mas = pixel_scale_mas

    def get_method_keys(self):
        return ["rsm"]

    def __call__(self, stack_with_fake_planet, parang_rad, psf_template, exp_id):
        observation = rsmcli.Observation.from_arrays(
            stack_with_fake_planet,
            np.degrees(parang_rad),
            psf_template,
            pixel_scale_mas=self.pixel_scale_mas,
            psf_scale=1,
        )
        return {"rsm": np.nan_to_num(rsmcli.make_images(observation).snr.astype(float))}


class Pca(DataReductionInterface):
    """vip-hci's at each rank. A pixel holds the flux in an aperture one FWHM across."""

    def __init__(self, fwhm_px):
        self.cover = aperture(fwhm_px)

    def get_method_keys(self):
        return [str(rank) for rank in RANKS]

    def __call__(self, stack_with_fake_planet, parang_rad, psf_template, exp_id):
        with vip("psfsub") as module:
            images = module.pca(
                stack_with_fake_planet, np.degrees(parang_rad), ncomp=RANKS, imlib="opencv", verbose=False
            )
        return {
            key: ndimage.correlate(image.astype(float), self.cover)
            for key, image in zip(self.get_method_keys(), images, strict=True)
        }


class Transposed(DataReductionInterface):
    """For applefy 0.1.2's pixel photometry, which reads [x, y]. Its apertures fail under photutils 3."""

    def __init__(self, method):
        self.method = method

    def get_method_keys(self):
        return self.method.get_method_keys()

    def __call__(self, *arguments):
        return {key: image.T for key, image in self.method(*arguments).items()}


def applefy_limits(field, method, radius_px, contrasts):
    """By the method's key, the 5σ contrast; 0 if the first of the rising `contrasts` passes, inf if none."""
    band, pixels = field.bands[0], AperturePhotometryMode("PG")
    with TemporaryDirectory() as folder, redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        ruler = Contrast(
            band.cube, band.psf, band.fwhm_px / 2, np.radians(field.angles_deg), 1, 1, checkpoint_dir=folder
        )
        ruler.design_fake_planet_experiments(contrasts, PLANETS, [radius_px])
        ruler.run_fake_planet_experiments(Transposed(method), num_parallel=1)
        ruler.prepare_contrast_results(pixels, pixels)
        curves, grids = ruler.compute_contrast_grids(TTest(), FPF, safety_margin=band.fwhm_px / 2)
    return {key: 0.0 if grid.iloc[-1, 0] < FPF else abs(curves[key].iloc[0]) for key, grid in grids.items()}


def small_sample_cost(radius_px, fwhm_px):
    """What the t-test asks of a planet, over the 5σ that would do if the noise were known."""
    samples = get_number_of_apertures(radius_px, fwhm_px / 2) - 3  # less the planet's and its neighbours
    return TTest.fpf_2_t(FPF, samples) * np.sqrt(1 + 1 / samples) / 5


def main():
    if not (fields := real_fields(1)):
        return True
    (field,) = fields
    fwhm_px, scale_mas = field.bands[0].fwhm_px, field.identity.pixel_scale_mas
    radii_px = SEPARATIONS_FWHM * fwhm_px
    thresholds = rsmcli.run(field, "fast", contrast=False).thresholds
    table = rsmcli.measure_contrast(field, thresholds, separations_mas=radii_px * scale_mas)
    own = np.array(table["contrast"][table["combo"] == "adopted"])
    costs = np.array([small_sample_cost(radius_px, fwhm_px) for radius_px in radii_px])

    ours, pca, ranks = np.empty((3, len(radii_px)))
    for i, (radius_px, expected) in enumerate(zip(radii_px, own * costs, strict=True)):
        ours[i] = applefy_limits(field, Rsm(scale_mas), radius_px, expected * RSM_GRID)["rsm"]
        by_rank = applefy_limits(field, Pca(fwhm_px), radius_px, expected * PCA_GRID)
        pca[i], ranks[i] = min((limit, int(rank)) for rank, limit in by_rank.items())

    ratios = ours / own
    for label, values, form in (
        ("separation, FWHM", SEPARATIONS_FWHM, "g"),
        ("our 50% curve, fast", own, ".2e"),
        ("applefy: our image", ours, ".2e"),
        ("applefy: PCA", pca, ".2e"),
        ("  at the rank", ranks, "g"),
        ("applefy: PCA over ours", pca / ours, ".2f"),
        ("applefy's over our curve", ratios, ".2f"),
        ("  the t-test's own cost", costs, ".2f"),
    ):
        print(f"{label:25}", *(f"{value:9{form}}" for value in values))
    far, net = ratios[SEPARATIONS_FWHM > 4], np.exp(np.log(ratios / costs).mean())
    met = [
        verdict("by applefy, PCA's contrast over ours, at its least", (pca / ours).min(), low=1.2),
        verdict("applefy's curve over ours beyond 4 FWHM, at its most", far.max(), high=2),
        verdict("the same everywhere, less the t-test's cost, geometric mean", net, low=1 / 1.3, high=1.3),
    ]
    return all(met)
