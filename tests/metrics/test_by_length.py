"""Sentences are grouped by length, and each group is scored and drawn."""

import json
from pathlib import Path

import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st

from nmt.metrics.by_length import scores_by_length
from nmt.metrics.scorer import Scorer
from nmt.plots.length import draw_by_length
from tests.support import write

SOURCES = [" ".join(["x"] * (1 + index % 30)) for index in range(120)]
REFERENCES = [" ".join(f"w{place}" for place in range(4 + index % 30)) for index in range(120)]
CUT = [" ".join(line.split()[:12]) for line in REFERENCES]


def files(**columns):
    return [part for flag, lines in columns.items() for part in (f"--{flag}", write(flag, "\n".join(lines) + "\n"))]


def test_each_group_has_the_scores_of_its_own_sentences(cli):
    options = "eval", *files(source=SOURCES, hypothesis=CUT, reference=REFERENCES), "--by-length", "--metric", "ter"
    found = json.loads(cli(*options, "--json").out)
    assert found["length_in"] == "source words"
    assert [(row["min"], row["max"], row["sentences"]) for row in found["by_length"]] == [
        (low, low + 4, 20) for low in range(1, 30, 5)
    ]
    for row in found["by_length"]:
        own = [index for index, line in enumerate(SOURCES) if row["min"] <= len(line.split()) <= row["max"]]
        pair = [CUT[index] for index in own], [[REFERENCES[index] for index in own]]
        bleu = sacrebleu.corpus_bleu(*pair)
        expected = bleu.score, bleu.ratio, sacrebleu.corpus_chrf(*pair).score, sacrebleu.corpus_ter(*pair).score
        assert (row["bleu"], row["length_ratio"], row["chrf"], row["ter"]) == pytest.approx(expected)
    assert "| 26-30" in cli(*options).out


@pytest.mark.slow
def test_without_sources_each_hypothesis_is_grouped_by_the_reference(cli):
    options = "eval", *files(hypothesis=CUT, reference=REFERENCES), "--hypothesis", "reference"
    cut, perfect = json.loads(cli(*options, "--by-length", "--json").out)
    assert cut["length_in"] == "reference words"
    assert cut["by_length"][-1]["bleu"] < 30
    assert [round(row["chrf"]) for row in perfect["by_length"]] == [100] * len(cut["by_length"])
    assert cli(*options, "--by-length").out.count("reference words") == 2
    cli.refuses(*options, "--source", "reference", saying=["--by-length"])


@pytest.mark.slow
@given(st.lists(st.integers(0, 60) | st.integers(0, 3000), min_size=1, max_size=150))
def test_every_sentence_is_in_one_group(lengths):
    lines = [""] * len(lengths)
    groups = scores_by_length(Scorer([lines], "en"), lines, ["a " * length for length in lengths]).groups
    assert len(groups) <= 10
    assert [group.sentences for group in groups] == [
        sum(group.shortest <= length <= group.longest for length in lengths) for group in groups
    ]
    assert sum(group.sentences for group in groups) == len(lengths)


@pytest.mark.parametrize(("source", "length"), [("我有一只狗。", 6), ("ฉัน มีหมา", 8), ("cafe\u0301", 4)])
def test_unspaced_text_and_single_words_are_measured_in_characters(source, length):
    found = scores_by_length(Scorer([["a"]], "en"), ["a"], [source])
    assert (found.measure, found.groups[0].longest) == ("source characters", length)


@pytest.mark.slow
def test_a_model_is_scored_and_drawn_on_its_test_set(cli, trained):
    found = json.loads(cli("eval", "--model", trained, "--by-length", "--json").out)
    assert sum(row["sentences"] for row in found["by_length"]) == (
        trained / "prepared/test.source.txt"
    ).read_text().count("\n")
    cli(
        "plot",
        "length",
        trained,
        trained,
        "--label",
        "_$first",
        "--label",
        "second",
        "--metric",
        "chrF",
        "--output",
        "a.svg",
    )
    assert all(text in Path("a.svg").read_text() for text in ("_$first", "second", "chrF", "source words"))
    cli.refuses("plot", "length", trained, trained, "--label", "one", "--output", "a.svg", saying=["--label"])
    cli.refuses("plot", "length", trained, "--metric", "meteor", "--output", "a.svg", saying=["meteor"])


def test_the_picture_has_a_line_for_each_model():
    tables = [scores_by_length(Scorer([REFERENCES], "en"), lines, SOURCES) for lines in (CUT, REFERENCES)]
    lines = draw_by_length(["cut", "whole"], tables, "bleu").axes[0].lines
    assert [list(line.get_ydata()) for line in lines] == [
        [each.scores["bleu"] for each in own.groups] for own in tables
    ]
    assert list(lines[0].get_xdata()) == [3, 8, 13, 18, 23, 28]
