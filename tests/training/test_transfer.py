"""A run starts from another model: to fine-tune it, or for a new language or script."""

import json
import re
import shutil
from pathlib import Path

import pytest
import yaml

import nmt
from nmt.folder.run import RunFolder
from nmt.symbols import UNKNOWN
from tests.support import FRENCH, RUSSIAN, in_words, metrics, sets, toy_pairs, write, write_pairs

pytestmark = pytest.mark.slow


def child_of(parent, pairs, target_lang="de", **training):
    data = {"source_lang": "en", "target_lang": target_lang, "train": str(write_pairs("child.tsv", pairs))}
    tree = {"output_dir": "child", "data": data, "training": {"init_from": str(parent)} | training}
    return write("child.yaml", yaml.safe_dump(tree))


def embeddings(run):
    folder = RunFolder(run)
    return dict(
        zip(
            folder.tokenizers(folder.config()).target.pieces, folder.weights()["target_embedding"].tolist(), strict=True
        )
    )


def test_fine_tuning_starts_from_a_model_and_keeps_its_architecture(cli, trained):
    cli("export", "--model", trained, "--output", "parent")
    config = child_of("parent", toy_pairs(seed=5), max_steps=3)
    for key, value in [("model.hidden_size", 64), ("tokenizer.type", "char"), ("model.attention.type", "bahdanau")]:
        cli.refuses("train", "--config", config, *sets({key: value}), saying=[key, "init_from"])
    cli.refuses("train", "--config", config, "--set", "output_dir=parent", "--restart", saying=["same folder"])
    assert "parent's validation" not in cli("train", "--config", config, "--set", "model.dropout=0.1").err
    assert metrics("child", "valid")[-1]["bleu"] > 80
    assert Path("child/tokenizer.model").read_bytes() == (trained / "tokenizer.model").read_bytes()
    shutil.rmtree("parent")
    cli("train", "--config", config, *sets({"model.dropout": 0.1, "training.max_steps": 5}))
    assert json.loads(cli("eval", "--model", "child", "--json").out)["bleu"] > 80


def test_a_few_corrections_are_all_trained_on_and_the_parents_score_is_reported(cli, trained):
    corrections = [("two.", "zwø."), ("two one.", "zwø eins.")]
    config = child_of(trained, corrections, learning_rate=0.005, rehearsal=0)
    log = cli("train", "--config", config).err
    assert "Pairs: 2 train" in log
    assert json.loads(cli("inspect", "--config", config, "--json").out)["train"]["pairs"] == 2
    assert nmt.Translator.load("child").translate(["two.", "two one."]) == ["zwø.", "zwø eins."]
    before, after = map(float, re.search(r"parent's validation set .*BLEU (\S+) before, (\S+) after", log).groups())
    files = "--source", trained / "prepared/valid.source.txt", "--reference", trained / "prepared/valid.target.txt"
    scores = [json.loads(cli("eval", "--model", each, *files, "--json").out)["bleu"] for each in (trained, "child")]
    assert [before, after] == pytest.approx(scores, abs=0.01)


@pytest.mark.parametrize(("words", "language"), [(RUSSIAN, "ru"), (FRENCH, "fr"), (RUSSIAN, "de")])
def test_a_new_language_or_script_gets_pieces_and_known_ones_keep_their_rows(trained, words, language):
    pairs = in_words(words, toy_pairs())
    nmt.train(child_of(trained, pairs, language, max_steps=1, learning_rate=1e-12))
    old, new = embeddings(trained), embeddings("child")
    assert ("▁zwei" in new, f"▁{words.split()[1]}" in new) == (language == "de", True)
    assert {"▁two", ".", "</s>"} <= new.keys()
    for piece in old.keys() & new.keys():
        assert new[piece] == pytest.approx(old[piece], abs=1e-6)
    tokenizer = RunFolder("child").prepared.tokenizers().target
    assert not any(UNKNOWN in ids for ids in tokenizer.encode([target for _, target in pairs]))


def test_a_child_learns_a_new_script_sooner_than_a_new_model(cli, config, trained):
    pairs, training = in_words(RUSSIAN, toy_pairs()), {"max_steps": 60, "learning_rate": 0.02}
    child = child_of(trained, pairs, "ru", **training)
    alone = {"output_dir": "alone", "training.init_from": None, "model": {"hidden_size": 32, "encoder_layers": 1}}
    assert nmt.train(child).chrf > nmt.train(child, alone).chrf + 10
    assert RunFolder("child").config().data.min_pairs_to_split == 0
    assert "Resuming" in cli("train", "--config", child, "--set", "training.max_steps=61").err


def test_a_model_that_gains_a_language_keeps_its_own(trained):
    russian = {"path": str(write_pairs("ru.tsv", in_words(RUSSIAN, toy_pairs()))), "target_lang": "ru"}
    nmt.train(child_of(trained, toy_pairs(), max_steps=1, learning_rate=1e-12), {"data.train": ["child.tsv", russian]})
    old, new = (list(embeddings(run)) for run in (trained, "child"))
    assert new[: len(old)] == old
    assert {"<2de>", "<2ru>", "▁два"} <= set(new)
    assert "zwei" in nmt.Translator.load("child", target_lang="de").translate(["two four two."])[0]


def test_a_transfer_may_give_each_side_a_vocabulary_and_outlives_its_parent(cli, trained):
    shutil.copytree(trained, "parent")
    config = child_of("parent", in_words(RUSSIAN, toy_pairs()), "ru", max_steps=1, learning_rate=1e-12)
    cli("train", "--config", config, "--set", "tokenizer.target.type=word")
    folder = RunFolder("child")
    row = folder.weights()["source_embedding"][folder.prepared.tokenizers().source.id_of("▁two")]
    assert row.tolist() == pytest.approx(embeddings(trained)["▁two"], abs=1e-6)
    config = child_of("parent", toy_pairs(9), max_steps=1)
    cli("train", "--config", config, "--restart")
    Path("parent/model.safetensors").unlink()
    assert cli("train", "--config", config).out.startswith("Test: BLEU")
    shutil.rmtree("parent")
    assert "train: " in cli("inspect", "--config", config).out


@pytest.mark.parametrize("kind", ["word", "char", "unigram"])
def test_every_type_of_vocabulary_grows(config, kind):
    nmt.train(
        config, {"tokenizer": {"type": kind, "shared": False}, "model.tie_embeddings": "none", "training.max_steps": 1}
    )
    nmt.train(child_of("run", [("naïve one.", "vier\u00a0eins.")], max_steps=1))
    for tokenizer, text in zip(
        RunFolder("child").prepared.tokenizers(), ["naïve one.", "vier\u00a0eins."], strict=True
    ):
        assert tokenizer.decode(tokenizer.encode([text])[0]) == text
