"""Planet-free fields for the statistical checks, and how to map them."""

import warnings
from dataclasses import replace
from functools import cache

import numpy as np

from rsmcli.detection.images import Images
from rsmcli.errors import DataWarning
from rsmcli.imaging.geometry import radii
from rsmcli.imaging.injection import Planet, inject
from rsmcli.imaging.simulation import simulate
from rsmcli.io.frames.reductions import Inputs, open_files
from rsmcli.io.instruments.registry import pack_inputs
from rsmcli.options.observing import Packing
from rsmcli.parallel import available_cpus
from rsmcli.recipe import PRESETS
from rsmcli.references.given import pack
from rsmcli.workflows import thresholds
from rsmcli.workflows.candidates import Search
from rsmcli.workflows.images import analyse, image_settings
from rsmcli.workflows.maps import prepare
from scenes.real import DATA

THREADS = available_cpus()


@cache
def betapic():
    """The real frames; None if they are absent."""
    folder = DATA / "betapic"
    if not folder.is_dir():
        print("β Pic skipped: point RSM_DATA at the public test data")
        return None
    inputs = Inputs((folder / "cube.fits",), folder / "angles.fits", folder / "psf.fits")
    with open_files(inputs, Packing()) as reduction:
        return pack(reduction, Packing())


def kappa_and():
    """The nine real frames; None if they are absent."""
    if not (folder := DATA / "kappa_and").is_dir():
        return None
    inputs = Inputs(tuple(sorted(folder.glob("frames/*.fits"))), psf=folder / "psf.fits", angle_key="PA")
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        return pack_inputs(inputs, Packing(pixel_scale_mas=9.952, center_xy=(251, 251)))


def real_fields(count, first=1000):
    """β Pic less its planet. Fields after number 0 have their angles stretched, and every other one negated,
    so that the same real speckles add up in other ways.
    """
    if betapic() is None:
        return []
    empty = inject(betapic(), [Planet.parse("453,210.5,-9.2e-4")])
    factors = [
        (1 + (0.618034 * (n // 2) + 0.5) % 1 / 2 - 0.25) * (-1) ** n for n in range(first, first + count)
    ]
    return [
        replace(
            empty,
            angles_deg=empty.angles_deg * factor + 47 * n,
            identity=replace(empty.identity, obs_id=f"beta-pic-{n}"),
        )
        for n, factor in enumerate(factors, first)
    ]


def simulated_fields(scene, count):
    """Observations like `scene`, from its seed on, which differ as the members of a cluster might."""
    for seed in range(scene.seed, scene.seed + count):
        rotation, seeing, wind = np.random.default_rng(seed).uniform(0.85, 1.15, 3)
        yield simulate(
            replace(
                scene,
                seed=seed,
                rotation_deg=scene.rotation_deg * rotation,
                seeing_arcsec=scene.seeing_arcsec * seeing,
                wind_speed_ms=scene.wind_speed_ms * wind,
            )
        )


def apart(fields):
    """With their wavelengths withheld, so that the bands' evidence is only added up."""
    return [
        replace(one, bands=tuple(replace(band, wavelength_um=np.nan) for band in one.bands)) for one in fields
    ]


def images_of(field):
    return Images(analyse(field, image_settings(field), THREADS))


def error_profile(images, radii_px):
    """A point source's 1σ contrast, in all bands together."""
    error, distance = images.all[2].pixels, radii(images.observation.shape)
    known = images.rings
    return np.interp(
        radii_px, np.add(known, 0.5), [np.nanmedian(error[distance.astype(int) == ring]) for ring in known]
    )


def settings_of(preset):
    return PRESETS[preset].settings


def maps_and_nulls(field, recipe):
    """What `rsm run` maps: the sky's maps, and all the nulls' in one list."""
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        recipe = recipe.fitted(field)
        prepared = prepare(field, recipe.settings, THREADS)
        maps, *nulls = prepared.maps(recipe.combos, [None, *recipe.nulls(field)])
    return maps, [one for null in nulls for one in null]


def search(field, preset):
    """What `rsm run` would list, and its thresholds."""
    maps, nulls = maps_and_nulls(field, PRESETS[preset])
    thresholds = fitted(maps + nulls, PRESETS[preset].model, PRESETS[preset].fap)
    return Search.of(maps, thresholds), thresholds


def fitted(maps, model, fap):
    """The thresholds of these maps as one cluster."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)
        return thresholds.fit("1", thresholds.sample(maps), model, fap).thresholds
