"""The background is turned the run's way, cleaned, and ranked by its likeness to the user's text."""

import pytest

from nmt.config.schema import DataConfig
from nmt.corpus.background import oriented
from nmt.corpus.directions import Directions
from nmt.corpus.splits import open_corpus
from tests.support import toy_pairs, write_pairs


def data_with(background):
    return DataConfig(source_lang="en", target_lang="de", train="pairs.tsv", background=background)


def test_pairs_like_the_users_come_first_and_once():
    write_pairs("pairs.tsv", toy_pairs())
    unlike, like = ("A horse eats hay.", "Ein Pferd frisst Heu."), ("one two seven.", "eins zwei sieben.")
    own = (toy_pairs()[0][0].upper(), "Anders.")
    write_pairs("others.tsv", [unlike, like, own, like, ("Empty", "")])
    write_pairs("french.tsv", [("one two three.", "un deux trois."), ("two four.", "deux quatre.")])
    with open_corpus(data_with([{"path": "french.tsv", "target_lang": "fr"}, "others.tsv"])) as corpus:
        assert [pair[:2] for pair in corpus.background[:2]] == [like, unlike]
        assert [pair[2:] for pair in corpus.background[2:]] == [(("en", "fr"), 0)] * 2


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (("en", "de"), (("en", "de"), 1)),
        (("de-DE", "en-US"), (("en", "de"), -1)),
        (("fr", "en"), (("en", "fr"), -1)),
        (("de", "nl"), (("nl", "de"), -1)),
        (("fr", "nl"), (("fr", "nl"), 1)),
    ],
)
def test_a_shared_language_stays_on_the_runs_side(written, expected):
    assert oriented(written, Directions(data_with("others.tsv"))) == expected
