"""How much of a planet comes back, measured on test planets.

The covariance is learnt from the very frames that hold the planet, and takes up some of its light: a fixed
share of a faint one, and more of a brighter one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from rsmcli.evidence.ring_noise import line_fitter
from rsmcli.evidence.scan import Scan
from rsmcli.evidence.spectra import FLAT
from rsmcli.evidence.views import View
from rsmcli.filters.annuli import STEP_FWHM
from rsmcli.filters.matched import Matched
from rsmcli.imaging.injection import Spectral
from rsmcli.parallel import spread

# How far past the first ring each run's planets go, in FWHM. The throughput changes fastest near the star,
# where a run also costs least.
_REACHES_FWHM = (16.0, 2.5, 6.0, 2.5, 2.5, 2.5, 6.0, 2.5)
_WORTH_CUTTING = 1.7  # a run that stops short needs one without planets too, so it saves only on a wide field
_WITH_BRIGHT = (2, 4, 6)  # the runs that are repeated with bright planets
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


def measure_throughputs(
    view: View, scan: Scan, without: Sequence[Spectral], threads: int
) -> dict[str, Throughput]:
    """For each of the view's spectra. `scan` is of the frames `without` these sources.

    A planet in the bluest band alone stands for one in any single band, and shares the flat planets' runs.
    """
    alone = [name for name in view.spectra if name not in view.asked]
    alone.sort(key=lambda name: -view.grid.zooms[view.spectra[name] > 0].max())
    first, step_px = view.rings.start + 0.5, STEP_FWHM * view.fwhm_px

    lasts_px = np.minimum(first + np.array(_REACHES_FWHM) * view.fwhm_px, view.rings.stop)
    if _WORTH_CUTTING * lasts_px[0] > view.rings.stop:
        lasts_px[0] = view.rings.stop

    def emptied(last_px: float) -> Matched:
        if last_px == view.rings.stop or last_px + step_px >= view.grid.stop:
            return scan.matched
        return view.whiten(without, (), last_px + step_px, threads)

    distinct = [*dict.fromkeys(lasts_px)]
    empties, found = dict(zip(distinct, spread(emptied, distinct, threads), strict=True)), {}

    def run(number: int, names: Sequence[str]) -> np.ndarray:
        """(planet, 4): the number of its spectrum, its radius, share and saturation."""
        empty, last, has_bright = empties[lasts_px[number]], lasts_px[number], number in _WITH_BRIGHT
        places, is_lone = _places(
            empty, np.arange(first + number / len(_REACHES_FWHM) * step_px, last, step_px), number
        )
        turns = np.argsort(np.argsort(np.abs(places).round(3), kind="stable")) + number
        kinds, each = turns % len(names) * ~(is_lone & has_bright), np.arange(len(places))
        spectra = np.array([view.spectra[name] for name in names])
        a = empty.a(places, spectra)[kinds, each]
        places, is_lone, kinds, a = (one[a > 0] for one in (places, is_lone, kinds, a))
        noise = (
            np.sqrt(a)
            * np.array([scan.noise[name].scale for name in names])[kinds, np.abs(places).astype(int)]
        )
        before, contrasts = empty.b(places), spectra[kinds] @ (view.mixing > 0)

        def gains(levels: np.ndarray) -> np.ndarray:
            planets = [Spectral.at(*one) for one in zip(places, levels[:, None] * contrasts, strict=True)]
            after = view.whiten(without, planets, empty.planes.grid.stop, threads).b(places)
            return np.sum(spectra[kinds].T * (after - before), axis=0) / np.where(levels, levels * a, np.nan)

        # Half are holes, so that what one planet adds to another's place averages out.
        signs = np.random.default_rng(number).choice([-1, 1], len(a))
        share = gains(signs * _FAINT_SIGMAS * noise / a).clip(0.01) if len(places) else a
        saturation = np.full(len(places), np.nan)
        if has_bright and len(places):
            kept = gains(_BRIGHT_SIGMAS * noise / a / share * is_lone) / share
            saturation = (1 / kept.clip(0.2, 1) - 1) / _BRIGHT_SIGMAS**2
        return np.column_stack([kinds, np.abs(places), share, saturation])

    for asked in view.asked:
        names = [asked, *alone[: asked == FLAT]]
        kinds, radii_px, shares, saturations = np.vstack(
            spread(partial(run, names=names), range(len(_REACHES_FWHM)), threads)
        ).T
        saturation = _saturation(view, radii_px, saturations)
        for kind, name in enumerate(names):
            own = (kinds == kind) & np.isfinite(shares)
            found[name] = _smoothed(view, radii_px[own], np.log(shares[own]), saturation)
    return {name: found[name if name in found else alone[0]] for name in view.spectra}


def _widths(view: View) -> tuple[np.ndarray, np.ndarray]:
    """By ring: its radius, and how far in log radius the planets about it count."""
    ring = np.arange(view.rings.stop) + 0.5
    return ring, np.interp(ring / view.fwhm_px, *_SMOOTHING)[:, None]


def _saturation(view: View, radii_px: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """By ring. An annulus has samples in proportion to its radius, which carries it past the last planet."""
    (ring, widths), known = _widths(view), np.isfinite(measured)
    weights = _weights(radii_px[known], ring.clip(max=radii_px[known].max(initial=1)), 3 * widths)
    return weights @ (measured * radii_px)[known] / ring.clip(view.rings.start)


def _smoothed(view: View, radii_px: np.ndarray, logs: np.ndarray, saturation: np.ndarray) -> Throughput:
    """From the logarithms of some planets' shares."""
    ring, widths = _widths(view)
    if not len(logs):
        return Throughput(1 + 0 * ring, 1 + 0 * ring, saturation, 1.0, 0)
    wanted_px = ring.clip(radii_px.min(), radii_px.max())
    smooth = line_fitter(radii_px, _weights(radii_px, wanted_px, widths), wanted_px)
    scatter = float(np.sqrt(np.mean((logs - np.interp(radii_px, ring, smooth @ logs)) ** 2)))
    # Past the last planet, what the model's a owes to few samples fades. Only a gain is taken to fade.
    level, faded = smooth @ logs, np.maximum(1 - radii_px.max() / ring, 0)
    error = np.hypot(scatter * np.linalg.norm(smooth, axis=1), faded * level / 2)
    return Throughput(np.exp(level - faded * level.clip(0)), error, saturation, scatter, len(logs))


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
