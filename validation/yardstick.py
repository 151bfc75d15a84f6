"""Is the throughput behind the PCA curve that of lone planets, each put through all of vip-hci's PCA?"""

import numpy as np
from photutils.aperture import CircularAperture

from rsmcli.contrast.baseline import COMPONENTS, Pca, pca_contrast
from rsmcli.imaging.injection import Source, add_sources
from rsmcli.imaging.psf import aperture_flux
from rsmcli.imaging.vip import vip
from scenes.optics import Night, observe
from validation._data import real_fields, search
from validation._runner import verdict
from validation.contrast import curve

RADII_PX, PLANETS = np.array([10.0, 15, 22, 30, 37]), 36


def lone_throughput(field, radius_px, contrast, rank, rng):
    band = field.bands[0]

    def image(sources):
        with vip("psfsub") as module:
            cube = add_sources(band, field.angles_deg, sources).cube
            return module.pca(
                cube, field.angles_deg, ncomp=rank, imlib="skimage", interpolation="biquintic", verbose=False
            )

    empty, shares = image([]), []
    for pa_deg in (np.arange(PLANETS) + rng.random()) * 360 / PLANETS:
        planet = Source(radius_px, pa_deg, contrast)
        aperture = CircularAperture(planet.pixel(field.shape)[::-1], band.fwhm_px / 2)
        shares.append(aperture.do_photometry(image([planet]) - empty)[0].item())
    return np.mean(shares) / (contrast * aperture_flux(band.psf, band.fwhm_px))


def gains(field):
    """Those that `rsm run` would quote."""
    rows = curve(field, search(field, "deep")[1], (0.5,), 0)
    for column in ("contrast_pca", "contrast_pca_best"):
        ratios = np.round([row[column] / row["contrast"] for row in rows], 1)
        print(f"     {field.identity.obs_id}: {column} over deep's 50% curve, with the defaults:", ratios)


def main():
    met, rng = [], np.random.default_rng(137)
    for field in (observe(Night(39860, wavelengths_um=(1.593,))), *real_fields(1)):
        name, frames = field.identity.obs_id, (field.bands[0], field.angles_deg)
        curves, pca = pca_contrast(*frames, RADII_PX, 40), Pca.of(*frames, 40)
        print(f"     {name}: five components over the best rank:", (curves.five / curves.best).round(2))
        print(f"     {name}: the best ranks at {RADII_PX} px:", curves.rank)
        for label, ranks, contrasts in (
            ("five components", np.full(len(RADII_PX), COMPONENTS), curves.five),
            ("the best rank", curves.rank.astype(int), curves.best),
        ):
            ratios = np.array(
                [
                    pca.throughput(radius_px, contrast, int(rank))
                    / lone_throughput(field, radius_px, contrast, int(rank), rng)
                    for radius_px, contrast, rank in zip(RADII_PX, contrasts, ranks, strict=True)
                ]
            )
            print(f"     {name}, {label}: our throughput over lone planets':", ratios.round(3))
            met.append(verdict(f"{name}, {label}: the worst difference", np.abs(ratios - 1).max(), high=0.07))
    for field in real_fields(1):
        gains(field)
    return all(met)
