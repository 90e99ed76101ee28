"""Makes a finished translation start with exactly what a user has typed, and keeps each span and tag in it once.

The search was held to the prefix, but the stages have since changed case, spacing and quotes, and placed the tags by
their own lights. So the start of the translation that is most like the prefix is replaced by it:

    typed          Ein  <b>roter Hu
    translation    Ein <b>roter</b> Hund rennt.
    result         Ein  <b>roter Hund</b> rennt.
"""

import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
import regex
from rapidfuzz.distance import Prefix as CommonStart

from nmt.stages.prefix import half_typed, occurrences, regroupings
from nmt.text.codes import Code, CodedText
from nmt.text.spans import find_spans

_WORD_REST = regex.compile(r"\S*?(?=[\p{Term}]*(?:\s|$))")
_KINDS = {" ": r"\s", '"': r"[\p{Quotation_Mark}`´ʼ]", ".": r"[\p{Term}…]", "-": r"[\p{Pd}−]"}
# These are the costs of a space, a sign and a letter that has no partner. The search wrote all the typed letters.
_IF_TYPED, _IF_WRITTEN = (2, 25, 100), (1, 10, 30)
_MOST_COMPARED = 1 << 26  # pairs of characters


def spliced(prefix: str, translation: CodedText, source: str, labels: Sequence[str]) -> tuple[str, bool]:
    """Returns the prefix with the rest of the translation, and whether a span or a tag had to be moved or dropped.

    `labels` are the spans that the network copied from the source.
    """
    prose, tags = "", dict[Code, int]()
    for part in translation.parts():
        if isinstance(part, Code) and part.kind != "word":
            tags[part] = len(prose)
        else:
            prose += part if isinstance(part, str) else part.shown
    typed, typed_tags, rest_of_tag = _without_tags(prefix, list(tags), str(translation).startswith(prefix), prose)
    cut = _reach(typed, prose)
    rest = prose[cut:]

    # What the prefix has passed over comes after the word that is being typed, and what it has is not written again.
    opens = any(tag.kind == "opening" and (prefix + rest_of_tag).endswith(tag.shown) for tag in typed_tags)
    word = _WORD_REST.match(rest) if opens or not typed[-1:].isspace() else None
    word_end = min([word.end() if word else 0, *(at - cut for tag, at in tags.items() if tag.boundary and at >= cut)])
    words = [mark.code.shown for mark in translation.marks if mark.code.kind == "word"]
    spans = {*labels, *words, *(span.text for span in find_spans(prose[: cut + word_end]))}
    edits = list(_span_edits(typed, prose, cut, word_end, spans, source, labels))
    places = {tag: at - cut if at >= cut else word_end for tag, at in tags.items() if tag not in typed_tags}
    is_moved = bool(edits) or any(tags[tag] < cut for tag in places)

    pieces, done = [prefix, rest_of_tag], 0
    nested = [(at, at, tag.shown) for at, tag in _nested(translation, typed_tags, places)]
    for start, end, new in sorted([*nested, *edits], key=lambda edit: edit[0]):
        pieces += rest[done:start], new
        done = max(done, end)
    return "".join([*pieces, rest[done:]]), is_moved


def _without_tags(prefix: str, tags: list[Code], is_start: bool, prose: str) -> tuple[str, list[Code], str]:
    """Returns the prefix's prose, its tags in order, and the rest of a tag that it has half of."""
    masked, found = prefix, {}
    for tag in sorted(tags, key=lambda tag: -len(tag.shown)):
        if tag.shown and (at := masked.find(tag.shown)) >= 0:
            masked, found[at] = masked[:at] + "\0" * len(tag.shown) + masked[at + len(tag.shown) :], tag
    typed, text = [found[at] for at in sorted(found)], masked.replace("\0", "")
    halves = {tag: half_typed(tag.shown, masked) for tag in tags if tag not in typed}
    if not any(halves.values()) or (is_start and prose.startswith(text)):
        return text, typed, ""
    opened = [tag.pair for tag in typed if tag.kind == "opening"]
    tag = max(halves, key=lambda tag: (halves[tag], is_start or tag.kind != "closing" or tag.pair in opened))
    return text[: -halves[tag]], [*typed, tag], tag.shown[halves[tag] :]


def _span_edits(
    typed: str, prose: str, cut: int, word_end: int, spans: set[str], source: str, labels: Sequence[str]
) -> Iterator[tuple[int, int, str]]:
    """Yields the edits of the rest that add each span that the cut has lost, and drop each that would come twice."""
    whole = typed + prose[cut:]
    result, before, source = _folded(whole), _folded(prose), _folded(source)
    for span in sorted(spans, key=lambda span: (-len(span), prose.find(span))):
        key = _folded(span)
        now, earlier, in_source = (list(occurrences(key, text)) for text in (result, before, source))
        most = max(sum(_folded(label) == key for label in labels), len(in_source))
        regrouped = [at for each in {*map(_folded, regroupings(span))} - {key} for at in occurrences(each, result)]
        for _ in range(min(most, len(earlier)) - len(now) - len(regrouped)):
            yield word_end, word_end, f"{span} " if whole[: len(typed) + word_end][-1:].isspace() else f" {span}"
        if span in labels and now[:1] < [len(typed)]:
            for start in (at - len(typed) for at in now[most:] if at >= len(typed) and whole.startswith(span, at)):
                yield start - (start > 0 and prose[cut + start - 1] == " "), start + len(span), ""
        # A shorter span is not looked for inside this one.
        result, before, source = (
            _masked(text, starts, len(key)) for text, starts in ((result, now), (before, earlier), (source, in_source))
        )


def _masked(text: str, starts: Sequence[int], size: int) -> str:
    for start in starts:
        text = text[:start] + "\0" * size + text[start + size :]
    return text


def _nested(translation: CodedText, typed: list[Code], places: dict[Code, int]) -> Iterator[tuple[int, Code]]:
    """Yields the tags that are still to come with their places. A pair that is inside another is closed before it."""
    marks = translation.marks
    closings = {marks[a].code: marks[b].code for a, b in translation.mates.items() if a < b}
    due = [closings[tag] for tag in typed if tag in closings and closings[tag] in places]
    closed, at = set[Code](), 0
    for tag, place in places.items():
        at = max(at, place)
        while tag in due and (inner := due.pop()) is not tag:
            closed.add(inner)
            yield at, inner
        if tag not in closed:
            yield at, tag
        if tag in closings and closings[tag] in places:
            due.append(closings[tag])


def _reach(typed: str, text: str) -> int:
    """Returns the length of the text's start that is nearest to the typed text, by a weighted edit distance."""
    typed, text = _folded(typed), _folded(text)
    same = CommonStart.similarity(typed, text)
    typed, text = typed[same:], text[same:]
    if not typed or not text or len(typed) * len(text) > _MOST_COMPARED:
        return same + min(len(typed), len(text))
    characters = np.array(list(map(ord, text)))
    passed = costs = np.cumsum([0, *(_IF_WRITTEN[_weight(each)] for each in text)])  # for each length of the start
    for character in typed:
        dropped = costs + _IF_TYPED[_weight(character)]
        np.minimum(dropped[1:], costs[:-1], out=dropped[1:], where=characters == ord(character))
        costs = np.minimum.accumulate(dropped - passed) + passed
    return same + int(costs.argmin())


def _weight(character: str) -> int:
    return 2 if character.isalnum() else int(character != " ")


def _folded(text: str) -> str:
    """Returns a text of the same length, without the differences that the stages make."""
    return "".join(map(_plain, text))


@lru_cache(4096)
def _plain(character: str) -> str:
    kinds = (plain for plain, pattern in _KINDS.items() if regex.match(pattern, character))
    return next(kinds, None) or unicodedata.normalize("NFKD", character)[0].upper()[0]
