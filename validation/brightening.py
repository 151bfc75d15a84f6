"""Does a planet's significance rise all the way, as it brightens from 3σ to a contrast of 1e-2?"""

import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from rsmcli.errors import DataWarning
from rsmcli.imaging.injection import Planet, inject
from rsmcli.imaging.peaks import best_near
from rsmcli.recipe import PRESETS
from rsmcli.workflows.maps import detect
from scenes.optics import Night, observe
from validation._data import THREADS, error_profile, images_of, real_fields
from validation._runner import verdict

PLACES = (1.5, 20), (2.5, 140), (6, 260)  # in FWHM and degrees
SIGMAS = 3, 4.5, 6, 8, 9.5, 11, 14, 25  # closest where a source is first fitted, and first called bright


def significances(field, radius_fwhm, pa_deg):
    warnings.simplefilter("ignore", DataWarning)
    fwhm_px, settings = field.bands[0].fwhm_px, PRESETS["fast"].fitted(field).settings
    radius_px, found = radius_fwhm * fwhm_px, []
    faint = error_profile(images_of(field), radius_px) * np.array(SIGMAS)
    for contrast in (*faint, *np.geomspace(faint[-1], 1e-2, 4)[1:]):
        planet = Planet(radius_px * field.identity.pixel_scale_mas, pa_deg, (contrast,))
        (made,) = detect(inject(field, [planet]), settings)
        found.append(best_near(made.snr, radius_px, pa_deg, fwhm_px))
    return found


def main():
    met = []
    for field in (observe(Night(39720, 32, 81, (1.593,))), *real_fields(1, 1720)):
        with ProcessPoolExecutor(THREADS) as pool:
            heights = np.array([*pool.map(significances, [field] * len(PLACES), *zip(*PLACES, strict=True))])
        for (radius_fwhm, _), own in zip(PLACES, heights, strict=True):
            print(f"     {field.identity.obs_id}, {radius_fwhm} FWHM:", *own.round(1))
        met.append(verdict(f"{field.identity.obs_id}: the least of all rises", np.diff(heights).min(), low=0))
    return all(met)
