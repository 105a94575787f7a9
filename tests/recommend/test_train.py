import hashlib
import json

import faiss
import numpy as np
import polars as pl
import pytest
from scipy.special import softmax

from geosid.core.contracts import contract
from tests.support.processes import geosid
from tests.support.routines import publish_routines, routines

pytestmark = pytest.mark.xdist_group("torch")


def train(capsys, output, *options, sets=(), status=0):
    overrides = [part for setting in sets for part in ("--set", setting)]
    return geosid(capsys, "train", output, *options, *overrides, status=status)


@pytest.mark.parametrize("name", ["dpgr", "geosan"])
def test_the_stored_index_returns_what_the_model_ranks(name, tmp_path, capsys, quick):
    output, sets = publish_routines(tmp_path), [*quick, "geosan.decoder=false", "train.top=7"]
    [manifest] = json.loads(train(capsys, output, "--models", name, "--json", sets=sets).out)
    folder = output / "models" / "r1" / name
    for file, sha256 in manifest["files"].items():
        assert hashlib.sha256((folder / file).read_bytes()).hexdigest() == sha256
    ranked, users, items = (
        pl.read_parquet(folder / f"{table}.parquet")
        for table in ("recommendations", "user_vectors", "item_vectors")
    )
    assert (
        ranked.schema == pl.DataFrame(contract("model/recommendations").arrow.empty_table()).schema
    )
    assert ranked["rank"].to_list() == [*range(1, 8)] * 12
    index = faiss.read_index(str(folder / "index.faiss"))
    assert index.reconstruct(items["item_id"][3]).tolist() == items["vector"][3].to_list()
    for (user,), own in users.group_by("user_id"):
        products, found = index.search(np.float32(own["vector"].to_list()), 60)
        probabilities = own["weight"].to_numpy()[:, None] * softmax(np.float64(products), axis=1)
        best = np.argsort(-np.bincount(found.ravel(), probabilities.ravel()))[:7]
        assert ranked.filter(user_id=user)["item_id"].to_list() == best.tolist()

    command = "evaluate", output, "--models", name
    [again] = json.loads(geosid(capsys, *command, "--load", "r1", "--json").out)
    assert again["mrr"] == manifest["scores"]["mrr"]
    assert "geosid train" in geosid(capsys, *command, "--save", status=2).err


def test_with_its_decoder_geosan_has_no_index_and_an_old_one_goes(tmp_path, capsys, quick):
    output = publish_routines(tmp_path)
    for decoder in ("false", "true"):
        sets = [*quick, "geosan.epochs=1", 'train.models=["geosan"]', f"geosan.decoder={decoder}"]
        assert "12 users, Recall@10" in train(capsys, output, sets=sets).out
    files = {file.name for file in (output / "models" / "r1" / "geosan").iterdir()}
    assert files == {
        "manifest.json",
        "model.safetensors",
        "recommendations.parquet",
        "fallback.parquet",
    }


def test_recommendations_are_for_the_moment_asked_also_with_no_test_split(tmp_path, capsys):
    checkins = routines().with_columns(split=pl.lit("train"))
    output = publish_routines(tmp_path, checkins=checkins)
    for hour in (8, 19):
        at = f"2024-04-03T{hour:02d}:20-05:00"
        [manifest] = json.loads(
            train(capsys, output, "--models", "habit", "--at", at, "--json").out
        )
        assert manifest["scores"] is None
        ranked = pl.read_parquet(f"{manifest['location']}/recommendations.parquet")
        then = checkins.filter(pl.col("time").dt.hour() == (hour + 5) % 24, user_id="u5")
        assert ranked.filter(user_id="u5", rank=1)["poi_id"][0] == then["poi_id"].mode()[0]
    early = train(capsys, output, "--models", "habit", "--at", "2024-03-05T19:00Z", status=2)
    assert "last check-in" in early.err


@pytest.mark.parametrize("name", ["habit", "dpgr"])
def test_for_discovery_it_stores_only_places_that_are_new_to_the_user(
    name, tmp_path, capsys, quick
):
    output, sets = (
        publish_routines(tmp_path),
        [*quick, "evaluation.task=discovery", "dpgr.epochs=1"],
    )
    [manifest] = json.loads(train(capsys, output, "--models", name, "--json", sets=sets).out)
    ranked = pl.read_parquet(f"{manifest['location']}/recommendations.parquet")
    assert ranked["user_id"].n_unique() == routines()["user_id"].n_unique()
    assert ranked.join(routines(), on=["user_id", "poi_id"]).is_empty()
