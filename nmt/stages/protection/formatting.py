"""Hides case and inline formatting from the network, and gives them back to the translation."""

from collections.abc import Container, Sequence
from dataclasses import replace

import regex

from nmt.stages.glossary import Glossary
from nmt.stages.protection.statistics import CorpusStatistics, case_key
from nmt.stages.stage import Draft, Passage, Segment, changed
from nmt.text.phrases import Phrases
from nmt.text.spans import Span, find_spans, replace_spans
from nmt.text.words import WORD, has_words

_MAY_HAVE_ONE = regex.compile(r"^[^\w<]|[*_~&]")
_BULLET = regex.compile(r"(?:(?:[-–—*•>]|#{1,6}) )*")
_WRAPPED = regex.compile(r'"[^"]+"|“[^“”]+”|„[^„“]+“|«[^«»]+»|\([^()]+\)|\[[^][]+\]')
_EMPHASIS = regex.compile(r"(?<![\w*~])(\*{1,3}|__?|~~)(?=\p{L})([^*_~]{1,500}?)(?<=\S)\1(?![\w*~])")
_ACCESS_KEY = regex.compile(r"&(?=\p{L})(?!\w+[;=])(?!(?<=\p{Lu}&)\p{Lu})|(?<![\w%])_(?=\p{Lu}\p{Ll}+\b)")
_MARK_TAG = regex.compile(r"</?(nmt-mark\d+)>")
_LONGEST_LABEL = 8  # words


def keep_inline_formatting(segment: Segment) -> Passage | None:
    if not _MAY_HAVE_ONE.search(segment.text):
        return None
    before, text, after = _unwrapped(segment.text)
    marks: dict[str, str] = {}  # by the name of the tag that stands for each

    def as_tags(found: regex.Match[str]) -> str:  # which then find their words as any tags do
        marks[name := f"nmt-mark{len(marks) + 1}"] = found[1]
        return f"<{name}>{found[2]}</{name}>"

    text = _EMPHASIS.sub(as_tags, text)
    key = _access_key(text)
    text = text[: key.start()] + text[key.end() :] if key else text
    if text == segment.text or not has_words(text):
        return None

    def finish(draft: Draft) -> Draft:
        done = _with_access_key(draft.text, key[0], key.string[key.end()]) if key else draft.text
        done = _MARK_TAG.sub(lambda tag: marks.get(tag[1], tag[0]), done)
        return draft.with_text(before + done + after)

    matches = () if before or after else segment.matches  # they would have these too
    return changed(replace(segment, text=text, matches=matches), finish)


def _unwrapped(text: str) -> tuple[str, str, str]:
    bullet = _BULLET.match(text)
    start, end = bullet.end() if bullet else 0, len(text)
    if _WRAPPED.fullmatch(text, start) and text[-2] in ".!?…":
        start, end = start + 1, end - 1
    inner = text[start:end]
    start, end = end - len(inner.lstrip()), start + len(inner.rstrip())
    return text[:start], text[start:end], text[end:]


def _access_key(label: str) -> regex.Match[str] | None:
    """Its one mark, as in `Save &As` or `_Open`."""
    if label.count(" ") >= _LONGEST_LABEL or label.count("&") + label.count("_") != 1:
        return None
    found = _ACCESS_KEY.search(label)
    return None if found and any(span.start < found.start() < span.end for span in find_spans(label)) else found


def _with_access_key(text: str, mark: str, letter: str) -> str:
    """Before the same letter, or else the first."""
    text = regex.sub(rf"{mark}(?=\p{{L}})", "", text)
    masked = replace_spans(text, find_spans(text), lambda span: " " * len(span.text))
    found = regex.search(regex.escape(letter), masked, regex.I) or WORD.search(masked)
    return text[: found.start()] + mark + text[found.start() :] if found else f"{text}({mark}{letter.upper()})"


_PLAIN_MARKS = {"‘’ʼ´": "'", "“”„«»": '"', "‐‑–—": "-", "\u00a0\u2009\u202f": " "}
_COMMON_MARK = 50
_STRESS = "nmt-stress"  # the name of a tag, which finds a stressed word's translation as any tag does
_STRESSED = regex.compile(f"<{_STRESS}>((?:(?!<{_STRESS}>).)*?)</{_STRESS}>")
_ENDING = regex.compile(r"(?<=[^\s?!:….]) ?(?:[?!:…][?!….]*|\.{2,})$")
_STOP = regex.compile(r"(?<!\s)\s*+[.。।։።۔]?$")
_WHOLE_WORD = regex.compile(rf"(?<![\p{{L}}\p{{M}}\u200c\u200d])(?>{WORD.pattern})\b", regex.V1)
_SHORTEST_SENTENCE = 3  # words. Fewer are a label, which gets no full stop


class Casing:
    def __init__(self, statistics: CorpusStatistics, target_lang: str, glossary: Glossary | None = None) -> None:
        self.statistics, self.glossary, self.has_dotted_capital = statistics, glossary, target_lang in ("tr", "az")
        self._emphatic = set(statistics.conventions.often_capitals)
        counts = statistics.conventions.characters
        self._plain = {
            ord(mark): plain
            for marks, plain in _PLAIN_MARKS.items()
            for mark in marks
            if counts.get(mark, 0) < min(_COMMON_MARK, counts.get(plain, 0))
        }

    def __call__(self, segment: Segment) -> Passage | None:
        spans = find_spans(segment.text)
        masked = replace_spans(segment.text, spans, lambda span: "\x00" * len(span.text))
        style = self._style(masked)
        text, ending = self._with_usual_ending(self._respelt(segment.text, masked, spans, style), style)
        if text == segment.text and style != "shouted":
            return None

        def finish(draft: Draft) -> Draft:
            done = draft.text if ending is None else _STOP.sub("", draft.text, count=1) + ending
            kept = Phrases(span.text for span in spans if span.text != span.text.upper())
            done = _STRESSED.sub(lambda found: self._shouted(found[1], kept), done)
            if style == "shouted":
                done = self._shouted(done, kept, {word for word in WORD.findall(masked) if not word.isupper()})
            return draft.with_text(done)

        return changed(replace(segment, text=text), finish)

    def _style(self, masked: str) -> str | None:
        if masked.islower():
            return "chat" if self.statistics.conventions.capitalises and masked[0].isalpha() else None
        if masked[1:].islower():
            return None
        words = WORD.findall(masked)
        if masked.isupper() or 3 * sum(not word.isupper() for word in words) < len(words):  # but for a unit, say
            is_cased = 2 * sum(map(str.isupper, masked)) > sum(map(str.isalpha, masked))
            is_unusual = any(
                len(word) > 1 and not (self.statistics.usual_form(word) or word).isupper() for word in words
            )
            return "shouted" if is_cased and is_unusual else None
        small = [word for word in words[1:] if word.islower()]
        usual = [self.statistics.usual_form(word) or word for word in words]
        raised = [  # after a name, a capital may be the rest of it
            word
            for word, form, before in zip(words[1:], usual[1:], usual, strict=False)
            if word.istitle() and form.islower() and (before.islower() or len(before) == 1)
        ]
        return "title" if len(raised) >= max(1, len(small)) and all(len(word) < 5 for word in small) else None

    def _respelt(self, text: str, masked: str, spans: Sequence[Span], style: str | None) -> str:
        if style is None and masked[1:].islower() and masked.isascii():
            return text
        terms = self.glossary.find(text) if self.glossary else ()
        in_terms = {place for start, end, _ in terms for place in range(start, end)}
        edits = [
            Span(place, place + 1, "mark", self._plain[ord(each)])
            for place, each in enumerate(masked)
            if ord(each) in self._plain
        ]
        for index, found in enumerate(WORD.finditer(masked)):
            word = found[0]
            if masked[found.start() - 1 : found.start()] == "\x00" and text[found.start() - 1].isdecimal():
                continue  # a unit, as in 5GB
            if found.start() not in in_terms and not any(ord(each) in self._plain for each in word):
                is_first = (
                    index == 0 and self.statistics.conventions.capitalises and not has_words(masked[: found.start()])
                )
                edits.append(
                    Span(
                        *found.span(),
                        "word",
                        self._usual(word, style, is_first and not _follows_word(text, spans, found.start())),
                    )
                )
        return replace_spans(text, sorted(edits), lambda edit: edit.text)

    def _usual(self, word: str, style: str | None, is_first: bool) -> str:
        usual = self.statistics.usual_form(word)
        if usual is None:  # perhaps a name
            return word.capitalize() if style == "shouted" and word.isupper() else word
        usual = usual[0].upper() + usual[1:] if is_first else usual
        if style:
            return usual
        is_stressed = word.isupper() and len(word) > 2 and not usual.isupper() and case_key(word) not in self._emphatic
        return f"<{_STRESS}>{usual}</{_STRESS}>" if is_stressed else word

    def _with_usual_ending(self, text: str, style: str | None) -> tuple[str, str | None]:
        """The text, and what is to take the place of its translation's full stop, if anything."""
        conventions = self.statistics.conventions
        if conventions.full_stop and text[-1] in "?!:…." and (found := _ENDING.search(text)):
            if found[0].strip()[0] in conventions.rare_endings + ".":
                return text[: found.start()] + conventions.full_stop, found[0].strip()
        elif conventions.full_stop and style == "chat" and text[-1].isalnum():
            return text + conventions.full_stop, "" if len(text.split()) < _SHORTEST_SENTENCE else None
        return text, None

    def _shouted(self, text: str, kept: Phrases, quiet: Container[str] = ()) -> str:
        """In capitals, but for the source's codes and tags, and its words that were not."""
        parts, done, place = list[str](), 0, 0
        while place < len(text):
            word = _WHOLE_WORD.match(text, place)
            if ends := kept.ends(text, place) or ([word.end()] if word and word[0] in quiet else []):
                parts += text[done:place], text[place : ends[0]]
                done = ends[0]
            place = max(done, place + 1)
        parts.append(text[done:])
        parts[::2] = [(part.replace("i", "İ") if self.has_dotted_capital else part).upper() for part in parts[::2]]
        return "".join(parts)


def _follows_word(text: str, spans: Sequence[Span], place: int) -> bool:
    return any(span.start < place and span.kind != "tag" for span in spans)
