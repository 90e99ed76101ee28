"""Tests the warnings `omitted` and `added`, and mending, with a network whose scores the test sets."""

import numpy as np
import pytest

import nmt
from nmt.config.schema import TokenizerConfig
from nmt.corpus.synthetic import generate
from nmt.search.beam import Hypothesis
from nmt.stages.counterparts import Counterparts, words_of
from nmt.stages.protection.alignment import align
from nmt.stages.protection.counting import count_counterparts
from nmt.stages.stage import Match, Segment
from nmt.symbols import SLOTS
from nmt.tokenizer.learning import train_tokenizers
from nmt.translator import meaning
from nmt.translator.meaning import Meaning
from tests.negations import negation_pairs, phrase_pairs
from tests.support import write_pairs

PAIRS = negation_pairs()


class Network:
    """Gives a target -1 unless `scores` has a figure for it, or for it with its source."""

    def __init__(self, tokenizers, scores):
        self.tokenizers, self.scores = tokenizers, scores

    def log_probs(self, sources, targets, floors=()):
        pairs = zip(
            map(self.tokenizers.source.decode, sources), map(self.tokenizers.target.decode, targets), strict=True
        )
        return [
            np.array([self.scores.get(pair, self.scores.get(pair[1], self.scores.get("", -1.0)))]) for pair in pairs
        ]

    def fewest_batches(self):
        return 1

    def map(self, run, batches):
        return map(run, batches)


@pytest.fixture(autouse=True)
def every_word_is_rare(monkeypatch):
    monkeypatch.setattr(meaning, "_COMMON_SHARE", 0)


@pytest.fixture(scope="module")
def review():
    tokenizers = train_tokenizers(tuple(zip(*PAIRS, strict=True)), TokenizerConfig(vocab_size=300), SLOTS)
    counted = Counterparts.of(count_counterparts(PAIRS), None, [])

    def hypotheses(texts):
        return [Hypothesis(ids[:-1], -1.0, -1.0) for ids in tokenizers.target.encode(texts)]

    def reviewed(source, *targets, scores=(), again=None, counterparts=counted, **fields):
        """Returns each translation's text and findings. `again` is what a second search finds, if there may be one."""
        checker = Meaning(Network(tokenizers, dict(scores)), tokenizers, counterparts)
        search = None if again is None else lambda segments, _: [hypotheses([again[each.text]]) for each in segments]
        (found,) = checker.review([Segment(source, **fields)], [hypotheses(targets)], search, checks=True)
        return [(tokenizers.target.decode(e.hypothesis.tokens), e.warnings, e.omitted + e.added) for e in found]

    return reviewed


@pytest.mark.parametrize(
    ("source", "target", "warnings", "words"),
    [
        ("the dog is not sleeping.", "der Hund schläft nicht.", (), ()),
        ("the dog is sleeping.", "Hund schläft.", (), ()),
        ("the dog is not sleeping.", "der Hund schläft.", ("omitted",), ("not",)),
        ("the dog isn’t sleeping.", "der Hund schläft.", ("omitted",), ("isn’t",)),
        ("the dog cannot swim.", "der Hund kann schwimmten.", ("omitted",), ("cannot",)),
        ("the dog never sleeps.", "der Hund schläft.", ("omitted",), ("never",)),
        ("the dog sleeps unhappily.", "der Hund schläft fröhlich.", ("omitted",), ("unhappily",)),
        (
            "the dog sleeps, the rabbit drinks quietly.",
            "der Hund schläft.",
            ("omitted",),
            ("rabbit", "drinks", "quietly"),
        ),
        ("the dog sleeps.", "der Hund schläft nicht.", ("added",), ("nicht",)),
    ],
)
def test_lost_and_invented_words_are_named(review, source, target, warnings, words):
    assert review(source, target) == [(target, warnings, words)]


@pytest.mark.parametrize(
    ("source", "target", "words"),
    [
        ("the rabbit is not sleeping.", "der Hase wacht.", ()),
        ("the rabbit is not drinking.", "der Hase trinkt.", ("not",)),
    ],
)
def test_a_word_is_not_lost_if_it_is_worded_as_in_a_correction(review, source, target, words):
    assert "not" in review(source, target)[0][2]
    assert review(source, target, corrections=[("the dog is not sleeping.", "der Hund wacht.")])[0][2] == words


@pytest.fixture(scope="module")
def phrases():
    return Counterparts.of(count_counterparts(phrase_pairs()), None, [])


@pytest.mark.parametrize(
    ("source", "target", "lost"),
    [
        ("in front of the garden", "vor dem Garten", []),
        ("in front of the garden", "am Garten", ["in"]),
        ("in the garden", "vor dem Garten", ["in"]),
        ("with no shoes", "mit nackten Füßen", []),
        ("with no shoes", "mit Schuhen", ["no"]),
        ("with no garden", "mit nackten Füßen", ["no"]),
        ("with no garden", "mit Garten", ["no"]),
    ],
)
def test_a_phrases_translation_accounts_for_a_crucial_word_only_in_that_phrase(phrases, source, target, lost):
    gaps = meaning._gaps(phrases.source, words_of(f"the dog sleeps {source}"), words_of(f"der Hund schläft {target}"))
    assert [gap.word for gap in gaps if gap.is_crucial and gap.word in ("in", "no")] == lost


@pytest.mark.slow
def test_the_synthetic_corpus_has_no_crucial_gap_on_either_side():
    counted = Counterparts.of(count_counterparts(generate("train", ("en", "de"))), None, [])
    for pair in generate("test", ("en", "de")):
        source, target = map(words_of, pair)
        gaps = [*meaning._gaps(counted.source, source, target), *meaning._gaps(counted.target, target, source)]
        assert not [gap.word for gap in gaps if gap.is_crucial], pair


def test_a_word_that_is_left_over_from_the_match_is_added(review):
    source, target = "the dog sleeps quietly today.", "der Hase schläft leise heute."
    match = Match("the rabbit sleeps quietly today.", target, 0.8)
    assert review(source, target, matches=(match,)) == [(target, ("added",), ("Hase",))]
    assert review(source, target)[0][1] == ()


def test_an_unknown_word_that_the_network_has_used_is_not_omitted(review):
    scores = {("the dog sleeps.", "der Hund schläft leise."): -9.0}
    assert review("the dog sleeps mute.", "der Hund schläft leise.", scores=scores)[0][1] == ()
    assert review("the dog sleeps mute.", "der Hund schläft leise.")[0][1] == ("omitted",)


def test_a_negation_that_was_copied_as_a_name_is_omitted(review):
    assert review("sleeps.", "schläft.", labels=("Notdog", "Anna"))[0][2] == ("Notdog",)


def test_the_word_between_two_numbers_is_missed_if_they_run_together(review):
    source, target = "the dog sleeps ⓵ the ⓶.", "der Hund schläft ⓵ ⓶."
    assert review(source, target, labels=("2", "300"))[0][2] == ("the",)
    assert review(source, target, labels=("Ann", "Bo"))[0][2] == ()


def test_the_lexicon_stands_in_for_counts(review):
    lexicon = align(*([words_of(pair[side]) for pair in PAIRS] for side in (0, 1))).lexicon
    guessed = Counterparts.of({}, lexicon, ["▁not"])
    targets = "der Hund schläft.", "der Hund schläft nicht."
    assert [each[2] for each in review("the dog is not sleeping.", *targets, counterparts=guessed)] == [("not",), ()]
    assert review("the dog is not sleeping.", targets[0], counterparts=guessed, again={})[0][0] == targets[0]


def test_the_lexicon_is_believed_on_a_rare_particle_that_has_derailed_the_network(review):
    lexicon = align(*([words_of(pair[side]) for pair in PAIRS] for side in (0, 1))).lexicon
    guessed, target = Counterparts.of({}, lexicon, ["▁not"]), "der Hund schläft draußen."
    scores = {("the dog is sleeping.", target): -9.0}
    assert review("the dog is not sleeping.", target, scores=scores, counterparts=guessed)[0][2] == ("not",)


def test_a_lost_word_goes_beside_the_next_words_translation_whatever_the_network_prefers(review):
    source, right = "the dog sleeps the tiger is not drinking.", "der Hund schläft der Tiger trinkt nicht."
    scores = {"": -9.0, right: -7.0, "der Hund schläft nicht der Tiger trinkt.": -2.0}
    assert review(source, "der Hund schläft der Tiger trinkt.", scores=scores, again={}) == [(right, ("repaired",), ())]


def test_a_mended_translation_leads_a_list_that_keeps_its_length(review):
    lost, right = "der Hund schläft.", "der Hund schläft nicht."
    found = review("the dog is not sleeping.", lost, right, scores={"": -9.0, right: -3.0}, again={})
    assert found == [(right, ("repaired",), ()), (lost, ("omitted",), ("not",))]


def test_a_mend_that_the_network_rejects_leaves_the_flag(review):
    found = review("the dog is not sleeping.", "der Hund schläft.", scores={"": -40.0}, again={})
    assert found == [("der Hund schläft.", ("omitted",), ("not",))]


def test_a_mend_of_a_common_word_must_be_nearly_as_likely(review, monkeypatch):
    source, lost, right = "the dog is not sleeping.", "der Hund schläft.", "der Hund schläft nicht."
    scores = {"": -20.0, right: -10.0}
    assert review(source, lost, scores=scores, again={})[0][0] == right
    monkeypatch.setattr(meaning, "_COMMON_SHARE", 1)
    assert review(source, lost, scores=scores, again={}) == [(lost, ("omitted",), ("not",))]


def test_a_words_second_counterpart_is_missed_but_never_put_in(review):
    lost = "der Hund kann schwimmten."
    assert review("the dog cannot swim.", lost, again={}) == [(lost, ("omitted",), ("cannot",))]


def test_a_negation_that_may_translate_an_unknown_word_is_not_added(review):
    assert "added" not in review("the dog sleeps restlessly.", "der Hund schläft nicht.")[0][1]


def test_a_derailed_translation_is_searched_for_again_without_the_word(review):
    right, again = "der Hund schläft nicht.", {"the dog is sleeping.": "der Hund schläft."}
    found = review("the dog is not sleeping.", "der Hund draußen.", scores={"": -9.0, right: -3.0}, again=again)
    assert found == [(right, ("repaired",), ())]


@pytest.mark.slow
def test_a_run_without_protection_checks_its_words_alike_in_any_batch():
    data = {"source_lang": "en", "target_lang": "de", "train": str(write_pairs("pairs.tsv", PAIRS))}
    sizes = {"model": {"hidden_size": 16}, "training": {"max_steps": 2}}
    nmt.train({"output_dir": "run", "data": data, "text": {"protect": False}, **sizes}, device="cpu")
    translator, sources = nmt.Translator.load("run"), ["the dog is not sleeping.", "the rabbit drinks quietly."]
    together = [best for (best,) in translator.translate_nbest(sources, 1)]
    alone = [translator.translate_nbest([source], 1)[0][0] for source in sources]
    assert "not" in together[0].omitted_words or "repaired" in together[0].warnings
    assert [(each.text, each.omitted_words) for each in together] == [(each.text, each.omitted_words) for each in alone]
    assert translator.translate(sources) == [each.text for each in together]


def test_a_corrected_word_is_not_echoed_unless_the_source_or_the_correction_has_it_twice(review):
    echo, taught = "der Hund Hund schläft.", (("the dog drinks.", "der Hund trinkt."),)
    assert review("the dog sleeps.", echo, corrections=taught)[0][0] == "der Hund schläft."
    assert review("the good good dog sleeps.", echo, corrections=taught)[0][0] == echo
    assert review("the dog sleeps.", echo, corrections=(("the dog.", "der Hund Hund."),))[0][0] == echo
