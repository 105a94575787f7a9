"""Times as written to instants and their UTC offsets."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from typing import Literal
from zoneinfo import ZoneInfo, available_timezones

import polars as pl

from geosid.sources.time_spellings import WRITTEN, offset_minutes, read_times, read_whole_numbers

NO_ZONE = "time has no offset and no timezone is set"
NOT_UNDERSTOOD = "time not understood"
OUT_OF_RANGE = "time out of range"
ODD_ZONE = "time zone not understood"
CLOCK_CELLS = ("time", "utc_offset_minutes", "timezone")
_ZONE = "^(?:UTC|[A-Za-z]+/[A-Za-z0-9_+/-]+)$"
_YEARS = (1900, 2200)
_WALL, _OFFSET, _STATED = pl.col("wall"), pl.col("offset"), pl.col("stated")


@dataclass(frozen=True)
class Clock:
    """How one file's times are to be read."""

    shows: Literal["utc", "local"] | None
    """What the column's name says of it."""
    timezone: str | None
    day_first: bool | None
    time_format: str | None


def read_instants(cells: pl.DataFrame, clock: Clock) -> pl.DataFrame:
    """`time`, `utc_offset_minutes` and, where a row has no usable time, the `reason`.

    `cells` has the `CLOCK_CELLS`. A row's `timezone` is a zone's name or an offset.
    """
    times, offsets, zones = cells.select(CLOCK_CELLS)
    named = zone_names(zones)
    unnamed = zones.set(named.is_not_null(), None) if named.count() else zones
    frame = _written(times, clock).with_columns(
        stated=read_offsets(offsets.fill_null(unnamed) if unnamed.count() else offsets),
        has_time=times.is_not_null(),
        has_offset=offsets.is_not_null(),
        has_odd_zone=unnamed.is_not_null(),
        as_written=times,
    )
    if not named.count():
        return _resolved(frame, clock)
    by_zone = frame.with_columns(zone=named).with_row_index().partition_by("zone", as_dict=True)
    parts = (
        _resolved(rows, replace(clock, timezone=zone or clock.timezone)).with_columns(rows["index"])
        for (zone,), rows in by_zone.items()
    )
    return pl.concat(parts, how="vertical_relaxed").sort("index").drop("index")


def zone_names(zones: pl.Series) -> pl.Series:
    """Null for all but names such as `Asia/Tokyo` and `UTC`. Abbreviations mean several zones."""
    if not zones.count():
        return zones
    known = [name for name in zones.filter(zones.str.contains(_ZONE)).unique() if _is_zone(name)]
    return zones.set(~zones.is_in(known).fill_null(False), None)


def _is_zone(name: str) -> bool:
    try:
        pl.Series([0], dtype=pl.Datetime).dt.replace_time_zone(name)
    except pl.exceptions.PolarsError:
        return False
    return True


def _resolved(frame: pl.DataFrame, clock: Clock) -> pl.DataFrame:
    frame = frame.with_columns(
        wall=pl.when(_WALL.dt.year().is_between(*_YEARS)).then(_WALL), read=_WALL
    )
    offset = _OFFSET
    if clock.shows == "utc":
        offset = _OFFSET.fill_null(0)
    elif clock.shows == "local":
        # GETNext's local times end in a false +00:00, which its offset column contradicts.
        offset = pl.coalesce(pl.when(_OFFSET != 0).then(_OFFSET), _STATED, _OFFSET)
    instant = (_WALL - pl.duration(minutes=offset)).dt.replace_time_zone("UTC")
    zone_offset, names_another_zone = pl.lit(0), pl.lit(False)
    if clock.timezone:
        instant = instant.fill_null(
            _localise(pl.when(offset.is_null()).then(_WALL), clock.timezone)
        )
        zone_offset = _offset_of(pl.col("time").dt.convert_time_zone(clock.timezone))
        if "%Z" in (clock.time_format or ""):
            # Polars skips an abbreviation. It may mean several zones, so it can only be checked.
            others = _abbreviations_of_others(clock.timezone)
            names_another_zone = pl.col("as_written").cast(pl.String).str.contains(others)
    return frame.with_columns(time=instant).select(
        "time",
        utc_offset_minutes=pl.coalesce(_STATED, pl.when(_OFFSET != 0).then(_OFFSET), zone_offset),
        reason=pl.when(~pl.col("has_time"))
        .then(pl.lit("time missing"))
        .when(pl.col("read").is_null())
        .then(pl.lit(NOT_UNDERSTOOD))
        .when(_WALL.is_null())
        .then(pl.lit(OUT_OF_RANGE))
        .when(pl.col("has_offset") & _STATED.is_null())
        .then(pl.lit("UTC offset not understood"))
        .when((pl.col("has_odd_zone") & _STATED.is_null()) | names_another_zone)
        .then(pl.lit(ODD_ZONE))
        .when(pl.col("time").is_null())
        .then(pl.lit(NO_ZONE)),
    )


@cache
def _abbreviations_of_others(zone: str) -> str:
    """A pattern for those that other zones have and this one lacks, such as PDT in New York."""

    def abbreviations(name: str) -> set[str]:
        seasons = (datetime(2020, month, 1, tzinfo=ZoneInfo(name)) for month in (1, 7))
        return {word for moment in seasons if (word := moment.tzname()) and word.isalpha()}

    known = set().union(*map(abbreviations, available_timezones()))
    return rf"(?i)\b(?:{'|'.join(sorted(known - abbreviations(zone) - {'UTC', 'GMT'}))})\b"


def read_offsets(offsets: pl.Series) -> pl.Series:
    """Minutes, hours or `+05:30`, as minutes. No offset in use is under 15 minutes or over 14 h."""
    if not offsets.count():
        return pl.Series(dtype=pl.Int32).clear(offsets.len())
    text = pl.col("text")
    number = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    minutes = pl.when(number.abs() <= 14).then(number * 60).otherwise(number)
    as_written = r"(?i)^(?:z|utc|gmt|(?:utc|gmt)?[+-][01][0-9]:?[0-9]{2})$"
    value = (
        pl.when(text.str.contains(as_written))
        .then(offset_minutes(text))
        .when((minutes.abs() <= 14 * 60) & (minutes % 15 == 0))
        .then(minutes)
    )
    distinct = offsets.drop_nulls().unique().to_frame("text")
    read = distinct.select(value.cast(pl.Int32, strict=False)).to_series()
    return offsets.replace_strict(distinct["text"], read, default=None, return_dtype=pl.Int32)


def _written(times: pl.Series, clock: Clock) -> pl.DataFrame:
    if times.dtype.is_integer():
        return read_whole_numbers(times, clock.time_format)
    if not isinstance(times.dtype, pl.Datetime):
        return read_times(times, clock.day_first, clock.time_format)
    moment = pl.col("moment")
    fixed = {None: pl.lit(None), "UTC": pl.when(moment.is_not_null()).then(0)}
    offset = fixed.get(times.dtype.time_zone, _offset_of(moment))
    frame = times.to_frame("moment").select(wall=moment.dt.replace_time_zone(None), offset=offset)
    return frame.cast(WRITTEN)


def _localise(wall: pl.Expr, zone: str) -> pl.Expr:
    """A time that occurs twice takes the earlier instant, and a skipped one the old offset."""

    def in_utc(local: pl.Expr) -> pl.Expr:
        zoned = local.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
        return zoned.dt.convert_time_zone("UTC")

    day = pl.duration(days=1)
    return in_utc(wall).fill_null(in_utc(wall - day) + day)


def _offset_of(zoned: pl.Expr) -> pl.Expr:
    return (zoned.dt.base_utc_offset() + zoned.dt.dst_offset()).dt.total_minutes()
