"""Taking users out of what is stored beside the models. The models themselves stay."""

import hashlib
import io
import json
import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import PurePosixPath
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from geosid.recommend.g2pro.stages import FOLDER as STAGES
from geosid.recommend.storage import MODEL_FILE, PUBLISHED
from geosid.storage.reader import models_folder
from geosid.storage.store import Store, read_line

# Prompts spell out histories without saying whose, so they can only go whole.
_DISPOSABLE = re.compile(r"prompts\.\w+\.json|\.\w+\.partial")
_SET_ASIDE = ".manifest.erasing"


def erase_from_models(
    store: Store, users: Collection[str], unaffected: Collection[str]
) -> tuple[list[str], int]:
    """Returns the models to retrain, and how many recommendations went.

    `unaffected` are the releases that are known to have had no check-in of the users.
    """
    folders = defaultdict(list)
    for key in store.modified("models"):
        if len(parts := PurePosixPath(key).parts) > 3:
            folders[parts[1], parts[2]].append("/".join(parts[3:]))
    retrain, removed = [], 0
    for (release_id, name), files in sorted(folders.items()):
        folder, has_learned = f"{models_folder(release_id)}/{name}", release_id not in unaffected
        if name == STAGES:
            if has_learned:  # Retraining would reuse these stages, with all that they learned.
                store.delete(folder)
            continue
        removed += _clean_folder(store, folder, files, users, has_learned)
        if has_learned and MODEL_FILE in files:
            retrain.append(folder)
    return retrain, removed


def _clean_folder(
    store: Store, folder: str, files: list[str], users: Collection[str], has_learned: bool
) -> int:
    changes: dict[str, bytes | None] = {}  # None: the file goes.
    removed = 0
    for name in files:
        if has_learned and _DISPOSABLE.fullmatch(name):
            changes[name] = None
        elif name.endswith(".parquet"):
            try:
                rows = _read(store, f"{folder}/{name}")
            except pa.ArrowException:
                changes[name] = None
                continue
            if len(left := _without(rows, users)) < len(rows):
                pq.write_table(left, content := io.BytesIO(), compression="zstd")
                changes[name] = content.getvalue()
                removed += len(rows) - len(left) if name == "recommendations.parquet" else 0
    if changes or _SET_ASIDE in files:
        _apply(store, folder, files, changes)
    return removed


def _apply(store: Store, folder: str, files: list[str], changes: dict[str, bytes | None]) -> None:
    """As in publishing, the manifest goes first and comes back last."""
    if PUBLISHED in files:
        store.copy(f"{folder}/{PUBLISHED}", f"{folder}/{_SET_ASIDE}")
        store.delete(f"{folder}/{PUBLISHED}")
    for name, content in changes.items():
        if content is None:
            store.delete(f"{folder}/{name}")
        else:
            store.write(f"{folder}/{name}", content)
    if manifest := _updated(store, folder):
        store.write(f"{folder}/{PUBLISHED}", json.dumps(manifest, indent=2).encode())
    store.delete(f"{folder}/{_SET_ASIDE}")


def _updated(store: Store, folder: str) -> dict[str, Any] | None:
    """The manifest that was set aside, for the files as they are now. None if it was damaged."""
    try:
        manifest = dict(json.loads(read_line(store, f"{folder}/{_SET_ASIDE}") or ""))
        listed = dict(manifest["files"])
        users = _read(store, f"{folder}/recommendations.parquet")["user_id"]
    except (ValueError, KeyError, TypeError, FileNotFoundError):
        return None
    present = store.modified(folder)
    checksums = {
        name: hashlib.sha256(b"".join(store.stream(f"{folder}/{name}"))).hexdigest()
        for name in listed
        if f"{folder}/{name}" in present
    }
    return manifest | {"users": len(users.unique()), "files": checksums}


def _read(store: Store, key: str) -> pa.Table:
    content = b"".join(store.stream(key))
    try:
        return pq.ParquetFile(io.BytesIO(content)).read()
    except OSError as error:  # Arrow's word for some kinds of damage.
        raise pa.ArrowInvalid(str(error)) from None


def _without(rows: pa.Table, users: Collection[str]) -> pa.Table:
    if "user_id" not in rows.column_names:
        return rows
    theirs = pc.is_in(rows["user_id"], pa.array(users, rows["user_id"].type))
    return rows.filter(pc.invert(theirs))
