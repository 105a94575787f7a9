"""What a file's times leave open, settled from its head or put to the user."""

from typing import Literal

import polars as pl

from geosid.sources.columns import LOCAL_TIMES, UTC_TIMES, fold
from geosid.sources.input_file import InputFile
from geosid.sources.time_spellings import read_times
from geosid.sources.times import NO_ZONE, NOT_UNDERSTOOD, Clock, read_instants

_SHOWS: dict[str, Literal["utc", "local"]] = {
    **dict.fromkeys(UTC_TIMES.split(), "utc"),
    **dict.fromkeys(LOCAL_TIMES.split(), "local"),
}
_HOUR_OR_UNIX = "^20[0-9]{2}[01][0-9][0-3][0-9][0-2][0-9]$"  # 2012041314 is also a second of 2033


def settle_clock(name: str, times: pl.Series, offsets: pl.Series, file: InputFile) -> Clock:
    source = file.source
    clock = Clock(
        _SHOWS.get(fold(name)), source.timezone, _day_first(times, file), source.time_format
    )
    try:
        reasons = read_instants(times, offsets, clock)["reason"].filter(times.is_not_null())
    except pl.exceptions.PolarsError as error:
        raise file.error(
            f"the times cannot be read with these settings: {str(error).splitlines()[0]}",
            f"Correct {file.setting('time_format' if source.time_format else 'timezone')}.",
        ) from error
    examples = times.drop_nulls().cast(pl.String).str.head(60)
    if (reasons == NO_ZONE).sum() > reasons.null_count():
        doubt = ", and the offset column does not say if they are UTC" if offsets.count() else ""
        raise file.error(
            f"times such as {examples.filter(reasons == NO_ZONE)[0]!r} carry no UTC offset{doubt}.",
            f'Set {file.setting("timezone")} to their zone, such as "America/New_York" or "UTC".',
        )
    in_doubt = not source.time_format and examples.str.contains(_HOUR_OR_UNIX).all()
    if reasons.len() and (in_doubt or reasons.eq_missing(NOT_UNDERSTOOD).all()):
        raise file.error(
            f"the times in column {name!r}, such as {examples[0]!r}, are not understood.",
            f'Describe them in {file.setting("time_format")}, such as "%Y%m%d %H%M", '
            f"or choose another column with {file.setting('columns')}.time. "
            "A spreadsheet's day numbers, such as 41012.58, must be saved as dates.",
        )
    return clock


def _day_first(times: pl.Series, file: InputFile) -> bool | None:
    source = file.source
    if source.day_first is not None or source.time_format or times.dtype != pl.String:
        return source.day_first
    # A two-digit year proves nothing: 13/04/12 may also start with the year.
    dates = times.filter(times.str.contains(r"^[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{2}"))
    if 2 * dates.len() < times.count() or dates.is_empty():
        return None
    full = dates.filter(dates.str.contains(r"^[0-9]+.[0-9]+.[0-9]{4}"))
    as_day, as_month = (read_times(full, order, None)["wall"] for order in (True, False))
    only_day = full.filter(as_day.is_not_null() & as_month.is_null())
    only_month = full.filter(as_month.is_not_null() & as_day.is_null())
    if only_day.is_empty() != only_month.is_empty():
        return only_month.is_empty()
    raise file.error(
        f"some dates have the day first ({only_day[0]!r}) and some the month ({only_month[0]!r})."
        if only_day.len()
        else f"dates such as {dates[0][:60]!r} could have the day or the month first.",
        f"Set {file.setting('day_first')} to true or false.",
    )
