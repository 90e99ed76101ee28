"""The stage that spells a sentence as the corpus would, and gives the translation back its capitals and its ending."""

from collections.abc import Container, Sequence
from dataclasses import replace

import regex

from nmt.stages.glossary import Glossary
from nmt.stages.protection.habits import Habits, case_key
from nmt.stages.stage import Draft, Passage, Segment, changed
from nmt.text.phrases import Phrases
from nmt.text.spans import Span, find_spans, replace_spans
from nmt.text.words import WORD, has_words

_PLAIN_MARKS = {"‘’ʼ´": "'", "“”„«»": '"', "‐‑–—": "-", "\u00a0\u2009\u202f": " "}
_COMMON_MARK = 50
_STRESS = "nmt-stress"  # the name of a tag, which finds a stressed word's translation as any tag does
_STRESSED = regex.compile(f"<{_STRESS}>((?:(?!<{_STRESS}>).)*?)</{_STRESS}>")
_ENDING = regex.compile(r"(?<=[^\s?!:….]) ?(?:[?!:…][?!….]*|\.{2,})$")
_STOP = regex.compile(r"(?<!\s)\s*+[.。।։።۔]?$")
_WHOLE_WORD = regex.compile(rf"(?<![\p{{L}}\p{{M}}\u200c\u200d])(?>{WORD.pattern})\b", regex.V1)
_SHORTEST_SENTENCE = 3  # words. Fewer are a label, which gets no full stop


class Casing:
    def __init__(self, habits: Habits, target_lang: str, glossary: Glossary | None = None) -> None:
        self.habits, self.glossary, self.has_dotted_capital = habits, glossary, target_lang in ("tr", "az")
        self._emphatic = set(habits.facts.often_capitals)
        counts = habits.facts.characters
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
            return "chat" if self.habits.facts.capitalises and masked[0].isalpha() else None
        if masked[1:].islower():
            return None
        words = WORD.findall(masked)
        if masked.isupper() or 3 * sum(not word.isupper() for word in words) < len(words):  # but for a unit, say
            is_cased = 2 * sum(map(str.isupper, masked)) > sum(map(str.isalpha, masked))
            is_unusual = any(len(word) > 1 and not (self.habits.usual_form(word) or word).isupper() for word in words)
            return "shouted" if is_cased and is_unusual else None
        small = [word for word in words[1:] if word.islower()]
        usual = [self.habits.usual_form(word) or word for word in words]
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
                is_first = index == 0 and self.habits.facts.capitalises and not has_words(masked[: found.start()])
                edits.append(
                    Span(
                        *found.span(),
                        "word",
                        self._usual(word, style, is_first and not _follows_word(text, spans, found.start())),
                    )
                )
        return replace_spans(text, sorted(edits), lambda edit: edit.text)

    def _usual(self, word: str, style: str | None, is_first: bool) -> str:
        usual = self.habits.usual_form(word)
        if usual is None:  # perhaps a name
            return word.capitalize() if style == "shouted" and word.isupper() else word
        usual = usual[0].upper() + usual[1:] if is_first else usual
        if style:
            return usual
        is_stressed = word.isupper() and len(word) > 2 and not usual.isupper() and case_key(word) not in self._emphatic
        return f"<{_STRESS}>{usual}</{_STRESS}>" if is_stressed else word

    def _with_usual_ending(self, text: str, style: str | None) -> tuple[str, str | None]:
        """The text, and what is to take the place of its translation's full stop, if anything."""
        facts = self.habits.facts
        if facts.full_stop and text[-1] in "?!:…." and (found := _ENDING.search(text)):
            if found[0].strip()[0] in facts.rare_endings + ".":
                return text[: found.start()] + facts.full_stop, found[0].strip()
        elif facts.full_stop and style == "chat" and text[-1].isalnum():
            return text + facts.full_stop, "" if len(text.split()) < _SHORTEST_SENTENCE else None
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
