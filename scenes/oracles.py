"""Slow, obvious twins of the fast kernels."""

import numpy as np
from scipy import stats

from rsmcli.detection.settings import Settings
from rsmcli.imaging.geometry import radii, rings, to_pixel, to_polar
from rsmcli.imaging.injection import Source, add_sources
from rsmcli.imaging.psf import aperture_flux, central_crop
from rsmcli.subtraction.registry import SUBTRACTORS
from rsmcli.subtraction.residuals import subtract_band
from rsmcli.subtraction.subtractor import Task
from rsmcli.subtraction.zones import annulus_pixels


def zone_residuals(band, angles_deg, technique, parameters, inner, frames=None):
    """(y, x, residuals) of an annulus's first segment, by an SVD of each frame's own library."""
    shape = band.cube.shape[1:]
    y, x = annulus_pixels(shape, inner, 5, parameters.segments)[0]
    values = band.cube[:, y, x].astype(float)
    if technique == "fmklip":
        values -= values.mean(axis=1, keepdims=True)
    wide = band.cube[:, (radii(shape) >= inner) & (radii(shape) < inner + 10)].astype(float)
    apart = np.degrees(2 * np.arctan(parameters.rotation * band.fwhm_px / (2 * inner + 5)))
    residuals = []
    for frame in range(len(values)) if frames is None else frames:
        library = np.abs(angles_deg - angles_deg[frame]) >= min(apart, 0.45 * np.ptp(angles_deg))
        if technique.endswith("loci"):
            model = (
                np.linalg.lstsq(wide[library].T, wide[frame], rcond=parameters.tolerance)[0] @ values[library]
            )
        else:
            modes = np.linalg.svd(values[library], full_matrices=False)[2][: parameters.components]
            model = modes.T @ (modes @ values[frame])
        residuals.append(values[frame] - model)
    return y, x, np.array(residuals)


def likelihood_ratio(cube, psf, y, x, frame, parameters):
    """q for one pixel and frame of derotated (frame, y, x) residuals."""
    crop, half = parameters.crop, parameters.crop // 2
    yy, xx = np.indices(cube.shape[1:])
    radius, pa_deg = to_polar(cube.shape[1:], yy, xx)
    ring = int(radius[y, x])
    zone = (radius >= ring - half) & (radius < ring - half + crop)
    if parameters.variance == "SM":
        along_px = np.radians(np.abs((pa_deg - pa_deg[y, x] + 180) % 360 - 180)) * (ring + 0.5)
        zone &= (along_px <= 1.5 * crop + 2) & (np.hypot(yy - y, xx - x) >= crop / 2)
    sample = (cube[frame, zone] if parameters.variance == "FR" else cube[:, zone]).astype(float)
    mean, sigma = sample.mean(), sample.std()
    laws = {"gaussian": stats.norm(), "laplace": stats.laplace(scale=0.5**0.5)}
    if parameters.distribution == "auto":
        edges = np.concatenate([[-np.inf], np.linspace(-4, 4, 33), [np.inf]])
        shares = np.histogram((sample - mean) / sigma, edges)[0] / sample.size
        law = min(laws.values(), key=lambda law: np.abs(shares - np.diff(law.cdf(edges))).sum())
    else:
        law = laws[parameters.distribution]
    z = (cube[frame, y - half : y + half + 1, x - half : x + half + 1] - mean) / sigma
    planet = parameters.delta * central_crop(psf, crop)
    return np.exp(
        np.logaddexp.reduce(law.logpdf(z - planet), axis=None) - np.logaddexp.reduce(law.logpdf(z), axis=None)
    )


def chain(ratios, estimator, laps):
    """Scores, step by step. The last of `laps` counts."""
    n = len(ratios[0])
    q = np.concatenate([r[i] if i % 2 else r[i, ::-1] for i in range(n) for r in ratios]).astype(float)
    a, b = 1 / len(q), n / len(q)
    forward, backward, w = np.empty(len(q)), np.ones(len(q)), a / b
    for i in list(range(len(q))) * laps:
        forward[i] = w = q[i] * (a + (1 - b) * w) / (1 - a + b * w)
    w = a / b
    for i in list(range(len(q)))[::-1] * laps * (estimator != "forward"):
        backward[i] = w = (a + (1 - b) * q[i] * w) / (1 - a + b * q[i] * w)
    return np.median((forward * backward / (1 + forward * backward)).reshape(n, -1), axis=1)


def forward_model_against_injection(
    observation, technique, settings, ring, position_angles, reverse=False, sigmas=5.0
):
    """Median patch correlation, and median amplitude of the model over the injection's.

    The planet's flux in one FWHM is `sigmas` times the noise of one pixel in one frame: the δ looked for.
    """
    band, angles_deg, shape = observation.bands[0], observation.angles_deg, observation.shape
    only, half = range(ring, ring + 1), settings.techniques[technique].crop // 2
    parameters, stretches = settings.techniques[technique], [-1.0 if reverse else 1.0]
    clean = next(subtract_band(band, angles_deg, technique, parameters, only, stretches=stretches))
    flux = sigmas * clean.values[clean.pixels.rows(ring, ring + 1)].std()
    targets, correlations, amplitudes = rings(shape, ring, ring + 1), [], []
    for pa_deg in position_angles:
        y, x = to_pixel(shape, ring + 0.5, pa_deg)
        pixel = np.argmin(np.hypot(targets.y - y, targets.x - x))
        y, x = targets.y[pixel], targets.x[pixel]
        source = Source(*to_polar(shape, y, x), flux / aperture_flux(band.psf, band.fwhm_px))
        injected = add_sources(band, -angles_deg if reverse else angles_deg, [source])
        dirty = next(
            subtract_band(
                injected, angles_deg, technique, parameters, only, stretches=stretches, with_models=False
            )
        )
        change = (
            clean.pixels.unpack(dirty.values - clean.values)[
                :, y - half : y + half + 1, x - half : x + half + 1
            ]
            / flux
        )
        for model, truth in zip(clean.models[pixel], change, strict=True):
            correlations.append(np.corrcoef(model.ravel(), truth.ravel())[0, 1])
            amplitudes.append((model**2).sum() / (model * truth).sum())
    return np.median(correlations), np.median(amplitudes)


def zone_error(observation, technique, inner, frames=None):
    band, angles_deg = observation.bands[0], observation.angles_deg
    parameters = Settings.of([technique]).techniques[technique]
    y, x, exact = zone_residuals(band, angles_deg, technique, parameters, inner, frames)
    task = Task(band, angles_deg, parameters, rings(observation.shape, inner, inner + 5), 1)
    ours = SUBTRACTORS[technique].solve(task).cube[:, y, x][slice(None) if frames is None else frames]
    return np.linalg.norm(ours - exact) / np.linalg.norm(exact)
