"""Making a staged folder the current release, in an order that is safe at every point."""

import re
import secrets
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count
from types import MappingProxyType

from geosid.core.digests import file_sha256
from geosid.core.errors import (
    ConflictError,
    CorruptReleaseError,
    GeosidError,
    InputError,
    StoreError,
    UnconfirmedError,
)
from geosid.core.threads import Workers, in_threads
from geosid.core.urls import Location, relative
from geosid.storage.erasures import Exclusions, erased_since, record_exclusions
from geosid.storage.locks import require_held
from geosid.storage.manifest import MANIFEST, RELEASE_ID, Manifest, StoredFile
from geosid.storage.reader import (
    CURRENT,
    NEWEST,
    folder_names,
    history,
    load_release,
    recent_manifests,
    release_folder,
)
from geosid.storage.store import Store, read_line

Inherited = Mapping[str, StoredFile]
"""For each staged file that is one of the parent's: that file."""
_NOTHING: Inherited = MappingProxyType({})
_NOBODY = Exclusions()


class StaleAuditError(GeosidError):
    """A staged file is not the one that the audit saw."""


def generate_id() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{secrets.token_hex(3)}"


def clean_id(run_id: str) -> str:
    """Schedulers put `:` and `+` in their ids, which Hadoop does not take in a path."""
    cleaned = re.sub(r"[:+~]", "-", run_id)
    if not RELEASE_ID.fullmatch(cleaned) or len(cleaned) > 200:
        raise InputError(
            f"{run_id!r} cannot be a run id.",
            "Use up to 200 letters, digits and . _ - : +, starting with a letter or digit.",
        )
    return cleaned


def unused_id(store: Store, run_id: str) -> str:
    """The run's id, numbered if an earlier try of that run has published."""
    if read_line(store, f"{release_folder(run_id)}/{MANIFEST}") is None:
        return run_id
    manifests = recent_manifests(store, None)
    # A release whose manifest is damaged is known only as a parent.
    taken = {name for manifest in manifests for name in (manifest.release_id, manifest.parent)}
    names = (run_id if n == 1 else f"{run_id}-{n}" for n in count(1))
    return next(name for name in names if name not in taken)


def current_manifest(store: Store) -> Manifest | None:
    """What a new release builds on. Building on an older one would give out later IDs again."""
    marked = read_line(store, NEWEST)  # First: it is written after CURRENT.
    current = next((release.manifest for release in history(store)), None)
    names = {marked} if marked else set()
    if current is None:
        names |= set(folder_names(store))
    for name in sorted(names, reverse=True):
        found = load_release(store, name)
        sequence = found.manifest.sequence if found else 0
        follows_current = current is not None and sequence > current.sequence
        # A failed first night leaves a folder of sequence 1 too, but never the mark.
        was_published = sequence > 1 or (sequence == 1 and name == marked)
        if follows_current or (current is None and was_published):
            raise CorruptReleaseError(
                f"{store.location}/{CURRENT} was changed or lost: {name} is a later release.",
                "Write the newest release's id back into it. To go back, use `geosid rollback`.",
            )
    return current


def mark_newest(store: Store, release_id: str) -> None:
    """The release is published even if this fails, and the next run tries again."""
    with suppress(OSError, StoreError):
        if read_line(store, NEWEST) != release_id:
            store.write(NEWEST, release_id.encode())


def with_files(
    manifest: Manifest,
    staged: Location,
    inherited: Inherited = _NOTHING,
    workers: Workers = in_threads,
) -> Manifest:
    def listed(file: Location) -> StoredFile:
        path = relative(file, staged)
        sha256 = inherited[path].sha256 if path in inherited else file_sha256(file)
        return StoredFile(path=path, sha256=sha256, bytes=file.stat().st_size)

    files: list[Location] = [*staged.glob("*/*.parquet"), *staged.glob("*.html")]
    return manifest.model_copy(update={"files": tuple(workers(listed, sorted(files)))})


def publish(
    store: Store,
    staged: Location,
    manifest: Manifest,
    inherited: Inherited = _NOTHING,
    exclusions: Exclusions = _NOBODY,
    workers: Workers = in_threads,
) -> None:
    """Copy the files, write the manifest, then swap CURRENT if the parent is still current.

    If `staged` is in a folder on which this process has a lease, it must still have it.
    """
    current = current_manifest(store)
    # The name alone is not enough: a later run may have taken a pruned parent's.
    follows = (current.release_id, current.sequence + 1) if current else (None, 1)
    if follows == (manifest.parent, manifest.sequence):
        if overtaken := erased_since(store, exclusions):
            raise overtaken
        folder = release_folder(manifest.release_id)
        _store_files(store, staged, manifest, inherited, workers)
        record_exclusions(store, manifest.release_id, exclusions.fingerprint)
        require_held(staged)
        store.write(f"{folder}/{MANIFEST}", manifest.to_bytes())
        # An erasure that begins after this check finds the manifest, and so rewrites the release.
        overtaken = erased_since(store, exclusions)
        require_held(staged)
        if overtaken:
            store.delete(folder)
            raise overtaken
        if _make_current(store, manifest):
            mark_newest(store, manifest.release_id)
            return
    # Our own swap may be what we see: from a try that crashed after it, or whose reply was lost.
    successor = next(
        (r.manifest for r in history(store) if r.manifest.sequence == manifest.sequence), None
    )
    if successor == manifest:
        return
    if successor and successor.release_id != manifest.release_id and _is_ours(store, manifest):
        store.delete(release_folder(manifest.release_id))
    raise conflict(store, manifest.parent)


def _store_files(
    store: Store, staged: Location, manifest: Manifest, inherited: Inherited, workers: Workers
) -> None:
    folder, parent = release_folder(manifest.release_id), release_folder(str(manifest.parent))

    def put(file: StoredFile) -> None:
        if same := inherited.get(file.path):
            store.copy(f"{parent}/{same.path}", f"{folder}/{file.path}")
        elif file_sha256(staged / file.path) == file.sha256:
            store.upload(f"{folder}/{file.path}", staged / file.path)
        else:
            raise StaleAuditError(
                f"{staged / file.path} changed after the audit.", "Run again from the start."
            )

    # Of an earlier try, nothing that is wanted is deleted: a delete may arrive late.
    wanted = {file.path for file in manifest.files} | (
        {MANIFEST} if _is_ours(store, manifest) else set()
    )
    left_over = store.modified(folder).keys() - {f"{folder}/{path}" for path in wanted}
    require_held(staged)
    for key in sorted(left_over, key=lambda key: not key.endswith(MANIFEST)):
        store.delete(key)
    workers(put, manifest.files)


def _make_current(store: Store, manifest: Manifest) -> bool:
    try:
        return store.swap(CURRENT, manifest.parent, manifest.release_id)
    except UnconfirmedError as error:
        raise UnconfirmedError(
            f"It is not known whether {manifest.release_id} was published. {error.cause}",
            "Run again, which publishes it only if it was not. `geosid status` also tells.",
        ) from None


def conflict(store: Store, parent: str | None) -> ConflictError:
    return ConflictError(
        f"Another run published {read_line(store, CURRENT)} first. This run started from "
        f"{parent or 'an empty output'}, so its IDs could clash with that release's.",
        "Nothing was published. Run again to build on the current release.",
    )


def _is_ours(store: Store, manifest: Manifest) -> bool:
    stored = read_line(store, f"{release_folder(manifest.release_id)}/{MANIFEST}")
    return stored == manifest.to_bytes().decode()
