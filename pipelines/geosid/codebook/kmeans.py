"""Spherical k-means over blocks of points, from nothing or from an earlier fit."""

import operator
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.optimize import linear_sum_assignment

from geosid.codebook.engines import Blocks
from geosid.codebook.kernel import Tally, tally
from geosid.codebook.points import Points, Vectors
from geosid.codebook.seeding import relocate, revive, seed_centroids

MAX_PASSES = 50
MIN_GAIN = 1e-5  # in mean cosine, for another pass to be worth making
MAX_SHORTFALL = 0.01  # of a refit's mean cosine, relative to a fresh fit's


def fit_kmeans(
    blocks: Blocks[Points],
    sample: Points,
    k: int,
    rng: np.random.Generator,
    start: Vectors | None = None,
) -> Vectors:
    """At most k unit centroids. With `start`, each code keeps its meaning where it can."""
    centroids = seed_centroids(sample, k, rng)
    if start is not None:
        centroids = _adapt(seed_centroids(sample, k, rng, start), centroids, sample)
    return _iterate(
        centroids, lambda now: blocks.reduce(partial(tally, centroids=now), operator.add), sample
    )[0]


def _iterate(
    centroids: Vectors, count: Callable[[Vectors], Tally], sample: Points
) -> tuple[Vectors, float]:
    """Lloyd's passes, until they stop paying. Returns the centroids and their mean cosine."""
    reached = -np.inf
    for _ in range(MAX_PASSES):
        totals = count(centroids)
        centroids = totals.centroids(centroids)
        gain, reached = totals.mean_cosine - reached, totals.mean_cosine
        if gain < MIN_GAIN:
            break
        if not totals.weights.all():
            centroids = revive(centroids, np.flatnonzero(totals.weights == 0), sample)
    return centroids, reached


def _adapt(old: Vectors, fresh_seeds: Vectors, sample: Points) -> Vectors:
    """The old centroids, changed as little as it takes to fit about as well as fresh ones.

    Lloyd's passes alone would leave a whole new kind of place to whichever centroid is nearest.
    """
    count = partial(tally, sample)
    fresh, fresh_cosine = _iterate(fresh_seeds, count, sample)
    centroids = old
    for _ in range(len(old)):
        centroids, cosine = _iterate(centroids, count, sample)
        if cosine >= fresh_cosine * (1 - MAX_SHORTFALL):
            return centroids
        centroids = relocate(centroids, fresh, sample)
    # The data has changed beyond repair: take the fresh fit, numbered after the old one.
    codes, matches = linear_sum_assignment(old @ fresh.T, maximize=True)
    centroids[codes] = fresh[matches]
    return centroids
