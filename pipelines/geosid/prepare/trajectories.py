"""Cutting each user's check-ins into trajectories, and all of them into three periods."""

import math
from fractions import Fraction

from pyspark.sql import DataFrame, Window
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
    ranked = checkins.select(micros).toDF("micros").orderBy("micros").zipWithIndex("rank")
    wanted = ranked.where((F.col("rank") + 1).isin(*numbers.values()))
    cuts = {row.rank + 1: row.micros for row in wanted.collect()}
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
