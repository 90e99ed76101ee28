"""One model learns both directions, or several languages, and is scored on each."""

import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import nmt
from nmt.config.schema import DataConfig
from nmt.corpus.splits import open_corpus
from nmt.folder.encoded import encoded_sides
from nmt.folder.run import RunFolder
from nmt.training.batches import TrainingSet
from nmt.training.memory import build_memory
from tests.support import (
    FRENCH,
    LEARNS,
    assert_same_run,
    in_words,
    metrics,
    sets,
    toy_pairs,
    write,
    write_config,
    write_pairs,
)

PAIRS = "en to de, en to fr, de to en, fr to en"


def three_languages(folder):
    french = write_pairs(folder / "fr.tsv", in_words(FRENCH, toy_pairs(200, seed=3)))
    entries = [str(folder / "pairs.tsv"), {"path": str(french), "target_lang": "fr", "weight": 2}]
    return {"data.train": entries, "data.directions": "both"}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("multilingual")
    nmt.train(write_config(folder), LEARNS | three_languages(folder) | {"training.max_steps": 450}, device="cpu")
    return folder / "run"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "text", "expected"),
    [
        (["--target-lang", "de"], "two four.", "zwei vier."),
        (["--target-lang", "French"], "two four.", "deux quatre."),
        (["--source-lang", "DE"], "zwei vier.", "two four."),
        (["--source-lang", "fr", "--target-lang", "en"], "deux quatre.", "two four."),
    ],
)
def test_the_flags_pick_a_direction(cli, run, flags, text, expected):
    assert cli("translate", "--model", run, *flags, text).out == expected + "\n"


@pytest.mark.slow
def test_it_names_its_pairs_when_it_must_ask(cli, run, trained):
    for flags in ([], ["--target-lang", "en"]):
        cli.refuses("translate", "--model", run, *flags, "one.", saying=[PAIRS, "--source-lang"])
    cli.refuses(
        "translate", "--model", run, "--source-lang", "de", "--target-lang", "fr", "x", saying=["into fr", PAIRS]
    )
    cli.refuses("translate", "--model", trained, "--source-lang", "de", "x", saying=["from de", "It has en to de"])
    assert cli("translate", "--model", trained, "--target-lang", "de", "two four.").out == "zwei vier.\n"


@pytest.mark.slow
def test_every_part_of_a_long_line_keeps_its_language(run):
    translator = nmt.Translator.load(run, target_lang="fr")
    for text in translator.translate(["one two three. " * 9, "four five two one " * 20 + "three."]):
        assert set(text.replace(".", " ").split()) <= set(FRENCH.split())


@pytest.mark.slow
def test_a_tag_in_the_text_is_text(run):
    tokenizer = nmt.Translator.load(run, target_lang="fr")._tokenizers.source
    (ids,) = tokenizer.encode(["<2de> one."])
    assert [each for each in ids if tokenizer.pieces[each].startswith("<2")] == [tokenizer.id_of("<2fr>")]
    assert tokenizer.decode([tokenizer.id_of("<2de>")]) == ""


@pytest.mark.slow
def test_each_direction_has_its_scores(cli, run):
    last = metrics(run, "valid")[-1]
    assert list(last["corpora"]) == PAIRS.split(", ")
    assert last["bleu"] == pytest.approx(np.mean([each["bleu"] for each in last["corpora"].values()]))
    every, one = (
        json.loads(cli("eval", "--model", run, *flags, "--json").out) for flags in ([], ["--source-lang", "fr"])
    )
    assert (every["bleu"], one["bleu"]) == tuple(every["corpora"][each]["bleu"] for each in ("en to de", "fr to en"))
    assert min(each["chrf"] for each in every["corpora"].values()) > 60
    files = "--source", write("s", "one."), "--reference", write("r", "un.")
    cli.refuses("eval", "--model", run, *files, saying=[PAIRS])


@pytest.mark.slow
def test_scores_attention_and_exports_follow_the_direction(cli, run):
    cli("export", "--model", run, "--output", "shared")
    files = "--source", write("s", "one two."), "--target", write("t", "un deux.")
    french, german = (
        float(cli("score", "--model", "shared", "--target-lang", each, *files).out) for each in ("fr", "de")
    )
    assert french > german + 1
    flags = "--target-lang", "fr", "--format", "jsonl", "--attention", "--alignment"
    row = json.loads(cli("translate", "--model", "shared", *flags, "one two.").out)
    assert row["source_pieces"][0] == "<2fr>"
    assert row["translations"][0]["log_prob"] == pytest.approx(french, abs=1e-3)
    assert len(row["translations"][0]["attention"][0]) == len(row["source_pieces"])
    assert {source for source, _ in row["translations"][0]["alignment"]} <= {0, 1}


@pytest.mark.slow
def test_corpora_of_one_pair_are_scored_apart(cli, config):
    held_out = [str(write_pairs(name, toy_pairs(9, seed))) for seed, name in enumerate(["a.tsv", "b.tsv"])]
    result = cli("train", "--config", config, *sets({"data.valid": held_out, "data.test": held_out}))
    last = metrics("run", "valid")[-1]
    assert list(last["corpora"]) == ["en to de", "en to de, a.tsv", "en to de, b.tsv"]
    assert last["chrf"] == last["corpora"]["en to de"]["chrf"]
    assert "en to de, b.tsv: BLEU" in result.out


@pytest.mark.slow
def test_a_weight_is_how_often_an_epoch_has_each_pair(config):
    entries = [{"path": "pairs.tsv", "weight": weight} for weight in (1, 2, 0.25)]
    nmt.train(config, {"data.train": entries, "text.protect": False, "training.max_steps": 1})
    prepared = RunFolder("run").prepared
    data = TrainingSet(
        encoded_sides(prepared.path, prepared.tokenizers()), prepared.blocks(), prepared.variant_rows(), [], 1
    )
    size = data.pairs // 3
    first, second = (Counter(np.concatenate(data.plan(99, epoch)).tolist()) for epoch in (0, 1))
    assert [{first[row] for row in range(start, start + size)} for start in (0, size)] == [{1}, {2}]
    assert sum(row >= 2 * size for row in first.elements()) == pytest.approx(size / 4, abs=1)
    assert first != second


def test_no_held_out_pair_is_learnt_the_other_way_round():
    write_pairs("a.tsv", toy_pairs()), write_pairs("b.tsv", [pair[::-1] for pair in toy_pairs()])
    entries = ["a.tsv", {"path": "b.tsv", "source_lang": "de", "target_lang": "en"}]
    with open_corpus(DataConfig(source_lang="en", target_lang="de", train=entries)) as corpus:
        held_out = {side for split in ("valid", "test") for pair in corpus.held_out_pairs(split) for side in pair}
        for direction in corpus.directions.offered:
            pairs = [*corpus.training_pairs(direction), *build_memory(corpus, direction, None).trained.pairs()]
            assert pairs
            assert held_out.isdisjoint(side for pair in pairs for side in pair)


def test_corpora_that_share_a_language_hold_out_the_same_sentences():
    german = toy_pairs()
    french = [(mine[1], theirs[1]) for mine, theirs in zip(in_words(FRENCH, german), german, strict=True)]
    entries = [str(write_pairs("a.tsv", german)), {"path": str(write_pairs("b.tsv", french)), "source_lang": "fr"}]
    with open_corpus(DataConfig(source_lang="en", target_lang="de", train=entries, directions="both")) as corpus:
        tested = {target for _, target in corpus.held_out_pairs("test")}
        assert tested.isdisjoint(target for _, target in corpus.training_pairs())


def test_a_leak_is_dropped_from_a_corpus_that_is_written_the_other_way():
    write_pairs("test.tsv", toy_pairs(20)), write_pairs("b.tsv", [pair[::-1] for pair in toy_pairs()])
    entry, keys = (
        {"path": "b.tsv", "source_lang": "de", "target_lang": "en"},
        {"directions": "both", "test": "test.tsv"},
    )
    with open_corpus(DataConfig(source_lang="en", target_lang="de", train=entry, drop_leaks=True, **keys)) as corpus:
        assert set(toy_pairs(20)).isdisjoint(corpus.training_pairs(("en", "de")))
        assert (corpus.overlap["test"], corpus.dropped["leak"] >= 20) == (0, True)


@pytest.mark.slow
def test_fine_tuning_for_a_region_keeps_the_languages_tag_and_names_what_is_lost(cli, config, run):
    settings = {"model": {}, "training.init_from": str(run), "data.target_lang": "de-CH", "training.max_steps": 1}
    assert "also translates en to fr, de to en, fr to en" in cli("train", "--config", config, *sets(settings)).err
    assert cli("translate", "--model", "run", "two four.").out == "zwei vier.\n"


@pytest.mark.slow
def test_each_direction_has_a_memory_and_the_run_resumes_without_its_prepared_data(cli, config):
    options = "train", "--config", config, *sets(three_languages(Path()) | {"data.memory": True})
    cli(*options)
    shutil.copytree("run", "whole"), shutil.rmtree("run/prepared")
    for folder in ("whole", "run"):
        cli(*options, *sets({"output_dir": folder, "training.max_steps": 14}))
    assert_same_run("whole", "run")
    folder = RunFolder("run")
    french, english = (side[0] for side in folder.prepared.held_out("sample", folder.directions(folder.config())[3]))
    assert nmt.Translator.load("run", source_lang="fr").translate([french]) == [english]


@pytest.mark.slow
def test_varieties_of_one_language_are_directions_of_their_own(cli, config):
    entries = [{"path": "pairs.tsv", "target_lang": each} for each in ("de", "de_formal", "DE-Formal", "de-CH")]
    cli("train", "--config", config, *sets({"data.train": entries, "training.max_steps": 1}))
    cli.refuses("translate", "--model", "run", "one.", saying=["en to de, en to de_formal, en to de-CH."])
    picked = [nmt.Translator.load("run", target_lang=each).target_lang for each in ("de", "de-formal", "deu_ch")]
    assert picked == ["de", "de_formal", "de-CH"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "saying"),
    [
        ({"data.valid": {"path": "pairs.tsv", "target_lang": "fr"}}, ["data.valid", "en to fr", "only en to de"]),
        ({"data.valid": {"path": "pairs.tsv", "weight": 2}}, ["weight", "train"]),
        ({"data.train": {"path": "pairs.tsv", "weight": 0}}, ["weight"]),
        ({"data.directions": "both", "data.target_lang": "EN"}, ["both are en"]),
        ({"data.train": ["pairs.tsv", {"path": "none.tsv", "target_lang": "fr"}]}, ["no usable pair from en to fr"]),
    ],
)
def test_mistakes_are_named(cli, config, settings, saying):
    write("none.tsv", "a\t\n")
    cli.refuses("train", "--config", config, *sets(settings), saying=saying)
