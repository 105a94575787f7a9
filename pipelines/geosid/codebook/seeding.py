"""Choosing and replacing centroids, on a sample that the driver holds."""

import numpy as np
from numpy.typing import NDArray

from geosid.codebook.points import Ints, Points, Vectors

# Points whose cosine is this near 1 are the same point as far as float32 can tell.
SAME_POINT = 1e-5


def seed_centroids(
    sample: Points, k: int, rng: np.random.Generator, start: Vectors | None = None
) -> Vectors:
    """Greedy k-means++, after any `start`. Fewer than k if the sample has no more to tell apart."""
    if start is None:
        first = rng.choice(len(sample), 1, p=sample.weights / sample.weights.sum())
        start = sample.dense(first).astype(np.float32)
    centroids = list(start)
    misfit = _misfit(sample.cosines(start).max(axis=1))
    trials = 2 + int(np.log(k))
    while len(centroids) < k and misfit.any():
        cost = np.cumsum(misfit * sample.weights)
        drawn = np.searchsorted(cost, rng.random(trials) * cost[-1], side="right")
        candidates = sample.dense(drawn).astype(np.float32)
        outcomes = np.minimum(_misfit(sample.cosines(candidates)), misfit[:, None])
        best = (sample.weights @ outcomes).argmin()
        centroids.append(candidates[best])
        misfit = outcomes[:, best]
    return np.stack(centroids)


def revive(centroids: Vectors, empty: Ints, sample: Points) -> Vectors:
    """Move the centroids of empty clusters onto the points that are served worst."""
    revived = centroids.copy()
    misfit = _misfit(sample.cosines(centroids).max(axis=1))
    for code in empty:
        if not misfit.any():
            break
        revived[code] = sample.dense((misfit * sample.weights).argmax(axis=0, keepdims=True))[0]
        misfit = np.minimum(misfit, _misfit(sample.cosines(revived[code : code + 1])[:, 0]))
    return revived


def relocate(centroids: Vectors, candidates: Vectors, sample: Points) -> Vectors:
    """Replace the centroid that would be missed least with the candidate that helps most."""
    cosines = sample.cosines(centroids)
    gains = np.maximum(sample.cosines(candidates) - cosines.max(axis=1, keepdims=True), 0)
    newcomer = candidates[(sample.weights @ gains).argmax()]
    cosines = np.hstack([cosines, sample.cosines(newcomer[None])])
    runner_up, best = np.partition(cosines, -2, axis=1)[:, -2:].T
    losses = np.bincount(
        cosines.argmax(axis=1), sample.weights * (best - runner_up), cosines.shape[1]
    )
    relocated = centroids.copy()
    relocated[losses[:-1].argmin()] = newcomer
    return relocated


def _misfit(cosines: Vectors) -> NDArray[np.float64]:
    misfit = 1 - cosines.astype(np.float64)
    return np.where(misfit > SAME_POINT, misfit, 0)
