"""`nmt score` agrees with the beam search, and names a line that is too long."""

import pytest

import nmt
from tests.support import toy_pairs, write

SOURCES = [source for source, _ in toy_pairs(20, seed=3)]


@pytest.fixture(scope="module")
def translator(trained):
    return nmt.Translator.load(trained, device="cpu")


def test_score_agrees_with_the_beam(cli, trained, translator):
    found = [each[0] for each in translator.translate_nbest(SOURCES, 1)]
    files = ("--source", write("s", "\n".join(SOURCES)), "--target", write("t", "\n".join(each.text for each in found)))
    scores = list(map(float, cli("score", "--model", trained, *files).out.split()))
    assert scores == pytest.approx([each.log_prob for each in found], abs=1e-4)
    cli.refuses(
        "score", "--model", trained, "--source", "s", "--target", write("t", "a\n"), saying=["20 lines", "1 lines"]
    )


def test_a_line_too_long_to_score_is_named(cli, trained):
    files = ("--source", write("s", "one.\none.\n"), "--target", write("t", "eins.\n" + "eins " * 5000))
    cli.refuses("score", "--model", trained, *files, saying=["t, line 2", "4,096"])
