"""The two-state Markov chain that walks a ring and turns likelihood ratios into scores.

At each pixel the chain takes T steps: each technique's frames in turn. It enters the planet regime with
probability a = 1/(T·n), for n pixels, and leaves it with b = 1/T. All quantities are odds.
"""

from collections.abc import Sequence

import numpy as np

from rsmcli.jit import inlined, kernel

_SETTLED = 1e-12


@inlined
def _switch(odds: float, enter: float, leave: float) -> float:
    return (enter + (1 - leave) * odds) / ((1 - enter) + leave * odds)


@kernel
def _lay_out(ratios: np.ndarray, order: np.ndarray, offset: int, steps: np.ndarray) -> None:
    """Put one technique's (pixel, frame) ratios in walking order: last to first at the 1st, 3rd… pixel."""
    n_frames = ratios.shape[1]
    for place in range(len(order)):
        source, target = ratios[order[place]], steps[place, offset : offset + n_frames]
        for frame in range(n_frames):
            target[frame] = source[frame] if place % 2 else source[n_frames - 1 - frame]


@kernel
def _odds(steps: np.ndarray, closed: bool, with_backward: bool) -> np.ndarray:
    """F·B, or F alone, for each of the (pixel, step) ratios."""
    n_pixels, per_pixel = steps.shape
    enter, leave = 1 / (per_pixel * n_pixels), 1 / per_pixel
    q, last = steps.ravel(), steps.size - 1
    forward, backward = np.empty(steps.size), np.empty(steps.size)
    ahead = behind = enter / leave
    for i in range(steps.size):  # the passes are independent, so the processor overlaps their divisions
        forward[i] = ahead = q[i] * _switch(ahead, enter, leave)
        backward[last - i] = behind = _switch(q[last - i] * behind, enter, leave)
    if closed:
        # That lap was the warm-up. The real one can stop where it rejoins it, as the chain forgets its start.
        for i in range(steps.size):
            ahead = q[i] * _switch(ahead, enter, leave)
            if abs(ahead - forward[i]) <= _SETTLED * ahead:
                break
            forward[i] = ahead
        for i in range(last, -1, -1):
            behind = _switch(q[i] * behind, enter, leave)
            if abs(behind - backward[i]) <= _SETTLED * behind:
                break
            backward[i] = behind
    if with_backward:
        for i in range(steps.size):
            forward[i] *= backward[i]
    return forward.reshape(steps.shape)


@kernel
def _middle_pairs(keys: np.ndarray) -> np.ndarray:
    """(2, row): the two middle values of each row of positive integers, by bisection, which vectorises."""
    n_rows, size = keys.shape
    middles, wanted = np.empty((2, n_rows), np.int64), (size + 1) // 2
    for row in range(n_rows):
        low = high = keys[row, 0]
        for i in range(size):
            low, high = min(low, keys[row, i]), max(high, keys[row, i])
        top, count = high, size
        while low < high and count != wanted:
            pivot, at_most = low + (high - low) // 2, 0
            for i in range(size):
                at_most += keys[row, i] <= pivot
            if at_most < wanted:
                low = pivot + 1
            else:
                high, count = pivot, at_most
        lower, upper = 0, top
        for i in range(size):
            key = keys[row, i]
            lower, upper = max(lower, key if key <= high else 0), min(upper, key if key > high else top)
        middles[0, row], middles[1, row] = lower, upper if size % 2 == 0 and count == wanted else lower
    return middles


def chain_scores(
    ratios: Sequence[np.ndarray],
    estimator: str = "forward-backward",
    order: np.ndarray | None = None,
    closed: bool = True,
) -> np.ndarray:
    """Each pixel's median probability of the planet regime, from each technique's (pixel, frame) ratios.

    The pixels are walked in `order` (default: as they come). If `closed`, both passes warm up on a whole
    lap, so that the ring has no seam.
    """
    n_pixels, n_frames = ratios[0].shape
    order = np.arange(n_pixels) if order is None else order
    steps = np.empty((n_pixels, n_frames * len(ratios)), np.float32)
    for index, technique in enumerate(ratios):
        _lay_out(technique, order, index * n_frames, steps)
    odds = _odds(steps, closed, estimator != "forward")
    middles = _middle_pairs(odds.view(np.int64)).view(float)  # positive floats sort as their bits do
    scores = np.empty(n_pixels)
    scores[order] = (middles / (1 + middles)).mean(axis=0)
    return scores
