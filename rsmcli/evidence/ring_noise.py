"""Put an image in units of its own noise, ring by ring."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rsmcli.imaging.geometry import radii, ring_medians, rings
from rsmcli.imaging.peaks import disc, local_peaks

CLIP_SIGMAS = 3.0
_CLIPPED_SPREAD = 0.9975  # of a unit Gaussian that is clipped there
_PEAK_SIGMAS = 5.0  # a lower peak may well be noise, which would only grow if its surroundings were left out
_WINGS_FWHM = 3.0
_WIDTH_FWHM, _WIDTH_SHARE = 1.0, 1 / 8  # rings are averaged over so many FWHM, plus this share of the radius


@dataclass(frozen=True, eq=False)
class RingNoise:
    """By ring: a median and a robust standard deviation, both smooth. Each end holds beyond it."""

    level: np.ndarray
    scale: np.ndarray
    freedom: np.ndarray  # the resolution elements behind the scale, less one

    @classmethod
    def of(
        cls, images: np.ndarray, span: range, fwhm_px: float, independent: np.ndarray | float = 1.0
    ) -> "RingNoise":
        """Of (image, y, x). By ring of the `span`, only a share of all their pixels are `independent`.

        High peaks are left out: on a short ring, a planet's wings would pass for noise.
        """
        quiet = np.ones(images.shape, bool)
        first = cls._measured(images, span, fwhm_px, quiet, independent)
        is_inside = np.isin(radii(images.shape[1:]).astype(int), span)
        for sigmas, own in zip(first.standardised(np.where(is_inside, images, np.nan)), quiet, strict=True):
            for y, x in local_peaks(sigmas, sigmas > _PEAK_SIGMAS, _WINGS_FWHM * fwhm_px):
                own[disc(own.shape, y, x, _WINGS_FWHM * fwhm_px)] = False
        return first if quiet.all() else cls._measured(images, span, fwhm_px, quiet, independent)

    @classmethod
    def _measured(
        cls,
        images: np.ndarray,
        span: range,
        fwhm_px: float,
        quiet: np.ndarray,
        independent: np.ndarray | float,
    ) -> "RingNoise":
        pixels = rings(images.shape[1:], span.start, span.stop)
        ring = np.tile(np.repeat(np.arange(len(span)), np.diff(pixels.starts[span.start :])), len(images))
        values = images[:, pixels.y, pixels.x].ravel()
        if not (known := np.isfinite(values)).any():
            return cls(*np.full((3, span.stop), np.nan))
        used = known & quiet[:, pixels.y, pixels.x].ravel()
        # A crowded ring keeps all its pixels.
        used |= known & (np.bincount(ring, used) < np.bincount(ring, known) / 2)[ring]
        own, values, counts = ring[used], values[used], np.bincount(ring, used, len(span))
        smooth = line_fitter(np.array(span) + 0.5, smoother(span, counts, fwhm_px))
        level = smooth @ ring_medians(values, own, len(span))
        values = np.abs(values - level[own])
        scale = np.exp(smooth @ np.log(1.4826 * ring_medians(values, own, len(span)) + 1e-150))
        clipped = np.minimum(values / scale[own], CLIP_SIGMAS)
        squares = np.bincount(own, clipped**2, len(span)) / np.maximum(counts, 1)
        scale *= np.sqrt(np.maximum(smooth @ squares, 0.25)) / _CLIPPED_SPREAD
        elements = (
            1 / (smooth**2 / np.maximum(counts * independent, 1)).sum(axis=1) / (np.pi / 4 * fwhm_px**2)
        )
        figures = level, scale + 1e-150, np.maximum(elements - 1, 3)
        return cls(*np.pad(figures, ((0, 0), (span.start, 0)), "edge"))

    def standardised(self, image: np.ndarray) -> np.ndarray:
        """An image in σ."""
        return (image - on_pixels(self.level, image.shape)) / on_pixels(self.scale, image.shape)


def on_pixels(by_ring: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """(y, x): each pixel's ring's value. The last ring's holds further out."""
    return by_ring.take(radii((shape[-2], shape[-1])).astype(int), mode="clip")


def standardised(
    image: np.ndarray, spans: Sequence[range], fwhm_px: float, empty: np.ndarray | None = None
) -> np.ndarray:
    """An image in σ of its own rings, or of an `empty` one's, each span on its own; NaN outside them.

    A scale from few resolution elements may be low by chance. Student's t makes 3σ as rare as it should be,
    as in Mawet et al. (2014, §3).
    """
    from scipy.special import ndtr, stdtrit

    sigmas, ring = np.full(image.shape, np.nan), radii(image.shape).astype(int)
    for span in spans:
        noise, inside = (
            RingNoise.of((image if empty is None else empty)[None], span, fwhm_px),
            np.isin(ring, span),
        )
        sigmas[inside] = (
            noise.standardised(image) / on_pixels(stdtrit(noise.freedom, ndtr(3)) / 3, image.shape)
        )[inside]
    return sigmas


def smoother(span: range, counts: np.ndarray, fwhm_px: float) -> np.ndarray:
    """(ring, ring): the weights of a mean over nearby rings, each of which has `counts` samples."""
    radius = np.array(span) + 0.5
    distance = (radius - radius[:, None]) / (_WIDTH_FWHM * fwhm_px + _WIDTH_SHARE * radius[:, None])
    weights = counts * (np.exp(-(distance**2)) + 1e-100 / (1 + distance**2))
    return weights / weights.sum(axis=1, keepdims=True)


def line_fitter(radii_px: np.ndarray, weights: np.ndarray, wanted_px: np.ndarray | None = None) -> np.ndarray:
    """Turns the weights of local means into those of straight lines in log radius, which no trend biases."""
    x = np.log(radii_px / (radii_px if wanted_px is None else wanted_px)[:, None])
    first, second = ((weights * x**power).sum(axis=1, keepdims=True) for power in (1, 2))
    weights = weights * (second + 1e-9 - first * x)
    return weights / weights.sum(axis=1, keepdims=True)
