"""On `geosid synth --events`, where a user reads about a kind of place before going to one."""

import json

import polars as pl
import pytest

from tests.support.processes import geosid

pytestmark = pytest.mark.slow


def test_dpgr_gains_from_events_unless_they_are_shuffled_between_users(spark, tmp_path, capsys):
    sizes = "--pois", 720, "--checkins", 16_000, "--users", 500, "--days", 60, "--dim", 16
    geosid(capsys, "synth", "--output", tmp_path, *sizes, "--events")
    config = tmp_path / "synthetic.toml"
    geosid(capsys, "run", config, "--set", "filter.min_checkins=1")
    events = pl.read_parquet(tmp_path / "events").with_columns(pl.col("user_id").shuffle(seed=0))
    events.write_parquet(tmp_path / "shuffled.parquet")
    (tmp_path / "bare.toml").write_text('users.path = "users"\n')

    def recall(config, *overrides):
        small = "dpgr.history=4", "dpgr.session=1", "dpgr.epochs=4", "dpgr.intents=32"
        options = [part for setting in (*small, *overrides) for part in ("--set", setting)]
        [found] = json.loads(
            geosid(capsys, "evaluate", config, "--models", "dpgr", "--json", *options).out
        )
        with capsys.disabled():
            print(found["targets"], found["recall_10"], found["intervals"]["recall_10"])
        return found["recall_10"], *found["intervals"]["recall_10"]

    _, lowest_with_events, _ = recall(config)
    _, _, highest_without = recall(tmp_path / "bare.toml")
    shuffled, _, _ = recall(config, f"events.path={tmp_path}/shuffled.parquet")
    assert shuffled < highest_without < lowest_with_events
