"""Tests TMX memories: inline codes, language tags, encodings and entities."""

import pytest

from nmt.errors import UserError
from tests.corpus.support import PAIRS, UNITS, read, texts, tmx


def test_tmx_inline_codes_stay_as_tags_and_placeholders():
    coded = 'Press <bpt i="1">&lt;b&gt;</bpt><hi>Save</hi><ept i="1">&lt;/b&gt;</ept>'
    coded += '<ph>{1}</ph> &amp; go<ph x="2">\\par</ph>'
    assert texts("a.tmx", tmx([{"en": coded, "de": "Los"}])) == [('Press <b>Save</b>{1} & go<x id="2"/>', "Los")]


def test_a_tmx_files_own_declaration_beats_the_encoding_option():
    assert texts("a.tmx", tmx(UNITS).replace('"1.0"', '"1.0" encoding="UTF-8"'), encoding="cp1252") == PAIRS


@pytest.mark.parametrize(
    ("languages", "pair"),
    [
        (("en", "zh-Hans"), ("US", "Hans")),
        (("en", "zh-TW"), ("US", "Hant")),
        (("en-US", "no"), ("US", "nb")),
        (("zh-Hant", "zh"), ("Hant", "Hans")),
    ],
)
def test_a_tmx_tag_never_matches_across_scripts(caplog, languages, pair):
    unit = {"en-US": "US", "zh-Hant-TW": "Hant", "zh-Hans-CN": "Hans", "nb-NO": "nb"}
    assert texts("a.tmx", tmx([unit]), languages) == [pair]
    assert all(tag in caplog.text for tag, text in unit.items() if text in pair)


def test_a_tmx_tag_never_serves_both_sides():
    with pytest.raises(UserError, match="en-GB"):
        texts("a.tmx", tmx([{"en-US": "color"}]), ("en", "en-GB"))


def test_a_tmx_is_read_as_tools_write_it():
    coded = 'First<ph type="lb">&lt;br/&gt;</ph>second&#x1E;<ph>%d</ph>'
    content = tmx([{"en": coded, "de": "Männer"}]).replace('"1.0"?>', "'1.0' encoding = 'ISO-8859-1'?>")
    assert texts("a.tmx", content.encode("latin-1")) == [("First<br/>second %d", "Männer")]


@pytest.mark.parametrize(
    ("name", "content", "keys", "message"),
    [
        ("a.tmx", tmx([{"en": "&x;", "de": "b"}], '<!DOCTYPE tmx [<!ENTITY x "boom">]>'), {}, "entities"),
        ("a.tmx", tmx([{"en": "&x;", "de": "b"}], '<!DOCTYPE tmx [<!ENTITY x SYSTEM "a.tmx">]>'), {}, "entities"),
        ("a.tmx", tmx([{"en": "&x;", "de": "b"}]), {}, "&x; is never expanded"),
        ("a.tmx", tmx([{"en": "a", "es": "b"}]), {}, "target_lang: de.*en, es"),
        ("a.tmx", tmx(UNITS)[:-30], {}, "line 6: not well-formed"),
        ("a.tmx", tmx(UNITS), {"columns": [2, 1]}, "`columns` does not apply"),
    ],
)
def test_a_faulty_memory_is_refused_with_its_cause(name, content, keys, message):
    with pytest.raises(UserError, match=message):
        read(name, content, **keys)
