"""Tests that one rule says whether a file's language tag fits, whatever the format."""

import json

import polib
import pytest

from nmt.corpus.header import find_sides
from nmt.errors import UserError
from tests.corpus.support import dated_tmx, texts, unit, xliff
from tests.documents.support import translated

PAIR = ("dog", "perro")
FITTING = [
    ("pt_BR", "pt-BR"),
    ("pt", "pt-BR"),
    ("pt_PT", "pt"),
    ("zh_TW", "zh-Hant"),
    ("zh-CHT", "zh-TW"),
    ("sr@latin", "sr-Latn"),
    ("sr_RS@latin", "sr-Latn-RS"),
    ("nb_NO", "no"),
]
MISFITTING = [
    ("zh_CN", "zh-TW"),
    ("zh-Hans", "zh-TW"),
    ("pt_PT", "pt-BR"),
    ("sr@latin", "sr-Cyrl"),
    ("sr_RS", "sr-Latn"),
    ("uz@cyrillic", "uz-Latn"),
]


def catalogue(tag, translation=PAIR[1]):
    found = polib.POFile()
    found.metadata = {"Language": tag, "Content-Type": "text/plain; charset=UTF-8"}
    found.append(polib.POEntry(msgid=PAIR[0], msgstr=translation))
    return found


CORPORA = {
    "a.tmx": lambda tag: dated_tmx(("", "", *PAIR)).replace('"de"', f'"{tag}"'),
    "a.xlf": lambda tag: xliff(unit(pair=PAIR), f'source-language="en" target-language="{tag}"'),
    "a.po": lambda tag: str(catalogue(tag)),
    "a.mo": lambda tag: catalogue(tag).to_binary(),
    "a.tsv": lambda tag: f"en\t{tag}\n{PAIR[0]}\t{PAIR[1]}\n",
    "a.jsonl": lambda tag: json.dumps({"en": PAIR[0], tag: PAIR[1]}),
}
DOCUMENTS = {
    "a.xlf": lambda tag: xliff(unit(pair=("dog", "")), f'source-language="en" target-language="{tag}"'),
    "a.po": lambda tag: str(catalogue(tag, "")),
}


@pytest.mark.parametrize(("tag", "language"), FITTING)
def test_a_tag_that_fits_does_so_in_every_format(tag, language):
    for name, content in CORPORA.items():
        assert texts(name, content(tag), ("en", language)) == [PAIR], name
    for name, content in DOCUMENTS.items():
        assert "Hund" in translated(name, content(tag), languages=("en", language))


@pytest.mark.parametrize(("tag", "language"), MISFITTING)
def test_another_script_or_region_is_refused_in_every_format(tag, language):
    for name, content in CORPORA.items():
        with pytest.raises(UserError, match=tag):
            texts(name, content(tag), ("en", language))
    for name, content in DOCUMENTS.items():
        with pytest.raises(UserError, match=tag):
            translated(name, content(tag), languages=("en", language))


def test_a_file_between_two_varieties_is_turned_the_right_way():
    content = xliff(unit(pair=("lorry", "truck")), 'source-language="en-GB" target-language="en-US"')
    assert texts("a.xlf", content, ("en-US", "en-GB")) == [("truck", "lorry")]
    assert texts("a.xlf", content, ("en-GB", "en-US")) == [("lorry", "truck")]


@pytest.mark.parametrize(
    ("labels", "language", "column"),
    [
        (["zh-CN", "zh-TW"], "zh-Hant", 2),
        (["Chinese (Simplified)", "Chinese (Traditional)"], "zh-CN", 1),
        (["Portuguese (Portugal)", "Portuguese (Brazil)"], "pt-BR", 2),
        (["Serbian (Latin)", "Serbian (Cyrillic)"], "sr-Latn", 1),
        (["Target (pt-PT)"], "pt-BR", None),
        (["pt-PT", "pt-BR"], "pt", None),
    ],
)
def test_a_header_gives_the_column_of_the_variety(labels, language, column):
    assert find_sides(["English", *labels], ("en", language)) == ((0, column) if column else None)
