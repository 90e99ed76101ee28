"""A blank line in one of several references is no reference."""

import json

import pytest

from nmt.metrics.by_length import scores_by_length
from nmt.metrics.scorer import TITLES, Scorer
from tests.support import write

WHOLE = ["the dog runs over the wide green field today", "a cat sleeps on the warm roof", "two men walk home"]
SYSTEMS = [["the dog runs over", "a cat sleeps on the warm roof", ""], ["the dog", "a cat sleeps on", "two men"]]


def results(references):
    scorer = Scorer(references, "en", TITLES)
    return scorer.scores(SYSTEMS[0]).by_metric, scorer.p_values(SYSTEMS), scores_by_length(scorer, SYSTEMS[0], None)


@pytest.mark.slow
@pytest.mark.parametrize("blank", ["", " \t", "\ufeff"])
def test_every_figure_is_that_of_the_references_that_are_there(blank):
    gaps = [blank, WHOLE[1], blank]
    assert results([WHOLE, gaps]) == results([gaps, WHOLE]) == results([WHOLE, [blank] * 3]) == results([WHOLE])


@pytest.mark.slow
def test_a_line_that_is_blank_in_all_counts_as_with_one_reference():
    gap = [WHOLE[0], "", WHOLE[2]]
    assert results([gap, gap]) == results([gap])


def test_the_signature_says_that_their_number_varies(cli):
    files = {"out": SYSTEMS[1], "one": WHOLE, "two": ["", WHOLE[1], ""]}
    out, one, two = (write(name, "\n".join(lines) + "\n") for name, lines in files.items())
    found = json.loads(cli.run("eval", "--hypothesis", out, "--reference", one, "--reference", two, "--json").out)
    assert found["bleu"] == pytest.approx(Scorer([WHOLE], "en").scores(SYSTEMS[1]).bleu, abs=0.01)
    assert "nrefs:var" in found["signature"]
