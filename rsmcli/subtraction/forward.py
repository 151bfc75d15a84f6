"""The part of a forward model that needs no change in the coefficients: a planet less its own copies.

In frame t's derotated residual, a planet appears once where it is, and once more, negative, for each frame
of the library, moved along its ring by the difference in angle. Only the patch about the planet is made.
"""

from functools import lru_cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from rsmcli.imaging.geometry import Rings, patch_reach, radii, rings, star_pixel
from rsmcli.imaging.lanczos import TAPS, turn
from rsmcli.imaging.psf import central_crop, unit_psf
from rsmcli.jit import kernel
from rsmcli.parallel import spread
from rsmcli.subtraction.subtractor import Solution, Task
from rsmcli.subtraction.zones import ANNULUS_PX, by_angle

_STEPS_PER_PX = 8  # how finely copies are placed
BLEED_PX = 1  # how far derotation spreads a zone's light
_ROWS, _COLUMNS = 7, 8  # a patch is summed in blocks of this size
WINGS_FWHM = 2.2  # how far from its peak a copy still counts


@intrinsic
def _sum_blocks(
    context: Any, table: Any, shift: Any, starts: Any, weights: Any, count: Any, width: Any, out: Any
) -> Any:
    """out = Σ weights[i] × (the block of `table`, whose rows are `width` apart, at shift + starts[i]).

    Written as vector instructions, so that the block's sum stays in registers.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        table, starts, weights, out = (
            context.make_array(signature.args[i])(context, builder, arguments[i]).data for i in (0, 2, 3, 6)
        )
        table, (count, width) = builder.gep(table, [arguments[1]]), arguments[4:6]
        vector = ir.VectorType(ir.FloatType(), _COLUMNS)
        first_lane = ir.Constant(ir.VectorType(ir.IntType(32), _COLUMNS), None)

        def at(base: Any, index: Any) -> Any:
            return builder.bitcast(builder.gep(base, [index]), vector.as_pointer())

        sums = [cgutils.alloca_once_value(builder, ir.Constant(vector, None)) for _ in range(_ROWS)]
        with cgutils.for_range(builder, count) as loop:
            start, weight = (builder.load(builder.gep(base, [loop.index])) for base in (starts, weights))
            weight = builder.insert_element(ir.Constant(vector, None), weight, ir.IntType(32)(0))
            weight = builder.shuffle_vector(weight, weight, first_lane)
            for row, total in enumerate(sums):
                line = builder.load(
                    at(table, builder.add(start, builder.mul(width, width.type(row)))), align=4
                )
                product = builder.fmul(line, weight, flags=["fast"])
                builder.store(builder.fadd(builder.load(total), product, flags=["fast"]), total)
        for row, total in enumerate(sums):
            builder.store(builder.load(total), at(out, width.type(row * _COLUMNS)), align=4)
        return context.get_dummy_value()

    return types.none(table, types.intp, starts, weights, types.intp, types.intp, out), generate


@kernel
def _add_copies(
    table: np.ndarray,
    dy: np.ndarray,
    dx: np.ndarray,
    sky: np.ndarray,
    zones: np.ndarray,
    blend: np.ndarray,
    cos: np.ndarray,
    sin: np.ndarray,
    weights: np.ndarray,
    frame: int,
    out: np.ndarray,
) -> None:
    """out[pixel, frame] = Σ weights[zone, copy] × (the PSF, moved as the copy's turn moves the pixel).

    `cos` is that turn's cosine less 1, and `sin` its sine, both in steps of the table.

    table[phase y, phase x] is the PSF at that sub-pixel phase, with a block's width to spare at its far
    edges. sky[pixel] are the patch's rows in `zones`, which holds the zones on the inner and outer side of
    each, and in `blend`, the outer one's share.
    """
    width, crop = table.shape[3], sky.shape[1]
    n_offsets = width - _COLUMNS - crop + 1
    middle, limit = n_offsets // 2 * _STEPS_PER_PX + 0.5, n_offsets * _STEPS_PER_PX
    copies, starts = np.empty(len(cos), np.intp), np.empty(len(cos), np.intp)
    chosen, block = np.empty(len(cos), np.float32), np.empty((_ROWS, _COLUMNS), np.float32)
    sums = np.empty((len(weights), crop + _ROWS, crop + _COLUMNS), np.float32)
    for pixel in range(len(dy)):
        first, last, count = len(weights), 0, 0
        for i in range(crop):
            for j in range(crop):
                first, last = min(first, zones[sky[pixel, i, j], 0]), max(last, zones[sky[pixel, i, j], 1])
        for copy in range(len(cos)):
            fine_y = middle - (dy[pixel] * cos[copy] + dx[pixel] * sin[copy])
            fine_x = middle - (dx[pixel] * cos[copy] - dy[pixel] * sin[copy])
            if 0 <= fine_y < limit and 0 <= fine_x < limit:
                top, phase_y = divmod(np.uint32(fine_y), np.uint32(_STEPS_PER_PX))
                left, phase_x = divmod(np.uint32(fine_x), np.uint32(_STEPS_PER_PX))
                starts[count] = ((phase_y * _STEPS_PER_PX + phase_x) * width + top) * width + left
                copies[count] = copy
                count += 1
        for zone in range(first, last + 1):
            for index in range(count):
                chosen[index] = weights[zone, copies[index]]
            for down in range(0, crop, _ROWS):
                for across in range(0, crop, _COLUMNS):
                    _sum_blocks(table, down * width + across, starts, chosen, count, width, block)  # type: ignore[call-arg]
                    for i in range(_ROWS):
                        for j in range(_COLUMNS):
                            sums[zone, down + i, across + j] = block[i, j]
        for i in range(crop):
            for j in range(crop):
                row = sky[pixel, i, j]
                inside, outside = sums[zones[row, 0], i, j], sums[zones[row, 1], i, j]
                out[pixel, frame, i, j] = inside + blend[row] * (outside - inside)


def patch_pixels(targets: Rings, crop: int) -> tuple[np.ndarray, np.ndarray]:
    """(y, x), each (pixel, crop²), of the patch about each target."""
    dy, dx = np.indices((crop, crop)).reshape(2, -1) - crop // 2
    return targets.y[:, None] + dy, targets.x[:, None] + dx


@lru_cache(maxsize=128)  # runs of test planets ask for the same ones again and again
def _table(psf_bytes: bytes, size: int, angle_deg: float, half: int) -> np.ndarray:
    """As `_add_copies` takes it: a turned PSF, out to `half` pixels."""
    offsets = np.arange(_STEPS_PER_PX)[:, None] / _STEPS_PER_PX + np.arange(-half, half + 1)
    y, x = np.broadcast_arrays(offsets[:, None, :, None], offsets[None, :, None, :])
    psf = np.frombuffer(psf_bytes, np.float32).reshape(1, size, size).copy()
    turned = turn(psf, np.array([angle_deg]), y.ravel(), x.ravel()).reshape(y.shape)
    return np.pad(turned, ((0, 0), (0, 0), (0, _COLUMNS), (0, _COLUMNS)))


def planet_through_coefficients(task: Task, solution: Solution, targets: Rings) -> np.ndarray:
    """(pixel, frame, crop, crop): a unit planet on each target, put through the zones' fixed coefficients."""
    crop, fits, order = task.parameters.crop, solution.fits, by_angle(task)
    angles_deg = task.stretch * task.angles_deg[order]
    y0, x0 = star_pixel(targets.shape)
    dy, dx = (targets.y - y0).astype(float), (targets.x - x0).astype(float)

    # Derotation mixes the zones at their common edge, by as much as it mixes an image of their numbers.
    is_read = np.zeros(targets.shape, bool)
    is_read[patch_pixels(targets, crop)] = True
    sky = rings(targets.shape, targets.inner - patch_reach(crop), targets.stop + patch_reach(crop)).within(
        is_read
    )
    distance = radii(targets.shape) - fits[0].zone.inner
    sides = distance[sky.y, sky.x, None] + [-BLEED_PX, BLEED_PX]
    zones = np.clip(sides // ANNULUS_PX, 0, len(fits) - 1).astype(np.int32)
    numbers, sky_rows = (distance // ANNULUS_PX).astype(np.float32), sky.row[patch_pixels(targets, crop)]
    sky_rows = sky_rows.reshape(-1, crop, crop)

    # Library frames closer in angle than the table can tell apart make one copy.
    bins = (np.radians(abs(angles_deg - angles_deg[0])) * targets.stop * _STEPS_PER_PX).astype(int)
    _, bin_starts, bin_sizes = np.unique(bins, return_index=True, return_counts=True)
    bin_angles_deg = np.add.reduceat(angles_deg, bin_starts) / bin_sizes
    own = (fit.coefficients[:, : len(order)] for fit in fits)  # the references hold no copy
    weights = np.stack([-np.add.reduceat(coefficients, bin_starts, axis=1) for coefficients in own], axis=1)

    half = crop // 2 + round(WINGS_FWHM * task.band.fwhm_px) + crop // 2
    psf = central_crop(unit_psf(task.band.psf, task.band.fwhm_px), 2 * (int(1.5 * half) + TAPS) + 1)
    psf_bytes = psf.astype(np.float32).tobytes()
    models = np.empty((len(targets), len(order), crop, crop), np.float32)

    def model_frame(row: int) -> None:
        table = _table(psf_bytes, len(psf), float(angles_deg[row]), half)
        turns = np.radians(np.append(0, angles_deg[row] - bin_angles_deg))
        with_planet = np.column_stack([np.ones(len(fits)), weights[row]]).astype(np.float32)
        blend = turn(numbers[None], angles_deg[row : row + 1], sky.y - y0, sky.x - x0)[:, 0] - zones[:, 0]
        used = with_planet.any(axis=0)
        cos, sin = _STEPS_PER_PX * (np.cos(turns[used]) - 1), _STEPS_PER_PX * np.sin(turns[used])
        with_planet = with_planet.compress(used, axis=1)
        _add_copies(table, dy, dx, sky_rows, zones, blend, cos, sin, with_planet, order[row], models)

    spread(model_frame, range(len(order)), task.threads)
    return models
