"""POIs and their vectors as blocks on Spark's executors."""

import pickle
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from pyspark import RDD
from pyspark.sql import DataFrame

from geosid.codebook.model import Codebook
from geosid.codebook.places import COLUMNS, Places, hash_ids, pack

Batches = Iterator[pa.RecordBatch]

_LABELS = "poi_id string, code_1 int, code_2 int, code_3 int, cosine double, cell_km double"


def packed(pois: DataFrame, embeddings: DataFrame, seed: int) -> RDD[Places]:
    """Packed blocks cross between the JVM and Python several times faster than list columns."""

    def pack_batches(batches: Batches) -> Batches:
        for _, places in _blocks(batches, seed):
            yield pa.record_batch({"block": [pickle.dumps(places)]})

    blocks = _with_vectors(pois, embeddings).mapInArrow(pack_batches, "block binary")
    return blocks.rdd.map(lambda row: pickle.loads(row.block))


def labelled(pois: DataFrame, embeddings: DataFrame, codebook: Codebook) -> DataFrame:
    """Each POI's three codes, and how well they fit it."""
    shared = pois.sparkSession.sparkContext.broadcast(codebook)

    def label_batches(batches: Batches) -> Batches:
        for poi_ids, places in _blocks(batches, seed=0):
            labels = shared.value.label(places)
            codes = {f"code_{n + 1}": labels.codes[:, n].astype(np.int32) for n in range(3)}
            fit = {"cosine": labels.cosine, "cell_km": labels.cell_km}
            yield pa.record_batch({"poi_id": poi_ids} | codes | fit)

    return _with_vectors(pois, embeddings).mapInArrow(label_batches, _LABELS)


def _with_vectors(pois: DataFrame, embeddings: DataFrame) -> DataFrame:
    return pois.select(*COLUMNS).join(embeddings.select("embedding_id", "vector"), "embedding_id")


def _blocks(batches: Batches, seed: int) -> Iterator[tuple[pa.Array, Places]]:
    """Blocks, each with its POIs' ids in the block's own order."""
    for batch in batches:
        table = pa.table(batch)
        keys = hash_ids(table["poi_id"], seed)
        order = np.argsort(keys)
        for places in pack(table, table, seed):
            yield batch["poi_id"].take(order[np.searchsorted(keys[order], places.keys)]), places
