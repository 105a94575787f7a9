"""Where a delimited file's table starts, and what separates its fields."""

from dataclasses import dataclass

import polars as pl

from geosid.sources.columns import fold, is_useful
from geosid.sources.input_file import InputFile
from geosid.sources.limits import MAX_COLUMNS, over_limit
from geosid.sources.quoting import Grammar

DELIMITERS = {"\t": "tab", ",": "comma", ";": "semicolon", "|": "bar"}
_SEARCHED_LINES = 50
_SEARCHED_CHARS = 200_000


@dataclass(frozen=True)
class Header:
    names: list[str]
    delimiter: str
    row: int
    """Its line number; 0 if the names come from the settings."""

    @property
    def width(self) -> int:
        """The number of columns, not counting unnamed ones at the end."""
        return max((number for number, name in enumerate(self.names, 1) if name), default=0)


def find_header(lines: pl.DataFrame, file: InputFile) -> Header:
    """Of the first lines and the usual delimiters, the pair that names most of our columns."""
    lines = lines.head(_SEARCHED_LINES).with_columns(pl.col("text").str.head(_SEARCHED_CHARS))
    delimiters = [file.source.delimiter] if file.source.delimiter else list(DELIMITERS)
    readings = [
        Header([field.strip() for field in fields], delimiter, row)
        for delimiter in delimiters
        for row, fields in lines.select("row", Grammar(delimiter).split(pl.col("text"))).rows()
    ]
    if any(r.row == readings[0].row and len(r.names) > MAX_COLUMNS for r in readings):
        raise over_limit(file.path, "the first line", MAX_COLUMNS, "columns")
    if names := file.source.header or file.format.header:
        return _given_header(list(names), readings, file)

    def merit(reading: Header) -> tuple[int, int, int]:
        useful = {fold(name) for name in reading.names if is_useful(name, file)}
        return len(useful) if reading.width > 1 else 0, -reading.row, reading.width

    return max(readings, key=merit)


def _given_header(names: list[str], readings: list[Header], file: InputFile) -> Header:
    fitting = [r.delimiter for r in readings if r.width <= len(names) <= len(r.names)]
    if not fitting:
        setting = file.setting("header" if file.source.header else "format")
        found = max(len(reading.names) for reading in readings)
        raise file.error(
            f"{setting} stands for {len(names)} columns, but the first rows have {found}.",
            f"List every column in {file.setting('header')}, in order, "
            f"or set {file.setting('delimiter')}.",
        )
    delimiter = max(fitting, key=fitting.count)
    first = next(reading for reading in readings if reading.delimiter == delimiter)
    repeats_names = list(map(fold, first.names)) == list(map(fold, names))
    return Header(names, delimiter, first.row if repeats_names else 0)
