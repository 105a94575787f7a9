"""What a run says and leaves beside its tables."""

import logging
import os

import pytest

from geosid.core.config import load_settings
from geosid.core.errors import InputError
from geosid.engine import choice, spark_tasks
from geosid.pipeline import folder
from geosid.pipeline.progress import showing
from geosid.pipeline.shelves import remove_abandoned
from tests.support.processes import geosid
from tests.support.s3 import loopback_bucket
from tests.support.town import Town


def test_a_warning_during_a_step_is_shown(capsys, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    with showing("step"):
        logging.getLogger("geosid.storage").info("file 1 of 2")
        logging.getLogger("geosid.storage").warning("Warning: tables fall behind.")
    assert capsys.readouterr().err.startswith("Warning: tables fall behind.\nstep: done")


def test_a_published_run_does_not_fail_on_a_folder_that_cannot_be_removed(
    tmp_path, capsys, monkeypatch
):
    def refuse(path):
        raise OSError(f"Directory not empty: {path}")

    monkeypatch.setattr(folder, "remove_tree", refuse)
    assert Town(tmp_path).run().state == "published"
    assert "not tidied. Directory not empty" in capsys.readouterr().err


def test_old_drafts_leave_a_shelf_on_disk(tmp_path):
    for name in ("whole", ".old", ".recent", ".empty"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "part.parquet").touch()
    (tmp_path / ".empty" / "part.parquet").unlink()
    for old in ("whole/part.parquet", ".old/part.parquet", ".empty"):
        os.utime(tmp_path / old, (0, 0))
    remove_abandoned(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"whole", ".recent"}


def test_work_on_files_leaves_spark_tuned_for_the_runs_input(monkeypatch):
    sizes = []
    monkeypatch.setattr(choice, "start_spark", lambda _, input_bytes: sizes.append(input_bytes))
    monkeypatch.setattr(spark_tasks, "on_executors", lambda *_: [])
    with loopback_bucket() as bucket:
        settings = load_settings(None, ["pois.path=p", "engine=spark", f"workdir={bucket}/work"])
        choice.file_workers(settings, 2**36)(len, [])
    assert sizes == [2**36]


def test_prune_frees_what_was_parsed_with_old_settings_once_new_ones_have_published(
    tmp_path, capsys
):
    town = Town(tmp_path, checkins=True)

    def packs_after_prune():
        geosid(capsys, "prune", town.config, "--keep", 5)
        return set(town.output.glob("work/cache/parsed/*"))

    town.run()
    first = packs_after_prune()
    with pytest.raises(InputError, match="Nothing is left"):
        town.run("checkins.timezone=Asia/Tokyo", "filter.min_checkins=9999")
    both = packs_after_prune()
    town.run("checkins.timezone=Asia/Tokyo")
    last = packs_after_prune()
    assert first < both == first | last
    assert len(first) == len(last) == 2
