"""Tests how pairs are filtered, and split into training, validation and test sets."""

import json
from pathlib import Path

import pytest

from nmt.config.schema import DataConfig
from nmt.corpus.splits import open_corpus
from nmt.errors import UserError
from tests.support import sets, toy_pairs, write, write_pairs


def data_config(**keys):
    return DataConfig(source_lang="en", target_lang="de", **keys)


def test_inspect_counts_drops_by_reason_and_never_drops_from_held_out_sets(cli, config):
    bad = [("only one side", ""), ("long " * 101, "lang " * 101), ("Hi", "sehr " * 30)]
    write_pairs("train.tsv", [("a", "b"), *bad, ("a", "b"), ("c", "d\tstray"), ("e", "f")])
    write_pairs("held.tsv", [("A", "b"), *bad])
    options = sets({"data.train": "train.tsv", "data.valid": "held.tsv", "data.test": ["held.tsv", "held.tsv"]})
    result = cli("inspect", "--config", config, *options, "--json")
    train, valid, test = json.loads(result.out).values()
    assert train["dropped"] == {"empty": 1, "too_long": 1, "length_ratio": 1, "extra_cells": 1}
    assert train["dropped_lines"] == {"empty": ["2"], "too_long": ["3"], "length_ratio": ["4"], "extra_cells": ["6"]}
    assert (train["pairs"], train["duplicates"], train["examples"]) == (3, 1, [["a", "b"], ["a", "b"], ["e", "f"]])
    assert (valid["pairs"], valid["dropped"], valid["lengths"]["source"]["p100"]) == (4, {}, 101)
    assert (test["pairs"], test["also_in_train"], test["also_in_valid"]) == (8, 2, 8)
    assert "2 of the 8 test sentences also occur in training" in result.err
    assert "dropped as too_long: 1, such as line 3" in cli("inspect", "--config", config, *options).out
    assert not Path("run").exists()


@pytest.mark.parametrize("command", ["init", "inspect", pytest.param("train", marks=pytest.mark.slow)])
def test_a_file_with_no_header_is_shown_with_its_languages_and_the_key_that_swaps_them(cli, config, command):
    arguments = ["new.yaml", "--train", "pairs.tsv", "--source-lang", "en", "--target-lang", "de"]
    log = cli(command, *(arguments if command == "init" else ["--config", config])).err
    source, target = toy_pairs()[0]
    assert all(part in log for part in (f"en: {source}", f"de: {target}", "columns: [2, 1]", "no header"))


def test_a_tab_in_a_plain_file_is_part_of_the_sentence():
    entry = {"source": str(write("a.en", "a\tb\n")), "target": str(write("a.de", "c\n"))}
    with open_corpus(data_config(train=entry, valid=entry, test=entry)) as corpus:
        assert list(corpus.training_pairs()) == [("a b", "c")]


def splits_of(pairs, **keys):
    with open_corpus(data_config(train=str(write_pairs("all.tsv", pairs)), **keys)) as corpus:
        return [list(corpus.training_pairs()), *map(corpus.held_out_pairs, ("valid", "test"))]


def test_the_split_is_seeded_and_keeps_a_sources_translations_together():
    pairs = [(f"{word} {n}", f"Satz {n} {k}") for k, word in enumerate(["line", "line", "Line"]) for n in range(100)]
    splits = splits_of(pairs)
    assert sorted(pair for split in splits for pair in split) == sorted(pairs)
    assert [len({source.lower() for source, _ in split}) for split in splits] == [90, 5, 5]
    assert splits == splits_of(pairs) != splits_of(pairs, seed=2)
    _, valid, test = splits_of(pairs, valid=str(write_pairs("valid.tsv", splits[1])))
    assert not {source for source, _ in valid} & {source for source, _ in test}


@pytest.mark.parametrize(
    ("pairs", "message"), [([("a", "b"), ("c", "d")], "too few"), ([("a", "b " * 200)], "1 as `too_long`")]
)
def test_a_corpus_that_leaves_nothing_to_train_on(pairs, message):
    with pytest.raises(UserError, match=message):
        splits_of(pairs)
