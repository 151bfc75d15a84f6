"""Solve each frame's small eigenproblem only as far as that frame needs it.

A frame y is modelled through f(S)·y, where S is the scatter matrix of its library and f is 1/λ on the
eigenvalues that are kept and 0 on the rest. The Lanczos process, started from y, gives that product from
a tridiagonal matrix of a few dozen rows. With as many steps as the library has frames it is exact.

Each rotation of such a matrix waits for the last one's square root, so many frames are turned side by side.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rsmcli.jit import inlined, kernel, padded
from rsmcli.subtraction.library import Libraries

_LANES = 16  # frames
# One row of the lanes' matrices holds these, each for all lanes. The vector turns with the matrix.
_DIAGONAL, _BESIDE, _VECTOR, _ROW = range(0, 4 * _LANES, _LANES)
_X, _BULGE, _SHIFT = range(0, _ROW, _LANES)  # and these are carried down a sweep
_MOST_SWEEPS = 8  # for each eigenvalue


@inlined
def _dot(a: np.ndarray, i: int, b: np.ndarray) -> float:
    total = 0.0
    for k in range(len(b)):
        total += a[i, k] * b[k]
    return total


@inlined
def _add_row(out: np.ndarray, factor: float, a: np.ndarray, i: int) -> None:
    for k in range(len(out)):
        out[k] += factor * a[i, k]


@kernel
def _add_along(rows: np.ndarray, vector: np.ndarray, sign: float, out: np.ndarray) -> None:
    """out += sign × rowsᵀ·rows·vector, four rows at a time."""
    for i in range(0, len(rows) - 3, 4):
        a = b = c = d = 0.0
        w, x, y, z = rows[i], rows[i + 1], rows[i + 2], rows[i + 3]
        for k in range(len(out)):
            a, b, c, d = (
                a + w[k] * vector[k],
                b + x[k] * vector[k],
                c + y[k] * vector[k],
                d + z[k] * vector[k],
            )
        for k in range(len(out)):
            out[k] += sign * (a * w[k] + b * x[k] + c * y[k] + d * z[k])
    for i in range(len(rows) // 4 * 4, len(rows)):
        _add_row(out, sign * _dot(rows, i, vector), rows, i)


@kernel
def _tridiagonalise(
    frames: np.ndarray, total: np.ndarray, first: np.ndarray, stop: np.ndarray, own: np.ndarray,
    bases: np.ndarray, matrices: np.ndarray,
) -> None:  # fmt: skip
    """The Lanczos process, from each of the frames `own`. `total` is the diagonal scatter of all `frames`."""
    work, before = np.empty(len(total)), np.empty(len(total))
    for lane in range(len(own)):
        basis, low, high, norm = bases[lane], first[lane], stop[lane], np.sqrt(_dot(own, lane, own[lane]))
        matrices[1, _VECTOR + lane] = norm
        for k in range(len(work)):
            work[k] = own[lane, k]
        for size in range(min(len(basis), len(frames) - high + low + 1)):
            if norm < 1e-14:
                break
            matrices[size, _BESIDE + lane] = norm if size else 0.0
            # S·vector is summed over the library or over the frames left out of it, whichever are fewer.
            vector, few_left_out = basis[size], 2 * (high - low) <= len(frames)
            for k in range(len(work)):
                vector[k] = work[k] / norm
                work[k] = total[k] * vector[k] if few_left_out else 0.0
            if few_left_out:
                _add_along(frames[low:high], vector, -1.0, work)
            else:
                _add_along(frames[:low], vector, 1.0, work)
                _add_along(frames[high:], vector, 1.0, work)
            matrices[size + 1, _DIAGONAL + lane] = diagonal = _dot(basis, size, work)
            _add_row(work, -diagonal, basis, size)
            _add_row(work, -matrices[size, _BESIDE + lane], basis, max(size - 1, 0))
            # Without this second sweep the bright modes would come back, again and again.
            for k in range(len(work)):
                before[k] = work[k]
            _add_along(basis[: size + 1], before, -1.0, work)
            norm = 0.0
            for k in range(len(work)):
                norm += work[k] ** 2
            norm = np.sqrt(norm)


@inlined
def _is_negligible(square: float, above: float, below: float) -> bool:
    return square <= 1e-18 * abs(above * below) + 1e-32


@kernel
def _rotate(rows: np.ndarray, carried: np.ndarray, turn: np.ndarray) -> None:
    """One step of a sweep, in the plane of the last two of three `rows`. It starts afresh below a zero."""
    for lane in range(len(turn) // 2):
        upper, lower = rows[_ROW + _DIAGONAL + lane], rows[2 * _ROW + _DIAGONAL + lane]
        beside, x, bulge = rows[_ROW + _BESIDE + lane], carried[_X + lane], carried[_BULGE + lane]
        is_fresh, shifted = (
            _is_negligible(x * x + bulge * bulge, rows[lane], upper),
            upper - carried[_SHIFT + lane],
        )
        x, bulge = shifted if is_fresh else x, beside if is_fresh else bulge
        norm = np.sqrt(x * x + bulge * bulge)
        cos, sin = x / norm if norm > 0 else 1.0, bulge / norm if norm > 0 else 0.0
        change = sin * (lower - upper) + 2 * cos * beside
        rows[_BESIDE + lane] = 0.0 if is_fresh else norm
        rows[_ROW + _DIAGONAL + lane], rows[2 * _ROW + _DIAGONAL + lane] = (
            upper + sin * change,
            lower - sin * change,
        )
        carried[_X + lane] = rows[_ROW + _BESIDE + lane] = cos * change - beside
        carried[_BULGE + lane] = sin * rows[2 * _ROW + _BESIDE + lane]
        rows[2 * _ROW + _BESIDE + lane] *= cos
        a, b = rows[_ROW + _VECTOR + lane], rows[2 * _ROW + _VECTOR + lane]
        rows[_ROW + _VECTOR + lane], rows[2 * _ROW + _VECTOR + lane] = cos * a + sin * b, cos * b - sin * a
        turn[lane], turn[_LANES + lane] = cos, sin


@kernel
def _diagonalise(matrices: np.ndarray, planes: np.ndarray, turns: np.ndarray) -> int:
    """Shifted QR, in place, below a first row of zeros. It records its rotations, and returns how many."""
    count, lasts, carried, flat = 0, np.empty(_LANES, np.intp), np.empty(_ROW), matrices.reshape(-1)
    for lane in range(_LANES):
        lasts[lane] = len(matrices) - 1
    while True:
        longest = 1
        for lane in range(_LANES):
            last = lasts[lane]
            while last > 1 and _is_negligible(
                matrices[last - 1, _BESIDE + lane] ** 2, matrices[last - 1, lane], matrices[last, lane]
            ):
                last -= 1
                matrices[last, _BESIDE + lane] = 0.0
            gap, corner = (
                (matrices[last - 1, lane] - matrices[last, lane]) / 2,
                matrices[last - 1, _BESIDE + lane] ** 2,
            )
            root = max(np.sqrt(gap * gap + corner), 1e-100)
            carried[_SHIFT + lane] = matrices[last, lane] - corner / (gap + root if gap > 0 else gap - root)
            carried[_X + lane] = carried[_BULGE + lane] = 0.0
            lasts[lane], longest = last, max(longest, last)
        if longest == 1 or count + longest > len(planes):
            return count if longest == 1 else -1
        for plane in range(1, longest):
            _rotate(flat[(plane - 1) * _ROW :], carried, turns[count])
            planes[count] = plane
            count += 1


@kernel
def _turn_back(vectors: np.ndarray, planes: np.ndarray, turns: np.ndarray) -> None:
    for number in range(len(planes) - 1, -1, -1):
        upper, lower, turn = vectors[planes[number]], vectors[planes[number] + 1], turns[number]
        for lane in range(len(upper)):
            a, b, cos, sin = upper[lane], lower[lane], turn[lane], turn[_LANES + lane]
            upper[lane], lower[lane] = cos * a - sin * b, cos * b + sin * a


@kernel
def _turn_bases(bases: np.ndarray, planes: np.ndarray, turns: np.ndarray) -> None:
    for lane in range(len(bases)):
        for number in range(len(planes)):
            cos, sin, row = turns[number, lane], turns[number, _LANES + lane], np.uintp(planes[number] - 1)
            below = np.uintp(planes[number])
            for k in range(bases.shape[2]):
                a, b = bases[lane, row, k], bases[lane, below, k]
                bases[lane, row, k], bases[lane, below, k] = cos * a + sin * b, cos * b - sin * a


class Spectra(NamedTuple):
    """The eigenproblems of a few frames' libraries."""

    own: slice  # those frames
    matrices: np.ndarray  # (1 + step, _ROW), now diagonal…
    planes: np.ndarray  # …through these rotations
    turns: np.ndarray
    bases: np.ndarray  # (frame, step, mode), of the Lanczos process

    @property
    def power(self) -> np.ndarray:
        """(frame, step): the eigenvalues, in no order."""
        return self.matrices[1:, : len(self.bases)].T

    def kept(self, floor: float, keep: int, cut: float) -> np.ndarray:
        """With `floor` added to each: the largest `keep`, of those above `cut` times the largest."""
        power, ranked = self.power, np.sort(self.power)
        is_large = (power >= ranked[:, -keep:][:, :1]) & (power + floor > cut * (ranked[:, -1:] + floor))
        return is_large & (power > 1e-13)

    def solved(self, gains: np.ndarray) -> np.ndarray:
        """(frame, mode): each frame, with its part along each eigenvector times the (frame, step) `gains`."""
        vectors = self.matrices[:, _VECTOR:].copy()
        vectors[1:, : len(gains)] *= gains.T
        _turn_back(vectors, self.planes, self.turns)
        return (vectors[1:, : len(gains)].T[:, None] @ self.bases)[:, 0]

    def vectors(self) -> np.ndarray:
        """(frame, step, mode): the eigenvectors that the frame has a part along. Any others are 0."""
        _turn_bases(bases := self.bases.copy(), self.planes, self.turns)
        return bases


def spectra(frames: np.ndarray, libraries: Libraries, steps: int, wanted: range) -> Iterator[Spectra]:
    """For the `wanted` rows of `frames` (frame, mode), whose columns are orthogonal, of norm up to 1.

    The modes come back `padded`.
    """
    steps, frames = min(steps, frames.shape[1], libraries.sizes.max() + 1), padded(frames, float)
    total, most = np.sum(frames**2, axis=0), _MOST_SWEEPS * steps**2 // 2 + steps
    for start in wanted[::_LANES]:
        own, matrices = slice(start, min(start + _LANES, wanted.stop)), np.zeros((steps + 1, _ROW))
        bases = np.zeros((own.stop - start, steps, len(total)))
        _tridiagonalise(
            frames, total, libraries.first[own], libraries.stop[own], frames[own], bases, matrices
        )
        planes, turns = np.empty(most, np.intp), np.empty((most, 2 * _LANES))
        if (count := _diagonalise(matrices, planes, turns)) < 0:
            raise ArithmeticError("an eigenproblem did not converge")
        yield Spectra(own, matrices, planes[:count], turns[:count], bases)
