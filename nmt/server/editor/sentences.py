"""Cuts a text into the editor's rows, one sentence each, and joins lines that were only wrapped."""

from itertools import pairwise
from typing import NamedTuple

import regex

from nmt.server.calls import Call
from nmt.server.editor.fields import EditorFields, read
from nmt.server.protocols import Fields
from nmt.stages.stage import Segment
from nmt.text.inline import parsed
from nmt.text.words import UNSPACED, has_words
from nmt.translator import Translator

_LINE_END = regex.compile(r"\r\n|[\r\v\f\x85\u2028\u2029]")
_WRAP = regex.compile(r"(?<!\s)\s*\n\s*+")
_UNSPACED_WRAP = regex.compile(rf"(?<=[{UNSPACED}，、])[^\S\n]*+\n\s*+(?=[{UNSPACED}])")
_HYPHENATED = regex.compile(r"(?<![\w-])(?P<start>[\w-]*\w)(?P<hyphen>[-‐\xad])\n[ \t]*+(?P<end>\w++)")
_SPACES = regex.compile(r"\s++")
# So many lines, with no sentence's end and no line that visibly goes on, are a list and were not wrapped.
_LIST_LINES, _PROSE_SIGN = 3, regex.compile(r"\p{STerm}(?![\p{Latin}\d])|[,，、\xad-]\n")


class Sentence(NamedTuple):
    """Holds a sentence, and the white space that follows it."""

    source: str
    gap: str


class _Text(EditorFields):
    q: str


def split(call: Call) -> Fields:
    """Answers with the sentences of `q`."""
    fields, translator = read(call, _Text)
    call.check_lengths(q=[fields.q])
    return {"sentences": [sentence._asdict() for sentence in sentences_of(translator, fields.q)]}


def sentences_of(translator: Translator, text: str) -> list[Sentence]:
    """Returns a text's sentences, which hold all but its white space. What the memory has whole stays whole."""
    text = _LINE_END.sub("\n", text).strip()
    if not text or _is_approved(translator, text):
        return [Sentence(text, "")] if text else []
    if text.count("\n") >= _LIST_LINES - 1 and not _PROSE_SIGN.search(text):
        return list(map(Sentence, _WRAP.split(text), [*_WRAP.findall(text), ""]))
    text = _HYPHENATED.sub(lambda word: _unbroken(translator, *word.group("start", "hyphen", "end")), text)
    sentences, line = list[Sentence](), list[Sentence]()
    for source, gap in _cut(translator, text):
        if line and not has_words(line[-1].source):  # The number of a list's item stays with its text.
            source = "".join(line.pop()) + source
        line.append(Sentence(_WRAP.sub(" ", _UNSPACED_WRAP.sub("", source)), gap))
        if "\n" in gap:
            sentences += _whole_if_approved(translator, line)
            line = []
    return sentences + _whole_if_approved(translator, line)


def _cut(translator: Translator, text: str) -> list[Sentence]:
    """Cuts between sentences. A quote, a bullet or a tag that stands there goes with one of them."""
    coded = parsed(text)
    pieces = [str(piece) for piece in coded.split(translator.sentences.ranges(coded.text))]
    if "".join(pieces) != text or len(pieces) < 3:
        return [Sentence(text, "")]
    edges, place = [0], len(pieces[0])
    for sentence, between in zip(pieces[1:-2:2], pieces[2:-1:2], strict=True):
        start = place + len(sentence)
        place = start + len(between)
        spaces = list(_SPACES.finditer(text, start, place))
        gap = next((space for space in spaces if "\n" in space[0]), spaces[-1] if spaces else None)
        edges += gap.span() if gap else (place, place)
    stretches = [text[start:end] for start, end in pairwise([*edges, len(text), len(text)])]
    return list(map(Sentence, stretches[::2], stretches[1::2]))


def _unbroken(translator: Translator, start: str, hyphen: str, end: str) -> str:
    """Joins a word that was broken at a line's end. It keeps its hyphen if its halves are words and it is none."""
    whole_word = translator.count_subwords("") + 1
    is_word = [translator.count_subwords(word) == whole_word for word in (start, end, start + end)]
    is_compound = is_word == [True, True, False] or not (start.isalpha() and end.isalpha()) or end[0].isupper()
    return start + hyphen + end if is_compound and hyphen != "\xad" else start + end


def _whole_if_approved(translator: Translator, line: list[Sentence]) -> list[Sentence]:
    whole = "".join(source + gap for source, gap in line).rstrip()
    return [Sentence(whole, line[-1].gap)] if len(line) > 1 and _is_approved(translator, whole) else line


def _is_approved(translator: Translator, text: str) -> bool:
    return bool(translator.memory and translator.memory.approved(Segment(text)))
