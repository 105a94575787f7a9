"""Where input comes from and how to read it."""

from typing import Literal

from geosid.config.section import Section


class Source(Section):
    path: str
    """A file, folder or glob."""
    format: str = "table"
    """How the files are laid out."""
    timezone: str | None = None
    """The zone of times that carry no offset, such as `America/New_York`."""
    encoding: str = "utf-8"
    """Any Python codec name."""
    columns: dict[str, str] = {}  # noqa: RUF012
    """Our column name = theirs, where the usual spellings do not match."""
    header: tuple[str, ...] | None = None
    """The column names of a file that has no header row."""


class Catalogue(Source):
    keep: Literal["visited", "all"] = "visited"
    """`all` also gives IDs to POIs that fail the check-in filter."""
