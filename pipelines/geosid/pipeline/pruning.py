"""Choosing old releases and leftovers, and deleting them."""

import re
from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from pathlib import PurePosixPath

from geosid.storage.erasures import record_exclusions
from geosid.storage.manifest import MANIFEST, RELEASE_ID, REPORT, STAND_INS, Manifest
from geosid.storage.publishing import current_manifest
from geosid.storage.reader import (
    find_release,
    models_folder,
    readable,
    recent_manifests,
    release_folder,
)
from geosid.storage.store import Store

# A folder outside the history may be a run that is publishing right now, on any machine.
ORPHAN_AGE = timedelta(days=1)
_OUR_FILE = re.compile(
    rf"({STAND_INS}/)?({MANIFEST}|{REPORT}|\w+/part-\d+\.parquet|(\w+/)?\.\w+\.partial)"
)


def prunable(store: Store, keep: int, in_progress: Collection[str] = ()) -> list[str]:
    """All but the newest `keep` releases, oldest first, after the leftovers of failed runs."""
    assert keep >= 1
    current_manifest(store)
    find_release(store)
    written, published = _last_written(store), recent_manifests(store, None)
    kept, old = published[:keep], published[keep:]
    others = written.keys() - {manifest.release_id for manifest in published} - set(in_progress)
    whole = {release.manifest.release_id: release.manifest for release in readable(store, others)}
    # Left behind, one that failed to publish long ago could pass for a release beyond a gap.
    doomed = {name for name, manifest in whole.items() if manifest.sequence < kept[-1].sequence}
    doomed |= (others - whole.keys()) & {manifest.parent for manifest in published[keep - 1 :]}
    if not _has_gap(kept, keep, others):  # In a gap, damaged releases look like leftovers.
        doomed |= {name for name in others if datetime.now(UTC) - written[name] > ORPHAN_AGE}
    return [*sorted(doomed), *(manifest.release_id for manifest in reversed(old))]


def stored_models(store: Store, release_id: str) -> list[str]:
    """The folders of the models that were trained on a release."""
    paths = (PurePosixPath(key).parts for key in store.modified(models_folder(release_id)))
    return sorted({"/".join(parts[:3]) for parts in paths})


def delete_release(store: Store, release_id: str) -> None:
    assert RELEASE_ID.fullmatch(release_id), release_id
    store.delete(models_folder(release_id))
    # Without its manifest it is no release, so nobody can open it half deleted.
    store.delete(f"{release_folder(release_id)}/{MANIFEST}")
    record_exclusions(store, release_id, "")
    store.delete(release_folder(release_id))


def _has_gap(kept: list[Manifest], keep: int, other_folders: Collection[str]) -> bool:
    skips_some = kept[0].sequence - kept[-1].sequence >= len(kept)
    return skips_some or (len(kept) < keep and kept[-1].parent in other_folders)


def _last_written(store: Store) -> dict[str, datetime]:
    """By name, for the folders under releases/ that hold a release's files and nothing else."""
    written: dict[str, datetime] = {}
    foreign = set()
    for key, modified in store.modified("releases").items():
        _, name, *within = PurePosixPath(key).parts
        written[name] = max(modified, written.get(name, modified))
        if not (RELEASE_ID.fullmatch(name) and _OUR_FILE.fullmatch("/".join(within))):
            foreign.add(name)
    return {name: at for name, at in written.items() if name not in foreign}
