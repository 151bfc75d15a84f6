"""Lanczos-4 interpolation, behind every rotation and sub-pixel shift. Beyond the image's edge is zero."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from rsmcli.imaging.geometry import Rings, star_pixel
from rsmcli.jit import kernel
from rsmcli.parallel import spread

TAPS = 8
_PHASE_BITS = 9
_PHASES = 2**_PHASE_BITS  # positions are rounded to 1/512 px
_FAR = 2.0**30  # in phases: outside any image
_ROWS_PER_TASK = 768


def _weight_table() -> np.ndarray:
    distance = np.arange(_PHASES)[:, None] / _PHASES + 3 - np.arange(TAPS)
    weights = np.sinc(distance) * np.sinc(distance / 4)
    weights[0] = distance[0] == 0  # a whole-pixel shift is an exact copy
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


_WEIGHTS = _weight_table()


@intrinsic
def _dot_8x8(context: Any, image: Any, corner: Any, width: Any, weights: Any, row_y: Any, row_x: Any) -> Any:
    """weights[row_y] · (the 8×8 block of `image` at flat index `corner`) · weights[row_x].

    Written as vector instructions, because Numba does not vectorise a loop this short.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        _, corner, width, _, row_y, row_x = arguments
        pixels, table = (
            context.make_array(signature.args[i])(context, builder, arguments[i]).data for i in (0, 3)
        )
        vector, lanes = ir.VectorType(ir.FloatType(), TAPS), ir.VectorType(ir.IntType(32), TAPS)

        def load(base: Any, index: Any) -> Any:
            return builder.load(builder.bitcast(builder.gep(base, [index]), vector.as_pointer()), align=4)

        weights_y, weights_x = (load(table, builder.mul(row, row.type(TAPS))) for row in (row_y, row_x))
        columns = ir.Constant(vector, None)
        for tap in range(TAPS):
            line = load(pixels, builder.add(corner, builder.mul(width, width.type(tap))))
            weight = builder.shuffle_vector(weights_y, weights_y, ir.Constant(lanes, [tap] * TAPS))
            columns = builder.fadd(columns, builder.fmul(line, weight, flags=["fast"]), flags=["fast"])
        add_lanes = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(ir.FloatType(), [ir.FloatType(), vector]),
            "llvm.vector.reduce.fadd.v8f32",
        )
        return builder.call(
            add_lanes, [ir.FloatType()(0), builder.fmul(columns, weights_x)], fastmath=["fast"]
        )

    return types.float32(image, types.intp, types.intp, weights, types.intp, types.intp), generate


@kernel
def _turn(
    cube: np.ndarray,
    about: tuple[int, int],
    angles: np.ndarray,
    dy: np.ndarray,
    dx: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
) -> None:
    _, height, width = cube.shape
    y0, x0 = about[0] * _PHASES + 0.5, about[1] * _PHASES + 0.5
    fine_y, fine_x = np.empty(len(dy), np.int32), np.empty(len(dy), np.int32)
    for frame in range(len(angles)):
        image = min(frame, len(cube) - 1)
        cos, sin = _PHASES * np.cos(angles[frame]), _PHASES * np.sin(angles[frame])
        for pixel in range(len(dy)):  # a loop of its own, so that it vectorises
            y, x = y0 + dy[pixel] * cos - dx[pixel] * sin, x0 + dy[pixel] * sin + dx[pixel] * cos
            fine_y[pixel] = np.int32(np.floor(y if abs(y) < _FAR else _FAR))
            fine_x[pixel] = np.int32(np.floor(x if abs(x) < _FAR else _FAR))
        for pixel in range(len(dy)):
            top, left = (fine_y[pixel] >> _PHASE_BITS) - 3, (fine_x[pixel] >> _PHASE_BITS) - 3
            phase_y, phase_x = fine_y[pixel] & (_PHASES - 1), fine_x[pixel] & (_PHASES - 1)
            total = np.float32(0)
            if 0 <= top <= height - TAPS and 0 <= left <= width - TAPS:
                corner = (image * height + top) * width + left
                total = _dot_8x8(cube, corner, width, weights, phase_y, phase_x)  # type: ignore[call-arg]
            else:
                for i in range(max(0, -top), min(TAPS, height - top)):
                    for j in range(max(0, -left), min(TAPS, width - left)):
                        total += weights[phase_y, i] * weights[phase_x, j] * cube[image, top + i, left + j]
            out[pixel, frame] = total


def turn(
    cube: np.ndarray,
    angles_deg: np.ndarray,
    dy: np.ndarray,
    dx: np.ndarray,
    threads: int = 1,
    about: tuple[int, int] | None = None,
) -> np.ndarray:
    """Rotate each frame counter-clockwise `about` a pixel, or n // 2, and read it (dy, dx) from there.

    cube is (frame, y, x); the result is (offset, frame), float32. A single frame serves for every angle.
    """
    frames = np.ascontiguousarray(cube, np.float32)
    angles = np.radians(np.asarray(angles_deg, float))
    dy, dx = np.ascontiguousarray(dy, float), np.ascontiguousarray(dx, float)
    out = np.empty((len(dy), len(angles)), np.float32)
    blocks = [slice(start, start + _ROWS_PER_TASK) for start in range(0, len(dy), _ROWS_PER_TASK)]
    middle = about or star_pixel(frames.shape)
    spread(
        lambda rows: _turn(frames, middle, angles, dy[rows], dx[rows], _WEIGHTS, out[rows]), blocks, threads
    )
    return out


def derotate(cube: np.ndarray, angles_deg: np.ndarray, pixels: Rings, threads: int = 1) -> np.ndarray:
    """Put north up in every frame: (frame, y, x) → (pixel, frame)."""
    y0, x0 = star_pixel(pixels.shape)
    return turn(cube, angles_deg, pixels.y - y0, pixels.x - x0, threads)


def interpolate(image: np.ndarray, y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """The image at fractional pixel positions; y and x broadcast together."""
    y0, x0 = star_pixel(image.shape)
    y, x = np.broadcast_arrays(y, x)
    return turn(image[None], np.zeros(1), y.ravel() - y0, x.ravel() - x0).reshape(y.shape)


@kernel
def _mix_taps(values: np.ndarray, step: int, weights: np.ndarray, out: np.ndarray) -> None:
    """out[i] = Σ weights[tap] × values[i + tap × step]. With unsigned indices, the loop vectorises."""
    w0, w1, w2, w3, w4, w5, w6, w7 = weights
    for i in range(len(out)):
        out[i] = (
            w0 * values[i] + w1 * values[np.uintp(i + step)] + w2 * values[np.uintp(i + 2 * step)]
            + w3 * values[np.uintp(i + 3 * step)] + w4 * values[np.uintp(i + 4 * step)]
            + w5 * values[np.uintp(i + 5 * step)] + w6 * values[np.uintp(i + 6 * step)]
            + w7 * values[np.uintp(i + 7 * step)]
        )  # fmt: skip


@kernel
def _add_stamps(
    cube: np.ndarray,
    frames: np.ndarray,
    source: np.ndarray,
    size: int,
    ys: np.ndarray,
    xs: np.ndarray,
    scales: np.ndarray,
    weights: np.ndarray,
) -> None:
    """`source` is the stamp with a rim of TAPS zeros, flattened."""
    half, stride, (_, height, width) = size // 2, size + 2 * TAPS, cube.shape
    length = size * stride
    down, moved = np.zeros(length + stride, np.float32), np.empty(length, np.float32)
    for index in range(len(frames)):
        row, column = round(ys[index]), round(xs[index])
        top, phase_y = divmod(int(np.floor((row - ys[index]) * _PHASES + 0.5)), _PHASES)
        left, phase_x = divmod(int(np.floor((column - xs[index]) * _PHASES + 0.5)), _PHASES)
        _mix_taps(source[(TAPS + top - 3) * stride :], stride, weights[phase_y], down[:length])
        _mix_taps(down[TAPS + left - 3 :], 1, weights[phase_x], moved)
        first, stop = max(half - column, 0), min(width + half - column, size)
        frame, scale = frames[index], scales[index]
        for i in range(max(half - row, 0), min(height + half - row, size)):
            line, start, shift = np.uintp(row - half + i), i * stride + first, column - half + first
            for j in range(stop - first):
                cube[np.uintp(frame), line, np.uintp(shift + j)] += scale * moved[np.uintp(start + j)]


def add_stamps(
    cube: np.ndarray,
    stamp: np.ndarray,
    y: np.ndarray,
    x: np.ndarray,
    frames: np.ndarray | None = None,
    scales: np.ndarray | float = 1.0,
) -> None:
    """Add `scales` × an odd square stamp to a float32 cube about each (y, x): in `frames`, or in each."""
    frames, scales = np.arange(len(y)) if frames is None else frames, np.full(len(y), scales, np.float32)
    padded = np.zeros((len(stamp) + 2 * TAPS,) * 2, np.float32)
    padded[TAPS:-TAPS, TAPS:-TAPS] = stamp
    _add_stamps(cube, frames, padded.ravel(), len(stamp), y.astype(float), x.astype(float), scales, _WEIGHTS)


def cut_out(image: np.ndarray, y: float, x: float, shape: tuple[int, int]) -> np.ndarray:
    """An image of `shape` whose pixel n // 2 is the point (y, x) of `image`."""
    y0, x0 = star_pixel(shape)
    return interpolate(image, y - y0 + np.arange(shape[0])[:, None], x - x0 + np.arange(shape[1]))
