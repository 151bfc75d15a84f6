"""k-means on the z-scores of the observing conditions (the paper's §3 and App. C)."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rsmcli.errors import InputError, unknown, warn
from rsmcli.options.surveying import Grouping
from rsmcli.sample.names import star_key
from rsmcli.sample.rows import FEATURES, Row, column, label

MAX_ROWS = 10_000
MAX_AUTO_K = 10
FLAT_SILHOUETTE = 0.02  # values of k this near the best are as good
_CONSTANT = 0.005  # scatter over mean; z-scores would blow less than this up into a feature
_MARKED = 0.75  # standard deviations
_TRAITS = {
    "delta_pa_deg": ("little rotation", "large rotation"),
    "seeing_arcsec": ("good seeing", "poor seeing"),
    "wind_speed_ms": ("low wind", "high wind"),
    "strehl": ("low Strehl", "high Strehl"),
    "tau0_s": ("short coherence time", "long coherence time"),
    "n_frames": ("few frames", "many frames"),
    "raw_contrast": ("faint halo", "bright halo"),
}


@dataclass(frozen=True, eq=False)
class Clustering:
    """A partition of the rows. Clusters are numbered from 1, largest first."""

    features: tuple[str, ...]  # those that were used
    scores: np.ndarray  # (row, feature), z-scores
    labels: np.ndarray  # (row,)
    silhouettes: Mapping[int, float]  # for each k that was tried

    @property
    def clusters(self) -> range:
        """The clusters' numbers."""
        return range(1, int(self.labels.max()) + 1)

    def centroid(self, cluster: int) -> np.ndarray:
        """The mean z-scores of a cluster."""
        return self.scores[self.labels == cluster].mean(axis=0)

    @property
    def distances(self) -> np.ndarray:
        """Each row's distance from its cluster's centroid, in standard deviations."""
        centroids = np.array([self.centroid(cluster) for cluster in self.clusters])
        return np.linalg.norm(self.scores - centroids[self.labels - 1], axis=1)

    def members(self, cluster: int) -> list[int]:
        """A cluster's rows, nearest the centroid first."""
        indices = np.flatnonzero(self.labels == cluster)
        return indices[np.argsort(self.distances[indices].round(9), kind="stable")].tolist()

    def centers(self, barred: Collection[int] = ()) -> dict[int, int]:
        """Each cluster's row that is nearest the centroid and not barred."""
        centers = {}
        for cluster in self.clusters:
            allowed = [index for index in self.members(cluster) if index not in barred]
            if not allowed:
                raise InputError(
                    f"{Grouping.not_center} bars every member of cluster {cluster}; allow one, or lower "
                    f"{Grouping.k}"
                )
            centers[cluster] = allowed[0]
        return centers

    def traits(self, cluster: int) -> list[str]:
        """What marks a cluster, strongest first."""
        centroid = self.centroid(cluster)
        marked = [i for i in np.argsort(-np.abs(centroid)) if abs(centroid[i]) >= _MARKED]
        return [_TRAITS[self.features[i]][int(centroid[i] > 0)] for i in marked]

    @property
    def as_good(self) -> list[int]:
        """The values of k that the silhouette cannot tell from the best."""
        best = max(self.silhouettes.values(), default=0.0)
        return [k for k, value in self.silhouettes.items() if value >= best - FLAT_SILHOUETTE]

    def projection(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows on up to three principal components, and each one's share of the variance."""
        from sklearn.decomposition import PCA

        if not self.features:
            return self.scores, np.empty(0)
        pca = PCA(min(3, *self.scores.shape), svd_solver="full")
        return pca.fit_transform(self.scores), pca.explained_variance_ratio_


def feature_matrix(rows: Sequence[Row], features: Sequence[str], advice: str) -> np.ndarray:
    """(row, feature), with nothing missing."""
    values = np.array([column(rows, name) for name in features]).T.reshape(len(rows), len(features))
    for name, missing in zip(features, np.isnan(values).T, strict=True):
        if missing.any():
            subject = "every row" if missing.all() else label(rows[int(np.argmax(missing))])
            raise InputError(f"{name} is missing for {subject}; {advice}")
    return values


def cluster_rows(
    rows: Sequence[Row], k: int | None = None, seed: int = 0, features: Sequence[str] = FEATURES
) -> Clustering:
    """k clusters; if k is None, as many as give the best silhouette. k = 1 needs no conditions at all."""
    for name in features:
        if name not in FEATURES:
            raise unknown("feature", name, FEATURES)
    if not 1 <= len(rows) <= MAX_ROWS:
        raise InputError(f"clustering takes 1 to {MAX_ROWS} observations, not {len(rows)}")
    if k is not None and not 1 <= k <= len(rows):
        raise InputError(
            f"{k} clusters cannot be made from {len(rows)} rows; give {Grouping.k} from 1 to {len(rows)}"
        )
    if k is None and len(rows) < 4:
        warn(f"{len(rows)} observation(s) are too few to choose k; they make one cluster")
        k = 1
    names = [name for name in dict.fromkeys(features) if k != 1 or not np.isnan(column(rows, name)).any()]
    values = feature_matrix(
        rows, names, f"fill it in, leave it out of {Grouping.features}, or use {Grouping.k(1)}"
    )
    varies = values.std(axis=0) > _CONSTANT * np.abs(values.mean(axis=0))
    used = tuple(name for name, keep in zip(names, varies, strict=True) if keep)
    if k != 1 and not varies.all():
        warn(f"left out of the clustering, as constant: {', '.join(n for n in names if n not in used)}")
    values = values[:, varies]
    scores = (values - values.mean(axis=0)) / values.std(axis=0)
    distinct = len({tuple(row) for row in values})
    if k is not None and k > distinct:
        raise InputError(f"{k} clusters cannot be made from {distinct} distinct row(s); lower {Grouping.k}")
    from rsmcli.sample.k_means import k_means, silhouette  # it loads Numba, which most callers never need

    tried = [k] if k else range(2, min(MAX_AUTO_K, len(rows) // 2, distinct) + 1) or [1]
    partitions = {count: k_means(scores, count, seed) for count in tried}
    silhouettes = {n: silhouette(scores, labels) for n, labels in partitions.items() if 1 < n < len(rows)}
    best = max(silhouettes, key=silhouettes.__getitem__, default=tried[0])
    return Clustering(used, scores, partitions[best], silhouettes)


def rows_named(rows: Sequence[Row], names: Sequence[str]) -> set[int]:
    """The rows that these names mean. A name is an obs_id, or a star and so all its observations."""
    indices: set[int] = set()
    for name in names:
        found = {
            index
            for index, row in enumerate(rows)
            if star_key(name) in {star_key(row.get(key, "")) for key in ("obs_id", "star")} - {""}
        }
        if not found:
            raise InputError(f"{Grouping.not_center} '{name}' is no obs_id or star of the table")
        indices |= found
    return indices


def clustered_rows(rows: Sequence[Row], clustering: Clustering, centers: Mapping[int, int]) -> list[Row]:
    """The rows with `cluster`, `is_center` and `centroid_distance`."""
    return [
        {**row, "cluster": int(n), "is_center": centers[n] == index, "centroid_distance": round(distance, 4)}
        for index, (row, n, distance) in enumerate(
            zip(rows, clustering.labels, clustering.distances, strict=True)
        )
    ]
