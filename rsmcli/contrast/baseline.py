"""The yardstick: full-frame PCA (Soummer et al. 2012; Amara & Quanz 2012) and its 5σ contrast curve.

The curve is defined as vip-hci's is: the spread of apertures round a ring, with the small-sample correction
of Mawet et al. (2014), over the throughput. Here each test planet is alone in the frames, and as bright as
the limit. Brighter or crowded ones would bend the modes, lower the throughput, and so flatter our gain.
What a planet does to the modes needs only the frames' overlaps with the PSF, along its track. The image is
the frames' median, which is taken of whole apertures unless little of the planet is left.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rsmcli.imaging.binning import averaged, frame_bins
from rsmcli.imaging.blurring import correlated
from rsmcli.imaging.geometry import elements_on, radii, reach, rings, star_pixel, to_pixel
from rsmcli.imaging.injection import passed
from rsmcli.imaging.lanczos import cut_out, derotate, interpolate, turn
from rsmcli.imaging.medians import median
from rsmcli.imaging.observation import Band, leans_on_references
from rsmcli.imaging.psf import aperture, aperture_flux
from rsmcli.imaging.vip import vip

COMPONENTS = 5
RANKS = (1, 2, 3, 5, 7, 10, 15, 20, 30, 50)
MAX_RADIUS_PX = 256  # full-frame PCA is not what anyone would use on a wider field
_SIGMAS = 5
_SMEAR_FWHM, _ENOUGH_FRAMES = 0.15, 128  # a longer sequence is averaged in time
_ROUGH_PLANETS, _PLANETS = 4, 8  # to choose the rank, and at a time to measure it
_TURNS = np.array([0, 4, 2, 6, 1, 5, 3, 7]) / 8  # further planets go between the others…
_PRECISION = 0.02  # …until the throughput is known this well
_FIRST_THROUGHPUT = 0.3
_LITTLE_LEFT = 0.05  # of a planet: its residuals are then bright and ragged, and each pixel needs its median


class Yardstick(NamedTuple):
    """5σ contrasts by separation; NaN where PCA gives none."""

    five: np.ndarray  # with five components
    best: np.ndarray  # with the number that does best there…
    rank: np.ndarray  # …which is this


def _modes(gram: np.ndarray, n_frames: int, first: int) -> tuple[np.ndarray, np.ndarray]:
    """(frame, mode) and (library plane, mode): a frame's model is amounts · vectorsᵀ · the library.

    The planes are the frames and then any references. Those from `first` on are the library. Further axes
    may come before.
    """
    values, vectors = (part[..., ::-1] for part in np.linalg.eigh(gram[..., first:, first:]))
    values = np.maximum(values, 1e-14 * values[..., :1] + 1e-300)
    return gram[..., :n_frames, first:] @ vectors / values[..., None, :], vectors


def _projector(gram: np.ndarray, ranks: Sequence[int], n_frames: int, first: int = 0) -> list[np.ndarray]:
    """For each rank, the (frame, plane) matrix that takes so many principal components from the frames."""
    amounts, vectors = _modes(gram, n_frames, first)
    mixes = (np.pad(amounts[:, :rank] @ vectors[:, :rank].T, ((0, 0), (first, 0))) for rank in ranks)
    return [(np.eye(n_frames, len(gram)) - mix).astype(np.float32) for mix in mixes]


def _gram(cube: np.ndarray) -> np.ndarray:
    flat = cube.reshape(len(cube), -1).astype(float)
    return flat @ flat.T


def pca_image(cube: np.ndarray, angles_deg: np.ndarray, rank: int = COMPONENTS) -> np.ndarray:
    """What `vip_hci.psfsub.pca` gives: the median of the derotated residuals."""
    (projector,) = _projector(_gram(cube), [min(rank, len(cube) - 1)], len(cube))
    return _median_image(np.tensordot(projector, cube, 1), angles_deg, np.ones(cube.shape[1:], bool))


def _median_image(residuals: np.ndarray, angles_deg: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    pixels = rings(wanted.shape, 0, reach(wanted.shape) + 1).within(wanted)
    return np.nan_to_num(pixels.unpack(median(derotate(residuals, angles_deg, pixels))))


@dataclass(frozen=True, eq=False)
class Pca:
    """One band's frames, ready for PCA at any rank."""

    band: Band
    angles_deg: np.ndarray
    planes: np.ndarray  # the frames, and then any references
    first: int  # the library's first plane: frames that hardly turn are left out of it
    gram: np.ndarray

    @classmethod
    def of(cls, band: Band, angles_deg: np.ndarray, outer_px: int) -> "Pca":
        """On a square that is a little wider than the maps."""
        band = band.cropped(_half_width(band, outer_px))
        smear_deg = np.degrees(_SMEAR_FWHM * band.fwhm_px / reach(band.cube.shape[1:]))
        bins = frame_bins(angles_deg, smear_deg, _ENOUGH_FRAMES)
        band = band.binned(bins)
        planes = np.concatenate([band.cube, band.reference_cube]) if band.references else band.cube
        first = len(band.cube) if leans_on_references(band, angles_deg) else 0
        return cls(band, averaged(angles_deg, bins), planes, first, _gram(planes))

    @property
    def top_rank(self) -> int:
        """With more components, nothing would be left."""
        return len(self.planes) - (self.first or 1)

    def noise(
        self, radii_px: np.ndarray, ranks: Sequence[int], on_disc: np.ndarray | None = None
    ) -> np.ndarray:
        """(rank, radius): the spread of the flux in an aperture, as a contrast, away from any disc."""
        from scipy.ndimage import correlate, maximum_filter

        band, cover = self.band, aperture(self.band.fwhm_px)
        offsets = np.rint(radii(band.cube.shape[1:]) - radii_px[:, None, None])
        if on_disc is not None and on_disc.any():
            shape = band.cube.shape[1:]
            near = (
                maximum_filter(
                    cut_out(on_disc, *star_pixel(on_disc.shape), shape), 2 * round(band.fwhm_px) + 1
                )
                > 0.5
            )
            # A ring that the disc fills is judged on it.
            offsets[near & ((offsets == 0) & ~near).any(axis=(1, 2), keepdims=True)] = np.inf
        circles = [[np.nonzero(offset == step) for step in (-1, 0, 1)] for offset in offsets]
        wanted = correlate((np.abs(offsets) <= 1).any(axis=0) * 1.0, cover) > 0
        spreads = np.empty((len(ranks), len(radii_px)))
        projectors = _projector(self.gram, ranks, len(self.angles_deg), self.first)
        for row, projector in zip(spreads, projectors, strict=True):
            image = _median_image(np.tensordot(projector, self.planes, 1), self.angles_deg, wanted)
            fluxes = correlate(image.astype(float), cover) / self._star_flux
            row[:] = [np.sqrt(np.mean([fluxes[one].var() for one in own if len(one[0])])) for own in circles]
        return spreads

    @cached_property
    def _star_flux(self) -> float:
        return aperture_flux(self.band.psf, self.band.fwhm_px)

    def rough_throughput(self, radius_px: float, contrast: float, ranks: Sequence[int]) -> np.ndarray:
        """By rank, to choose among them: from a few planets, in the frames' mean, which is less noisy."""
        places_deg = np.arange(_ROUGH_PLANETS) * 360 / _ROUGH_PLANETS + 13
        return self._shares(radius_px, places_deg, contrast, ranks, lambda one: one.mean(axis=-1)).mean(
            axis=0
        )

    def throughput(self, radius_px: float, contrast: float, rank: int) -> float:
        """The mean share of its flux that is left of a lone planet, all round a ring."""
        by_pixel = self.rough_throughput(radius_px, contrast, [rank])[0] < _LITTLE_LEFT
        shares = list[float]()
        for turn_share in _TURNS[: 2 if by_pixel else None]:
            places_deg = (np.arange(_PLANETS) + turn_share) * 360 / _PLANETS + 13
            shares += [*self._shares(radius_px, places_deg, contrast, [rank], median, by_pixel)[:, 0]]
            if np.std(shares) <= _PRECISION * len(shares) ** 0.5 * np.mean(shares):
                break
        return float(np.mean(shares))

    @cached_property
    def _with_psf(self) -> tuple[np.ndarray, np.ndarray]:
        return self._overlaps(self.band.psf)

    @cached_property
    def _with_aperture(self) -> tuple[np.ndarray, np.ndarray]:
        return self._overlaps(aperture(self.band.fwhm_px))

    def _overlaps(self, stamp: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """With a stamp on each pixel: (the planes', the PSF's)."""
        psf = np.pad(self.band.psf, len(self.band.psf) // 2).astype(np.float32)
        return correlated(self.planes, stamp), correlated(psf[None], stamp)[0]

    @cached_property
    def _bare_modes(self) -> tuple[np.ndarray, np.ndarray]:
        return _modes(self.gram, len(self.angles_deg), self.first)

    def _shares(
        self,
        radius_px: float,
        pa_deg: np.ndarray,
        contrast: float,
        ranks: Sequence[int],
        average: Callable[[np.ndarray], np.ndarray],
        by_pixel: bool = False,
    ) -> np.ndarray:
        """(planet, rank): the share of its flux that each, alone, adds to its aperture in the image."""
        band, count, first = self.band, len(self.angles_deg), self.first
        track = np.array(to_pixel((0, 0), radius_px, pa_deg[:, None] - self.angles_deg))
        star = np.reshape(star_pixel(band.cube.shape), (2, 1, 1))
        flux = contrast * np.ones(track.shape[1:]) * passed(band.transmission, *(track + star))

        def read(planes: np.ndarray, psf: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """Of the planes and of the planet: (planet, the frame whose place is read, plane)."""
            values = turn(planes, np.zeros(len(planes)), *places.reshape(2, -1)).reshape(*flux.shape, -1)
            own = interpolate(psf, *(len(psf) // 2 + places[..., None] - track[:, :, None]))
            return values.astype(float), np.pad(
                flux[:, None] * own, ((0, 0), (0, 0), (0, len(planes) - count))
            )

        def left(modes: tuple[np.ndarray, np.ndarray], values: np.ndarray) -> np.ndarray:
            amounts, vectors = (one[..., : max(ranks)] for one in modes)
            taken = np.cumsum(amounts * (values[..., first:] @ vectors), axis=2)[..., np.subtract(ranks, 1)]
            return average(np.einsum("ptt->pt", values[..., :count])[:, None] - taken.swapaxes(1, 2))

        overlap, own = read(*self._with_psf, track)
        change = np.pad(flux[..., None] * (overlap + own / 2), ((0, 0), (0, len(self.gram) - count), (0, 0)))
        modes = _modes(self.gram + change + change.swapaxes(1, 2), count, first)
        cover = aperture(band.fwhm_px) if by_pixel else np.ones((1, 1))
        images, gained = (self.planes, band.psf) if by_pixel else self._with_aperture, 0.0
        for y, x in np.argwhere(cover):
            offset = complex(x - len(cover) // 2, y - len(cover) // 2) * np.exp(
                -1j * np.radians(self.angles_deg)
            )
            values, own = read(*images, track + np.array([offset.imag, offset.real])[:, None])
            gained += cover[y, x] * (left(modes, values + own) - left(self._bare_modes, values))
        return np.divide(gained, contrast * self._star_flux)


def _half_width(band: Band, outer_px: int) -> int:
    return min(reach(band.cube.shape[1:]), outer_px + int(3 * band.fwhm_px), MAX_RADIUS_PX)


def pca_contrast(
    band: Band, angles_deg: np.ndarray, radii_px: np.ndarray, outer_px: int, on_disc: np.ndarray | None = None
) -> Yardstick:
    """The 5σ contrast, corrected for throughput and small samples."""
    from scipy.special import ndtr, stdtrit

    pca, curves = Pca.of(band, angles_deg, outer_px), np.full((3, len(radii_px)), np.nan)
    ranks = sorted({min(rank, pca.top_rank) for rank in RANKS})
    five = ranks.index(min(COMPONENTS, ranks[-1]))
    room_px = _half_width(band, outer_px) - band.fwhm_px / 2
    if not len(inside := np.flatnonzero((radii_px >= band.fwhm_px) & (radii_px <= room_px))):
        return Yardstick(*curves)
    elements = elements_on(radii_px[inside], band.fwhm_px)
    needed = (
        pca.noise(radii_px[inside], ranks, on_disc)
        * stdtrit(elements - 1, ndtr(_SIGMAS))
        * np.sqrt(1 + 1 / elements)
    )

    def limits(left: np.ndarray, shares: np.ndarray | float) -> np.ndarray:
        """`left` is what must be left of a planet."""
        return np.where(shares > left, left / np.maximum(shares, 1e-300), np.inf)

    for index, left in zip(inside.tolist(), needed.T, strict=True):
        if not 0 < (guess := left[five] / _FIRST_THROUGHPUT) < 1:
            continue
        rough, final = limits(left, pca.rough_throughput(radii_px[index], guess, ranks)), {}
        for one in {five, int(rough.argmin())}:
            share = pca.throughput(radii_px[index], rough[one], ranks[one]) if 0 < rough[one] < 1 else 0.0
            final[one] = float(limits(left[one], share))
        curves[:, index] = final[five], min(final.values()), ranks[min(final, key=final.__getitem__)]
    return Yardstick(*np.where(np.isfinite(curves), curves, np.nan))


def pca_snr_map(band: Band, angles_deg: np.ndarray, outer_px: int) -> np.ndarray:
    """The signal-to-noise ratio of each pixel of a square about the star, by vip-hci's quick method."""
    image = pca_image(band.cropped(_half_width(band, outer_px)).cube, angles_deg).astype(float)
    with vip("metrics") as module:
        ratios = module.snrmap(image / image.std(), band.fwhm_px, approximated=True, nproc=1, verbose=False)
    return np.where(ratios == 0, np.nan, ratios)
