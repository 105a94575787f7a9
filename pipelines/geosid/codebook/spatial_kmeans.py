"""K-means on positions, for the thousands of small cells of the anchored layer."""

from functools import cache
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from threadpoolctl import ThreadpoolController

from geosid.core.geo import Floats, Ints, positions, unit_vectors


def cluster_positions(points: Floats, k: int, seed: int, start: Floats | None) -> Floats:
    """At most k centres on the sphere. With over k points, they keep the order of `start`."""
    distinct, weights = _distinct_rows(points)
    if len(distinct) <= k:
        return distinct
    if start is None:
        start = distinct[plus_plus_seeds(distinct - distinct.mean(axis=0), weights, k, seed)]
    while len(start) < k:
        start = np.vstack([start, distinct[cdist(distinct, start).min(axis=1).argmax()]])
    KMeans, openmp = _scikit_learn()
    with openmp.limit(limits=1):  # Its threads would add in any order.
        fitted = KMeans(k, init=start, n_init=1).fit(distinct, sample_weight=weights)
    return unit_vectors(*positions(fitted.cluster_centers_))


def plus_plus_seeds(points: Floats, weights: Floats, k: int, seed: int) -> list[int]:
    """The rows that scikit-learn's greedy k-means++ chooses.

    Its own spends most of a small cell's time checking arguments, with the GIL held. Rounding
    decides between candidates that tie, so the order of the operations matters.
    """
    rng, squares = np.random.RandomState(seed), np.einsum("nd,nd->n", points, points)

    def squared_distances(rows: Ints) -> Floats:
        distances = (-2 * points.take(rows, axis=0)) @ points.T
        distances += squares[rows, None]
        distances += squares
        return np.maximum(distances, 0, out=distances)

    chosen = [int(rng.choice(len(points), p=weights / weights.sum()))]
    nearest = squared_distances(np.array(chosen))[0]
    cost = nearest @ weights
    for draws in rng.uniform(size=(k - 1, 2 + int(np.log(k)))):
        candidates = (weights * nearest).cumsum()[:-1].searchsorted(draws * cost)
        outcomes = np.minimum(squared_distances(candidates), nearest)
        costs = outcomes @ weights
        best = costs.argmin()
        chosen.append(int(candidates[best]))
        nearest, cost = outcomes[best], costs[best]
    return chosen


def _distinct_rows(points: Floats) -> tuple[Floats, Floats]:
    """With their counts, as `np.unique` gives them, in a fraction of its time."""
    ordered = points[np.lexsort(points.T[::-1])]
    is_edge = np.ones(len(points) + 1, bool)
    is_edge[1:-1] = (ordered[1:] != ordered[:-1]).any(axis=1)
    edges = np.flatnonzero(is_edge)
    return ordered[edges[:-1]], np.diff(edges).astype(np.float64)


@cache
def _scikit_learn() -> tuple[Any, ThreadpoolController]:
    from sklearn.cluster import KMeans  # Slow to import, and the other layers do without it.

    return KMeans, ThreadpoolController().select(user_api="openmp")
