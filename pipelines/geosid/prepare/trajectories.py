"""Cutting each user's check-ins into trajectories, and all of them into three periods."""

import math
from fractions import Fraction

import pyarrow as pa
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F


def with_trajectories(checkins: DataFrame, gap_hours: float) -> DataFrame:
    """A gap of more than `gap_hours` starts a new trajectory; exactly that long does not."""
    in_order = Window.partitionBy("user_id").orderBy("time", "poi_id")
    so_far = in_order.rangeBetween(Window.unboundedPreceding, Window.currentRow)
    micros = F.unix_micros("time")
    continues = micros - F.lag(micros).over(in_order) <= round(gap_hours * 3600e6)
    start = F.max(F.when(continues, None).otherwise(micros)).over(so_far)
    return checkins.withColumn("trajectory_id", F.concat_ws("@", "user_id", start))


def with_split(checkins: DataFrame, total: int, shares: tuple[float, float, float]) -> DataFrame:
    """Cut at the times of check-ins ceil(train · n) and ceil((train + validation) · n).

    A check-in at a cut falls on the earlier side.
    """
    # As floats, 0.8 + 0.1 is above 0.9, and the ceiling would be one too high.
    train, validation = (Fraction(str(share)) for share in shares[:2])
    numbers = {
        "train": math.ceil(train * total),
        "validation": min(math.ceil((train + validation) * total), total),
    }
    micros = F.unix_micros("time")
    cuts = _nth_smallest(checkins, micros, set(numbers.values()) - {0})
    split = F.lit("test")
    for name, number in reversed(numbers.items()):
        if number:
            split = F.when(micros <= cuts[number], name).otherwise(split)
    return checkins.withColumn("split", split)


def summarise(checkins: DataFrame) -> DataFrame:
    return checkins.groupBy("user_id", "trajectory_id").agg(
        F.min("time").alias("start_time"),
        F.max("time").alias("end_time"),
        F.count("*").alias("checkins"),
    )


def _nth_smallest(rows: DataFrame, micros: Column, numbers: set[int]) -> dict[int, int]:
    """Exact, with no sort: one histogram finds each time's hour or so, and a second the time."""
    hour = F.shiftright(micros, 32)
    hours = _histogram(rows, hour)
    found = {}
    for number in numbers:
        right_hour, rest = _locate(hours, number)
        found[number] = _locate(_histogram(rows.where(hour == right_hour), micros), rest)[0]
    return found


def _histogram(rows: DataFrame, value: Column) -> pa.Table:
    return rows.groupBy(value.alias("value")).count().toArrow().sort_by("value")


def _locate(histogram: pa.Table, number: int) -> tuple[int, int]:
    """The value of the row with this number, and its number among the rows with that value."""
    counts = histogram["count"].to_numpy()
    at = int(counts.cumsum().searchsorted(number))
    return histogram["value"][at].as_py(), number - int(counts[:at].sum())
