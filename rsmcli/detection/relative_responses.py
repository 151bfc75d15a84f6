"""How high the chain and each detector put the same planets. Their weights in a map follow from it."""

from collections.abc import Callable, Sequence

import numpy as np

from rsmcli.detection.maps import Chained
from rsmcli.detection.parts import CHAIN, CHAIN_BESIDE_ALL, weighted_rings
from rsmcli.detection.settings import Settings
from rsmcli.evidence.combination import best_response, ring_correlations
from rsmcli.evidence.spectra import FLAT
from rsmcli.imaging.geometry import radii, rings, star_pixel
from rsmcli.imaging.injection import Source, source_on
from rsmcli.imaging.peaks import disc
from rsmcli.parallel import spread
from rsmcli.sources.analysis import Analysis

# A second run is made unless the first holds so many planets, or the frames are so many that it is slow.
_ENOUGH_PLANETS, _ONE_RUN_FRAMES = 40, 400
_SIGMAS = 4.0  # about the threshold, where the chain's response, which is not linear, matters
_APART_FWHM, _WINGS_FWHM = 5.0, 1.5
_WEAKEST = 0.1  # in σ
# Nearer the star a planet swells the noise of the other parts, and too few test planets fit to say how much.
_TCOV_ALONE_FWHM = 3.0
_WORTHWHILE = 1.01  # the least factor by which the chain must raise a planet's S/N, to be run on a ring
_GOLDEN = np.pi * (3 - 5**0.5)


def measure_relative_responses(
    analysis: Analysis, settings: Settings, with_planets: Callable[[int, Sequence[Source], range], Chained]
) -> dict[str, np.ndarray]:
    """By detector or chain, and by ring: the S/N of planets over the first detector's.

    The bands take turns to hold the planets, from the middle one on, and share the result. It is empty if
    there is nothing to weigh. Past the chain's last ring, the last value holds.
    """
    views, fwhm_px = analysis.views, analysis.views.fwhm_px
    if not views.bands or len(settings.detectors) + bool(settings.subtractors) < 2:
        return {}
    shape, ring = views.observation.shape, np.arange(min(views.rings.stop, settings.outer + 1))
    is_outer = (ring >= _TCOV_ALONE_FWHM * fwhm_px) | ("tcov" not in settings.detectors)
    weighted, mapped = weighted_rings(is_outer, views.rings), range(views.rings.start, len(ring))
    pixels = rings(shape, mapped.start, mapped.stop)
    errors = [
        np.where(radii(shape) < len(ring), analysis.images(n)[FLAT].error, np.nan)
        for n in range(len(views.bands))
    ]

    turns = np.roll(np.argsort([view.fwhm_px for view in views.bands]), (len(errors) + 1) // 2).tolist()

    def run(number: int) -> tuple[np.ndarray, dict[str, np.ndarray], np.ndarray]:
        """Its planets' radii; their S/N by part; and by ring, how the parts' noise is correlated."""
        error, between, heights = errors[band := turns[number % len(turns)]], np.ones(shape, bool), {}
        y, x = _sunflower(error, _APART_FWHM * fwhm_px, number)
        planets = [source_on(shape, *at, _SIGMAS * error[at]) for at in zip(y, x, strict=True)]
        chained = with_planets(band, planets, weighted)
        for place in zip(y, x, strict=True):
            between[disc(shape, *place, _WINGS_FWHM * fwhm_px)] = False
        snrs = chained.snrs(chained.keys[0], settings)
        for name, snr in snrs.items():
            # So many planets swell the rings' noise. False candidates come from its upper side.
            upper = snr[between & (snr > 0) & np.isfinite(error)]
            heights[name] = snr[y, x] / (np.sqrt(np.mean(upper**2)) if len(upper) else np.nan)
        noise = np.where(between, [*snrs.values()], np.nan)[:, pixels.y, pixels.x].T
        return radii(shape)[y, x], heights, ring_correlations(noise, pixels, mapped, fwhm_px)

    count = len(_sunflower(errors[turns[0]], _APART_FWHM * fwhm_px, 0)[0])
    is_enough = count >= _ENOUGH_PLANETS or len(views.observation.angles_deg) > _ONE_RUN_FRAMES
    runs = spread(run, range(1 if is_enough else 2), views.threads)
    distances = np.concatenate([one[0] for one in runs])
    heights = {name: np.concatenate([one[1][name] for one in runs]) for name in runs[0][1]}

    def profile(values: np.ndarray, known: np.ndarray) -> np.ndarray:
        wanted_px = ring.clip(distances[known].min(), distances[known].max())[:, None]
        weights = np.exp(-(((distances[known] - wanted_px) / (2 * fwhm_px + 0.3 * wanted_px)) ** 2)) + 1e-100
        return np.maximum(weights @ values[known] / weights.sum(axis=1), _WEAKEST)

    # Each part is set against the first on the planets that both see, so the noise that they share cancels.
    lead, first = next(iter(heights.items()))
    found = {
        name: profile(own, both) / profile(first, both) * (is_outer | (name == lead))
        if (both := np.isfinite(own + first)).any()
        else np.full(len(ring), float(name == lead))
        for name, own in heights.items()
    }
    if CHAIN in found:
        correlations = np.mean([one[2] for one in runs], axis=0)
        helps = np.pad(_last_helps(correlations, np.array([*found.values()]).T[mapped]), (mapped.start, 0))
        own = weighted_rings(helps, mapped)
        # Its noise is measured on a FWHM of rings either way.
        found[CHAIN_BESIDE_ALL] = found[CHAIN] * (np.abs(ring[:, None] - own) <= fwhm_px).any(axis=1)
    elif settings.subtractors:
        found[CHAIN] = np.zeros(len(ring))
    return found


def _last_helps(correlations: np.ndarray, responses: np.ndarray) -> np.ndarray:
    """By ring: whether the last part is worth adding to the others."""
    pairs = zip(correlations, responses, strict=True)
    return np.array(
        [best_response(c, r) > _WORTHWHILE * best_response(c[:-1, :-1], r[:-1]) for c, r in pairs]
    )


def _sunflower(error: np.ndarray, apart_px: float, run: int) -> tuple[np.ndarray, np.ndarray]:
    """(y, x) of pixels about `apart_px` from each other, where the error is known. Each run gives others."""
    (y0, x0), outer = star_pixel(error.shape), radii(error.shape)[np.isfinite(error)]
    number = np.arange(int(np.pi * (outer.max(initial=0) / apart_px) ** 2)) + (0.3 + 0.618034 * run) % 1
    radius, angle = apart_px * np.sqrt(number / np.pi), _GOLDEN * np.floor(number) + 1.1 * run
    y, x = np.rint([y0 + radius * np.cos(angle), x0 + radius * np.sin(angle)]).astype(int)
    known = np.isfinite(error[y, x])
    return y[known], x[known]
