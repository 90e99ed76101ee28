"""`nmt inspect` names the config key that drops each kind of pair that it counts."""

import json

import pytest

from tests.support import sets, write_pairs


@pytest.mark.parametrize(
    ("key", "reason", "count"), [("copies", "copy", 2), ("duplicates", "duplicate", 1), ("leaks", "leak", 1)]
)
def test_inspect_names_the_key_that_drops_what_it_counts(cli, config, key, reason, count):
    write_pairs(
        "pairs.tsv",
        [("OK", "OK"), ("Git", "Git"), ("a dog", "ein Hund"), ("a dog", "ein Hund"), ("a cat", "eine Katze")],
    )
    held = str(write_pairs("held.tsv", [("A cat", "Katze")]))
    arguments = "inspect", "--config", config, *sets({"data.valid": held, "data.test": held})
    assert f"data.drop_{key}" in cli(*arguments).out
    report = json.loads(cli(*arguments, "--set", f"data.drop_{key}=true", "--json").out)["train"]
    assert (report["pairs"], report["dropped"]) == (5 - count, {reason: count})


def test_inspect_says_what_the_background_adds(cli, config):
    write_pairs("pairs.tsv", [("a dog runs", "ein Hund rennt"), ("a cat sleeps", "eine Katze schläft")])
    held = str(write_pairs("held.tsv", [("A Fox and a hen run, 12 times.", "Fuchs und Huhn rennen 12 Mal.")]))
    twice = [("the fox", "der Fuchs")] * 2
    write_pairs("other.tsv", [*twice, ("a dog runs", "ein Köter läuft"), ("newspaper", "die Times")])
    write_pairs("french.tsv", [("une poule", "one hen")])
    entries = "data.background=[other.tsv, {path: french.tsv, source_lang: fr, target_lang: en}]"
    arguments = "inspect", "--config", config, *sets({"data.valid": held, "data.test": held}), "--set", entries
    assert json.loads(cli(*arguments, "--json").out)["train"]["background"] == {
        "pairs": 3,
        "corpora": [
            {"name": "other.tsv", "source_lang": "en", "target_lang": "de", "pairs": 2},
            {"name": "french.tsv", "source_lang": "en", "target_lang": "fr", "pairs": 1},
        ],
        "unseen_words": 5,  # fox, and, hen, run, times
        "covered_words": 2,  # fox, hen
    }
    shown = cli(*arguments).out
    assert "french.tsv, en to fr: 1" in shown
    assert "covers: 2 (40%)" in shown
