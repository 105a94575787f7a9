"""What all users' check-ins say about each place. A place with none has only zeros."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.sparse import csr_array
from sklearn.utils.extmath import randomized_svd

from geosid.core.geo import Floats, Ints
from geosid.core.vectors import Vectors
from geosid.dataset.history import DAY, CheckinHistory, Mask, hour_of_week
from geosid.dataset.items import Items
from geosid.recommend.state import State

SLOTS = 48  # the hours of a working day, then those of a weekend day
HOUR_BLUR = 1.3
NEWCOMER_DAYS, ACTIVE_DAYS = 30, 20
COVISIT_WIDTH = 64


@dataclass(frozen=True)
class Crowd:
    """Every array has a row for each item. A visitor counts once, however often they return."""

    visitors: Vectors
    newcomers: Vectors  # visitors, weighted by how lately they first came
    active: Vectors  # and by how lately they last came
    one_timers: Vectors
    loyalty: Vectors  # about the mean of log(visits) over visitors
    hours: Vectors  # (items, SLOTS): when the visitors come
    covisits: Vectors  # (items, COVISIT_WIDTH): unit vectors, alike where the visitors are

    @classmethod
    def of(cls, items: Items, checkins: CheckinHistory, counted: Mask) -> Self:
        visits, count = checkins.visits[counted], len(items)
        _, user = np.unique(checkins.user_start[counted], return_inverse=True)
        pairs, first, pair_of, times = np.unique(user * count + visits.item, True, True, True)
        visitor, item = np.divmod(pairs, count)
        days_ago = (visits.time.max(initial=-np.inf) - visits.time) / DAY
        last_days_ago = days_ago[first]
        np.minimum.at(last_days_ago, pair_of, days_ago)
        visitors = np.bincount(item, minlength=count)
        slots = visits.item * SLOTS + slot_of(visits.local_time)
        hours = np.bincount(slots, 1 / times[pair_of], count * SLOTS).astype(np.float32)
        columns = (
            visitors,
            np.bincount(item, np.exp(-days_ago[first] / NEWCOMER_DAYS), count),
            np.bincount(item, np.exp(-last_days_ago / ACTIVE_DAYS), count),
            np.bincount(item, times == 1, count),
            np.bincount(item, np.log(times), count) / (visitors + 1),
            gaussian_filter1d(hours.reshape(-1, 24), HOUR_BLUR, mode="wrap").reshape(count, SLOTS),
            _covisit_vectors(visitor, item, visitors),
        )
        return cls(*(column.astype(np.float32) for column in columns))

    def state(self, items: Items) -> State:
        return {"item_id": items.item_id, **vars(self)}

    @classmethod
    def restore(cls, items: Items, state: State) -> Self:
        _, now, then = np.intersect1d(items.item_id, state["item_id"], return_indices=True)
        columns = {}
        for name in state.keys() - {"item_id"}:
            columns[name] = np.zeros((len(items), *state[name].shape[1:]), np.float32)
            columns[name][now] = state[name][then]
        return cls(**columns)


def slot_of(local_time: Floats | float) -> Ints:
    day, hour = np.divmod(hour_of_week(local_time).astype(np.int64), 24)
    return np.asarray(24 * (day >= 5) + hour)


def _covisit_vectors(visitor: Ints, item: Ints, visitors: Ints) -> Floats:
    """A truncated SVD of who went where. Busy users and popular places count for less."""
    vectors = np.zeros((len(visitors), COVISIT_WIDTH))
    if len(item):
        weights = (np.bincount(visitor)[visitor] * (visitors[item] + 1)) ** -0.5
        went = csr_array((weights, (visitor, item)), (visitor.max() + 1, len(visitors)))
        _, scales, axes = randomized_svd(went, COVISIT_WIDTH, n_iter=2, random_state=0)
        vectors[:, : len(scales)] = axes.T * scales
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-6))
