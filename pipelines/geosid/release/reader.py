"""Reading releases, with neither Spark nor torch. Every file is checked as it is read."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from geosid.errors import CorruptReleaseError, InputError
from geosid.files import replacing
from geosid.release.manifest import MANIFEST, RESTORE, Manifest, StoredFile
from geosid.release.store import Store, open_store, read_line

if TYPE_CHECKING:
    import faiss
    import polars as pl

    from geosid.query.items import Items
    from geosid.query.lookup import Directory
    from geosid.query.search import Finder

CURRENT = "CURRENT"
RELEASE_ID = re.compile(r"[A-Za-z0-9][\w.-]*", re.ASCII)


class StoredRelease:
    """A manifest and the files it lists."""

    def __init__(self, store: Store, folder: str, manifest: Manifest) -> None:
        self.store = store
        self.folder = folder
        self.manifest = manifest
        self.location = f"{store.location}/{folder}"

    def files(self, table: str) -> list[StoredFile]:
        files = [file for file in self.manifest.files if file.path.startswith(f"{table}/")]
        if not files:
            raise InputError(
                f"There is no table {table!r}.", f"Pick from {', '.join(self.tables)}."
            )
        return files

    @property
    def tables(self) -> list[str]:
        return sorted({f.path.partition("/")[0] for f in self.manifest.files if "/" in f.path})

    def table(self, name: str, columns: list[str] | None = None) -> "pl.DataFrame":
        import polars as pl

        contents = (b"".join(self.stream(file)) for file in self.files(name))
        return pl.concat(pl.read_parquet(content, columns=columns) for content in contents)

    def fetch(self, table: str, folder: Path) -> None:
        """Copy a table to `folder`/`table`."""
        for file in self.files(table):
            target = folder / table / PurePosixPath(file.path).name
            with replacing(target) as partial, partial.open("wb") as copy:
                copy.writelines(self.stream(file))

    def stream(self, file: StoredFile) -> Iterator[bytes]:
        """The file's content. It raises at the end if that was not what the manifest lists."""
        where, seen = f"{self.location}/{file.path}", hashlib.sha256()
        try:
            for piece in self.store.stream(f"{self.folder}/{file.path}"):
                seen.update(piece)
                yield piece
        except FileNotFoundError:
            raise CorruptReleaseError(f"{where} is missing.", RESTORE) from None
        if seen.hexdigest() != file.sha256:
            raise CorruptReleaseError(f"{where} does not match its checksum.", RESTORE)


class Release:
    """One published release. It stays the same release when a newer one becomes current."""

    def __init__(self, stored: StoredRelease) -> None:
        self._stored = stored

    def __repr__(self) -> str:
        return f"<Release {self._stored.location}>"

    @property
    def id(self) -> str:
        return self._stored.manifest.release_id

    @property
    def codebook_id(self) -> str:
        """IDs mean the same places in all releases that share this."""
        return self._stored.manifest.codebook_id

    @property
    def manifest(self) -> dict[str, Any]:
        return self._stored.manifest.model_dump(mode="json")

    @property
    def tables(self) -> list[str]:
        return self._stored.tables

    def table(self, name: str, columns: list[str] | None = None) -> "pl.DataFrame":
        return self._stored.table(name, columns)

    def index(self, name: str = "embeddings") -> "faiss.Index":
        """The FAISS index over `embeddings` or `positions`. Searches return `item_id`s."""
        from geosid.index.chunks import from_chunks

        chunks = self.table("indexes").filter(name=name)
        if chunks.is_empty():
            raise InputError(f"There is no index {name!r}.", "Pick embeddings or positions.")
        return from_chunks(chunks.to_arrow())

    def lookup(
        self,
        *,
        poi_id: str | None = None,
        sid: str | None = None,
        near: tuple[float, float] | None = None,
    ) -> "pl.DataFrame":
        """A POI's ID, or the POIs under an ID or a prefix; nearest first, given a position."""
        return self._directory.find(poi_id, sid, near)

    def search(
        self,
        text: str | None = None,
        *,
        like: str | None = None,
        near: tuple[float, float] | None = None,
        radius_km: float | None = None,
        limit: int = 10,
    ) -> "pl.DataFrame":
        """The POIs most like a text or another POI, or else those nearest to a position."""
        return self._finder.find(text, like, near, radius_km, limit)

    @property
    def vocabulary(self) -> list[str]:
        """Every ID token, used or not. Under one codebook, later releases only add to its end."""
        return self._items.vocabulary

    def prefix_allowed_tokens_fn(
        self, tokenizer: Any, prompt_length: int
    ) -> Callable[[int, Any], list[int]]:
        """Holds transformers' `generate` to one live ID after `prompt_length` tokens."""
        from geosid.query.tokens import allowed_tokens

        return allowed_tokens(self._items, tokenizer, prompt_length)

    def export(
        self, form: str, folder: str | os.PathLike[str], *, name: str = "geosid", city: str = ""
    ) -> list[Path]:
        """Write the files that one kind of trainer reads, and return their paths."""
        from geosid.export import export

        return export(self._stored, self._items, form, Path(folder), name, city)

    @cached_property
    def _items(self) -> "Items":
        from geosid.query.items import read_items

        return read_items(self._stored)

    @cached_property
    def _directory(self) -> "Directory":
        from geosid.query.lookup import Directory

        return Directory(self._stored, self._items)

    @cached_property
    def _finder(self) -> "Finder":
        from geosid.query.search import Finder

        return Finder(self._stored, self._items)


def open_release(output: str | os.PathLike[str], release_id: str | None = None) -> Release:
    """The current release of a folder or `s3://` URL, or an earlier one by its id."""
    return Release(find_release(open_store(output), release_id))


def release_folder(release_id: str) -> str:
    return f"releases/{release_id}"


def find_release(store: Store, release_id: str | None = None) -> StoredRelease:
    known = []
    for release in history(store):
        if release_id in (None, release.manifest.release_id):
            return release
        known.append(release.manifest.release_id)
    if known:
        raise InputError(
            f"{store.location} has no release {release_id}.",
            f"Its newest: {', '.join(known[:10])}.",
        )
    raise InputError(
        f"{store.location} has no release.", "Check the path, or publish one with `geosid run`."
    )


def history(store: Store) -> Iterator[StoredRelease]:
    """The current release, then its ancestors until one is pruned. Other folders gave no IDs."""
    current = read_line(store, CURRENT)
    if current is None:
        return
    release = load_release(store, current)
    if release is None:
        raise CorruptReleaseError(
            f"{store.location}/{CURRENT} names {current!r}, which has no {MANIFEST}.",
            "Restore the output from a backup.",
        )
    while True:
        yield release
        parent = load_release(store, release.manifest.parent) if release.manifest.parent else None
        # A later run may have taken a pruned parent's name.
        if parent is None or parent.manifest.sequence >= release.manifest.sequence:
            return
        release = parent


def recent_manifests(store: Store, limit: int | None = 90) -> list[Manifest]:
    """Newest first. A damaged old release ends them; `verify` reports it."""
    manifests = []
    with suppress(CorruptReleaseError):
        for release in islice(history(store), limit):
            manifests.append(release.manifest)
    return manifests


def load_release(store: Store, release_id: str) -> StoredRelease | None:
    """The folder of this name, whether or not it ever became current."""
    if not RELEASE_ID.fullmatch(release_id):
        return None
    folder = release_folder(release_id)
    try:
        content = b"".join(store.stream(f"{folder}/{MANIFEST}"))
    except FileNotFoundError:
        return None
    manifest = Manifest.from_bytes(content, f"{store.location}/{folder}/{MANIFEST}")
    return StoredRelease(store, folder, manifest)
