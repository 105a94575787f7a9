"""The edges that all users share. No POI has more than `degree` of a kind going out."""

from functools import partial
from itertools import pairwise, product

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray
from scipy.spatial import KDTree

from geosid.core.config.models import GraphSettings
from geosid.core.geo import EARTH_RADIUS_KM, Floats, Ints, unit_vectors
from geosid.engine.base import Engine
from geosid.engine.query import Query, sql

CUBE_IN_RADII = 16
POIS_PER_TASK = 50_000

_AXES = ("x", "y", "z")
_CUBE = ("category", "cube_x", "cube_y", "cube_z")
_IN_CUBES = pa.schema(
    {"category": pa.string(), "item_id": pa.int64(), "is_home": pa.bool_()}
    | dict.fromkeys(_CUBE[1:], pa.int64())
    | dict.fromkeys(_AXES, pa.float64())
)
_EDGES = pa.schema({"source": pa.int64(), "target": pa.int64(), "rank": pa.int64()})


def shared_edges(
    engine: Engine, places: Query, checkins: Query, settings: GraphSettings
) -> pl.DataFrame:
    """From POIs with `poi_id`, `item_id`, `category` and a position. A POI's best come first."""
    anything = sql("SELECT item_id, '' AS category, latitude, longitude FROM places", places=places)
    alike = sql("SELECT * FROM places WHERE category IS NOT NULL", places=places)
    kinds = {
        "near": _nearest(engine, anything, settings.near_km, settings.degree),
        "category": _nearest(engine, alike, settings.category_km, settings.degree),
        "transition": list(engine.batches(_transitions(places, checkins, settings))),
    }
    return pl.concat(
        pl.DataFrame(part.cast(_EDGES)).with_columns(kind=pl.lit(kind))
        for kind, parts in kinds.items()
        for part in [_EDGES.empty_table(), *parts]
    ).sort("source", "kind", "rank")


def _transitions(places: Query, checkins: Query, settings: GraphSettings) -> Query:
    """Counted in users, so that no edge is one person's habit."""
    return sql(
        """
        WITH moves AS (
            SELECT user_id, item_id AS source,
                lead(item_id) OVER (PARTITION BY trajectory_id ORDER BY time, poi_id) AS target
            FROM checkins JOIN places USING (poi_id)
            WHERE split = 'train'
        ), counted AS (
            SELECT source, target, count(DISTINCT user_id) AS users
            FROM moves WHERE source != target GROUP BY source, target
        ), ranked AS (
            SELECT source, target,
                row_number() OVER (PARTITION BY source ORDER BY users DESC, target) AS rank
            FROM counted WHERE users >= :least_users
        )
        SELECT * FROM ranked WHERE rank <= :degree
        """,
        places=places,
        checkins=checkins,
        least_users=settings.transition_users,
        degree=settings.degree,
    )


def _nearest(engine: Engine, places: Query, km: float, degree: int) -> list[pa.Table]:
    """Within a category. A cube of space has its own POIs, and copies of those just outside."""
    radius = 2 * float(np.sin(km / EARTH_RADIUS_KM / 2))
    points = engine.map_batches(places, partial(_into_cubes, radius=radius), _IN_CUBES)
    count = engine.row(sql("SELECT count(*) AS pois FROM points", points=points)).pois
    tasks = count // POIS_PER_TASK + 1
    # The engines' hashes differ, but they decide only which task searches a cube.
    dealt = sql(
        """
        SELECT *, CAST(abs(hash(category, cube_x, cube_y, cube_z) % :tasks) AS int) AS task
        FROM points
        """,
        points=points,
        tasks=tasks,
    )
    search = partial(_search_cubes, radius=radius, degree=degree)
    return engine.map_groups(dealt, "task", search, tasks)


def _into_cubes(places: pa.Table, radius: float) -> pa.Table:
    """A row for each cube within `radius` of a POI. Not in SQL, where sines differ by engine."""
    points = unit_vectors(places["latitude"].to_numpy(), places["longitude"].to_numpy())
    low, home, high = (
        np.floor((points + shift) / (CUBE_IN_RADII * radius)).astype(np.int64)
        for shift in (-radius, 0, radius)
    )
    corners = low[:, None] + np.array(list(product((0, 1), repeat=3)))  # (n, 8, 3)
    rows, corner = (corners <= high[:, None]).all(axis=2).nonzero()
    cubes = corners[rows, corner]
    return pa.table(
        {name: places[name].take(rows) for name in ("category", "item_id")}
        | {"is_home": (cubes == home[rows]).all(axis=1)}
        | dict(zip(_CUBE[1:], cubes.T, strict=True))
        | dict(zip(_AXES, points[rows].T, strict=True))
    )


def _search_cubes(rows: pa.Table, radius: float, degree: int) -> pa.Table:
    rows = rows.sort_by([(name, "ascending") for name in (*_CUBE, *_AXES, "item_id")])
    keys = [rows[name].to_numpy() for name in _CUBE]
    starts = np.flatnonzero(np.any([key[1:] != key[:-1] for key in keys], axis=0)) + 1
    points = np.column_stack([rows[axis].to_numpy() for axis in _AXES])
    ids, is_home = rows["item_id"].to_numpy(), rows["is_home"].to_numpy()
    cubes = (slice(*span) for span in pairwise([0, *starts, len(rows)]))
    edges = [_search_cube(points[cube], ids[cube], is_home[cube], radius, degree) for cube in cubes]
    return pa.table(list(np.hstack(edges)), schema=_EDGES)


def _search_cube(
    points: Floats, ids: Ints, is_home: NDArray[np.bool_], radius: float, degree: int
) -> Ints:
    """(3, edges): sources, targets and ranks. `points` are sorted."""
    # Thousands of POIs at one position would make the search quadratic, so most are left out.
    is_spare = np.zeros(len(points), bool)
    is_spare[degree + 1 :] = (points[degree + 1 :] == points[: -degree - 1]).all(axis=1)
    tree = KDTree(points[~is_spare])
    _, found = tree.query(points[is_home], degree + 1, distance_upper_bound=radius)
    sources, targets = ids[is_home, None], np.append(ids[~is_spare], -1)[found]
    is_edge = (targets >= 0) & (targets != sources)
    rank = is_edge.cumsum(axis=1)
    return np.stack(np.broadcast_arrays(sources, targets, rank))[:, is_edge & (rank <= degree)]
