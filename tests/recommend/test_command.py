import json
import shutil

import polars as pl
import pytest
from safetensors import safe_open

from tests.support.processes import geosid
from tests.support.routines import publish_routines, routines

pytestmark = pytest.mark.xdist_group("torch")


def evaluate(capsys, output, models, *options, sets=(), status=0):
    overrides = [part for setting in sets for part in ("--set", setting)]
    return geosid(
        capsys, "evaluate", output, "--models", models, *options, *overrides, status=status
    )


def test_a_real_release_is_scored_from_its_settings_file(published, capsys, quick):
    printed = evaluate(capsys, published.config, "habit, Blend", "--json", sets=quick)
    habit, blend = json.loads(printed.out)
    assert (habit["model"], blend["model"], habit["targets"]) == (
        "habit",
        "blend",
        blend["targets"],
    )
    assert ("recall_100" in habit, "recall_100" in blend) == (True, False)
    table = evaluate(capsys, published.config, "habit").out
    assert f"All: {habit['targets']} targets" in table
    assert f"{habit['recall_10']:.3f} ±" in table


def test_a_result_says_what_its_model_was_told_and_whether_it_chose_the_epoch(
    output, capsys, quick
):
    sets = [*quick, "generative.epochs=2", "evaluation.task=cold", "evaluation.split=validation"]
    printed = evaluate(capsys, output, "gravity,habit,generative", sets=sets).out
    assert "Task: cold. Split: validation. Told the target's time: habit, generative." in printed
    assert "chose the epoch of generative," in printed
    sets = ["evaluation.task=discovery", "evaluation.target_time=false"]
    [found] = json.loads(evaluate(capsys, output, "habit", "--json", sets=sets).out)
    assert (found["task"], found["told"], found["chose_epoch"]) == ("discovery", ["history"], False)
    assert found["new_places"]["targets"] == found["targets"]
    refused = geosid(capsys, "train", output, "--set", "evaluation.task=cold", status=2)
    assert "it is not stored" in refused.err


def test_a_saved_model_is_refused_under_another_codebook_or_when_damaged(tmp_path, capsys):
    output = publish_routines(tmp_path)
    [trained] = json.loads(evaluate(capsys, output, "habit", "--save", "--json").out)
    file = output / "models" / "r1" / "habit" / "model.safetensors"
    with safe_open(file, "numpy") as saved:
        assert saved.metadata()["codebook_id"] == "c1"
    [loaded] = json.loads(evaluate(capsys, output, "habit", "--load", "r1", "--json").out)
    assert loaded | {"seconds": 0} == trained | {"seconds": 0}

    publish_routines(tmp_path, checkins=routines(days=20))
    assert "has seen check-ins" in evaluate(capsys, output, "habit", "--load", "r1", status=2).err
    publish_routines(tmp_path, codebook_id="c2")
    assert "codebook c1" in evaluate(capsys, output, "habit", "--load", "r1", status=2).err
    content = file.read_bytes()
    for damaged in (content[:-1] + b"\x07", content[:50], content.replace(b'"c1"', b'"c2"')):
        file.write_bytes(damaged)
        assert "damaged" in evaluate(capsys, output, "habit", "--load", "r1", status=1).err


@pytest.mark.parametrize(
    ("models", "options", "cause"),
    [
        ("habits", [], "no model 'habits'"),
        ("habit", ["--load", "r1"], "There is no "),
        ("habit", ["--load", "../r1"], "not a release's id"),
        ("habit", ["--load", "r1", "--save"], "nothing to --save"),
        ("blend", ["--set", "evaluation.split=validation"], "fitted on validation"),
        ("habit", ["--load", "r1", "--set", "evaluation.task=cold"], "the cold task hides"),
        ("habit", ["--save", "--set", "evaluation.task=cold"], "it is not stored"),
        ("habit", ["--save", "--set", "evaluation.target_time=false"], "it is not stored"),
        ("habit", ["--set", "generative.epoch=1"], "did you mean generative.epochs"),
        ("generative", ["--set", "evaluation.device=gpu"], "evaluation.device"),
        ("llm", ["--set", "llm.model=./nothing"], "llm.model"),
    ],
)
def test_bad_arguments_name_their_cause(output, capsys, models, options, cause):
    assert cause in evaluate(capsys, output, models, *options, status=2).err


def test_pickled_weights_are_never_loaded(output, capsys, quick, tmp_path):
    import torch
    from safetensors.torch import load_file

    [source] = [s.partition("=")[2] for s in quick if s.startswith("llm.model")]
    weights = shutil.copytree(source, tmp_path / "model") / "model.safetensors"
    torch.save(load_file(weights), weights.with_name("pytorch_model.bin"))
    weights.unlink()
    refused = evaluate(
        capsys, output, "popular,llm", sets=[f"llm.model={weights.parent}"], status=2
    )
    assert "safetensors" in refused.err
    assert "popular" in refused.out


def test_a_release_with_nothing_to_score(tmp_path, capsys):
    output = publish_routines(tmp_path, checkins=routines().clear())
    assert "no check-ins" in evaluate(capsys, output, "habit", status=2).err
    publish_routines(tmp_path, checkins=routines().with_columns(split=pl.lit("train")))
    assert "has no target" in evaluate(capsys, output, "habit", status=2).err
    publish_routines(tmp_path, checkins=routines().with_columns(split=pl.lit("test")))
    assert "train split is empty" in geosid(capsys, "train", output, status=2).err


def test_a_narrow_beam_still_has_recall_at_ten(output, capsys, quick):
    printed = evaluate(capsys, output, "generative", "--json", sets=[*quick, "generative.beam=1"])
    [found] = json.loads(printed.out)
    assert found["recall_10"] == found["acc_1"] > 0


def test_a_dpgr_that_learned_from_profiles_is_not_scored_without_them(tmp_path, capsys, quick):
    output, users = publish_routines(tmp_path), tmp_path / "users.csv"
    users.write_text("user_id,age\nu1,30\n")
    evaluate(
        capsys, output, "dpgr", "--save", sets=[*quick, "dpgr.epochs=1", f"users.path={users}"]
    )
    assert "[users]" in evaluate(capsys, output, "dpgr", "--load", "r1", status=2).err


def test_compare_scores_each_task_as_evaluate_does_without_the_pointer(
    published, capsys, quick, tmp_path
):
    overrides = [part for setting in quick for part in ("--set", setting)]
    options = "--methods", "geo_rope", "--seeds", 1, "--to", tmp_path / "page.html", "--json"
    printed = geosid(capsys, "compare", published.config, "--recommend", *options, *overrides)
    row = json.loads(printed.out)["methods"]["geo_rope"]
    for task, figures in {
        "next": {name: name for name in ("acc_1", "recall_10", "km_10")},
        "discovery": {"discovery_recall_10": "recall_10"},
        "cold": {"cold_recall_10": "recall_10"},
    }.items():
        sets = [*quick, "generative.pointer=false", f"evaluation.task={task}"]
        [own] = json.loads(
            evaluate(capsys, published.config, "generative", "--json", sets=sets).out
        )
        for ours, theirs in figures.items():
            assert row[ours]["mean"] == pytest.approx(own[theirs])
    assert json.loads(printed.out)["verdict"]["settings"] == {}  # The release has it already.
    assert "The best is geo_rope" in (tmp_path / "page.html").read_text(encoding="utf-8")
