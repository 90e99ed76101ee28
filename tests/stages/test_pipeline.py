"""These tests pass whole lines through all stages, round a dictionary, so that each result is known exactly."""

from itertools import product

import pytest

from tests.stages.support import (
    corpus,
    pipeline_for,
    seen,
    through,
)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("The dog sees the man. The man holds the hat.", "Der Hund sieht den Mann. Der Mann hält den Hut."),
        ("  The dog.\tThe man.\n", "  Der Hund.\tDer Mann.\n"),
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


@pytest.mark.slow
def test_the_bare_network_sees_the_text_as_it_is(tmp_path):
    pipeline = pipeline_for(tmp_path, corpus(), {"text.protect": False})
    assert seen(pipeline, "THE <b>dog</b> sees 12 %s. Zbigniew too.") == ["THE <b>dog</b> sees 12 %s.", "Zbigniew too."]


@pytest.mark.slow
def test_a_script_without_spaces_or_case_loses_nothing(tmp_path):
    pairs = [(f"{a}看见{b}。", f"The {a} sees the {b}.") for a, b in product("狗人球树帽鸟猫马", repeat=2)]
    pipeline = pipeline_for(tmp_path, pairs, {"data.source_lang": "zh", "data.target_lang": "en"})
    assert seen(pipeline, "狗看见人。猫看见12马。看见a.txt。") == ["狗看见人。", "猫看见⓵马。", "看见⓵。"]


@pytest.mark.slow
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
