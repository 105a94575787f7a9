"""What every container is read into, before any value is typed."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows of a file. The first chunk is the file's head."""

    kind: str
    """The container in words, such as `tab-separated text`."""
    names: Sequence[str]
    """All of the file's column names, used or not."""
    cells: pl.DataFrame
    """The columns that could be of use, under the file's names: text, or Parquet's timestamps."""
    origin: pl.DataFrame
    """For each row, as in the rejects: its `row`, its `text`, and a `reason` if it is malformed."""
    open_ended: str | None = None
    """The last column, if the file stops in it with no line end and so may have been cut."""


ORIGIN = pl.Schema({"row": pl.Int64(), "reason": pl.String(), "text": pl.String()})
