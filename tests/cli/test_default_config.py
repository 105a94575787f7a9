"""Commands with no CONFIG, in a folder that has geosid.toml."""

import json

import pytest

from geosid.storage.store import open_store
from tests.support.processes import geosid
from tests.support.town import Town
from tests.support.traces import files_that_name


@pytest.fixture
def town(tmp_path, monkeypatch):
    town = Town(tmp_path, checkins=True)
    town.config.write_text(f'workdir = "elsewhere"\n{town.config.read_text()}')
    (tmp_path / "checkins" / "more.csv").write_text(
        "user_id,poi_id,time\n" + "".join(f"forget-me,0001,2024-03-02T1{n}:00Z\n" for n in range(3))
    )
    town.run()
    (tmp_path / "geosid.toml").write_text(town.config.read_text())
    monkeypatch.chdir(tmp_path)
    return town


def test_erase_cleans_the_files_workdir_and_warns_if_it_is_given_only_the_output(town, capsys):
    cache = town.settings().work / "cache"
    for only_output in (["out"], ["--output", "out"], ["--set", "output=out"]):
        assert "no cache" in geosid(capsys, "erase", *only_output, "--user", "forget-me").err
    assert files_that_name(open_store(str(cache)), "forget-me")
    printed = geosid(capsys, "erase")
    assert str(cache) in printed.out
    assert not printed.err
    assert not files_that_name(open_store(str(cache)), "forget-me")


def test_evaluate_takes_its_settings_from_the_file(town, capsys):
    with (town.folder / "geosid.toml").open("a") as file:
        file.write('[evaluation]\ntask = "discovery"\n')
    [result] = json.loads(geosid(capsys, "evaluate", "--models", "popular", "--json").out)
    assert result["task"] == "discovery"
