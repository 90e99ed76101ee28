"""Tests patterns in a corpus entry, and a system's catalogues as background."""

from pathlib import Path

import pytest

from nmt.config.schema import DataConfig
from nmt.corpus.entries import fingerprint, read_entry
from nmt.errors import UserError
from tests.corpus.support import PAIRS, TSV, catalogue, entry_texts

GOOD = {("Quit", "Beenden"), ("Size", "Größe"), ("Next", "Weiter"), ("Try", "Versuchen")}


def put(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


def compiled(pairs, language="de", charset="UTF-8"):
    found = catalogue(pairs, language)
    found.metadata["Content-Type"], found.encoding = f"text/plain; charset={charset}", charset
    return found.to_binary()


def background(entry, languages=("en", "de")):
    data = DataConfig(source_lang=languages[0], target_lang=languages[1], train="own.tsv", background=entry)
    fingerprint(data.background, data)
    return {pair[:2] for reading in read_entry(data.background[0], data) for pair in reading.pairs}


@pytest.fixture
def system():
    german = {
        "editor.mo": compiled([("Quit", "Beenden")]),
        "old.mo": compiled([("Size", "Größe")], charset="ISO-8859-1"),
        "tools-dev.mo": compiled([("Next", "Weiter")], language=""),
        "disk_test.mo": compiled([("Try", "Versuchen"), ("Quit", "Beenden")]),
        "iso_639-3.mo": compiled([("Abkhazian", "Abchasisch")]),
        "untranslated.mo": compiled([]),
        "empty.mo": b"",
        "cut.mo": compiled(PAIRS)[:-20],
        "keys.mo": compiled([("menu.open", "Öffnen"), ("menu.save", "Sichern"), ("menu.quit", "Schluss")]),
    }
    for name, content in german.items():
        put(f"locale/de/LC_MESSAGES/{name}", content)
    put("locale/de_CH/LC_MESSAGES/old.mo", compiled([("Size", "Grösse")], language="de_CH"))
    put("locale/fr/LC_MESSAGES/player.mo", compiled([("Play", "Lire")], language=""))
    put("locale/en_GB/LC_MESSAGES/paint.mo", compiled([("Color", "Colour")], language=""))
    put("locale/locale.alias", "deutsch\tde_DE\n")


@pytest.mark.parametrize(
    "entry", ["locale/de/LC_MESSAGES/*.mo", "locale/de", "locale", "locale/*/LC_MESSAGES", "locale/**/*.mo"]
)
def test_odd_catalogues_are_left_out_of_the_background(system, entry, caplog):
    assert background(entry) == GOOD
    warned = [record.message for record in caplog.records if record.levelname == "WARNING"]
    assert [Path(message.split()[0]).name for message in warned] == ["cut.mo", "keys.mo"]
    assert background(entry, ("de", "en")) == {pair[::-1] for pair in GOOD}


def test_a_locale_tree_serves_an_entrys_own_languages_or_says_that_it_cannot(system):
    assert background({"path": "locale", "target_lang": "fr"}) == {("Play", "Lire")}
    with pytest.raises(UserError, match="no catalogue for en and fi"):
        background("locale", ("en", "fi"))


def test_a_catalogue_that_is_named_alone_or_is_the_users_own_is_never_passed_over(system):
    assert background("locale/de/LC_MESSAGES/iso_639-3.mo") == {("Abkhazian", "Abchasisch")}
    with pytest.raises(UserError, match="not a valid MO file"):
        background("locale/de/LC_MESSAGES/cut.mo")
    with pytest.raises(UserError, match="not a valid MO file"):
        entry_texts("locale/de/LC_MESSAGES/[co]*.mo")


def test_a_pattern_reads_what_it_matches_unless_a_file_has_that_name():
    put("a1.tsv", TSV), put("b/a2.tsv", "Yes\tJa\n"), put("a[1].tsv", "No\tNein\n")
    put("news.en", "Rain\n"), put("news.de", "Regen\n")
    assert entry_texts("**/a?.tsv") == [*PAIRS, ("Yes", "Ja")]
    assert entry_texts("a[1].tsv") == [("No", "Nein")]
    assert entry_texts(str(Path("news.*").absolute())) == [("Rain", "Regen")]
    with pytest.raises(UserError, match=r"c/\*\.mo does not exist, and matches no file"):
        entry_texts("c/*.mo")
