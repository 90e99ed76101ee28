"""These tests check that a glossary's terms are found and get their listed translations."""

import pytest

from nmt import Sampling, Translator, UserError
from nmt.stages.glossary import Glossary
from tests.stages.support import loaded, seen, through, word_by_word
from tests.support import write


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("The dog sees the red hat.", "Der Köter sieht den Rotkäppchen."),
        ("The DOG sees the hat.", "Der KÖTER sieht den Hut."),
        ("THE DOG SEES.", "DER KÖTER SIEHT."),
        ("The <b>dog</b> sees dog.txt.", "Der <b>Köter</b> sieht dog.txt."),
        ("dog", "Köter"),
    ],
)
def test_a_listed_term_gets_its_listed_translation(folder, source, target):
    glossary = Glossary([("dog", "Wauwau"), ("red hat", "Rotkäppchen"), ("red", "rot"), ("ha", "x"), ("dog", "Köter")])
    assert through(loaded(folder, glossary=glossary), source).text == target


def inflecting(text):
    return word_by_word(text).replace("Baum", "Bäumen")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("The man sees the tree.", "Der Mann sieht den Bäumen."),
        ("THE MAN SEES THE TREE.", "DER MANN SIEHT DEN BÄUMEN."),
        ("The dog sees the tree.", "Der Köter sieht den Bäumen."),
        ("The dog sees the hat. The man sees the tree.", "Der Köter sieht den Hut. Der Mann sieht den Bäumen."),
    ],
)
def test_an_inflected_term_stays_and_only_a_missing_one_is_enforced(folder, source, target):
    pipeline = loaded(folder, glossary=Glossary([("tree", "Baum"), ("dog", "Köter")]))
    draft = through(pipeline, source, inflecting)
    assert (draft.text, "glossary" in draft.warnings) == (target, False)


@pytest.mark.slow
def test_a_fixed_term_and_a_listed_name_stay_as_listed(folder):
    pipeline = loaded(folder, glossary=Glossary([("tree", "Baum"), ("Bird", "Bird")], fixed=["Baum"]))
    assert seen(pipeline, "The Bird sees the tree.") == ["The ⓵ sees the ⓶."]
    assert through(pipeline, "The Bird sees the tree.", inflecting).text == "Der Bird sieht den Baum."


@pytest.mark.parametrize(("fixed", "is_followed"), [([], True), (["кнопка"], False)])
def test_an_approved_translation_may_inflect_a_term_that_is_not_fixed(fixed, is_followed):
    glossary = Glossary([("button", "кнопка")], fixed)
    assert glossary.is_followed("Press the button", "Нажмите кнопку") == is_followed
    assert not glossary.is_followed("Press the button", "Нажмите клавишу")


@pytest.mark.slow
def test_a_second_try_has_its_map_and_does_not_depend_on_the_batch(trained):
    translator = Translator.load(trained, glossary=write("terms.csv", "en,de\nfive,Quintett\ntwo,zwei\n"))
    lines = ["two one.", "two five one.", "one five."]
    best = [translations[0] for translations in translator.translate_nbest(lines, 1)]
    assert [each.text for each in best] == ["zwei eins.", "zwei Quintett eins.", "eins Quintett."]
    assert "Quintett" in translator.attention_maps(lines, best)[1].target_pieces
    sampling = Sampling(2.0, seed=1)
    one_by_one = [translator.translate([line], sampling=sampling)[0] for line in lines]
    assert translator.translate(lines, sampling=Sampling(2.0, seed=1)) == one_by_one


@pytest.mark.slow
def test_a_term_may_hold_a_number_or_a_code(folder):
    pipeline = loaded(folder, glossary=Glossary([("Tree 11", "Baum 11 Pro"), ("dog.js", "Hund-JS")]))
    assert through(pipeline, "The Tree 11 sees dog.js.").text == "Der Baum 11 Pro sieht Hund-JS."


@pytest.mark.slow
def test_a_glossary_needs_a_protecting_model(cli, trained, config):
    terms = write("terms.csv", "en,de\nfive,Quintett\n")
    assert cli("translate", "--model", trained, "--glossary", terms, "two five one.").out == "zwei Quintett eins.\n"
    cli("train", "--config", config, "--set", "text.protect=false")
    cli.refuses("translate", "--model", "run", "--glossary", terms, "five.", saying=["text.protect"])


def test_a_glossary_term_has_a_limit():
    assert list(Glossary([("dog " * 200, "pack")]).find("dog " * 201)) == [(0, 799, "pack")]
    with pytest.raises(UserError, match="limit of 200 words"):
        Glossary([("dog " * 20_000, "pack")])
