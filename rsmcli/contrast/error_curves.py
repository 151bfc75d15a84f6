"""Contrast curves of the maps that have `tcov` in them, read from the model of the frames.

A planet adds its contrast to the one that is there already. So each place has its own limit, where the
significance of that sum reaches the threshold, and a curve is a quantile of the limits round a ring.
"""

from collections.abc import Mapping

import numpy as np
from scipy.special import ndtr

from rsmcli.contrast.method import Limit
from rsmcli.contrast.responses import responses
from rsmcli.detection.combinations import MapKey
from rsmcli.detection.maps import evidence_of, fwhm_of
from rsmcli.detection.prepared import Prepared
from rsmcli.detection.scores import from_scores
from rsmcli.evidence.calibration import Calibrated
from rsmcli.evidence.likelihood_ratio import errors_of
from rsmcli.evidence.ring_noise import CLIP_SIGMAS
from rsmcli.evidence.twins import needed_beside_twins
from rsmcli.filters.evidence import Evidence
from rsmcli.imaging.geometry import to_pixel
from rsmcli.imaging.peaks import disc
from rsmcli.sources.shapes import DISC_SHARE
from rsmcli.thresholds.curve import ThresholdCurve

_CLEAR_FWHM = 2.0  # places this near a source, or a false candidate, say nothing of the limit


class ErrorCurves:
    """The limits of some maps under their thresholds."""

    def __init__(
        self, prepared: Prepared, curves: Mapping[MapKey, ThresholdCurve], radii_px: np.ndarray
    ) -> None:
        combos, shape = list(dict.fromkeys(key.combo for key in curves)), prepared.observation.shape
        self.analysis, self.radii_px = prepared.analysis, radii_px
        bands = [sky.chained for sky in prepared.skies(combos)]
        self.evidence = evidence_of(bands, prepared.settings)
        self.together = bands[-1].parts.detected if bands[-1].parts.is_joint else {}
        self.fwhms = {band.name: band.fwhm_px for band in prepared.observation.bands}
        self.clear, self.on_disc = np.ones(shape, bool), prepared.origin.extended.mask(shape)
        images = {key: curve.image(shape) for key, curve in curves.items()}
        self.needed = {key: np.where(one < 1, from_scores(one), np.nan) for key, one in images.items()}
        self.missing = {key: self._missing(key) for key in curves}
        for y, x in np.argwhere(np.any([one <= 0 for one in self.missing.values()], axis=0) & ~self.on_disc):
            self.clear[disc(shape, y, x, _CLEAR_FWHM * max(self.fwhms.values()))] = False

    def _view(self, key: MapKey) -> tuple[Calibrated, str]:
        """The view that speaks for a map, and the spectrum that its curve is for."""
        views = self.analysis.calibrated
        own = next((one for one in views if one.view.name == key.band), views[0])
        return own, own.view.asked[:2][-1]

    def _uncertainty(self, key: MapKey) -> np.ndarray:
        view, spectrum = self._view(key)
        return self.analysis.views.framed(view.uncertainty(spectrum))

    def responses(self, key: MapKey) -> list[np.ndarray]:
        """A joint map's, at each separation."""
        about = self.analysis, self.evidence, self.together, key, self.needed[key], self._uncertainty(key)
        return [responses(*about, radius_px) for radius_px in self.radii_px]

    def _missing(self, key: MapKey) -> np.ndarray:
        """(y, x): how many of its errors each pixel lacks to pass, with no help from a disc; or NaN."""
        snr, uncertainty, view = self.evidence[key].snr, self._uncertainty(key), self._view(key)[0].view
        needed = needed_beside_twins(self.needed[key], snr, self.analysis.views.rings, view.fwhm_px)
        return errors_of(needed, uncertainty) - errors_of(
            np.where(self.on_disc, snr.clip(max=0), snr), uncertainty
        )

    def limits(self, key: MapKey, level: float) -> list[Limit]:
        """One map's limit at each separation."""
        view, spectrum = self._view(key)
        throughput, found = view.throughputs[spectrum], []
        # On a disc, a planet is flagged unless it outshines the light beside it.
        light = self.analysis.images(self.analysis.calibrated.index(view))[spectrum].contrast
        disc_light = np.where(self.on_disc & (self.evidence[key].snr > CLIP_SIGMAS), light, np.nan)
        for radius_px in self.radii_px:
            y, x = to_pixel(
                self.clear.shape, radius_px, np.linspace(0, 360, int(4 * np.pi * radius_px), endpoint=False)
            )
            own = least_contrasts(self.evidence[key], self.missing[key], y, x, fwhm_of(key.band, self.fwhms))
            pixels = np.rint(y).astype(int), np.rint(x).astype(int)
            own = np.fmax(own, disc_light[pixels] / DISC_SHARE)
            is_known = np.isfinite(self.evidence[key].b[pixels]) & (own > 0)
            # A ring that is too short to be clear of its sources is judged beside them.
            own = (
                own[is_known & self.clear[pixels]] if (is_known & self.clear[pixels]).any() else own[is_known]
            )
            if not len(own):
                found.append(Limit(np.nan, np.nan, throughput.n_planets, "no part of the ring is searched"))
                continue
            error = float(throughput.error.take(int(radius_px), mode="clip"))
            blur, levels = np.hypot(error, throughput.scatter) + 1e-3, [level, ndtr(-1), ndtr(1)]
            contrast, low, high = np.exp(_quantiles(np.log(own), blur, levels)).tolist()
            if contrast > 1 and self.analysis.views.observation.identity.flux_scale != "uncalibrated":
                found.append(Limit(np.nan, np.nan, throughput.n_planets, "it would outshine the star"))
            else:
                found.append(
                    Limit(contrast, contrast * error, throughput.n_planets, "", 1.25 * np.log10(high / low))
                )
        return found


def least_contrasts(
    evidence: Evidence, missing: np.ndarray, y: np.ndarray, x: np.ndarray, fwhm_px: float
) -> np.ndarray:
    """By place: the contrast at which a planet lifts some pixel within half a FWHM over the threshold."""
    half = int(fwhm_px / 2) + 1
    dy, dx = np.indices((2 * half + 1,) * 2).reshape(2, -1) - half
    rows = np.rint(y[:, None] + dy).clip(0, missing.shape[0] - 1).astype(int)
    columns = np.rint(x[:, None] + dx).clip(0, missing.shape[1] - 1).astype(int)
    distance = np.hypot(rows - y[:, None], columns - x[:, None]) / fwhm_px
    error = evidence.error[np.rint(y).astype(int), np.rint(x).astype(int)]
    sigmas = missing[rows, columns] / _likeness(evidence.snr, rows, columns) ** (distance * fwhm_px) ** 2
    return error * np.fmin.reduce(np.where(distance <= max(0.5, 1 / fwhm_px), sigmas, np.nan), axis=1)


def _likeness(snr: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> float:
    """The correlation of neighbouring pixels about these. A planet's peak falls off as that of the noise."""
    noise = np.where(np.abs(snr) < CLIP_SIGMAS, snr, np.nan)
    own = noise[rows, columns]
    pairs = np.array([[own, np.roll(noise, 1, axis)[rows, columns]] for axis in (0, 1)]).swapaxes(0, 1)
    first, second = pairs[:, np.isfinite(pairs).all(axis=0)]
    return float(np.clip(2 * first @ second / (first @ first + second @ second + 1e-9), 0.1, 1))


def _quantiles(values: np.ndarray, blur: float, levels: list[float]) -> np.ndarray:
    """Of values that each have a Gaussian error."""
    grid = np.linspace(values.min() - 3 * blur, values.max() + 3 * blur, 200)
    return np.interp(levels, ndtr((grid[:, None] - values) / blur).mean(axis=1), grid)
