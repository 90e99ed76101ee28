"""Documents, translated by stand-ins for a model so that each result is known exactly."""

import codecs
import gzip
import html
import re
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import polib
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt import Translation, UserError
from nmt.corpus.formats import read_labelled
from nmt.documents.document import translate_document
from nmt.text.files import TextFile
from nmt.text.formats import detect_format
from tests.support import write

WORDS = {"dog": "Hund", "dogs": "Hunde", "red": "röter", "runs": "rennt", "One": "Ein"}


def by_word(text):
    """It puts `red` after its noun, each with its tags."""
    tagged = r"(?:<\w[^<>/]*>)?{}(?:</\w+>)?"
    text = re.sub(f"({tagged.format('red')}) ({tagged.format('dog')})", r"\2 \1", text)
    return re.sub(r"\w+", lambda word: WORDS.get(word[0], word[0]), text)


def without_markup(text):
    return by_word(re.sub(r"<[^<>]*>|%\w|\{\w*\}", "", text))


def translated(name, content, model=by_word, languages=("en", "de"), origin=("model", None)):
    def translate(texts):
        return [Translation(model(text), 0, 0, [], 1, [], *origin) for text in texts]

    file = TextFile(write(name, content))
    found = translate_document(file, detect_format(file), languages, translate).content
    return found if isinstance(content, bytes) else found.decode()


HEADER = 'msgid ""\nmsgstr ""\n"Language: de\\n"\n"Content-Type: text/plain; charset=UTF-8\\n"\n'
HEADER += '"Plural-Forms: nplurals=2; plural=(n != 1);\\n"\n\n'
TEMPLATE = '#, fuzzy\nmsgid ""\nmsgstr ""\n"Language: \\n"\n"Content-Type: text/plain; charset=CHARSET\\n"\n'
TEMPLATE += '"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\\n"\n\n'
PLURAL = '#, c-format\nmsgid "One dog"\nmsgid_plural "%d dogs"\nmsgstr[0] ""\nmsgstr[1] ""\n'


def xliff_1(units, attributes=""):
    head = '<?xml version="1.0"?>\n<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">'
    return f'{head}<file source-language="en"{attributes}><body>{units}</body></file></xliff>\n'


def xliff_2(units, attributes=' trgLang="de"'):
    return f'<xliff version="2.0" srcLang="en"{attributes}><file id="f">{units}</file></xliff>\n'


REVIEW = '<target state="needs-review-translation">'
TIMES = "00:00:01,000 --> 00:00:02,500"
PO_CASES = {
    'msgid "dog"\nmsgstr ""\n': '#, fuzzy\nmsgid "dog"\nmsgstr "Hund"\n',
    '# a\n#: a.c:1\n#, c-format\nmsgctxt "dog"\nmsgid ""\n" %s "\n"dog\\n"\nmsgstr ""': (
        '# a\n#: a.c:1\n#, fuzzy, c-format\nmsgctxt "dog"\nmsgid ""\n" %s "\n"dog\\n"\nmsgstr " %s Hund\\n"'
    ),
    '#| msgid "a"\nmsgid "\\"dog\\"\\n\\\\ runs"\nmsgstr ""\n': (
        '#, fuzzy\n#| msgid "a"\nmsgid "\\"dog\\"\\n\\\\ runs"\nmsgstr ""\n"\\"Hund\\"\\n"\n"\\\\ rennt"\n'
    ),
    'msgid "\\033[1m dog\\a"\nmsgstr ""\n': '#, fuzzy\nmsgid "\\033[1m dog\\a"\nmsgstr "\\033[1m Hund\\007"\n',
    '#, fuzzy\n#~ msgid "a"\n#~ msgstr ""\n\nmsgid "%s"\nmsgstr ""\n': (
        '#, fuzzy\n#~ msgid "a"\n#~ msgstr ""\n\n#, fuzzy\nmsgid "%s"\nmsgstr "%s"\n'
    ),
    'msgid "dog \\303\\251:\\t%s"\nmsgstr ""': '#, fuzzy\nmsgid "dog \\303\\251:\\t%s"\nmsgstr "Hund é:\\t%s"',
    PLURAL: '#, fuzzy, c-format\nmsgid "One dog"\nmsgid_plural "%d dogs"\nmsgstr[0] "Ein Hund"\nmsgstr[1] "%d Hunde"\n',
    'msgid "dog"\nmsgid_plural "dogs"\nmsgstr[0] "Köter"\nmsgstr[1] ""\n': (
        '#, fuzzy\nmsgid "dog"\nmsgid_plural "dogs"\nmsgstr[0] "Köter"\nmsgstr[1] "Hunde"\n'
    ),
    'msgid   "dog"\nmsgstr "Köter"\n\n#, fuzzy\nmsgid "runs"\nmsgstr "läuft"\n': None,
}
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
HTML_CASES = {
    '<p class="dog">\n  One <b>red</b>\n  dog.\n</p>': '<p class="dog">\n  Ein Hund <b>röter</b>.\n</p>',
    'One <a href="1">red</a> <a href="2">dog</a>': 'Ein <a href="2">Hund</a> <a href="1">röter</a>',
    '<a href="1">red</a> <a href="2">dog</a>': '<a href="1">röter</a> <a href="2">Hund</a>',
    "<p>dog <?php echo $dog->dog; ?> runs": "<p>Hund <?php echo $dog->dog; ?> rennt",
    "<textarea title=dog>dog</textarea>": '<textarea title="Hund">dog</textarea>',
    "<p>dog <img src=dog alt=dog TITLE='red'> runs<br/>dog": (
        "<p>Hund <img src=dog alt=\"Hund\" TITLE='röter'> rennt<br/>Hund"
    ),
    "<title>dog</title><ul><li>dog<li>runs</ul>": "<title>Hund</title><ul><li>Hund<li>rennt</ul>",
    "dog <code>dog</code> <!-- dog --> &lt;b&gt; &amp; <b>dog</b>": (
        "Hund <code>dog</code> <!-- dog --> &lt;b&gt; &amp; <b>Hund</b>"
    ),
    '<p translate="no">dog<p>dog <i translate=no title=dog>dog</i>': (
        '<p translate="no">dog<p>Hund <i translate=no title=dog>dog</i>'
    ),
    '<div translate="no"><div>dog</div>dog<p translate="yes">dog</p></div>': (
        '<div translate="no"><div>dog</div>dog<p translate="yes">Hund</p></div>'
    ),
    '<a href="x"><h1>dog</h1>runs</a> <b>dog': '<a href="x"><h1>Hund</h1>rennt</a> <b>Hund',
    '<script>a = "<p>dog</p>"</script><style>dog {}</style><pre>dog\n dog</pre><p>&copy; cat</p>': None,
}
SRT_CASES = {
    "One <i>red</i> dog": "Ein Hund <i>röter</i>",
    "One red\ndog runs": "Ein Hund\nröter rennt",
    "- One red\n- dog runs": "- Ein röter\n- Hund rennt",
    '{\\an8}<font color="#f00">dog</font>': '{\\an8}<font color="#f00">Hund</font>',
    "<i>- dog</i>\n<i>- runs</i>": "<i>- Hund</i>\n<i>- rennt</i>",
    "1984\n♪": None,
}
CASES = [
    (name, *(wrap(each) for each in (before, after or before)))
    for name, wrap, cases in [
        ("a.po", lambda entries: HEADER + entries, PO_CASES),
        ("a.xlf", lambda unit: xliff_1(f'<trans-unit id="dog">{unit}</trans-unit>'), XLIFF_1_CASES),
        ("a.html", lambda body: f"<!DOCTYPE html>\n<html><body>{body}</body></html>\n", HTML_CASES),
        ("a.srt", lambda cue: f"1\n{TIMES}\n{cue}\n\n2\n{TIMES} X1:1\n\n3\n{TIMES}\n{cue}\n", SRT_CASES),
    ]
    for before, after in cases.items()
]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("name", "before", "after"), CASES)
def test_only_the_text_changes(name, before, after, newline):
    assert translated(name, before.replace("\n", newline)) == after.replace("\n", newline)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('lang="en"', 'lang="de"'),
        ("LANG=en-US xml:lang='en'", 'LANG="de" xml:lang="de"'),
        ('lang="{{ site.lang }}"', 'lang="{{ site.lang }}"'),
        ('lang="en" translate="no"', 'lang="en" translate="no"'),
    ],
)
def test_a_page_names_its_new_language(before, after):
    rest = '<link hreflang="en"><img alt="dog"><code lang="en">x</code></html>'
    found = translated("a.html", f"<html {before}>{rest}")
    assert found.startswith(f'<html {after}><link hreflang="en">')
    assert '<code lang="en">' in found


def test_a_catalogue_of_message_keys_is_refused():
    with pytest.raises(UserError, match="message keys"):
        translated("a.pot", "".join(f'msgid "pet.{name}"\nmsgstr ""\n\n' for name in ("dog", "cat", "fish")))


def test_xliff_2_is_marked_in_its_own_way():
    unit = '<unit id="1"><segment{}><source><pc id="1">dog</pc> <ph id="2"/></source>{}</segment></unit>'
    kept = '<unit id="2" translate="no"><segment><source>dog</source></segment></unit>'
    marked = ' state="translated" subState="nmt:needs-review"'
    found = translated("a.xlf", xliff_2(unit.format("", "") + kept, ""))
    assert found == xliff_2(unit.format(marked, '<target><pc id="1">Hund</pc> <ph id="2"/></target>') + kept)
    assert not any(pair.target for pair in read_labelled(TextFile(write("b.xlf", found)), ("en", "de")))


@pytest.mark.parametrize(
    ("language", "forms"), [("de", ["Ein Hund", "%d Hunde"]), ("ru", ["%d Hunde"] * 3), ("ja", ["%d Hunde"])]
)
def test_a_template_gets_the_header_and_the_plural_forms_of_its_language(language, forms):
    catalogue = polib.pofile(translated("a.pot", TEMPLATE + PLURAL, languages=("en", language)))
    assert list(catalogue[0].msgstr_plural.values()) == forms
    assert catalogue.metadata["Plural-Forms"].startswith(f"nplurals={len(forms)};")
    assert (catalogue.metadata["Language"], catalogue.encoding) == (language, "UTF-8")


@pytest.mark.skipif(not shutil.which("msgfmt"), reason="gettext is not installed")
@pytest.mark.parametrize(
    "model", [without_markup, lambda text: f"100% {{ {text}\n", lambda text: " ".join(text.split()[::-1])]
)
def test_msgfmt_accepts_what_even_a_bad_model_writes(model):
    messages = ["%s runs %d\\n", "\\n% d dog 50%%", "dog http://%s/a %'lu"]
    entries = "".join(f'#, c-format\nmsgid "{message}"\nmsgstr ""\n\n' for message in messages)
    entries += '#, python-brace-format\nmsgid "{a} dog {{}}"\nmsgstr ""\n\n'
    write("de.po", translated("a.pot", TEMPLATE + entries + PLURAL, model))
    subprocess.run(["msgfmt", "--check-format", "--use-fuzzy", "de.po"], check=True)
    assert all(entry.fuzzy and (entry.msgstr or entry.msgstr_plural[1]) for entry in polib.pofile("de.po"))


def test_only_the_texts_of_a_plural_message_are_translated():
    message = "<source>{dog, plural, =0 {One dog} other {# dogs, {dog}}}</source>"
    found = translated("a.xlf", xliff_1(f"<trans-unit>{message}</trans-unit>"))
    assert "{dog, plural, =0 {Ein Hund} other {# Hunde, {dog}}}</target>" in found


def test_an_approved_translation_may_number_its_placeholders():
    entry = '#, c-format\nmsgid "%s dog %d"\nmsgstr ""\n'
    assert '"%2$d Hund %1$s"' in translated("a.po", HEADER + entry, lambda _: "%2$d Hund %1$s", origin=("memory", 1.0))


def test_tags_that_a_model_loses_stay_where_they_were():
    assert translated("a.html", "<p>One <b>red</b> dog, %s</p>", without_markup) == "<p>Ein <b>röter</b> Hund, %s</p>"


@pytest.mark.parametrize("origin", [("model", None), ("memory", 1.0)])
def test_a_translation_never_becomes_markup(origin):
    def found(name, content):
        return translated(
            name, content, lambda _: f"<script>\"'&x;]]>\\\n\n2\n{TIMES}\n{{\\b1}}</script>", origin=origin
        )

    page = '<p title="dog">dog <img alt=dog></p>'
    assert skeleton(found("a.html", page)) == skeleton(page)
    assert (
        len(
            list(
                ElementTree.fromstring(found("a.xlf", xliff_1("<trans-unit><source>dog</source></trans-unit>"))).iter()
            )
        )
        == 6
    )
    assert len(polib.pofile(found("a.po", HEADER + 'msgid "dog"\nmsgstr ""\n'))) == 1
    assert not re.search(r"\n.|-->|<\w|\{\\", found("a.srt", f"1\n{TIMES}\ndog\n").split("\n", 2)[2])


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("a.html", b'<meta charset="ascii"><p>red', b'<meta charset="ascii"><p>r&#246;ter'),
        ("a.html", b'<meta charset="latin1"><p>red \xe9', b'<meta charset="latin1"><p>r\xf6ter \xe9'),
        ("a.html", "<p>red".encode("utf-16"), "<p>röter".encode("utf-16")),
        ("a.srt", codecs.BOM_UTF8 + f"1\n{TIMES}\nred".encode(), codecs.BOM_UTF8 + f"1\n{TIMES}\nröter".encode()),
        (
            "a.po",
            HEADER.replace("UTF-8", "ISO-8859-1").encode() + b'msgid "red \xe9"\nmsgstr ""',
            f'{HEADER}#, fuzzy\nmsgid "red é"\nmsgstr "röter é"'.encode(),
        ),
    ],
)
def test_the_bytes_are_in_the_encoding_that_the_document_names(name, before, after):
    assert translated(name, before) == after


@pytest.mark.parametrize(
    ("name", "content", "saying"),
    [
        ("a.po", HEADER.replace("de\\n", "fr\\n"), "into fr"),
        ("a.po", HEADER + 'msgid "dog"\nmsgstr "Hu', "PO"),
        ("a.xlf", xliff_1("", ' target-language="fr"'), "into fr"),
        ("a.xlf", xliff_1("<trans-unit>"), "not well-formed"),
        ("a.xlf", '<!DOCTYPE xliff [<!ENTITY a "b">]><xliff/>', "entities"),
        ("a.srt", "dog\n", "--lines"),
        ("a.html", "<p>" + "dog " * 300_000, "1 MB"),
    ],
    ids=lambda each: each[:12],
)
def test_a_document_that_cannot_be_translated_is_refused(name, content, saying):
    with pytest.raises(UserError, match=saying):
        translated(name, content)


def skeleton(page):
    """All but the text and the attributes that people read."""
    found = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attrs: found.append(
        [tag, *(each for each in attrs if each[0] not in ("alt", "title"))]
    )
    parser.handle_endtag = parser.handle_comment = parser.handle_decl = found.append
    parser.feed(page)
    return found


TEXTS = st.lists(
    st.sampled_from([*"<>&\"'%{}\\é狗", " ", "  ", "dog", "<b>", "</b>", "%s", '<x id="1"/>', "12"]), max_size=6
).map("".join)


def nested(leaves, pairs):
    def wrapped(inner):
        return st.builds(
            lambda pair, parts: pair[0] + "".join(parts) + pair[1],
            st.sampled_from([("", ""), *pairs]),
            st.lists(inner, max_size=4),
        )

    return st.recursive(TEXTS.map(escape) | st.sampled_from(leaves), wrapped, max_leaves=12)


PAGES = nested(
    [
        "<br>",
        "\n",
        "<!-- dog -->",
        '<img alt="dog" id=1>',
        "<code>dog</code>",
        "<script>dog</script>",
        "<i>",
        "</u>",
        "<li>",
    ],
    [
        ("<b>", "</b>"),
        ('<a href="?a&amp;b" title=dog>', "</a>"),
        ('<p id="p">', "</p>"),
        ("<span translate=no>", "</span>"),
    ],
)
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
# The second changes the text without moving anything, and so has every unit written anew.
copying = pytest.mark.parametrize(
    ("model", "undo"),
    [(str, str), (lambda text: text.replace("dog", "HUND"), lambda text: text.replace("HUND", "dog"))],
)


@copying
@given(page=PAGES)
def test_a_copied_page_equals_the_original(model, undo, page):
    found = undo(translated("a.html", f"<html>{page}</html>", model))
    assert skeleton(found) == skeleton(f"<html>{page}</html>")
    assert (
        html.unescape(found).replace('"', "").split() == html.unescape(f"<html>{page}</html>").replace('"', "").split()
    )


@copying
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


@copying
@given(
    messages=st.lists(
        st.tuples(TEXTS, st.sampled_from(["", "\n", "\t"]), TEXTS).map("".join).filter(bool), max_size=4, unique=True
    )
)
def test_a_copied_catalogue_gains_only_flags_and_messages_that_equal_their_ids(model, undo, messages):
    entries = "".join(
        f'#. c\n#, c-format\nmsgctxt "x"\nmsgid "{polib.escape(each)}"\nmsgstr ""\n\n' for each in messages
    )
    found = undo(translated("a.po", HEADER + entries, model))
    assert [entry.msgstr for entry in polib.pofile(found)] == messages
    assert (
        re.sub(r'(?<=")\nmsgstr (".*"\n)+', '\nmsgstr ""\n', found.removeprefix(HEADER)).replace("fuzzy, ", "")
        == entries
    )


@copying
@given(cues=st.lists(st.lists(TEXTS.filter(str.strip), max_size=3), min_size=1, max_size=4))
def test_copied_subtitles_equal_the_original(model, undo, cues):
    before = "".join(
        f"{n}\n{TIMES}\n" + "".join(f"{line}\n" for line in lines) + "\n" for n, lines in enumerate(cues, 1)
    )
    found = undo(translated("a.srt", before, model)).replace("‹", "<")
    assert found.replace("\\", "").split() == before.replace("\\", "").split()
    assert found.count("\n\n") == before.count("\n\n")


def test_the_command_translates_a_document_with_a_real_model(cli, trained):
    write("a.html", "<p>one <b>two</b> three.</p><p>four five.</p>")
    result = cli("translate", "--model", trained, "--input", "a.html", "--output", "b.html.gz")
    assert gzip.decompress(Path("b.html.gz").read_bytes()) == "<p>eins <b>zwei</b> drei.</p><p>vier fünf.</p>".encode()
    assert "of 2 texts flagged" in result.err
    cli.refuses("translate", "--model", trained, "--input", "a.html", "--nbest", 2, saying=["document", "--nbest"])


@pytest.mark.parametrize(("name", "kind"), [("a.md", "Markdown"), ("a.vtt", "WebVTT"), ("a.tex", "LaTeX")])
def test_another_kind_of_document_is_refused_by_name_unless_lines_are_asked_for(cli, trained, name, kind):
    write(name, "four five.\n")
    cli.refuses("translate", "--model", trained, "--input", name, saying=[kind, "--lines"])
    assert cli("translate", "--model", trained, "--input", name, "--lines").out == "vier fünf.\n"
