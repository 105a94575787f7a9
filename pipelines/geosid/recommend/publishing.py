"""What `geosid train` stores beside a model: each user's top N, vectors, an index and scores."""

import hashlib
import io
import json
import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from geosid.core.contracts import contract
from geosid.core.errors import GeosidError
from geosid.dataset.history import CheckinHistory, Query
from geosid.dataset.items import Items
from geosid.recommend.fallback import Fallback
from geosid.recommend.recommender import Recommender, TrainingData
from geosid.recommend.retrieval import ItemIndex, Retriever
from geosid.recommend.storage import FORMAT_VERSION, PUBLISHED, model_folder, save_model
from geosid.storage.reader import StoredRelease

log = logging.getLogger(__name__)

FALLBACK_ROWS = 1000  # It leaves enough after a consumer's own filters.


def serving_files(
    model: Recommender, items: Items, queries: Sequence[Query], top: int
) -> dict[str, bytes]:
    index = model.index if isinstance(model, Retriever) else None
    rankings, interests = [], []
    for query in queries:
        if isinstance(model, Retriever) and index:
            interests.append(model.interests(query))
        if isinstance(model, Retriever) and index and query.candidates is None:
            ranking = index.rank(interests[-1], model.depth)
        else:
            ranking = model.rank(query)
        rankings.append(items.only_live(ranking)[:top])
        log.info("user %d of %d", len(rankings), len(queries))
    chosen = items.frame.select("poi_id", "item_id", "sid")[np.concatenate(rankings)]
    tables = {"recommendations": _by_user(queries, rankings).with_columns(chosen)}
    files = {}
    if index:
        weights = [interest.weights for interest in interests]
        tables["user_vectors"] = _by_user(queries, weights).with_columns(
            weight=np.concatenate(weights), vector=np.vstack([i.vectors for i in interests])
        )
        tables["item_vectors"] = items.frame.with_columns(vector=index.vectors)[: items.live]
        files["index.faiss"] = ItemIndex(index.vectors[: items.live]).serialized(
            items.item_id[: items.live]
        )
    return files | {f"{name}.parquet": as_parquet(name, rows) for name, rows in tables.items()}


def fallback_file(items: Items, checkins: CheckinHistory) -> dict[str, bytes]:
    return {
        "fallback.parquet": as_parquet("fallback", Fallback(items, checkins).table(FALLBACK_ROWS))
    }


def publish_model(
    release: StoredRelease,
    name: str,
    data: TrainingData,
    files: Mapping[str, bytes],
    facts: dict[str, Any],
) -> dict[str, Any]:
    """The manifest goes first and comes back last, so a folder that has one is whole."""
    store, folder = release.store, model_folder(release.manifest.release_id, name)
    state = data.model(name).state()
    manifest = {
        "format_version": FORMAT_VERSION,
        "model": name,
        "release_id": release.manifest.release_id,
        "codebook_id": release.manifest.codebook_id,
        **facts,
        "files": {file: hashlib.sha256(content).hexdigest() for file, content in files.items()},
    }
    release.require_unchanged()
    store.delete(f"{folder}/{PUBLISHED}")
    store.delete(folder)
    save_model(release, name, state, data.learned_until(name))
    for file, content in files.items():
        store.write(f"{folder}/{file}", content)
    store.write(f"{folder}/{PUBLISHED}", json.dumps(manifest, indent=2).encode())
    try:  # An erasure that changes the release after this will find these files.
        release.require_unchanged()
    except GeosidError:
        store.delete(folder)
        raise
    return {"location": f"{store.location}/{folder}", **manifest}


def _by_user(queries: Sequence[Query], lists: Sequence[Any]) -> pl.DataFrame:
    users = {"user_id": [query.user_id for query in queries], "length": list(map(len, lists))}
    ranks = pl.int_ranges(1, pl.col("length") + 1)
    return pl.DataFrame(users).select("user_id", rank=ranks).explode("rank").drop_nulls()


def as_parquet(table: str, rows: pl.DataFrame) -> bytes:
    schema, content = contract(f"model/{table}").arrow, io.BytesIO()
    pq.write_table(rows.select(schema.names).to_arrow().cast(schema), content, compression="zstd")
    return content.getvalue()
