"""Each frame against the lasting speckles: how far they have moved in it, and how bright they are.

Places count by how steady they are. So satellite spots count most, and a bright companion that turns least.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import fft

from rsmcli.cleaning.levels import sampled
from rsmcli.imaging.blurring import blurred
from rsmcli.imaging.geometry import opposite, radii, star_pixel, to_polar
from rsmcli.imaging.medians import median

ALIKE = 0.3  # a correlation; white noise gives under 0.1
# A mask's edge stays where it is when the star moves, so the innermost light is left out.
INNER_FWHM, OUTER_FWHM = 2.5, 18
_SEARCH_FWHM = 4
_LEAST_SPECKLES = 15
_TEMPLATE_FRAMES = 24
_MOST_COMPANIONS = 4
_RINGS = 0.15  # of its peak, over the cube of the distance in FWHM: twice an Airy pattern's
_STEADIEST = 3.0  # no spot counts as steadier than this S/N, so that one ghost cannot rule


def peak(surface: np.ndarray) -> np.ndarray:
    """(y, x) of the highest point from the middle pixel, between pixels. The rim is not searched."""
    y, x = np.add(np.unravel_index(surface[1:-1, 1:-1].argmax(), np.subtract(surface.shape, 2)), 1)
    steps = [
        np.clip((after - before) / (2 * (2 * top - before - after) or 1), -0.5, 0.5)
        for before, top, after in (surface[y - 1 : y + 2, x], surface[y, x - 1 : x + 2])
    ]
    return np.subtract((y, x), star_pixel(surface.shape)) + steps


@dataclass(frozen=True, eq=False)
class SpeckleField:
    """The part of a band's frames in which the speckles are looked at."""

    window: tuple[slice, slice]
    usable: np.ndarray  # (y, x), of the window
    fwhm_px: float
    outshone: np.ndarray | bool = False  # (y, x): where a companion is brighter than the speckles

    @classmethod
    def of(cls, usable: np.ndarray, fwhm_px: float, half_fwhm: float = OUTER_FWHM) -> "SpeckleField":
        """About the middle of frames with these usable pixels."""
        halves = (min(int(half_fwhm * fwhm_px), (size - 1) // 2) for size in usable.shape)
        rows, columns = (
            slice(at - half, at + half + 1) for at, half in zip(star_pixel(usable.shape), halves, strict=True)
        )
        return cls((rows, columns), usable[rows, columns], fwhm_px)

    @cached_property
    def _shape(self) -> list[int]:
        return [fft.next_fast_len(size + int(4 * self.fwhm_px), real=True) for size in self.usable.shape]

    @cached_property
    def waves(self) -> tuple[np.ndarray, np.ndarray]:
        """In radians per pixel, down and across."""
        height, width = self._shape
        return 2 * np.pi * fft.fftfreq(height)[:, None], 2 * np.pi * fft.rfftfreq(width)

    @cached_property
    def _passed(self) -> np.ndarray:
        """Neither the pixels' noise nor the halo. One pass would leave the halo's curvature."""
        wide = np.exp(-((np.hypot(*self.waves) * self.fwhm_px / 2) ** 2) / 2)
        return ((wide**0.25 - wide) * (1 - wide)).astype(np.float32)

    @cached_property
    def clear(self) -> np.ndarray:
        """(y, x): away from the edge, from blanks and from companions."""
        from scipy.ndimage import gaussian_filter

        return (
            gaussian_filter(1.0 * ~self.usable, 0.6 * self.fwhm_px, mode="constant", cval=1) + self.outshone
            < 0.02
        )

    @cached_property
    def used(self) -> np.ndarray:
        """(y, x): away from the star too."""
        return self.clear & (radii(self.usable.shape) > INNER_FWHM * self.fwhm_px)

    def without_companions(self, spectra: Sequence[np.ndarray]) -> "SpeckleField":
        """Less the rings of each frame's brightest spots, down to one that is the star or has a twin."""
        outshone, (y, x) = np.zeros(self.usable.shape, bool), np.indices(self.usable.shape)
        for image in map(self.image, spectra):
            light, left = np.sqrt(blurred(image[None] ** 2, self.fwhm_px / 2)[0]), image.copy()
            for _ in range(_MOST_COMPANIONS):
                top = np.unravel_index(left.argmax(), image.shape)
                apart = np.hypot(y - top[0], x - top[1]) / self.fwhm_px
                has_twin = left[opposite(apart) < 1.5].max(initial=0) >= left[top] / 2
                if has_twin or apart[star_pixel(apart.shape)] <= 1.5:
                    break
                own = light < image[top] * (np.exp(-(apart**2) / 3) + _RINGS / (1 + apart**3))
                outshone, left = outshone | own, left * ~(own | (apart < 1))
        return replace(self, outshone=outshone)

    def spectrum(self, frame: np.ndarray, blank: np.ndarray) -> np.ndarray:
        """Of a frame's speckles."""
        image, blank = frame[self.window].astype(np.float32), blank[self.window]
        if blank.any():
            around = blurred(np.array([image, ~blank]), self.fwhm_px / 3)
            image = np.where(blank, around[0] / np.maximum(around[1], 1e-3), image)
        # Each edge is mirrored, so that what lies at one does not show at the other.
        pads = np.subtract(self._shape, image.shape)
        image = np.pad(image - image.mean(), np.transpose([pads // 2, pads - pads // 2]), "symmetric")
        return fft.rfft2(np.roll(image, -(pads // 2), (0, 1))) * self._passed

    def image(self, spectrum: np.ndarray, offset_yx: Sequence[float] | np.ndarray = (0, 0)) -> np.ndarray:
        """The speckles, with what lay at this offset in the middle."""
        down, across = (
            np.exp(1j * wave * by).astype(np.complex64)
            for wave, by in zip(self.waves, offset_yx, strict=True)
        )
        return fft.irfft2(spectrum * down * across, self._shape)[
            : self.usable.shape[0], : self.usable.shape[1]
        ]

    def transformed(self, image: np.ndarray) -> np.ndarray:
        """The inverse of `image`."""
        return fft.rfft2(image, self._shape)

    def levelled(self, image: np.ndarray) -> np.ndarray:
        """With each speckle as strong as any other."""
        image = image / (np.abs(image).max() or 1)
        return image / np.sqrt(blurred(image[None] ** 2, self.fwhm_px, 2.5)[0] + 1e-20)

    def pattern(self, spectrum: np.ndarray) -> np.ndarray:
        """The spectrum of the levelled speckles, with a power of 1."""
        image = self.levelled(self.image(spectrum)) * self.used
        return self.transformed(image / (np.linalg.norm(image) or 1))

    def offset(self, pattern: np.ndarray, template: np.ndarray) -> tuple[np.ndarray, float]:
        """Roughly where one pattern lies from another, and how well they then correlate."""
        half = min(int(_SEARCH_FWHM * self.fwhm_px), min(self.usable.shape) // 4)
        near = np.arange(-half, half + 1)
        surface = fft.irfft2(pattern * template.conj(), self._shape)[np.ix_(near, near)]
        return peak(surface), float(surface.max())


class Match(NamedTuple):
    """Of one frame."""

    y: float  # of its speckles, from the template's
    x: float
    error_px: float
    flux: float  # over the template's
    correlation: float
    noise: float  # what the template leaves of it


@dataclass(frozen=True, eq=False)
class Template:
    """The speckles that a sequence's frames share, where they lie in one of them."""

    field: SpeckleField
    image: np.ndarray
    weight: np.ndarray

    @classmethod
    def of(cls, field: SpeckleField, frames: np.ndarray, blanks: np.ndarray) -> "Template | None":
        """From frames in any units; None if too little of them shows speckles."""
        spectra = [field.spectrum(frames[n], blanks[n]) for n in sampled(len(frames), _TEMPLATE_FRAMES)]
        field = field.without_companions(spectra[:: -(-len(spectra) // 8)])
        if field.used.sum() < _LEAST_SPECKLES * field.fwhm_px**2:
            return None
        patterns = np.array([*map(field.pattern, spectra)])
        typical = patterns[np.argmax(np.real(np.sum(patterns * patterns.sum(axis=0).conj(), axis=(1, 2))))]
        offsets, likeness = zip(*(field.offset(one, typical) for one in patterns), strict=True)
        alike = [
            field.image(*own[:2]) for own in zip(spectra, offsets, likeness, strict=True) if own[2] > ALIKE
        ]
        images = np.array(alike if len(alike) > 1 else [*map(field.image, spectra)])
        sizes = median(np.abs(images[:, field.used]))
        images /= np.where(sizes, sizes, 1)[:, None, None]
        image = median(images, 0)
        change = np.mean((images - image) ** 2, axis=0) + (image / _STEADIEST) ** 2
        change = blurred(change[None], field.fwhm_px)[0]
        return cls(field, image, field.used / np.sqrt(change + 1e-3 * np.median(change[field.used]) + 1e-20))

    @cached_property
    def _pattern(self) -> np.ndarray:
        return self.field.pattern(self.field.transformed(self.image))

    @cached_property
    def _design(self) -> tuple[np.ndarray, np.ndarray]:
        """(pixel, 3): the speckles and their two slopes, weighted. And (fit, 3, pixel): its pseudo-inverse,
        of the whole field and then of each quadrant.
        """
        field, spectrum = self.field, self.field.transformed(self.image)
        terms = [self.image, *(field.image(-1j * wave * spectrum) for wave in field.waves)]
        design = np.column_stack([(term * self.weight)[field.used] for term in terms]).astype(float)
        quadrant = to_polar(field.used.shape, *np.nonzero(field.used))[1] // 90
        parts = np.array([quadrant >= 0, *(quadrant == own for own in np.unique(quadrant))])
        return design, np.linalg.pinv(design * parts[:, :, None])

    def match(self, frame: np.ndarray, blank: np.ndarray) -> Match:
        """The frame's place is NaN if its speckles are not these."""
        field, (design, inverses) = self.field, self._design
        spectrum = field.spectrum(frame, blank)
        rough, likeness = field.offset(field.pattern(spectrum), self._pattern)
        values = (field.image(spectrum, rough * (likeness > ALIKE)) * self.weight)[field.used].astype(float)
        fits = inverses @ values
        flux, fitted = fits[0, 0], design @ fits[0]
        noise = float(np.std(values - fitted))
        correlation = np.sign(flux) * np.linalg.norm(fitted) / (np.linalg.norm(values) or np.inf)
        if likeness <= ALIKE or flux <= 0:
            return Match(np.nan, np.nan, np.nan, flux, correlation, noise)
        # The pixels of one speckle share their noise. And the star moves all its speckles alike.
        moves = fits[:, 1:] / np.maximum(fits[:, :1], 1e-3 * flux)
        error = noise * field.fwhm_px * np.linalg.norm(inverses[0, 1:]) / flux
        apart = np.median(np.hypot(*(moves[1:] - moves[0]).T))
        y, x = rough + moves[0]
        return Match(y, x, float(max(error, apart / 2)), flux, correlation, noise)
