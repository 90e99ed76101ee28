"""Tests the translation of plain XLIFF 1.2 and 2 files."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt.corpus.formats import read_labelled
from nmt.text.files import TextFile
from tests.documents.support import copying, nested, translated, xliff_1, xliff_2
from tests.support import write

REVIEW = '<target state="needs-review-translation">'
XLIFF_1_CASES = {
    "\n <source>dog &amp; <![CDATA[<i>]]></source>\n <note>dog</note>": (
        f"\n <source>dog &amp; <![CDATA[<i>]]></source>\n {REVIEW}Hund &amp; &lt;i&gt;</target>\n <note>dog</note>"
    ),
    '<source><g id="1">red</g> dog<x id="2"/></source><target/>': (
        f'<source><g id="1">red</g> dog<x id="2"/></source>{REVIEW}Hund <g id="1">röter</g><x id="2"/></target>'
    ),
    '<source><bpt id="1">\\b</bpt>red<ept id="1">\\b0</ept> dog</source>': (
        '<source><bpt id="1">\\b</bpt>red<ept id="1">\\b0</ept> dog</source>'
        f'{REVIEW}Hund <bpt id="1">\\b</bpt>röter<ept id="1">\\b0</ept></target>'
    ),
    "<source>dog</source><target state='new'>dog</target>": f"<source>dog</source>{REVIEW}Hund</target>",
    '<source>dog runs</source><seg-source><mrk mtype="seg" mid="1">dog</mrk> <mrk mtype="seg" mid="2">runs</mrk>'
    '</seg-source><target><mrk mtype="seg" mid="1">Köter</mrk> <mrk mtype="seg" mid="2"/></target>': (
        '<source>dog runs</source><seg-source><mrk mtype="seg" mid="1">dog</mrk> <mrk mtype="seg" mid="2">runs</mrk>'
        f'</seg-source>{REVIEW}<mrk mtype="seg" mid="1">Köter</mrk> <mrk mtype="seg" mid="2">rennt</mrk></target>'
    ),
    "<source>dog</source><target>dog</target><alt-trans><source>runs</source></alt-trans>": None,
    '<source>dog</source><target state="needs-translation">Köter</target>': None,
}


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("before", "after"), XLIFF_1_CASES.items())
def test_only_the_text_changes(before, after, newline):
    before, after = (
        xliff_1(f'<trans-unit id="dog">{text}</trans-unit>').replace("\n", newline)
        for text in (before, after or before)
    )
    assert translated("a.xlf", before) == after


def test_xliff_2_is_marked_in_its_own_way():
    unit = '<unit id="1"><segment{}><source><pc id="1">dog</pc> <ph id="2"/></source>{}</segment></unit>'
    kept = '<unit id="2" translate="no"><segment><source>dog</source></segment></unit>'
    marked = ' state="translated" subState="nmt:needs-review"'
    found = translated("a.xlf", xliff_2(unit.format("", "") + kept, ""))
    assert found == xliff_2(unit.format(marked, '<target><pc id="1">Hund</pc> <ph id="2"/></target>') + kept)
    assert not any(pair.target for pair in read_labelled(TextFile(write("b.xlf", found)), ("en", "de")))


def test_only_the_texts_of_a_plural_message_are_translated():
    message = "<source>{dog, plural, =0 {One dog} other {# dogs, {dog}}}</source>"
    found = translated("a.xlf", xliff_1(f"<trans-unit>{message}</trans-unit>"))
    assert "{dog, plural, =0 {Ein Hund} other {# Hunde, {dog}}}</target>" in found


SOURCES = nested(
    [
        '<x id="1"/>',
        '<ph id="2">%s</ph>',
        '<bpt id="3">&lt;b&gt;</bpt>',
        '<ept id="3">&lt;/b&gt;</ept>',
        "<!-- dog -->",
    ],
    [('<g id="4">', "</g>"), ('<mrk mtype="term">', "</mrk>")],
)


@copying
@pytest.mark.slow
@given(sources=st.lists(SOURCES, max_size=3))
def test_a_copied_xliff_file_gains_only_targets_that_equal_their_sources(model, undo, sources):
    before = xliff_1(
        "".join(
            f'<!-- c --><trans-unit id="{n}"><source>{each}</source></trans-unit>' for n, each in enumerate(sources)
        )
    )
    found = undo(translated("a.xlf", before, model))
    assert re.sub(f"{REVIEW}.*?</target>", "", found) == before
    assert all(
        source == target
        for source, target in re.findall(f"<source>((?:(?!<source>).)*?)</source>{REVIEW}(.*?)</target>", found)
    )
