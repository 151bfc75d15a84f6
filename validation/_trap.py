"""TRAP's temporal model (Samland et al. 2021), as trap-hci runs it, but some twenty times as fast.

For a place on the sky, each pixel that a planet there would cross has its light curve fitted with the
planet's, a constant, and the principal components of pixels that the planet never touches.
"""

import numpy as np
from scipy import ndimage

from rsmcli.imaging.geometry import radii, rings, to_pixel, to_polar
from rsmcli.imaging.psf import central_crop

# Components per frame. Of 0.05 to 0.6, this is within 4% of the best S/N on β Pic and on the simulated night.
FRACTION = 0.2
_ANNULUS_PX, _BORDER_PX, _CLIP_SIGMAS = 5, 7, 3  # trap-hci's
_STEPS = 15  # of the PSF's place within a pixel


def _widths_px(fwhm_px):
    """Of the stamp that is fitted, and of the one that is kept out of the regressors. Both are odd."""
    return [int(np.ceil(fwhms * fwhm_px)) // 2 * 2 + 1 for fwhms in (2, 4)]


def _photon_weights(cube):
    """Each pixel's inverse variance, but for a factor. TRAP goes deeper with it than with equal weights."""
    level = np.abs(cube).mean(axis=0, dtype=float)
    return 1 / np.where(level > 0, level, np.inf)


def _median(values):
    """Of each row; a sort is several times as quick as NumPy's median."""
    ranked, count = np.sort(values), values.shape[-1]
    return (ranked[..., (count - 1) // 2] + ranked[..., count // 2]) / 2


def _inliers(values):
    """Which values outlast a repeated clip about their median."""
    kept = values
    while True:
        centre = _median(kept)
        distances = np.abs(kept - centre)
        limit = _CLIP_SIGMAS * 1.4826 * _median(distances)
        if distances.max() <= limit:
            return np.abs(values - centre) <= limit
        kept = kept[distances <= limit]


def _widened(mask, row_px):
    """A flattened mask with a border added. The frames' margin takes what wraps round a row's end."""
    for _ in range(_BORDER_PX):
        mask, narrower = mask.copy(), mask
        for step in (1, row_px):
            mask[step:] |= narrower[:-step]
            mask[:-step] |= narrower[step:]
    return mask


def _snr(curves, planet, regressors, weights, rank):
    """Of the planet's amplitude, over the pixels that fit well. The first three are (pixel, frame)."""
    components = np.linalg.eigh(regressors.T @ regressors)[1][:, -rank:]
    constant = 1 - components @ components.sum(axis=0)
    basis = np.column_stack([components, constant / np.linalg.norm(constant)])
    curves, planet = (one - one @ basis @ basis.T for one in (curves, planet))
    overlap, norm = np.einsum("pt,pt->p", planet, curves), np.einsum("pt,pt->p", planet, planet)
    good = weights * _inliers(_median(curves - (overlap / norm)[:, None] * planet))
    return good @ overlap / np.sqrt(good @ norm)


def trap(band, angles_deg, mapped, wanted=None):
    """The S/N map on these rings, or on those of their pixels where the image `wanted` is true."""
    shape, n_frames = band.cube.shape[1:], len(angles_deg)
    sky = rings(shape, mapped.start, mapped.stop)
    sky = sky if wanted is None else sky.within(wanted)
    fitted_px, guarded_px = _widths_px(band.fwhm_px)

    # The frames get a margin and are flattened, so that a stamp is a list of offsets from its middle.
    half = guarded_px // 2 + 1
    cube = np.pad(band.cube - np.median(band.cube, axis=0), ((0, 0), (half, half), (half, half)))
    curves = np.ascontiguousarray(cube.reshape(n_frames, -1).T, float)
    distance, weights = radii(cube.shape[1:]).ravel(), np.pad(_photon_weights(band.cube), half).ravel()
    is_seen = weights > 0
    row_px, star = cube.shape[2], distance.argmin()
    from_middle, steps = radii((2 * half + 1,) * 2), np.arange(-half, half + 1)
    offsets = np.add.outer(steps * row_px, steps)
    core, stamp = offsets[from_middle <= fitted_px // 2], offsets[from_middle <= half]

    psf = np.maximum(central_crop(band.psf, 2 * half + 1), 0.0) * (from_middle <= guarded_px / 2)
    shifts = (np.arange(_STEPS) + 0.5) / _STEPS - 0.5
    psfs = np.array([ndimage.shift(psf, (y, x), float)[from_middle <= half] for y in shifts for x in shifts])

    radius_px, pa_deg = to_polar(shape, sky.y, sky.x)
    y, x = np.add(to_pixel(shape, radius_px[:, None], pa_deg[:, None] - angles_deg), half + 0.5)
    tracks = y.astype(int) * row_px + x.astype(int)
    phases = (y % 1 * _STEPS).astype(int) * _STEPS + (x % 1 * _STEPS).astype(int)
    frames, snr = np.arange(n_frames)[:, None], np.empty(len(sky))
    for index, (track, phase) in enumerate(zip(tracks[..., None], phases, strict=True)):
        places, light = track + stamp, psfs[phase]
        crossed, touched = np.zeros((2, len(curves)), bool)
        crossed[track + core] = touched[places[light > 0]] = True
        is_lit = np.bincount(places.ravel(), light.ravel(), len(curves)) > 0
        pixels = np.flatnonzero(crossed & is_seen & is_lit)
        pool = _widened(touched, row_px) | (np.abs(distance - radius_px[index]) < _ANNULUS_PX / 2)
        pool[2 * star - pixels] = True  # speckles come in pairs about the star

        row = np.full(len(curves), len(pixels))  # a last row takes the light that falls elsewhere
        row[pixels] = np.arange(len(pixels))
        planet = np.zeros((len(pixels) + 1, n_frames))
        planet.ravel()[row[places] * n_frames + frames] = light
        regressors = curves.compress(pool & is_seen & ~touched, axis=0)
        snr[index] = _snr(
            curves[pixels], planet[:-1], regressors, weights[pixels], round(FRACTION * n_frames)
        )
    return sky.unpack(snr)


def agreement_with_trap(band, angles_deg, count=60):
    """The correlation of our S/N with trap-hci's own, on a few pixels near the star and far from it."""
    from trap.parameters import ReductionRuntimeState, TrapReductionConfig
    from trap.reduction_wrapper import trap_one_position
    from trap.utils import prepare_psf

    shape = band.cube.shape[1:]
    sky, wanted = rings(shape, 10, 38), np.zeros(shape, bool)
    chosen = np.random.default_rng(0).choice(len(sky), count, False)
    wanted[sky.y[chosen], sky.x[chosen]] = True
    fitted_px, guarded_px = _widths_px(band.fwhm_px)
    (psf,) = prepare_psf([band.psf.astype(float)], [guarded_px])
    config = TrapReductionConfig(right_handed=False)  # VIP's sign of the angles
    runtime = ReductionRuntimeState(
        np.ones(2),
        number_of_pca_regressors=round(FRACTION * len(angles_deg)),
        reduction_mask_psf_size=fitted_px,
        signal_mask_psf_size=guarded_px,
    )
    cube, places = band.cube.astype(float), np.argwhere(wanted) - np.array(shape) // 2
    weights = np.broadcast_to(_photon_weights(cube), cube.shape)
    theirs = [
        trap_one_position(yx, cube, psf, angles_deg, config, None, runtime, weights)["temporal"].snr
        for yx in places
    ]
    return np.corrcoef(trap(band, angles_deg, range(10, 38), wanted)[wanted], theirs)[0, 1]
