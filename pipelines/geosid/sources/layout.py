"""What the head of a file says about how to read all of it."""

from dataclasses import dataclass, field

import polars as pl

from geosid.sources.chunk import Chunk
from geosid.sources.clock import settle_clock
from geosid.sources.columns import candidates, fold, is_useful, match_columns
from geosid.sources.input_file import InputFile
from geosid.sources.role import Role
from geosid.sources.times import Clock, read_offsets


@dataclass(frozen=True)
class Layout:
    format: str
    """The kind of file in words, such as `comma-separated text`."""
    columns: dict[str, str] = field(default_factory=dict)
    """Our name = theirs. `date` is there when the day and the time of day are two columns."""
    ignored: tuple[str, ...] = ()
    """The file's other columns."""
    derived_ids: bool = False
    """A catalogue with no id column: its ids change when a name or a position does."""
    clock: Clock | None = None


def settle_layout(head: Chunk, file: InputFile) -> Layout:
    clock = None
    if "time" not in file.role.required:
        columns = match_columns(head.names, file)
    else:
        columns = _timed_columns(head, file)
        cells = our_cells(head, columns, ("time", "utc_offset_minutes"))
        times, offsets = cells.filter(head.origin["reason"].is_null())
        clock = settle_clock(columns["time"], times, offsets, file)
    return Layout(
        format=head.kind,
        columns=columns,
        ignored=tuple(name for name in head.names if name and name not in columns.values()),
        derived_ids=file.role is Role.POIS and "poi_id" not in columns,
        clock=clock,
    )


def our_cells(chunk: Chunk, columns: dict[str, str], wanted: tuple[str, ...]) -> pl.DataFrame:
    """The wanted columns under our names: trimmed, and null where blank or absent."""

    def cell(ours: str) -> pl.Series:
        if columns.get(ours) not in chunk.cells.columns:
            return pl.Series(dtype=pl.String).extend_constant(None, chunk.origin.height)
        column = chunk.cells[columns[ours]]
        if ours == "time" and column.dtype == pl.Datetime:
            return column
        return _trimmed(column)

    cells = {ours: cell(ours) for ours in wanted}
    if "date" in columns and "time" in cells:
        cells["time"] = cell("date") + " " + cells["time"]
    return pl.DataFrame(cells)


def _trimmed(column: pl.Series) -> pl.Series:
    # Fixed-width exports pad with NULs.
    text = column.cast(pl.String).str.strip_chars().str.strip_chars("\x00\x1a\ufeff ")
    return text.set(text == "", None)


def _timed_columns(head: Chunk, file: InputFile) -> dict[str, str]:
    names = list(head.names)
    days = [name for name in names if fold(name).endswith("date") and is_useful(name, file)]
    hours = [name for name in candidates("time", names, file) if _is_time_of_day(head, name)]
    split_date = {}
    if len(days) == len(hours) == 1 and days != hours:
        split_date["date"] = days[0]
        names.remove(days[0])
    columns = match_columns(names, file) | split_date

    # A column called `timezone` holds minutes in some data sets, and zone names in others.
    offset = columns.get("utc_offset_minutes")
    if offset and fold(offset) == "timezone" and "utc_offset_minutes" not in file.source.columns:
        values = _trimmed(head.cells[offset]).drop_nulls()
        if 2 * read_offsets(values).null_count() > values.len():
            del columns["utc_offset_minutes"]
    return columns


def _is_time_of_day(head: Chunk, name: str) -> bool:
    values = _trimmed(head.cells[name]).drop_nulls()
    return 2 * values.str.contains("^[0-9]{1,2}:[0-9]{2}").sum() >= values.len()
