"""These tests check that a translator learns from corrections, and forgets those that are withdrawn."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

import nmt
from nmt.errors import UserError
from nmt.stages.growing_index import GrowingIndex
from nmt.stages.memory import TranslationMemory
from nmt.stages.memory_index import MemoryIndex
from nmt.stages.prefix import Prefix
from nmt.stages.stage import Segment
from tests.support import write_pairs

SENTENCES = st.lists(st.sampled_from(["red", "dog", "runs", "a", "cat"]), min_size=1, max_size=4).map(" ".join)


@given(st.lists(st.tuples(SENTENCES, st.none() | SENTENCES), max_size=20), SENTENCES)
def test_a_growing_index_finds_what_one_built_at_once_does(changes, query):
    growing, pairs = GrowingIndex(), {}
    for source, target in changes:
        was_there = pairs.pop(source, None)
        if target:
            growing.add(source, pairs.setdefault(source, target))
        elif was_there:
            growing.remove(source)
    built = MemoryIndex.of(pairs.items())
    assert (growing.examples(query), growing.written_as(query)) == (built.examples(query), built.written_as(query))


@pytest.mark.slow
@pytest.mark.parametrize("model", ["trained", "exported"])
def test_a_correction_counts_at_once_and_can_be_replaced_and_withdrawn(request, model):
    translator = nmt.Translator.load(request.getfixturevalue(model))
    before = translator.translate(["one two."])
    for target in ("Erstens.", "Zweitens."):
        translator.learn("one two.", target)
        assert [(each.text, each.origin) for (each,) in translator.translate_nbest(["one  two."], 1)] == [
            (target, "memory")
        ]
    assert [translator.withdraw("one two."), translator.withdraw("one two.")] == [True, False]
    assert translator.translate(["one two."]) == before


def test_a_correction_wins_over_a_memory_and_is_there_after_a_restart(trained):
    write_pairs("memory.tsv", [("one two.", "Alt."), ("two two.", "Auch alt.")])
    translator = nmt.Translator.load(trained, memory="memory.tsv", corrections="fixes.jsonl")
    translator.learn("one two.", "Neu.")
    translator.learn("two two.", "Auch neu.")
    translator.withdraw("two two.")
    again = nmt.Translator.load(trained, memory="memory.tsv", corrections="fixes.jsonl")
    assert again.translate(["one two.", "two two."]) == ["Neu.", "Auch alt."]


def test_threads_may_learn_and_translate_at_once(trained):
    translator = nmt.Translator.load(trained, corrections="fixes.tsv")
    pairs = [(f"one two {'six ' * count}three.", f"Satz {'x' * count}.") for count in range(1, 25)]

    def learn_and_ask(pair):
        translator.learn(*pair)
        return translator.translate([pair[0], "one two five."])[0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(learn_and_ask, pairs)) == [target for _, target in pairs]
    again = nmt.Translator.load(trained, corrections="fixes.tsv")
    assert again.translate([source for source, _ in pairs]) == [target for _, target in pairs]


@pytest.mark.parametrize(
    ("source", "target", "saying"),
    [(" ", "Hund", "source is blank"), ("dog", "\n", "translation is blank"), ("a" * 50_001, "b", "over the limit")],
    ids=["no source", "no target", "too long"],
)
def test_a_pair_that_cannot_be_a_correction_is_refused(trained, source, target, saying):
    with pytest.raises(UserError, match=saying):
        nmt.Translator.load(trained).learn(source, target)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["trained", "exported"])
def test_similar_sentences_take_up_a_corrected_word_with_no_flag_until_it_is_withdrawn(request, model):
    translator = nmt.Translator.load(request.getfixturevalue(model), corrections="fixes.jsonl")
    similar, other = "one two five.", "six four five."
    before = translator.translate([similar, other])
    translator.learn("one two three.", translator.translate(["one two three."])[0].replace("zwei", "sechs zwei"))
    taught, untouched = translator.translate_nbest([similar, other], 1)
    assert [taught[0].text, untouched[0].text] == [before[0].replace("zwei", "sechs zwei"), before[1]]
    assert taught[0].log_prob == pytest.approx(translator.score([similar], [taught[0].text])[0], abs=0.05)
    restarted = nmt.Translator.load(request.getfixturevalue(model), corrections="fixes.jsonl")
    assert restarted.translate_nbest([similar], 1) == [taught]
    translator.withdraw("one two three.")
    assert translator.translate([similar, other]) == before


def test_the_command_line_uses_corrections_and_never_makes_or_replaces_their_file(cli, trained):
    arguments = "translate", "--model", trained, "--corrections", "fixes.jsonl", "one two."
    cli.refuses(*arguments, saying="fixes.jsonl")
    nmt.Translator.load(trained, corrections="fixes.jsonl").learn("one two.", "Neu.")
    assert cli(*arguments).out == "Neu.\n"
    cli.refuses(*arguments, "--output", "fixes.jsonl", saying="--corrections")


@pytest.mark.parametrize(
    ("source", "target", "voting"),
    [
        ("one two three.", "eins zwei drei.", "eins zwei drei."),
        ("one six three.", "eins zwei drei.", "eins drei."),
        ("one six three.", "eins vier drei.", "eins drei."),
        ("one two three.", "eins zwei drei 🙂.", "eins zwei drei."),
    ],
    ids=["all shared", "a counterpart", "the user's own word", "an unknown character"],
)
def test_a_correction_has_no_vote_for_a_word_that_the_new_source_lacks(trained, source, target, voting):
    translator, pair = nmt.Translator.load(trained), ("one two three.", target)
    ((datastore,),) = translator._datastores.neighbours([Segment(source, corrections=(pair,))]).datastores
    assert translator._tokenizers.target.decode(datastore.tokens) == voting


def test_a_sentence_that_is_being_typed_sees_a_new_match_and_its_withdrawal():
    corrections = GrowingIndex()
    memory, segment = TranslationMemory([corrections]), Segment("a red dog", prefix=Prefix("ein", "de"))

    def matches():
        return [match.target for match in memory.attach_match(segment).parts[0].matches]

    assert matches() == []
    corrections.add("a red cat", "eine rote Katze")
    assert matches() == ["eine rote Katze"]
    corrections.remove("a red cat")
    assert matches() == []
