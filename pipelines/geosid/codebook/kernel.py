"""One pass of spherical k-means over a block of points.

A point's label and its share of the sums do not depend on which block holds it, so any engine,
partitioning or row order arrives at the same centroids, bit for bit.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from geosid.codebook.points import Ints, Points, Vectors

TILE_ROWS = 1024

# Sums are integers, so their order cannot matter. int64 holds 2**29 points at these scales.
VECTOR_SCALE = 2**20
FACTOR_SCALE = 2**14


@dataclass(frozen=True)
class Tally:
    """The points of each cluster, added up."""

    sums: Ints  # (k, width), in units of 1 / (VECTOR_SCALE * FACTOR_SCALE)
    weights: Ints  # (k,)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.sums + other.sums, self.weights + other.weights)

    @property
    def mean_cosine(self) -> float:
        """Of each point with its cluster's mean direction."""
        lengths = np.sqrt(np.square(self.sums.astype(np.float64)).sum(axis=1))
        return float(lengths.sum() / (VECTOR_SCALE * FACTOR_SCALE) / self.weights.sum())

    def centroids(self, previous: Vectors) -> Vectors:
        """Each cluster's mean direction. One that has none keeps its previous centroid."""
        sums = self.sums.astype(np.float64)
        lengths = np.sqrt(np.square(sums).sum(axis=1, keepdims=True))
        return np.where(lengths > 0, sums / np.maximum(lengths, 1), previous).astype(np.float32)


def label(points: Points, centroids: Vectors) -> Ints:
    """The centroid with the largest cosine (Pro-GEO Eq. 1); of equals, the first."""
    labels = np.empty(len(points), np.int64)
    for start in range(0, len(points), TILE_ROWS):
        tile = slice(start, start + TILE_ROWS)
        labels[tile] = _label_tile(points[tile], centroids)
    return labels


def tally(points: Points, centroids: Vectors) -> Tally:
    labels, k = label(points, centroids), len(centroids)
    if points.factors is None or points.rows is None:
        factors, rows = np.full((len(points), 1), FACTOR_SCALE), np.arange(len(points))
    else:
        factors, rows = _fixed_point(points.factors, FACTOR_SCALE), points.rows
    f = factors.shape[1]
    membership = sparse.coo_array(
        (
            (factors * points.weights[:, None]).ravel(),
            ((labels[:, None] * f + np.arange(f)).ravel(), np.repeat(rows, f)),
        ),
        shape=(k * f, len(points.vectors)),
    )
    sums = membership.tocsr() @ _fixed_point(points.vectors, VECTOR_SCALE)
    weights = np.bincount(labels, points.weights, minlength=k).astype(np.int64)
    return Tally(sums.reshape(k, -1), weights)


def _label_tile(points: Points, centroids: Vectors) -> Ints:
    cosines = points.cosines(centroids)
    labels: Ints = cosines.argmax(axis=1)
    # Twice the worst rounding error of a float32 product of unit vectors.
    margin = (points.vectors.shape[1] + 8) * np.finfo(np.float32).eps
    contenders = cosines >= cosines[np.arange(len(labels)), labels, None] - margin
    close = np.flatnonzero(np.count_nonzero(contenders, axis=1) > 1)
    if len(close):
        row, code = np.nonzero(contenders[close])
        rivals = centroids[code].astype(np.float64)
        # No BLAS here: its rounding depends on the shape of the batch.
        dots = (points.dense(close[row]) * rivals).sum(axis=1)
        exact = np.full((len(close), len(centroids)), -np.inf)
        exact[row, code] = dots / np.sqrt(np.square(rivals).sum(axis=1))
        labels[close] = exact.argmax(axis=1)
    return labels


def _fixed_point(values: Vectors, scale: int) -> Ints:
    return np.asarray(np.rint(values * np.float32(scale)), np.int64)
