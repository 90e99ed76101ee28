"""Builds documents, and translates them with fake models so that each result is known exactly."""

import re
from dataclasses import replace
from html.parser import HTMLParser
from xml.sax.saxutils import escape

import pytest
from hypothesis import strategies as st

from nmt import Translation
from nmt.documents.document import translate_document
from nmt.text.files import TextFile
from nmt.text.formats import detect_format
from tests.support import write

WORDS = {"dog": "Hund", "dogs": "Hunde", "red": "röter", "runs": "rennt", "One": "Ein"}


HEADER = 'msgid ""\nmsgstr ""\n"Language: de\\n"\n"Content-Type: text/plain; charset=UTF-8\\n"\n'
HEADER += '"Plural-Forms: nplurals=2; plural=(n != 1);\\n"\n\n'
NOTES = re.compile(
    rb'# nmt: [^\r\n]*(\r\n|\r|\n)|<notes>(<note category="nmt"[^<]*</note>)+</notes>'
    rb'|(?<=>)\s*<note from="nmt"[^<]*</note>'
)
TIMES = "00:00:01,000 --> 00:00:02,500"


def by_word(text):
    """Translates word by word, and puts `red` after its noun, each with its tags."""
    tagged = r"(?:<\w[^<>/]*>)?{}(?:</\w+>)?"
    text = re.sub(f"({tagged.format('red')}) ({tagged.format('dog')})", r"\2 \1", text)
    return re.sub(r"\w+", lambda word: WORDS.get(word[0], word[0]), text)


def without_markup(text):
    """Translates as a bad model does, which loses all tags and placeholders."""
    return by_word(re.sub(r"<[^<>]*>|%\w|\{\w*\}", "", text))


def annotated(name, content, model=by_word, languages=("en", "de"), origin=("model", None), **options):
    """Writes a document and returns its translation as bytes. The model gives a text, or a whole `Translation`."""

    def translate(texts):
        found = (model(str(text)) for text in texts)
        found = [
            each if isinstance(each, Translation) else Translation(each, 0, 0, [], 1, [], *origin) for each in found
        ]
        return [replace(each, coded=text.read(each.text)) for text, each in zip(texts, found, strict=True)]

    file = TextFile(write(name, content))
    return translate_document(file, detect_format(file), languages, translate, **options).content


def translated(name, content, *arguments, **options):
    """Returns a document's translation without the notes for its reviewer, as bytes if it was given as bytes."""
    found = NOTES.sub(b"", annotated(name, content, *arguments, **options))
    return found if isinstance(content, bytes) else found.decode()


def xliff_1(units, attributes=""):
    """Returns an XLIFF 1.2 file of these units."""
    head = '<?xml version="1.0"?>\n<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">'
    return f'{head}<file source-language="en"{attributes}><body>{units}</body></file></xliff>\n'


def xliff_2(units, attributes=' trgLang="de"'):
    """Returns an XLIFF 2 file of these units."""
    return f'<xliff version="2.0" srcLang="en"{attributes}><file id="f">{units}</file></xliff>\n'


def skeleton(page):
    """Returns all of a page but its text and the attributes that people read."""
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
    """Returns a strategy for markup made of texts and these leaves, nested in these pairs of tags."""

    def wrapped(inner):
        return st.builds(
            lambda pair, parts: pair[0] + "".join(parts) + pair[1],
            st.sampled_from([("", ""), *pairs]),
            st.lists(inner, max_size=4),
        )

    return st.recursive(TEXTS.map(escape) | st.sampled_from(leaves), wrapped, max_leaves=12)


# The second changes the text without moving anything, and so has every unit written anew.
copying = pytest.mark.parametrize(
    ("model", "undo"),
    [(str, str), (lambda text: text.replace("dog", "HUND"), lambda text: text.replace("HUND", "dog"))],
)
