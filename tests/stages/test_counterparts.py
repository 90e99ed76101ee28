"""Tests what is counted about the counterparts of words."""

import numpy as np
import pytest

from nmt.stages.counterparts import Counterparts, traces, words_of
from nmt.stages.protection.counting import count_counterparts
from nmt.text.words import stem_hash
from tests.negations import negation_pairs


@pytest.fixture(scope="module")
def counted():
    return Counterparts.of(count_counterparts(negation_pairs()), None, [])


def crucial(table, words):
    return [word for word in words.split() if any(group.is_crucial for group in table.groups(word))]


def test_particles_and_the_words_that_they_translate_are_crucial(counted):
    assert crucial(counted.source, "not 't cannot the dog dogs sleeps barks here") == ["not", "'t", "cannot"]
    assert crucial(counted.target, "nicht der Hund schläft") == ["nicht"]


def test_a_word_with_two_translations_at_once_has_two_groups(counted):
    assert {group.usual[0] for group in counted.source.groups("cannot")} >= {stem_hash("kann"), stem_hash("nicht")}


def test_a_word_that_is_in_every_pair_is_not_regular(counted):
    assert [counted.source.groups(word)[0].is_regular for word in ("the", "sleeps")] == [False, True]


def test_nothing_confirms_a_word_of_a_single_pair():
    arrays = count_counterparts([*negation_pairs(), *[("the dog bites Zebulon.", "der Hund beißt Zebulon.")] * 5])
    stems = np.concatenate([array for array in arrays.values() if array.dtype == np.uint32])
    assert [stem_hash(word) in stems for word in ("Zebulon", "beißt", "Hund")] == [False, False, True]


def test_text_without_words_gives_empty_tables():
    assert Counterparts.of(count_counterparts([("1 2", "3")]), None, []).source.groups("not") == ()


def test_an_apostrophe_of_either_kind_stays_with_its_letters():
    assert words_of("isn’t a t-shirt, 'is' it") == ["isn", "'t", "a", "t", "shirt", "is", "it"]


def test_a_compound_shows_its_last_part():
    assert stem_hash("Datei") in traces(["Indexdatei"])
