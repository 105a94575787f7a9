"""Verifying and pruning what a store holds."""

from collections import deque
from datetime import UTC, datetime, timedelta
from pathlib import PurePosixPath

from geosid.errors import CorruptReleaseError
from geosid.release.manifest import MANIFEST
from geosid.release.reader import StoredRelease, find_release, history, release_folder
from geosid.release.store import Store

# A folder outside the history may be a run that is publishing right now, on any machine.
ORPHAN_AGE = timedelta(days=1)


def damage(release: StoredRelease) -> list[str]:
    """A line for each file that is missing, changed or unlisted."""
    problems = []
    for file in release.manifest.files:
        try:
            deque(release.stream(file), maxlen=0)
        except CorruptReleaseError as error:
            problems.append(error.cause)
    listed = {f"{release.folder}/{file.path}" for file in release.manifest.files}
    # Whoever reads a table's folder with a glob would take these for data.
    return problems + [
        f"{release.store.location}/{key} is not in the manifest."
        for key in sorted(release.store.modified(release.folder))
        if key.endswith(".parquet") and key not in listed
    ]


def prunable(store: Store, keep: int) -> list[str]:
    """All but the newest `keep` releases, oldest first, after the leftovers of failed runs."""
    assert keep >= 1
    find_release(store)
    touched: dict[str, datetime] = {}
    for key, modified in store.modified("releases").items():
        name = PurePosixPath(key).parts[1]
        touched[name] = max(modified, touched.get(name, modified))
    published = [release.manifest.release_id for release in history(store)]
    abandoned = {name for name, at in touched.items() if datetime.now(UTC) - at > ORPHAN_AGE}
    return [*sorted(abandoned - set(published)), *reversed(published[keep:])]


def delete_release(store: Store, release_id: str) -> None:
    store.delete(f"models/{release_id}")
    # Without its manifest it is no release, so nobody can open it half deleted.
    store.delete(f"{release_folder(release_id)}/{MANIFEST}")
    store.delete(release_folder(release_id))
