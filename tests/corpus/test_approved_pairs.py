"""Tests which pairs of a translator's files count as approved, and what text they have."""

import json

import pytest

from nmt.corpus.approval import without_outdated
from nmt.corpus.entries import read_named
from nmt.corpus.formats import read_side
from nmt.errors import UserError
from nmt.text.files import TextFile
from tests.corpus.support import PAIR, dated_tmx, marks, read, texts, trados, unit, xliff
from tests.support import write


def version_2(state):
    return f"<unit><segment {state}><source>{PAIR[0]}</source><target>{PAIR[1]}</target></segment></unit>"


APPROVED = [
    unit(),
    unit('approved="yes"', 'state-qualifier="mt-suggestion"'),
    unit(state='state="translated" state-qualifier="exact-match"'),
    unit(state='state="signed-off" state-qualifier="leveraged-mt"'),
    unit('mq:status="ManuallyConfirmed" mq:locked="locked"'),
    unit('mq:status="Proofread"', 'state="needs-review-translation"'),
    unit('m:confirmed="2"'),
    unit('m:status="of-another-tool"'),
    *(
        trados((*PAIR, f'conf="{each}" origin="mt"'))
        for each in ("Translated", "ApprovedTranslation", "ApprovedSignOff")
    ),
    trados((*PAIR, 'conf="Translated"')).replace("sdl:", "ns1:"),
    *map(version_2, ("", 'state="translated"', 'state="final"')),
]
UNAPPROVED = [
    unit('approved="no"', 'state="translated"'),
    *(unit(state=f'state="{each}"') for each in ("new", "needs-l10n", "needs-review-translation", "x-rejected")),
    *(unit(state=f'state-qualifier="{each}"') for each in ("mt-suggestion", "fuzzy-match", "rejected-grammar")),
    unit(state='state="translated" state-qualifier="leveraged-mt"'),
    *(unit(f'mq:status="{each}"') for each in ("NotStarted", "PreTranslated", "PartiallyEdited", "Rejected")),
    unit('m:confirmed="0"'),
    *(unit(state=f'state="x-{each}"') for each in ("machine-translated", "PreTranslated", "fuzzy", "mt")),
    version_2('state="translated" subState="tool:mt"'),
    *(trados((*PAIR, each)) for each in ('conf="Draft"', 'conf="RejectedSignOff"', 'origin="source"')),
    trados((*PAIR, 'conf="Draft"')).replace('mid="1"', 'mid="1_x0020_a"').replace(' id="1"', ' id="1 a"'),
    version_2('state="initial"'),
]


@pytest.mark.parametrize("units", APPROVED)
def test_a_confirmed_segment_or_one_with_no_state_is_read(units):
    assert texts("a.xlf", xliff(units)) == [PAIR]


@pytest.mark.parametrize("units", UNAPPROVED)
def test_an_unconfirmed_segment_is_in_no_corpus_memory_or_side(units):
    assert not texts("a.xlf", xliff(units))
    file = TextFile(write("b.xlf", xliff(units)))
    with pytest.raises(UserError, match="none that is approved"):
        next(read_named(file, ("de", "en")))
    assert not list(read_side(file, 1, ("", "de")))


def test_each_segment_of_a_unit_has_its_own_status():
    units = trados(("One.", "Zwei.", 'conf="Draft"'), ("Two.", "Zwei.", 'conf="Translated"'))
    assert texts("a.sdlxliff", xliff(units)) == [("Two.", "Zwei.")]


@pytest.mark.parametrize(
    ("deleted", "added"),
    [
        ('mtype="x-sdl-deleted"', 'mtype="x-sdl-added"'),
        ('mtype="x-sdl-feedback-deleted"', 'mtype="x-sdl-feedback-added"'),
        ('mtype="x-mq-tc" mq:tctype="del"', 'mtype="x-mq-tc" mq:tctype="ins"'),
    ],
)
def test_tracked_changes_are_read_as_accepted(deleted, added):
    target = f'Die Tür ist <mrk {deleted}><g id="1">zu</g><ph id="2">%s</ph></mrk><mrk {added}>offen</mrk>.'
    assert texts("a.xlf", xliff(trados((PAIR[0], target, 'conf="Translated"')))) == [PAIR]
    assert texts("a.tmx", dated_tmx(("", "", PAIR[0], target))) == [PAIR]


@pytest.mark.parametrize(
    "rest",
    [
        "<mq:insertedmatch><source>No</source><target>Nein</target></mq:insertedmatch>",
        '<mq:versions><trans-unit approved="no"><source>No</source><target>Nein</target></trans-unit></mq:versions>',
        '<m:target state="new">Nein</m:target>',
    ],
)
def test_only_the_units_own_source_and_target_are_read(rest):
    assert texts("a.xlf", xliff(unit(rest=rest) * 2)) == [PAIR] * 2


def test_a_target_with_codes_and_no_words_is_untranslated():
    for codes in ('<g id="1"></g>', '<x id="1"/>.', '<ph id="1">%s</ph>'):
        assert texts("a.xlf", xliff(unit(pair=(f"Open{codes}", codes))))[0][1] == ""
        assert texts("a.tmx", dated_tmx(("", "", f"Open{codes}", codes)))[0][1] == ""
    kept = [('<g id="1">One</g>', '<g id="1">1</g>'), ("and", "+"), ('<x id="1"/>:', '<x id="1"/> :')]
    assert texts("a.xlf", xliff("".join(unit(pair=pair) for pair in kept))) == kept


def test_a_segment_ends_with_its_mark():
    sources, targets = marks("One.", '<mrk mtype="term">Two</mrk> more.'), marks("Eins.", "Noch zwei.")
    units = unit(pair=("", f'<g id="1">{targets}</g>'), rest=f'<seg-source><g id="1">{sources}</g></seg-source>')
    assert texts("a.xlf", xliff(units)) == [("One.", "Eins."), ("Two more.", "Noch zwei.")]


@pytest.mark.parametrize("key", ["menu.{}", "MENU_{}", "menu:{}", "menu{}"])
def test_message_keys_are_not_trained_on_as_a_language(key):
    pairs = [(key.format(name), text) for name, text in (("Open", "Öffnen"), ("Save", "Sichern"), ("Quit", "Ende"))]
    pairs.append(("cancel", "Abbrechen"))
    for name, content, languages in (
        ("a.xlf", xliff("".join(unit(pair=pair) for pair in pairs)), ("en", "de")),
        ("a.xlf", xliff("".join(unit(pair=pair) for pair in pairs)), ("de", "en")),
        ("a.po", "".join('msgid "{}"\nmsgstr "{}"\n\n'.format(*pair) for pair in pairs), ("en", "de")),
    ):
        with pytest.raises(UserError, match=f"{name} has message keys"):
            read(name, content, languages)


def test_names_and_a_few_identifiers_are_no_message_keys():
    names = [(name, name) for name in ("Node.js", "iPhone", "README.md")]
    few = [(f"user_{n}", f"Nutzer {n}") for n in range(3)] + [PAIR] * 3
    for pairs in (names, few):
        assert texts("a.xlf", xliff("".join(unit(pair=pair) for pair in pairs))) == pairs


NEWER, OLDER = 'changedate="20240301T080000Z"', 'changedate="20190612T170000Z"'


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    ("newer", "older"),
    [((NEWER, ""), (OLDER, "")), (("", NEWER), ("", OLDER)), ((NEWER.replace("change", "creation"), ""), (OLDER, ""))],
)
def test_the_newer_of_two_units_comes_last_in_a_memory(newer, older, step):
    pairs = read("a.tmx", dated_tmx(*[(*newer, "Save", "Speichern"), (*older, "Save", "Sichern")][::step]))
    assert len(pairs) == 2
    assert list(without_outdated(pairs))[-1].target == "Speichern"


def test_tmx_codes_are_linked_by_x():
    code = '<bpt i="{0}" x="{1}"/>{2}<ept i="{0}"/>'.format
    source, target = f"{code(1, 1, 'wine')} {code(2, 2, 'list')}", f"{code(1, 2, 'Liste')} {code(2, 1, 'Wein')}"
    assert texts("a.tmx", dated_tmx(("", "", source, target))) == [
        ('<g id="1">wine</g> <g id="2">list</g>', '<g id="2">Liste</g> <g id="1">Wein</g>')
    ]


def test_inspect_counts_what_is_left_out_and_holds_none_of_it_out(cli):
    write("a.xlf", xliff(unit() + unit('approved="no"') * 2 + unit('mq:status="NotStarted"', pair=("Shut.", ""))))
    config = write(
        "a.yaml", "output_dir: run\ndata: {source_lang: en, target_lang: de, train: a.xlf, valid: a.xlf, test: a.xlf}"
    )
    report = json.loads(cli("inspect", "--config", config, "--json").out)
    assert report["train"]["dropped"] == {"unapproved": 2, "empty": 1}
    assert report["valid"]["examples"] == [list(PAIR)]
