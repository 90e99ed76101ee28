"""These tests check that a glossary's terms are found and get their listed translations."""

import pytest

from nmt import UserError
from nmt.stages.glossary import Glossary
from tests.stages.support import loaded, through
from tests.support import write


@pytest.mark.slow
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
