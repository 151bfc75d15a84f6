"""The classical noise level of one technique: aperture scatter over throughput (Mawet et al. 2014)."""

import numpy as np

from rsmcli.detection.settings import Settings
from rsmcli.errors import InputError
from rsmcli.imaging.geometry import elements_on, shared_rings, to_pixel
from rsmcli.imaging.injection import Source, add_sources
from rsmcli.imaging.lanczos import interpolate
from rsmcli.imaging.medians import median
from rsmcli.imaging.observation import Band
from rsmcli.imaging.psf import aperture_flux
from rsmcli.subtraction.residuals import subtract_band

_PROBE_SIGMAS = 10.0  # the flux of the planets that measure the throughput
_GOLDEN_DEG = 137.508


def aperture_sums(image: np.ndarray, radius_px: float, pa_deg: np.ndarray, fwhm_px: float) -> np.ndarray:
    """The flux in circles one FWHM across, at these places on the sky."""
    count = 64
    distance, angle = fwhm_px / 2 * np.sqrt((np.arange(count) + 0.5) / count), _GOLDEN_DEG * np.arange(count)
    y, x = to_pixel((image.shape[0], image.shape[1]), radius_px, np.reshape(pa_deg, (-1, 1)))
    dy, dx = to_pixel((0, 0), distance, angle)
    return interpolate(image, y + dy, x + dx).mean(axis=1, dtype=float) * np.pi * fwhm_px**2 / 4


def aperture_noise(image: np.ndarray, radius_px: float, fwhm_px: float) -> float:
    """The standard deviation of the fluxes of a ring's resolution elements, over three ways to lay them."""
    count = max(int(elements_on(radius_px, fwhm_px)), 3)  # type: ignore[arg-type]
    fluxes = aperture_sums(image, radius_px, np.arange(3 * count) * 120 / count, fwhm_px).reshape(count, 3)
    return float(np.sqrt(fluxes.var(axis=0, ddof=1).mean()))


def one_sigma_contrast(
    band: Band,
    angles_deg: np.ndarray,
    technique: str,
    settings: Settings,
    radii_px: np.ndarray,
    threads: int = 1,
) -> np.ndarray:
    """At each radius, the contrast of a planet that stands 1σ high in the technique's median image.

    The radii are some FWHM apart. Infinite where nothing of a planet gets through.
    """
    fwhm_px, star_flux = band.fwhm_px, aperture_flux(band.psf, band.fwhm_px)
    only = range(int(radii_px.min() - fwhm_px / 2), int(radii_px.max() + fwhm_px / 2) + 1)
    mapped = shared_rings(settings.rings(band.cube.shape[1:], technique), only)

    def median_image(sources: list[Source]) -> np.ndarray:
        injected = add_sources(band, angles_deg, sources)
        (part,) = subtract_band(
            injected,
            angles_deg,
            technique,
            settings.techniques[technique],
            mapped,
            threads,
            with_models=False,
        )
        return np.nan_to_num(part.pixels.unpack(median(part.values)))

    empty = median_image([])
    noise = np.array([aperture_noise(empty, radius_px, fwhm_px) for radius_px in radii_px])
    recovered = np.zeros(len(radii_px))
    for turn_deg in (0, 120, 240):
        planets = [
            Source(radius_px, turn_deg + _GOLDEN_DEG * index, _PROBE_SIGMAS * noise[index] / star_flux)
            for index, radius_px in enumerate(radii_px)
        ]
        change = median_image(planets) - empty
        recovered += [aperture_sums(change, p.radius_px, np.array(p.pa_deg), fwhm_px)[0] / 3 for p in planets]
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(recovered > 0, _PROBE_SIGMAS * noise**2 / recovered / star_flux, np.inf)


def sigma_profile(
    band: Band, angles_deg: np.ndarray, settings: Settings, radii_px: np.ndarray, threads: int
) -> np.ndarray:
    """APCA's 1σ contrast at any radii, interpolated from a few."""
    apca = Settings.of(["apca"], settings.values(), inner=settings.inner, outer=settings.outer)
    mapped = apca.rings((band.cube.shape[1], band.cube.shape[2]))
    knots = np.geomspace(mapped.start + 0.5, mapped.stop - 0.5, min(len(mapped) // 5 + 2, 9))
    levels = one_sigma_contrast(band, angles_deg, "apca", apca, knots, threads)
    good = np.isfinite(levels) & (levels > 0)
    if not good.any():
        raise InputError(
            f"band {band.name}: no planet gets through APCA; do the frames hold noise, and turn?"
        )
    return np.exp(np.interp(np.log(radii_px), np.log(knots[good]), np.log(levels[good])))
