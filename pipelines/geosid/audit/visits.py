"""Measurements of the check-ins' times, all from one pass over them."""

import statistics
from collections import Counter
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from itertools import groupby

from geosid.audit.catalogue import Measurement, Measurements
from geosid.audit.evidence import Evidence, share
from geosid.core.geo import haversine_sql
from geosid.engine.query import sql
from geosid.prepare.outliers import usual_period
from geosid.prepare.period import end_of
from geosid.storage.manifest import Example

MAX_KM_PER_HOUR = 1200
GRACE_SECONDS = 60  # Times rounded to the minute would make any two places an instant apart.
BUSY_DAY = 10
NAMED_OUTLIERS = 3
NAMED_GAPS = 20
QUARTER_HOUR = 900  # Every zone's midnight falls on one.
KM_PER_DEGREE = 112  # at most

_REACH_KM = f"{MAX_KM_PER_HOUR} * (seconds + {GRACE_SECONDS}) / 3600"
_BY_QUARTER_HOUR = f"""
    WITH visits AS (
        SELECT user_id, poi_id, time, floor(unix_micros(time) / 1e6) AS second, latitude, longitude
        FROM checkins LEFT JOIN pois USING (poi_id)
    ),
    moves AS (
        SELECT second, latitude, longitude, second - lag(second) OVER in_order AS seconds,
            lag(latitude) OVER in_order AS lat0, lag(longitude) OVER in_order AS lon0
        FROM visits
        WINDOW in_order AS (PARTITION BY user_id ORDER BY time, poi_id)
    )
    SELECT floor(second / {QUARTER_HOUR}) AS quarter, count(*) AS checkins, count(seconds) AS moves,
        count(CASE
            -- Most moves are slow even by Manhattan distance, which needs no trigonometry.
            WHEN {KM_PER_DEGREE} * (abs(latitude - lat0) + abs(longitude - lon0)) <= {_REACH_KM}
                THEN NULL
            WHEN {haversine_sql("lat0", "lon0", "latitude", "longitude")} > {_REACH_KM} THEN 1
        END) AS too_fast
    FROM moves GROUP BY 1
"""


def activity(evidence: Evidence) -> Measurements:
    if not evidence.tables.rows("checkins"):
        return {}
    quarters = evidence.engine.rows(
        sql(_BY_QUARTER_HOUR, checkins=evidence.read("checkins"), pois=evidence.read("pois"))
    )
    volume: Counter[date] = Counter()
    for row in quarters:
        moment = datetime.fromtimestamp(row.quarter * QUARTER_HOUR, evidence.settings.zone)
        volume[moment.date()] += row.checkins
    fast, moves = sum(row.too_fast for row in quarters), sum(row.moves for row in quarters)
    travel = Measurement(share(fast, moves), f"{fast:,} of {moves:,}")
    first, last = usual_period(volume)
    usual = Counter({day: count for day, count in volume.items() if first <= day <= last})
    outliers = _outliers(evidence, volume.total() - usual.total(), first, last)
    return {"impossible_travel_share": travel, "time_outliers": outliers} | _days(evidence, usual)


def as_ranges(days: Sequence[date]) -> str:
    """Sorted days as `2024-03-02 to 2024-03-04, 2024-03-09`. Of many ranges, the latest."""
    runs = groupby(enumerate(days), key=lambda numbered: numbered[1].toordinal() - numbered[0])
    gaps = [[day for _, day in run] for _, run in runs]
    written = [f"{gap[0]} to {gap[-1]}" if gap[1:] else str(gap[0]) for gap in gaps[-NAMED_GAPS:]]
    earlier = len(gaps) - len(written)
    return ", ".join(written) + (f", and {earlier:,} earlier" if earlier else "")


def _outliers(evidence: Evidence, count: int, first: date, last: date) -> Measurement:
    """Named by day and POI. A user's id would outlive that user's erasure here."""
    if not count:
        return Measurement(0)
    zone = evidence.settings.zone
    query = sql(
        f"""
        SELECT unix_micros(time) AS us, poi_id FROM checkins
        WHERE unix_micros(time) < :start OR unix_micros(time) >= :end
        ORDER BY us, poi_id LIMIT {NAMED_OUTLIERS}
        """,
        checkins=evidence.read("checkins"),
        start=end_of(first - timedelta(1), zone),
        end=end_of(last, zone),
    )
    examples = tuple(
        Example(poi_id=row.poi_id, remark=str(datetime.fromtimestamp(row.us // 10**6, zone).date()))
        for row in evidence.engine.rows(query)
    )
    named = ", ".join(f"{example.remark} at POI {example.poi_id}" for example in examples)
    detail = f"such as {named}; the rest are of {first} to {last}"
    return Measurement(count, detail, examples=examples)


def _days(evidence: Evidence, volume: Counter[date]) -> Measurements:
    manifest, last = evidence.manifest, evidence.manifest.last_checkin_day
    if last is None:
        return {}
    # Gaps that an earlier release reported are not news.
    first = max(min(volume), (evidence.parent and evidence.parent.last_checkin_day) or min(volume))
    period = (first + timedelta(n) for n in range(1, (last - first).days))
    busy = statistics.median(volume.values()) >= BUSY_DAY
    missing = [day for day in period if day not in volume] if busy else []
    found = {"missing_days": Measurement(len(missing), as_ranges(missing) or None)}
    if manifest.dated and manifest.day:
        found["stale_days"] = Measurement((manifest.day - last).days, f"the last is of {last}")
    return found
