"""A shelf holds the entries of a cache. Each is a folder that appears whole or not at all."""

import time
from collections import defaultdict
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path

from geosid.core.files import remove_tree, write_atomically, write_times
from geosid.core.urls import Location

ABANDONED_SECONDS = 24 * 3600
_UNFINISHED = ".unfinished"

Entry = dict[str, Location]
"""Its files, by name."""


@contextmanager
def adding(entry: Location, draft: Location) -> Iterator[Location]:
    """Yields the folder to fill. A store cannot rename `draft`, so there a marker hides it."""
    if isinstance(entry, Path) and isinstance(draft, Path):
        remove_tree(draft)
        yield draft
        entry.parent.mkdir(parents=True, exist_ok=True)
        draft.rename(entry)
    else:
        write_atomically(entry / _UNFINISHED, b"")
        yield entry
        (entry / _UNFINISHED).unlink()


def entries(shelf: Location) -> dict[Location, Entry]:
    return {
        folder: {file.name: file for file in files}
        for folder, files in _folders(shelf).items()
        if not _is_unfinished(folder, files)
    }


def remove_abandoned(shelf: Location, seconds: float = ABANDONED_SECONDS) -> None:
    """The unfinished entries that nobody has added to for this long."""
    for folder, files in _folders(shelf).items():
        if _is_unfinished(folder, files):
            written = max(files.values()) if files else folder.stat().st_mtime
            if time.time() - written > seconds:
                remove_tree(folder)


def _is_unfinished(folder: Location, files: Container[Location]) -> bool:
    """A draft on disk has a hidden name, and an entry in a store has a marker."""
    return folder.name.startswith(".") or folder / _UNFINISHED in files


def _folders(shelf: Location) -> dict[Location, dict[Location, float]]:
    found: dict[Location, dict[Location, float]] = defaultdict(dict)
    if isinstance(shelf, Path):  # Only a disk has empty folders.
        found |= {folder: {} for folder in sorted(shelf.glob("*/"))}
    for file, written in sorted(write_times(shelf).items()):
        if len(file.parts) > len(shelf.parts) + 1:
            found[shelf / file.parts[len(shelf.parts)]][file] = written
    return found
