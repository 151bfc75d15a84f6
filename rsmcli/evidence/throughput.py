"""How much of a planet comes back, measured on test planets.

The covariance is learnt from the very frames that hold the planet, and takes up some of its light: a fixed
share of a faint one, and more of a brighter one.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rsmcli.evidence.ring_noise import line_fitter
from rsmcli.evidence.scan import Scan
from rsmcli.evidence.views import View
from rsmcli.filters.annuli import STEP_FWHM
from rsmcli.filters.matched import Matched
from rsmcli.imaging.injection import Spectral
from rsmcli.parallel import spread

# How far past the first ring each run's planets go, in FWHM. The throughput changes fastest near the star,
# where a run also costs least. Very large cubes get every fourth run, which also has bright planets.
_REACHES_FWHM = (np.inf, 2.5, 2.5, 2.5, 7, 2.5, 2.5, 2.5, 7, 2.5, 7, 2.5)
_EVERY, _MANY_PIXELS = 4, 3e7
_FAINT_SIGMAS, _BRIGHT_SIGMAS = 0.3, 6.0
_APART_FWHM = 2.5  # between the tracks of faint planets on one ring
_GOLDEN = np.pi * (3 - 5**0.5)
_SMOOTHING = (2, 8), (0.12, 0.3)  # at so many FWHM, so much in log radius


@dataclass(frozen=True, eq=False)
class Throughput:
    """For one view and spectrum. Each array is by ring."""

    share: np.ndarray  # of a faint planet's contrast, that the model's b / a gives back
    error: np.ndarray  # of that, as a share of it
    saturation: np.ndarray  # 1 / ν: a planet of s σ keeps 1 / (1 + s² / ν) of that share
    scatter: float  # of the share from place to place, likewise
    n_planets: int


def measure_throughput(
    view: View, scan: Scan, without: Sequence[Spectral], name: str, threads: int
) -> Throughput:
    """For planets of one of the view's spectra. `scan` is of the frames `without` these sources."""
    fwhm_px, first, spectrum = view.fwhm_px, view.rings.start + 0.5, view.spectra[name]
    numbers = range(0, len(_REACHES_FWHM), _EVERY if scan.matched.cube.size > _MANY_PIXELS else 1)
    contrasts, empties = spectrum @ (view.mixing > 0), {}
    for reach in {_REACHES_FWHM[number] for number in numbers}:
        within = first + (reach + STEP_FWHM) * fwhm_px
        is_whole = within >= view.grid.stop
        empties[reach] = scan.matched if is_whole else view.whiten(without, within=within, threads=threads)

    def run(number: int) -> np.ndarray:
        """(planet, 3): radius, share and saturation."""
        reach, step_px = _REACHES_FWHM[number], STEP_FWHM * fwhm_px
        empty, last = empties[reach], min(first + reach * fwhm_px, view.rings.stop)
        radii_px = np.arange(first + number / len(_REACHES_FWHM) * step_px, last, step_px)
        places, is_lone = _places(empty, radii_px, number)
        (a,) = empty.a(places, spectrum[None])
        places, is_lone, a = places[a > 0], is_lone[a > 0], a[a > 0]
        noise = np.sqrt(a) * scan.noise[name].scale[np.abs(places).astype(int)]
        before = spectrum @ empty.b(places)

        def gains(levels: np.ndarray) -> np.ndarray:
            planets = [
                Spectral.at(place, level * contrasts) for place, level in zip(places, levels, strict=True)
            ]
            after = view.whiten(without, planets, empty.planes.grid.stop, threads)
            return (spectrum @ after.b(places) - before) / np.where(levels, levels * a, np.nan)

        # Half are holes, so that what one planet adds to another's place averages out.
        signs = np.random.default_rng(number).choice([-1, 1], len(a))
        share = gains(signs * _FAINT_SIGMAS * noise / a).clip(0.01) if len(places) else a
        saturation = np.full(len(places), np.nan)
        if number % _EVERY == 0 and len(places):
            kept = gains(_BRIGHT_SIGMAS * noise / a / share * is_lone) / share
            saturation = (1 / kept.clip(0.2, 1) - 1) / _BRIGHT_SIGMAS**2
        return np.column_stack([np.abs(places), share, saturation])

    radii_px, shares, saturations = np.vstack(spread(run, numbers, threads)).T
    ring, known = np.arange(view.rings.stop) + 0.5, np.isfinite(shares)
    if not known.any():
        return Throughput(1 + 0 * ring, 1 + 0 * ring, 0 * ring, 1.0, 0)
    radii_px, logs, saturations = radii_px[known], np.log(shares[known]), saturations[known]
    wanted_px = ring.clip(radii_px.min(), radii_px.max())
    widths = np.interp(ring / fwhm_px, *_SMOOTHING)[:, None]
    smooth = line_fitter(radii_px, _weights(radii_px, wanted_px, widths), wanted_px)
    scatter = float(np.sqrt(np.mean((logs - np.interp(radii_px, ring, smooth @ logs)) ** 2)))
    is_bright = np.isfinite(saturations)
    saturation = _weights(radii_px[is_bright], ring, 3 * widths) @ saturations[is_bright]
    return Throughput(
        np.exp(smooth @ logs), scatter * np.linalg.norm(smooth, axis=1), saturation, scatter, len(logs)
    )


def _places(empty: Matched, radii_px: np.ndarray, turns: int) -> tuple[np.ndarray, np.ndarray]:
    """Where one run's planets go; and which of them are far enough apart to be bright.

    A ring gets three if their tracks stay clear of each other, and else one.
    """
    grid, ring = empty.planes.grid, np.arange(len(radii_px))
    tries = radii_px * np.exp(1j * (_GOLDEN * (ring + 7 * turns) + 2 * np.pi / 9 * np.arange(9)[:, None]))
    shown = empty.shown(tries.ravel()).reshape(tries.shape)
    is_shown = (shown >= 0.9 * shown.max(axis=0)) & (shown > 0.5)
    after = np.arange(9)[:, None] - is_shown.argmax(axis=0)
    gaps_fwhm = np.radians(120 - np.ptp(grid.angles_deg)) * radii_px / grid.sky_fwhm_px
    is_used = is_shown & ((after == 0) | ((after % 3 == 0) & (gaps_fwhm > _APART_FWHM)))
    return tries[is_used], ((after == 0) & (ring % 2 == 0))[is_used]


def _weights(radii_px: np.ndarray, wanted_px: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """(wanted, planet): of a mean over the planets at about each radius."""
    weights = np.exp(-(np.log(radii_px / wanted_px[:, None]) ** 2) / (2 * widths**2)) + 1e-100
    return weights / weights.sum(axis=1, keepdims=True)
