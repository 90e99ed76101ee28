"""These tests take documents and lines through all the stages, round a dictionary or a network that garbles."""

import html
import re
from collections import Counter
from random import Random
from xml.etree import ElementTree

import polib
import pytest
from hypothesis import given, note
from hypothesis import strategies as st

from nmt import Translation
from nmt.documents.document import translate_document
from nmt.stages.stage import Draft
from nmt.symbols import SLOTS
from nmt.text.codes import ANCHOR
from nmt.text.files import TextFile
from nmt.text.formats import detect_format
from nmt.text.inline import parsed
from tests.documents.support import HEADER, NOTES, TIMES, xliff_1, xliff_2
from tests.stages.support import NOUNS, VERBS, corpus, pipeline_for, seen, through, word_by_word
from tests.support import write

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def pipeline(tmp_path_factory):
    return pipeline_for(tmp_path_factory.mktemp("codes"), corpus())


def document(pipeline, name, content, network=word_by_word):
    """Translates a document, and checks that no unit had to be translated in stretches."""
    calls = []

    def translate(texts):
        calls.append(texts)
        drafts = [
            (each := pipeline.enter(text)).finish([Draft(network(part.text), -1.0, ("a",)) for part in each.parts])
            for text in texts
        ]
        return [Translation(str(draft), 0, 0, [], coded=draft) for draft in drafts]

    file = TextFile(write(name, content))
    found = translate_document(file, detect_format(file), ("en", "de"), translate).content
    assert len(calls) <= 1
    return NOTES.sub(b"", found).decode()


def in_xliff(pipeline, source, network=word_by_word, attributes=""):
    found = document(
        pipeline, "a.xlf", xliff_1(f"<trans-unit{attributes}><source>{source}</source></trans-unit>"), network
    )
    ElementTree.fromstring(found)
    return re.search("<target[^>]*>(.*)</target>", found, re.S)[1]


def in_xliff_2(pipeline, source, network):
    found = document(
        pipeline, "a.xlf", xliff_2(f'<unit id="1"><segment><source>{source}</source></segment></unit>'), network
    )
    ElementTree.fromstring(found)
    return re.search("<target>(.*)</target>", found, re.S)[1]


def in_html(pipeline, source, network=word_by_word):
    return document(pipeline, "a.html", f"<p>{source}</p>", network)[3:-4]


def in_po(pipeline, source, network):
    found = document(pipeline, "a.po", f'{HEADER}msgid "{polib.escape(source)}"\nmsgstr ""\n', network)
    return polib.pofile(found)[0].msgstr.replace("\\033", "\x1b")


def in_srt(pipeline, source, network):
    number, times, text = document(pipeline, "a.srt", f"1\n{TIMES}\n{source}\n", network).splitlines()
    assert (number, times) == ("1", TIMES)
    return text


def in_line(pipeline, source, network):
    return through(pipeline, source, network).text


XLIFF_PAIRS = [
    ('<g id="{}">', "</g>"),
    ('<bx id="b{0}" rid="{0}"/>', '<ex id="e{0}" rid="{0}"/>'),
    ('<bpt id="{0}">{{{0}}}</bpt>', '<ept id="{0}">[/{0}]</ept>'),
    ('<x id="START_LINK_{}" ctype="x-a"/>', '<x id="CLOSE_LINK" ctype="x-a"/>'),
]
XLIFF_2_PAIRS = [
    ('<pc id="{}">', "</pc>"),
    ('<sc id="{}"/>', '<ec startRef="{}"/>'),
    ('<sm id="m{}" type="term"/>', '<em startRef="m{}"/>'),
]
TAGS = [("<b>", "</b>"), ('<a href="{}">', "</a>")]


@pytest.mark.parametrize(("opening", "closing"), [*XLIFF_PAIRS, *XLIFF_2_PAIRS])
def test_a_pair_of_codes_moves_with_its_words_whatever_it_holds(pipeline, opening, closing):
    opening, closing = opening.format(1), closing.format(1)
    found = in_xliff(pipeline, f"The man sees the {opening}red{closing} hat.")
    assert found == f"Der Mann sieht den Hut {opening}roter{closing}."


def test_the_items_of_angulars_list_are_translated_one_by_one(pipeline):
    item = '<x id="START_LIST_ITEM" ctype="x-li"/>{}<x id="CLOSE_LIST_ITEM" ctype="x-li"/>'
    found = in_xliff(pipeline, item.format("The dog") + item.format("The hat"), lambda text: word_by_word(text[4:]))
    assert found == item.format("Hund") + item.format("Hut")


@pytest.mark.parametrize(
    ("source", "attributes", "target"),
    [
        (
            "\n  The man sees\n  The red\n  <g id='1'>hat</g>.\n",
            "",
            "\n  Der Mann sieht Der <g id='1'>Hut</g> roter.\n",
        ),
        ("The man\nThe hat", "", "Der Mann\nDer Hut"),
        ("The man.\n  The hat.", "", "Der Mann.\n  Der Hut."),
        ("The man\n  The hat", ' xml:space="preserve"', "Der Mann\n  Der Hut"),
    ],
)
def test_xliff_may_wrap_a_sentence_unless_its_space_is_preserved(pipeline, source, attributes, target):
    assert in_xliff(pipeline, source, attributes=attributes) == target


@pytest.mark.parametrize("translate", [in_html, in_line])
@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("<b>The red hat</b> sees the man.", "<b>Der Hut roter</b> sieht den Mann."),
        ("<input>The dog sees the man.", "<input>Der Hund sieht den Mann."),
        ("<span>T</span>he dog sees the m<i>a</i>n.", "<span>D</span>er Hund sieht den <i>Mann</i>."),
        ("The d<wbr>og sees<br>the man.", "Der<wbr> Hund sieht<br>den Mann."),
        ("The dog.<sup><i>[1]</i></sup> The man.", "Der Hund.<sup><i>[1]</i></sup> Der Mann."),
        ("<i>The dog.</i><b>The man.</b>", "<i>Der Hund.</i> <b>Der Mann.</b>"),
        ("The dog<sup>1</sup> sees the man.", "Der Hund<sup>1</sup> sieht den Mann."),
        ("The man sees -<b>5</b> and 1<!-- -->5.", "Der Mann sieht -<b>5</b> und 1<!-- -->5."),
        ("The man sees 2.<b>5</b> and 10<sup>3 </sup>.", "Der Mann sieht 2,<b>5</b> und 10<sup>3</sup> ."),
        ("The man sees H<sub>2</sub>O and x<sub>i + 1</sub>.", "Der Mann sieht H<sub>2</sub>O und x<sub>i + 1</sub>."),
        (
            "The d&#111;g sees the man.&nbsp;The hat &amp; the ball.",
            "Der Hund sieht den Mann.&nbsp;Der Hut &amp; den Ball.",
        ),
        ("The man{% if a > b %} The dog{% endif %}", "Der Mann{% if a > b %} Der Hund{% endif %}"),
    ],
)
def test_words_and_values_are_read_without_their_tags(pipeline, translate, source, target):
    assert translate(pipeline, source, word_by_word).replace("&#111;", "o") == target


@pytest.mark.parametrize(
    ("source", "read", "target"),
    [
        ("The man sees the [X4X]red[X9X] hat.", "The man sees the red hat.", "Der Mann sieht den Hut [X4X]roter[X9X]."),
        ("[X0X][X3X]The man[X9X][X13X] sees [X22X].", "The man sees ⓵.", "[X0X][X3X]Der Mann[X9X][X13X] sieht [X22X]."),
        ("<input>The man sees <file>", "The man sees ⓵", "<input>Der Mann sieht <file>"),
        ("The man[X7X]sees the hat.", "The man ⓵ sees the hat.", "Der Mann[X7X]sieht den Hut."),
        (r"The m\u0061n sees\nthe tree.", "The man sees the tree.", r"Der M\u0061nn sieht\nden B\u0061um."),
        (
            f"The man sees {ANCHOR} <b>and</b> <i a='⓵'>12</i>.",
            "The man sees ⓵ and ⓶.",
            f"Der Mann sieht {ANCHOR} <b>und</b> <i a='⓵'>12</i>.",
        ),
    ],
)
def test_the_network_reads_the_words_that_touch_a_mask_or_an_escape(pipeline, source, read, target):
    assert (seen(pipeline, source), through(pipeline, source).text) == ([read], target)


SPELT_PAIRS = [
    ("[b]", "[/b]"),
    ("[url=http://a.example/{0}]", "[/URL]"),
    ("{{#em}}", "{{/em}}"),
    ("{{{{link}}}}", "{{{{/link}}}}"),
    ("<size={0}>", "</size>"),
    ("&lt;i&gt;", "&lt;/i&gt;"),
    ("[", "](http://a.example/{0})"),
    ("%{0}$s", "%9$s"),
    ("%s", "%s"),
    ("%{{start}}", "%{{end}}"),
]


@pytest.mark.parametrize("translate", [in_line, in_po])
@pytest.mark.parametrize("pair", SPELT_PAIRS)
def test_a_pair_in_any_brackets_moves_with_its_words(pipeline, translate, pair):
    opening, closing = (half.format(1) for half in pair)
    source = f"The man sees the {opening}red{closing} hat."
    assert seen(pipeline, source) == ["The man sees the red hat."]
    assert translate(pipeline, source, word_by_word) == f"Der Mann sieht den Hut {opening}roter{closing}."


@pytest.mark.parametrize(
    "text", ["[b]red", "[a]red[/b]", "`[b]red[/b]`", "%s red %s", "%dth hat%s", "%sred%s and %s", "a[1](b)", "{0}x{1}"]
)
def test_codes_that_may_stand_for_words_are_no_pair(text):
    assert not parsed(text).marks


@pytest.mark.parametrize("word", ["ho&shy;lds", r"ho\u00adlds", "hol&#8203;ds"])
def test_an_escaped_invisible_character_does_not_part_a_word(pipeline, word):
    assert through(pipeline, f"The man {word} the hat.").text == "Der Mann hält den Hut."


def test_a_statement_of_pandoc_ends_a_block(pipeline):
    assert in_html(pipeline, "$if(a)$The dog.$else$The man.$endif$") == "$if(a)$Der Hund.$else$Der Mann.$endif$"


def garbling(seed):
    """Returns a network that drops, doubles and reorders pieces, and invents slots and tags."""
    random = Random(seed)

    def network(text):
        pieces = re.findall(r"\w+|\S", word_by_word(text)) + random.choices(
            [*SLOTS[:3], "<b>", "%s"], k=random.randrange(2)
        )
        pieces = [piece for piece in pieces for _ in range(random.choice([0, 1, 1, 1, 2]))]
        return " ".join(random.sample(pieces, len(pieces)))

    return network


# Each form has its single codes, its pairs, and the way in which it writes prose. `{}` is a number of the code's own.
FORMS = {
    in_line: (['<x id="{}"/>', "<br>", "[X{}X]", "<!-- {} -->"], TAGS + SPELT_PAIRS[:1], str),
    in_html: (
        ['<img src="{}">', "<br>", "<!-- {} -->", "<code>a{}</code>", "{{{{ a > {} }}}}", "<?php f({}) ?>"],
        TAGS,
        html.escape,
    ),
    in_xliff: (
        ['<x id="{}"/>', '<ph id="{0}">%{0}$s</ph>', '<it id="{}" pos="open">\\b</it>'],
        XLIFF_PAIRS,
        html.escape,
    ),
    in_xliff_2: (['<ph id="{}"/>', '<ph id="{}" subType="xlf:lb"/>'], XLIFF_2_PAIRS, html.escape),
    in_po: (["\x1b[{}m", "%{}$s", "<br>"], TAGS, str),
    in_srt: (["{{\\fs{}}}"], [("<i>", "</i>"), ('<font color="#{}">', "</font>")], str),
}
QUANTITIES = ["{}", "-{}", "{} - 9", "{} km", "−{} °C", "{}%", "${}", "{} km/h"]
SYNTAXES = ["{{v{}}}", "${{v{}}}", "%(v{})s", ":v{}", "__v{}__", "[[v{}]]", "@@v{}@@", "$v{}$", "((v{}))", "v{}.txt"]
ITEMS = st.recursive(
    st.tuples(
        st.sampled_from(["word", "word", "word", "stop", "quantity", "placeholder", "single"]), st.integers(0, 99)
    ),
    lambda inner: st.tuples(st.just("pair"), st.integers(0, 99), st.lists(inner, max_size=4)),
    max_leaves=6,
)


@pytest.mark.parametrize("translate", FORMS)
@given(items=st.lists(ITEMS, min_size=1, max_size=6), seed=st.integers(0, 999))
def test_whatever_the_network_writes_a_document_is_valid_and_has_each_code_and_quantity_once(
    pipeline, translate, items, seed
):
    singles, pairs, escape = FORMS[translate]
    numbers, kept, halves = iter(range(101, 999)), [], []

    def written(kind, choice, inside=()):
        if kind in ("word", "stop"):
            return "hat. The" if kind == "stop" else [*NOUNS, *VERBS, "DOG"][choice % 10]
        forms, number = (
            {"quantity": QUANTITIES, "placeholder": SYNTAXES, "single": singles, "pair": pairs}[kind],
            next(numbers),
        )
        form = forms[choice % len(forms)]
        if kind != "pair":
            kept.append(form.format(number) if kind == "single" else escape(form.format(number)))
            return kept[-1]
        halves.append(pair := (form[0].format(number), form[1].format(number)))
        return pair[0] + " and ".join(written(*each) for each in inside) + pair[1]

    source = f"The {' and '.join(written(*item) for item in items)} sees."
    target = translate(pipeline, source, garbling(seed))
    note(f"{source!r} -> {target!r}")
    assert {each: target.count(each) for each in kept} == {each: source.count(each) for each in kept}
    assert not set(target) & {*SLOTS, ANCHOR}
    assert "%s" not in target
    found = re.findall("|".join(re.escape(half) for pair in [*halves, TAGS[0]] for half in pair), target)
    assert Counter(found) == Counter(half for pair in halves for half in pair)
    due = []
    for half in found:
        if half in dict(halves):
            due.append(dict(halves)[half])
        else:
            assert due.pop() == half
