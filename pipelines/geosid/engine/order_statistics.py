"""Exact order statistics with no sort: a histogram of buckets, then one within a bucket."""

from bisect import bisect_left
from collections.abc import Collection
from itertools import accumulate
from typing import Any

from geosid.engine.base import Engine, Row
from geosid.engine.query import Query, sql


def nth_smallest(engine: Engine, values: Query, numbers: Collection[int]) -> dict[int, Any]:
    """`values` has `value`, and an integer `bucket` that rises with it. Numbers start at 1."""
    if not numbers:
        return {}
    buckets = engine.rows(sql("SELECT bucket, count(*) AS size FROM v GROUP BY bucket", v=values))
    places = {number: _locate(buckets, number) for number in numbers}
    inside = engine.rows(
        sql(
            "SELECT value, count(*) AS size, bucket FROM v WHERE bucket IN (:wanted) GROUP BY 1, 3",
            v=values,
            wanted=sorted({bucket for bucket, _ in places.values()}),
        )
    )
    return {
        number: _locate([row for row in inside if row.bucket == bucket], rest)[0]
        for number, (bucket, rest) in places.items()
    }


def _locate(histogram: list[Row], number: int) -> tuple[Any, int]:
    """The value of the row with this number, and its number among the rows with that value."""
    histogram = sorted(histogram)
    ends = list(accumulate(row.size for row in histogram))
    at = bisect_left(ends, number)
    return histogram[at][0], number - (ends[at] - histogram[at].size)
