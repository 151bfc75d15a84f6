"""k-means by Hartigan's rule, from many starts, and the silhouette that judges a partition.

Lloyd's steps ignore that a move also shifts both centroids, and so stall in many partitions nearly as good.
"""

import numpy as np
from scipy.spatial.distance import cdist

from rsmcli.jit import kernel

_STARTS = 500
_ROWS_AT_A_TIME = 500


@kernel
def _settle(scores: np.ndarray, labels: np.ndarray, sums: np.ndarray, sizes: np.ndarray) -> None:
    """In place, move single rows while that lowers the sum of squares. `sums` and `sizes` are by cluster."""
    row = unmoved = 0
    while unmoved < len(scores):
        own = best = labels[row]
        least = np.inf
        for cluster in range(len(sizes) * (sizes[own] > 1)):
            square, size = 0.0, sizes[cluster]
            for feature in range(scores.shape[1]):
                square += (size * scores[row, feature] - sums[cluster, feature]) ** 2
            cost = square / (size * (size - 1)) - 1e-9 if cluster == own else square / (size * (size + 1))
            if cost < least:
                best, least = cluster, cost
        for feature in range(scores.shape[1] * (best != own)):
            sums[own, feature] -= scores[row, feature]
            sums[best, feature] += scores[row, feature]
        sizes[own] -= 1
        sizes[best] += 1
        labels[row], row, unmoved = best, (row + 1) % len(scores), (unmoved + 1) * (best == own)


def _seeded(scores: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
    """(start, row): labels by k-means++, which draws each new centre from the rows far from the others."""
    labels, nearest = np.zeros((_STARTS, len(scores)), np.intp), np.ones((_STARTS, len(scores)))
    for cluster in range(k):
        drawn = np.argmax(nearest / rng.exponential(size=nearest.shape), axis=1)
        squares = cdist(scores[drawn], scores, "sqeuclidean")
        labels[squares < nearest] = cluster
        nearest = np.minimum(nearest, squares) if cluster else squares
    return labels


def k_means(scores: np.ndarray, k: int, seed: int) -> np.ndarray:
    """By row of (row, feature) scores: its cluster. They are numbered from 1, largest first."""
    if k == 1:
        return np.ones(len(scores), int)
    order = np.lexsort(scores.T)  # so that the order of the table's rows does not matter
    scores = np.ascontiguousarray(scores[order])

    def explained(labels: np.ndarray) -> float:
        sums, sizes = np.eye(k)[labels].T @ scores, np.bincount(labels)
        _settle(scores, labels, sums, sizes)
        return round(float(np.sum(sums**2 / sizes[:, None])), 6)

    found = max(_seeded(scores, k, np.random.default_rng(seed)), key=explained)
    _, first, sizes = np.unique(found, return_index=True, return_counts=True)
    numbers = np.argsort(np.lexsort((first, -sizes))) + 1
    return numbers[found][np.argsort(order)]


def silhouette(scores: np.ndarray, labels: np.ndarray) -> float:
    """Rousseeuw's: how much nearer the rows are to their own cluster than to the next. A lone row has 0."""
    members = np.eye(labels.max(), dtype=bool)[labels - 1]
    blocks = np.array_split(scores, len(scores) // _ROWS_AT_A_TIME + 1)
    totals, sizes = np.vstack([cdist(block, scores) @ members for block in blocks]), members.sum(axis=0)
    others = sizes[labels - 1] - 1
    own, next_best = (
        totals[members] / np.maximum(others, 1),
        np.where(members, np.inf, totals / sizes).min(axis=1),
    )
    return float(np.mean((others > 0) * (next_best - own) / np.maximum(own, next_best).clip(1e-300)))
