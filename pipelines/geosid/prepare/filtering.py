"""Which check-ins count."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from geosid.config.stages import FilterSettings

_SAME_CHECKIN = ["user_id", "poi_id", "time"]


def deduplicated(checkins: DataFrame) -> DataFrame:
    """One row per user, POI and time. Which one does not depend on their order."""
    rest = [column for column in checkins.columns if column not in _SAME_CHECKIN]
    chosen = checkins.groupBy(_SAME_CHECKIN).agg(F.max(F.struct(*rest)).alias("chosen"))
    return chosen.select(*_SAME_CHECKIN, "chosen.*")


def frequent_pairs(checkins: DataFrame, settings: FilterSettings) -> DataFrame:
    """The (user_id, poi_id, checkins) edges left when rare POIs, then rare users, are dropped."""
    edges = checkins.groupBy("user_id", "poi_id").agg(F.count("*").alias("checkins"))
    enough = F.col("total") >= settings.min_checkins
    while True:
        marked = _with_total(edges, "poi_id").where(enough)
        # A checkpoint each round keeps the plan from growing with the rounds.
        marked = _with_total(marked, "user_id").checkpoint()
        edges = marked.where(enough).drop("total")
        # If no user goes, no POI loses a check-in.
        if not settings.until_stable or marked.where(~enough).isEmpty():
            return edges


def _with_total(edges: DataFrame, side: str) -> DataFrame:
    return edges.withColumn("total", F.sum("checkins").over(Window.partitionBy(side)))
