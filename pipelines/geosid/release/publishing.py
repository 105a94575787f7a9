"""Making a staged folder the current release, in an order that is safe at every point."""

import re
import secrets
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from geosid.digests import file_sha256
from geosid.errors import ConflictError, GeosidError, InputError
from geosid.release.manifest import MANIFEST, Manifest, StoredFile
from geosid.release.reader import CURRENT, RELEASE_ID, history, release_folder
from geosid.release.store import Store, read_line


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
    taken = {release.manifest.release_id for release in history(store)}
    names = (run_id if n == 1 else f"{run_id}-{n}" for n in count(1))
    return next(name for name in names if name not in taken)


def with_files(manifest: Manifest, staged: Path) -> Manifest:
    files = [
        StoredFile(
            path=path.relative_to(staged).as_posix(),
            sha256=file_sha256(path),
            bytes=path.stat().st_size,
        )
        for path in sorted([*staged.glob("*/*.parquet"), *staged.glob("*.html")])
    ]
    return manifest.model_copy(update={"files": tuple(files)})


def publish(store: Store, staged: Path, manifest: Manifest) -> None:
    """Copy the files, write the manifest, then swap CURRENT if the parent is still current."""
    if read_line(store, CURRENT) == manifest.parent:
        folder = release_folder(manifest.release_id)
        store.delete(folder)
        for file in manifest.files:
            if file_sha256(staged / file.path) != file.sha256:
                raise GeosidError(f"{staged / file.path} changed after the audit.", "Run again.")
            store.upload(f"{folder}/{file.path}", staged / file.path)
        store.write(f"{folder}/{MANIFEST}", manifest.to_bytes())
        if store.swap(CURRENT, manifest.parent, manifest.release_id):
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


def conflict(store: Store, parent: str | None) -> ConflictError:
    return ConflictError(
        f"Another run published {read_line(store, CURRENT)} first. This run started from "
        f"{parent or 'an empty output'}, so its IDs could clash with that release's.",
        "Nothing was published. Run again to build on the current release.",
    )


def _is_ours(store: Store, manifest: Manifest) -> bool:
    stored = read_line(store, f"{release_folder(manifest.release_id)}/{MANIFEST}")
    return stored == manifest.to_bytes().decode()
