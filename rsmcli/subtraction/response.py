"""Forward models: the first-order response of the residuals to a planet (after Pueyo 2016).

With frames Y and planet A in the basis of a zone's modes Z, frame t's residual changes by

    a_t − Aᵀc − Zᵀ·η,    η = P·a_t + δP·y_t − Aᵀc

The first two terms are the planet through fixed coefficients c. In η, P projects on the library's kept
modes (over-subtraction), and δP is the change that the planet makes in them (self-subtraction). η is
linear in A, and A varies smoothly along the planet's track, so η is one matrix per frame applied to the
planet's coordinates at a few points of that track. LOCI obeys the same equation, with the modes of its wider
fitting zone, cut to the zone itself.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rsmcli.imaging.geometry import Rings, rings, star_pixel
from rsmcli.imaging.psf import central_crop, unit_psf
from rsmcli.jit import padded
from rsmcli.parallel import spread
from rsmcli.subtraction import stacks
from rsmcli.subtraction.forward import BLEED_PX, WINGS_FWHM, patch_pixels, planet_through_coefficients
from rsmcli.subtraction.krylov import Spectra, spectra
from rsmcli.subtraction.subtractor import Solution, Task, ZoneFit
from rsmcli.subtraction.zones import ANNULUS_PX, by_angle, gather

_NODE_SPACING_FWHM = 0.8
_FRAMES_PER_TASK = 16


def _touch(crop: int) -> int:
    """How many rings from an annulus a planet's patch still has light from it, its very corners aside."""
    return max(round(crop // 2 * 2**0.5), BLEED_PX)


@dataclass(frozen=True, eq=False)
class _Annulus:
    """What all frames share of one annulus's part in the models."""

    fit: ZoneFit
    planets: slice  # the targets whose patches touch it
    tracks: np.ndarray  # (planet, node × mode): each planet's coordinates at the nodes of its track
    between: np.ndarray  # (frame, node): interpolates from the nodes to the frames
    modes: np.ndarray  # (y, x, mode), about the star
    sky_dy: np.ndarray  # the derotated pixels that it reaches…
    sky_dx: np.ndarray
    sky_row: np.ndarray  # …and (planet, crop²): which of them each patch pixel is, or −1


def _prepare(task: Task, fit: ZoneFit, targets: Rings) -> _Annulus:
    inner, crop, fwhm_px = fit.zone.inner, task.parameters.crop, task.band.fwhm_px
    angles = np.radians(task.stretch * task.angles_deg[by_angle(task)])
    y0, x0 = star_pixel(targets.shape)
    half = inner + ANNULUS_PX + _touch(crop) + stacks.BORDER_PX
    fitted = rings(targets.shape, inner, inner + fit.fit_width)
    images = fit.modes.images(gather(task, fitted.y, fitted.x) - fit.levels)
    n_modes, images = len(images), padded(images.T)
    y, x, own = fitted.y - y0 + half, fitted.x - x0 + half, fitted.rows(inner, inner + ANNULUS_PX)
    modes = np.zeros((2 * half + 1, 2 * half + 1, images.shape[1]), np.float32)
    modes[y[own], x[own]] = images[own]
    psf = central_crop(unit_psf(task.band.psf, fwhm_px), 2 * round(WINGS_FWHM * fwhm_px) + 1)
    overlaps = np.zeros_like(modes)
    stacks.correlate(images, y, x, np.ascontiguousarray(psf), overlaps)

    # A planet's coordinates change along its track about as fast as the PSF's autocorrelation falls.
    width = fwhm_px / (inner + ANNULUS_PX)
    nodes = np.linspace(angles[0], angles[-1], max(int(np.ptp(angles) / (_NODE_SPACING_FWHM * width)) + 2, 3))
    to_frames, among = (np.exp(-(((at[:, None] - nodes) / width) ** 2)) for at in (angles, nodes))
    between = np.linalg.solve(among + 1e-6 * np.eye(len(nodes)), to_frames.T).T
    between = np.pad(between, ((0, fit.zone.libraries.n_references), (0, 0)))  # they hold no planet

    planets = targets.rows(inner - _touch(crop), inner + ANNULUS_PX + _touch(crop))
    dy, dx = targets.y[planets] - y0, targets.x[planets] - x0
    tracks = np.hstack([stacks.turn(overlaps, node, dy, dx)[:, :n_modes] for node in nodes])
    sky = rings(targets.shape, inner - BLEED_PX, inner + ANNULUS_PX + BLEED_PX)
    sky_row = sky.row[patch_pixels(targets, crop)][planets]
    is_read = np.bincount(sky_row[sky_row >= 0], minlength=len(sky)) > 0
    sky_row = np.where(sky_row < 0, -1, np.cumsum(is_read)[sky_row] - 1)
    return _Annulus(fit, planets, tracks, between, modes, sky.y[is_read] - y0, sky.x[is_read] - x0, sky_row)


def _amounts(annulus: _Annulus, solved: Spectra) -> Iterator[np.ndarray]:
    """(planet, mode): η, for each of some frames. It has no part along modes that the frame has none in."""
    fit, between, own, power = annulus.fit, annulus.between, solved.own, solved.power
    frames, back = fit.modes.coordinates, solved.vectors()
    vectors = back[..., : frames.shape[1]].swapaxes(1, 2)
    kept = solved.kept(fit.modes.floor, fit.keep, fit.tolerance**2)
    gaps = np.maximum(np.abs(power[:, None] - power[..., None]), 1e-13)
    coupling = (kept[:, None] != kept[..., None]) / gaps * (frames[own, None] @ vectors).swapaxes(1, 2)
    track = between.T * fit.zone.libraries.mask(own)[:, None] @ frames @ vectors
    alone = track @ coupling + between[own, :, None] * kept[:, None]
    alone -= (fit.coefficients[own] @ between)[..., None]
    # Among the eigenvectors, b gives a coupling[b, a]·track[node, a] + (a = b)·alone[node, a].
    parts = (
        np.ascontiguousarray(one, np.float32) for one in (vectors @ coupling, vectors, track, alone, back)
    )
    for mixed, plain, along, itself, to_modes in zip(*parts, strict=True):
        response = (mixed * along[:, None] + plain * itself[:, None]).reshape(-1, len(to_modes))
        yield np.linalg.multi_dot([annulus.tracks, response, to_modes])


def forward_models(task: Task, solution: Solution, targets: Rings) -> np.ndarray:
    """(pixel, frame, crop, crop): what a unit planet on each target leaves in the derotated residuals."""
    models = planet_through_coefficients(task, solution, targets)
    patches, order = models.reshape(*models.shape[:2], -1), by_angle(task)
    margin, angles = _touch(task.parameters.crop), np.radians(task.stretch * task.angles_deg)
    reached = (
        targets.rows(fit.zone.inner - margin, fit.zone.inner + ANNULUS_PX + margin) for fit in solution.fits
    )
    near = [fit for fit, rows in zip(solution.fits, reached, strict=True) if rows.stop > rows.start]
    for annulus in spread(lambda fit: _prepare(task, fit, targets), near[::-1], task.threads):

        def model_frames(start: int, annulus: _Annulus = annulus) -> None:
            frames, own = annulus.fit.modes.coordinates, range(len(order))[start : start + _FRAMES_PER_TASK]
            for solved in spectra(frames, annulus.fit.zone.libraries, len(frames), own):
                for frame, eta in zip(order[solved.own], _amounts(annulus, solved), strict=True):
                    modes = stacks.turn(annulus.modes, angles[frame], annulus.sky_dy, annulus.sky_dx)
                    stacks.subtract_patches(modes, eta, annulus.sky_row, frame, patches[annulus.planets])

        spread(model_frames, range(0, len(order), _FRAMES_PER_TASK), task.threads)
    return models
