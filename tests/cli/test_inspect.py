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
