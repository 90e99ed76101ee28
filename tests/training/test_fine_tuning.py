"""Fine-tuning on a few corrections costs a model neither its memory nor what its network knows."""

import json
import shutil

import pytest

import nmt
from nmt.folder.run import RunFolder
from tests.support import LEARNS, assert_same_run, sets, toy_pairs, write_config
from tests.training.test_transfer import child_of

pytestmark = pytest.mark.slow

CORRECTIONS = [("six six six six six six.", "Sechserpack."), (toy_pairs()[0][0], "Verbessert.")]


@pytest.fixture(scope="module")
def parent(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parent")
    nmt.train(write_config(folder), LEARNS | {"data.memory": True, "training.max_steps": 60}, device="cpu")
    return folder / "run"


def returns_all(model, pairs):
    return nmt.Translator.load(model).translate(pairs) == list(pairs.values())


@pytest.mark.parametrize("is_export", [False, True])
def test_a_child_and_its_own_child_keep_every_approved_pair(cli, parent, is_export):
    if is_export:
        cli("export", "--model", parent, "--output", parent := "export", "--with-memory")
    scores = nmt.train(child_of(parent, CORRECTIONS, max_steps=2))
    assert returns_all("child", dict(toy_pairs() + CORRECTIONS))
    assert scores.baselines["match"].chrf < 100
    nmt.train(child_of("child", [("one.", "Uno.")], max_steps=2), {"output_dir": "grandchild"})
    assert returns_all("grandchild", dict([*toy_pairs(), *CORRECTIONS, ("one.", "Uno.")]))


def test_a_correction_of_a_held_out_pair_wins_and_leaves_the_test_set(parent):
    corrected, *others = RunFolder(parent).prepared.held_out("test")[0]
    nmt.train(child_of(parent, [(corrected, "Verbessert.")], max_steps=2))
    assert returns_all("child", {corrected: "Verbessert."})
    assert RunFolder("child").prepared.held_out("test")[0] == [each for each in others if each != corrected]


def test_a_child_that_splits_its_own_sets_is_not_scored_on_its_parents_memory(parent):
    nmt.train(child_of(parent, toy_pairs(300, seed=3), max_steps=2), {"data.min_pairs_to_split": 0, "data.seed": 7})
    assert returns_all("child", dict(toy_pairs() + toy_pairs(300, seed=3)))
    sources = RunFolder("child").prepared.held_out("test")[0]
    assert set(sources) & set(RunFolder(parent).prepared.held_out("sample")[0])
    found = nmt.Translator.load("child").without_held_out().translate_nbest(sources, 1)
    assert {each.origin for (each,) in found} == {"model"}


def test_rehearsal_keeps_what_corrections_alone_would_make_the_network_forget(cli, trained):
    config = child_of(
        trained, [("seven two.", "sieben zwei."), ("one seven.", "eins sieben.")], learning_rate=0.01, max_epochs=80
    )
    kept, forgotten = (
        nmt.train(config, {"output_dir": f"with-{count}", "training.rehearsal": count}).chrf for count in (None, 0)
    )
    assert kept > forgotten + 3
    assert nmt.Translator.load("with-None").translate(["one seven."]) == ["eins sieben."]


def test_a_child_resumes_exactly_without_its_parent_or_its_prepared_data(cli, parent):
    config = child_of(shutil.copytree(parent, "parent"), CORRECTIONS, max_steps=3)
    for name in ("whole", "parts"):
        cli("train", "--config", config, *sets({"output_dir": name}))
    shutil.rmtree("parent")
    shutil.rmtree("parts/prepared")
    for name in ("whole", "parts"):
        cli("train", "--config", config, *sets({"output_dir": name, "training.max_steps": 6}))
    assert_same_run("whole", "parts")
    assert returns_all("parts", dict(toy_pairs() + CORRECTIONS))


def test_a_child_in_another_region_or_without_a_memory_inherits_no_approved_pair(cli, config, parent):
    cli("train", "--config", config, *sets({"data.memory": True, "data.target_lang": "de-CH", "output_dir": "swiss"}))
    for start, language, options in [("swiss", "de-AT", {}), (parent, "de", {"data.memory": False})]:
        cli("train", "--config", child_of(start, CORRECTIONS, language, max_steps=1), "--restart", *sets(options))
        found = json.loads(cli("translate", "--model", "child", "--format", "jsonl", toy_pairs()[1][0]).out)
        assert found["translations"][0]["origin"] == "model"


def test_rehearsal_is_refused_where_there_is_nothing_to_rehearse(cli, config, trained):
    cli("export", "--model", trained, "--output", "bare")
    assert "cannot be rehearsed" in cli("train", "--config", child_of("bare", CORRECTIONS, max_steps=1)).err
    cli.refuses(
        "train", "--restart", "--config", child_of("bare", CORRECTIONS, rehearsal=5), saying=["rehearsal", "has none"]
    )
    cli.refuses("train", "--config", config, "--set", "training.rehearsal=5", saying=["rehearsal", "init_from"])
