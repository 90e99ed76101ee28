"""The stages round a stand-in for the network, so that each result is known exactly."""

import re
from collections import Counter
from itertools import product
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nmt
from nmt.folder.model import ModelFolder
from nmt.stages.glossary import Glossary
from nmt.stages.pipeline import Pipeline
from nmt.stages.protection.lexicon import Lexicon
from nmt.stages.protection.match_weights import with_match_weights
from nmt.stages.protection.spans import Spans
from nmt.stages.quality import Checks, Confidence
from nmt.stages.stage import Draft, Match, Segment
from nmt.symbols import SLOTS
from nmt.text.words import stem_hash
from tests.support import write_config, write_pairs

NOUNS = {"dog": "Hund", "man": "Mann", "ball": "Ball", "tree": "Baum", "hat": "Hut", "bird": "Vogel"}
VERBS = {"sees": "sieht", "holds": "hält", "finds": "findet"}
COLOURS = {"red": "roter", "blue": "blauer", "green": "grüner"}
WORDS = NOUNS | VERBS | COLOURS | {"The": "Der", "the": "den", "and": "und", "with": "mit"}


def word_by_word(text):
    """It puts a colour after its noun, so that a tag has to move."""
    text = re.sub(rf"({'|'.join(COLOURS)}) (\w+)", r"\2 \1", text)
    return re.sub("[A-Za-z]+", lambda word: WORDS.get(word[0], "Unsinn"), text)


def corpus():
    sources = [f"The {a} {verb} the {colour} {b}." for a, verb, colour, b in product(NOUNS, VERBS, COLOURS, NOUNS)]
    sources += [
        f"The {a} and the {b} with the {a} and the {b}, the {a} and the {b}, with the {a}."
        for a, b in product(NOUNS, NOUNS)
    ]
    pairs = [(source, word_by_word(source)) for source in sources]
    return pairs + [(f"The dog sees {whole}.5.", f"Der Hund sieht {whole},5.") for whole in range(1, 9)]


def pipeline_for(folder, pairs, settings=(), **options):
    config = write_config(folder)
    write_pairs(folder / "pairs.tsv", pairs)
    nmt.train(config, {"training.max_steps": 1, **dict(settings)}, device="cpu")
    return loaded(folder, **options)


def loaded(folder, **options):
    model = ModelFolder(folder / "run")
    return Pipeline(
        model, model.config(), model.directions(model.config())[0], model.tokenizers(model.config()).source, **options
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stages")
    pipeline_for(folder, corpus())
    return folder


@pytest.fixture(scope="module")
def pipeline(folder):
    return loaded(folder)


def through(pipeline, text, network=word_by_word):
    passage = pipeline.enter(text)
    return passage.finish([Draft(network(part.text), -1.0, ("piece",)) for part in passage.parts])


def seen(pipeline, text):
    return [part.text for part in pipeline.enter(text).parts]


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("The dog sees the man. The man holds the hat.", "Der Hund sieht den Mann. Der Mann hält den Hut."),
        ("  The dog.\tThe man.\n", "  Der Hund. Der Mann.\n"),
        ("The dog.\nThe man.", "Der Hund.\nDer Mann."),
        ("...", "..."),
        ("%s: {0} <br/> 12 😀", "%s: {0} <br/> 12 😀"),
        ("The man holds 1374 and 2.75.", "Der Mann hält 1374 und 2,75."),
        ("Zbigniew sees Jean-Luc O'Connell.", "Zbigniew sieht Jean-Luc O'Connell."),
        ("The man finds %2$s and a@example.org with ${X}.", "Der Mann findet %2$s und a@example.org mit ${X}."),
        ("The man sees Москва. 👍🏽", "Der Mann sieht Москва. 👍🏽"),
        ("The man sees ⓶ and ⫼.", "Der Mann sieht ⓶ und ⫼."),
        ("The man sees the <b>red</b> hat.", "Der Mann sieht den Hut <b>roter</b>."),
        ('The <a href="x">man sees <i>the dog</i></a>.', 'Der <a href="x">Mann sieht <i>den Hund</i></a>.'),
        ("<p>The dog. <b>The man.</b></p><p>The hat.</p>", "<p>Der Hund. <b>Der Mann.</b></p><p>Der Hut.</p>"),
        ("THE MAN HOLDS THE HAT WITH %s.", "DER MANN HÄLT DEN HUT MIT %s."),
        ("The Man Holds The Hat.", "Der Mann hält den Hut."),
        ("the man holds the hat", "Der Mann hält den Hut."),
        ("The man HOLDS the hat!", "Der Mann HÄLT den Hut!"),
    ],
)
def test_real_text_comes_through(pipeline, source, target):
    draft = through(pipeline, source)
    assert (draft.text, draft.warnings) == (target, ())


@pytest.mark.parametrize(
    ("written", "target"),
    [
        ("Der Mann sieht ⓵ und.", "Der Mann sieht %s und %d."),
        ("Der Mann sieht ⓵ ⓵ und ⓶ ⓷.", "Der Mann sieht %s und %d ."),
        ("Der Mann sieht ⓶ und ⓵.", "Der Mann sieht %s und %d."),
        ("Der Mann %s sieht ⓵ und ⓶.", "Der Mann sieht %s und %d."),
    ],
)
def test_a_lost_doubled_swapped_or_invented_placeholder_is_repaired_and_flagged(pipeline, written, target):
    draft = through(pipeline, "The man sees %s and %d.", lambda _: written)
    assert (draft.text, draft.warnings) == (target, ("repaired",))


def test_numbered_placeholders_may_change_places(pipeline):
    draft = through(pipeline, "{0} sees {1}.", lambda _: "⓶ sieht ⓵.")
    assert (draft.text, draft.warnings) == ("{1} sieht {0}.", ())


@pytest.mark.parametrize(
    ("written", "code"),
    [("Der Mann Mann Mann Mann.", "repeats"), ("Der Mann sieht 2.", "changed"), ("Ja.", "length")],
)
def test_what_looks_wrong_gets_a_warning(pipeline, written, code):
    assert through(
        pipeline, "The man sees the dog with the hat." if code == "length" else "The man sees.", lambda _: written
    ).warnings == (code,)


@pytest.mark.parametrize(
    ("written", "warnings"),
    [
        ("Aus <alt> wird <neu>", ()),
        ("Из <старый> в <новый>", ()),
        ("Aus <neu> wird <neu>", ("changed",)),
        ("Aus <alt> wird neu", ("changed",)),
        ("Aus <alt> wird <neu> <neu>", ("changed",)),
    ],
)
def test_words_in_angle_brackets_may_be_translated_but_not_lost_or_made_one(written, warnings):
    passage = Checks(None)(Segment("Turn <old> into <new>"))
    assert passage.finish([Draft(written, -1.0, ("piece",))]).warnings == warnings


SPANS = ["%s", "%d", "{0}", "{name}", "https://example.org/a", "notes.txt", "4711", "😀", "Xiomara", '<x id="7"/>']
marked_up = st.recursive(
    st.sampled_from([*NOUNS, *VERBS, *SPANS, "hat. The"]),
    lambda inner: (
        st.lists(inner, min_size=2, max_size=4).map(" ".join)
        | st.tuples(st.sampled_from("biu"), inner).map(lambda each: f"<{each[0]}>{each[1]}</{each[0]}>")
    ),
    max_leaves=14,
)


@given(marked_up, st.lists(st.sampled_from([*WORDS.values(), *SLOTS[:4], ".", "<b>", "%s"]), min_size=1, max_size=9))
def test_whatever_the_network_writes_each_span_comes_once_and_tags_nest(pipeline, text, written):
    source = f"The {text}."
    target = through(pipeline, source, lambda _: " ".join(written)).text
    strings = [*SPANS, *(f"<{slash}{name}>" for name in "biu" for slash in ("", "/"))]
    assert {each: target.count(each) for each in strings} == {each: source.count(each) for each in strings}
    assert re.findall("%[sd]", target) == re.findall("%[sd]", source)
    mine, theirs = (ElementTree.fromstring(f"<root>{each}</root>") for each in (source, target))
    assert Counter(each.tag for each in mine.iter()) == Counter(each.tag for each in theirs.iter())
    assert not set(target) & set(SLOTS)


def test_more_spans_than_slots_keep_their_order(pipeline):
    numbers = " and ".join(map(str, range(100, 120)))
    assert re.findall(r"\d+", through(pipeline, f"The man sees {numbers}.").text) == re.findall(r"\d+", numbers)


@pytest.mark.parametrize(("split", "parts"), [("always", 2), ("long", 1), ("never", 1)])
def test_split_says_when_a_line_is_cut(folder, split, parts):
    pipeline = loaded(folder, split=split)
    assert len(seen(pipeline, "The dog. The man.")) == parts
    assert len(seen(pipeline, "The dog sees the man. " * 20)) == (1 if split == "never" else 20)


def test_a_sentence_longer_than_any_in_training_is_cut_and_flagged(pipeline):
    draft = through(pipeline, "The man " + "and the dog with the hat, " * 9 + "sees.")
    assert (draft.text.count("Hund"), draft.warnings) == (9, ("cut",))


def test_a_model_trained_on_paragraphs_gets_paragraphs(tmp_path):
    pipeline = pipeline_for(tmp_path, [(f"{source} {source}", f"{target} {target}") for source, target in corpus()])
    assert seen(pipeline, "The dog. The man.") == ["The dog. The man."]


def test_the_bare_network_sees_the_text_as_it_is(tmp_path):
    pipeline = pipeline_for(tmp_path, corpus(), {"text.protect": False})
    assert seen(pipeline, "THE <b>dog</b> sees 12 %s. Zbigniew too.") == ["THE <b>dog</b> sees 12 %s.", "Zbigniew too."]


@pytest.mark.parametrize(("spelt", "is_copied"), [(str, True), (lambda word: word[::-1].lower() + "о", False)])
def test_the_corpus_shows_whether_a_rare_capitalised_word_is_copied(tmp_path, spelt, is_copied):
    rare = ["".join(letters).title() for letters in product("bdk", "aeo", "lmn", "ais", "rt")]
    pairs = [(f"The man sees {word}.", f"Der Mann sieht {spelt(word)}.") for word in rare]
    assert seen(pipeline_for(tmp_path, corpus() + pairs), "The man sees Dabel.") == [
        "The man sees ⓵." if is_copied else "The man sees Dabel."
    ]


def test_a_script_without_spaces_or_case_loses_nothing(tmp_path):
    pairs = [(f"{a}看见{b}。", f"The {a} sees the {b}.") for a, b in product("狗人球树帽鸟猫马", repeat=2)]
    pipeline = pipeline_for(tmp_path, pairs, {"data.source_lang": "zh", "data.target_lang": "en"})
    assert seen(pipeline, "狗看见人。猫看见12马。看见a.txt。") == ["狗看见人。", "猫看见⓵马。", "看见⓵。"]


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("The dog sees the red hat.", "Der Köter sieht den Rotkäppchen."),
        ("The DOG sees the hat.", "Der Köter sieht den Hut."),
        ("THE DOG SEES.", "DER KÖTER SIEHT."),
        ("The <b>dog</b> sees dog.txt.", "Der <b>Köter</b> sieht dog.txt."),
        ("dog", "Köter"),
    ],
)
def test_a_listed_term_gets_its_listed_translation(folder, source, target):
    glossary = Glossary([("dog", "Wauwau"), ("red hat", "Rotkäppchen"), ("red", "rot"), ("ha", "x"), ("dog", "Köter")])
    assert through(loaded(folder, glossary=glossary), source).text == target


def test_a_translation_that_lacks_words_or_has_wrong_ones_gets_less_confidence(pipeline):
    networks = word_by_word, lambda _: "Der Mann hält den Hut roter.", lambda _: "Der Hund."
    right, *others = (through(pipeline, "The dog sees the red hat.", each).confidence for each in networks)
    assert 0 < min(others) <= max(others) < right <= 1


def test_a_draft_that_keeps_to_its_match_where_the_source_differs_is_flagged():
    segment = Segment("The dog sees the red hat.", (Match("The dog sees the hat.", "Der Hund sieht den Hut.", 0.8),))
    lexicon = Lexicon(np.array([stem_hash("red") << 32 | stem_hash("roter")], np.uint64), np.array([0.5]))
    rate = Confidence(lexicon, True, 1.0)(segment).finish
    drafts = [Draft(text, -1.0, ("piece",)) for text in ("Der Hund sieht den Hut.", "Der Hund sieht den Hut roter.")]
    assert [rate([draft]).warnings for draft in drafts] == [("omitted",), ()]


def test_a_match_is_trusted_only_for_the_words_that_the_text_has(pipeline):
    match = Match("The man sees the hat.", "Der Mann sieht den Hut.", 0.8)
    match_weights = with_match_weights(
        match, "The dog sees the hat.", pipeline.span_finder.statistics.lexicon
    ).match_weights
    assert (
        0 == match_weights[match.target.index("Mann")] < match_weights[match.target.index("sieht")] < match_weights[-2]
    )


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("The dog sees version 2.10 with Python 3.11.", "Der Hund sieht version 2.10 mit Python 3.11."),
        ("The dog sees\nThe man holds\n\nThe bird… The hat.", "Der Hund sieht\nDer Mann hält\n\nDer Vogel… Der Hut."),
        ("The dog sees $5k, 20°C and 5 km.", "Der Hund sieht $5k, 20°C und 5 km."),
        ("The dog sees Dabel F. Green.", "Der Hund sieht Dabel F. Green."),
        ("Dabel Green sees Mabel Red.", "Dabel Green sieht Mabel Red."),
        (r"The dog sees C:\Program Files\a.txt and \\a\b :)", r"Der Hund sieht C:\Program Files\a.txt und \\a\b :)"),
        ('- "The dog sees the **red** hat."', '- "Der Hund sieht den Hut **roter**."'),
        ("The &dog", "&Der Hund"),
        ("THE DOG SEES THE 5 km.", "DER HUND SIEHT DEN 5 km."),
    ],
)
def test_what_people_type_round_their_words_comes_through(pipeline, source, target):
    assert through(pipeline, source).text == target


def test_a_term_may_hold_a_number_or_a_code(folder):
    pipeline = loaded(folder, glossary=Glossary([("Tree 11", "Baum 11 Pro"), ("dog.js", "Hund-JS")]))
    assert through(pipeline, "The Tree 11 sees dog.js.").text == "Der Baum 11 Pro sieht Hund-JS."


def test_a_match_with_the_same_words_takes_the_spans_by_their_places(pipeline):
    spans = Spans(pipeline.span_finder)(Segment("The {b} sees {a}", (Match("The {a} sees {b}", "{b} sieht {a}", 0.9),)))
    assert spans.finish([]).text == "{a} sieht {b}"


def test_a_draft_that_keeps_a_word_of_its_match_alone_is_flagged():
    lexicon = Lexicon(np.array([stem_hash("not") << 32 | stem_hash("nicht")], np.uint64), np.array([0.5]))
    passage = Confidence(lexicon, True, 1.0)(Segment("could open", (Match("could not open", "konnte nicht", 0.8),)))
    assert passage.finish([Draft("konnte nicht", -1.0, ("piece",))]).warnings == ("leftover",)
