"""These tests read termbases, and the marks that keep a glossary's term from being inflected."""

import pytest

from nmt import UserError
from nmt.corpus.entries import read_named
from nmt.text.files import TextFile
from tests.support import write

LAYOUTS = {
    "tig": ("martif", "termEntry", "langSet", "<tig><term>{}</term>{}</tig>"),
    "ntig": ("martif", "termEntry", "langSet", "<ntig><termGrp><term>{}</term>{}</termGrp></ntig>"),
    "2019": ("tbx", "conceptEntry", "langSec", "<termSec><term>{}</term>{}</termSec>"),
}
DEPRECATED = '<termNote type="administrativeStatus">deprecatedTerm-admn-sts</termNote>'
PREFERRED = '<min:usageStatus xmlns:min="urn:min">preferred</min:usageStatus>'
ENTRIES = [
    ("", {"fr": [("chien", "")], "de-DE": [("Töle", DEPRECATED), ("H<hi>un</hi>d", "")], "en": [("dog", "")]}),
    ("", {"en": [("hat", ""), ("cap", DEPRECATED)], "de-DE": [("Kappe", ""), ("Hut", PREFERRED)]}),
    ("", {"en": [("ball", "")], "de-DE": [("Kugel", '<termNote type="fixed">yes</termNote>')]}),
    ('<descrip type="Translation needed">No</descrip>', {"en": [("Birdy", "")]}),
    ("", {"en": [("tree", "")], "de-DE": [("Strunk", DEPRECATED)]}),
]


def termbase(root, entry, language, term):
    body = ""
    for notes, sets in ENTRIES:
        body += f"<{entry}>{notes}"
        for tag, terms in sets.items():
            body += f'<{language} xml:lang="{tag}">{"".join(term.format(*each) for each in terms)}</{language}>'
        body += f"</{entry}>\n"
    head = f'<?xml version="1.0"?>\n<!DOCTYPE {root} SYSTEM "core.dtd">\n'
    return f"{head}<{root}><text><body>{body}</body></text></{root}>"


def terms(name, content, languages=("en", "de")):
    pairs = read_named(TextFile(write(name, content)), languages)
    return [(pair.source, pair.target, pair.is_fixed) for pair in pairs if pair.target]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_source_term_gets_the_preferred_translation(layout):
    assert terms("terms.xml", termbase(*LAYOUTS[layout])) == [
        ("dog", "Hund", False),
        ("hat", "Hut", False),
        ("cap", "Hut", False),
        ("ball", "Kugel", True),
        ("Birdy", "Birdy", True),
    ]


def test_a_termbase_without_the_language_is_refused():
    with pytest.raises(UserError, match=r"no terms in ru\. It has .*fr"):
        terms("terms.tbx", termbase(*LAYOUTS["tig"]), ("en", "ru"))


def test_a_table_marks_fixed_terms_in_a_column():
    found = terms("terms.csv", "en,de,Fixed\ndog,Hund,yes\nhat,Hut,\nball,Kugel,no\ntree,Baum\nman,Mann,x\n")
    assert [source for source, _, is_fixed in found if is_fixed] == ["dog", "man"]
