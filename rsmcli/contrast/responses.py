"""How a joint map answers to a planet of any spectrum.

The search keeps the best of several spectra, and each of those is a weighted sum of the planet's contrasts in
the bands. The greatest of these sums is the contrast that is to be compared with the map's curve.
"""

from collections.abc import Mapping

import numpy as np

from rsmcli.detection.combinations import MapKey, bands_of
from rsmcli.evidence.combination import odds_against
from rsmcli.evidence.likelihood_ratio import errors_of
from rsmcli.evidence.spectra import FLAT
from rsmcli.filters.evidence import Evidence
from rsmcli.imaging.geometry import to_pixel
from rsmcli.sources.analysis import Analysis

_AROUND_DEG = np.arange(0, 360, 10)


def _mixings(analysis: Analysis, places: np.ndarray) -> dict[str, np.ndarray]:
    """By spectrum and band: the contrast that is read under that spectrum, of a planet in this band alone.

    Speckles are told by the other bands, so those may count against it.
    """
    if not (view := analysis.views.channels):
        return {}
    bands, mixings = (analysis.views.bins.mixing > 0) * 1.0, {}
    for name, spectrum in view.spectra.items():
        spectra = np.vstack([spectrum, spectrum + bands, spectrum - bands])
        own, *others = analysis.calibrated[-1].scan.matched.a(places, spectra).sum(axis=1)
        mixings[name] = np.subtract(*np.reshape(others, (2, -1))) / 4 / (own or np.inf)
    return mixings


def responses(
    analysis: Analysis,
    maps: Mapping[MapKey, Evidence],
    together: Mapping[str, Evidence],
    key: MapKey,
    threshold: np.ndarray,
    uncertainty: np.ndarray,
    radius_px: float,
) -> np.ndarray:
    """(spectrum, band): the weights of those sums on one ring; 0 for a spectrum that is not searched there.

    `together` is by spectrum, of the channels. The `threshold` and its `uncertainty` are (y, x).
    """
    y, x = np.rint(to_pixel(threshold.shape, radius_px, _AROUND_DEG)).astype(int)
    pixels = y.clip(0, len(threshold) - 1), x.clip(0, threshold.shape[1] - 1)
    channels, names = analysis.views.channels, bands_of(key.band)
    asked = channels.asked if channels else [FLAT]

    def depth(evidence: Evidence, name: str = FLAT) -> float:
        """One over the contrast at which it passes."""
        needed = np.hypot(threshold[pixels], np.sqrt(2 * np.log(odds_against(name, [*asked, *names], asked))))
        limits = evidence.error[pixels] * errors_of(needed, uncertainty[pixels])
        return float(1 / np.median(limits[limits > 0])) if (limits > 0).any() else 0.0

    alone = [depth(maps[band], name) if (band := MapKey(name, key.combo)) in maps else 0 for name in names]
    mixings = _mixings(analysis, radius_px * np.exp(1j * np.radians(_AROUND_DEG)))
    sums = {name: depth(one, name) * mixings[name] for name, one in together.items()}
    # The map's own error is that of its curve's spectrum, with any help from the other detectors.
    own, whole = asked[:2][-1], depth(maps[key])
    if np.any(sums.get(own, 0)):
        sums[own] = depth(maps[key], own) * mixings[own]
    else:
        sums[FLAT] = whole * np.square(alone) / (np.sum(np.square(alone)) or np.inf)
    return np.vstack([*sums.values(), np.diag(alone)]) / (whole or np.inf)
