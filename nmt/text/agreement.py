"""Learns from approved plural forms how the words after a count change with its category, and mends new forms."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import product

from rapidfuzz.distance import Prefix

from nmt.text.codes import ANCHOR
from nmt.text.spans import find_spans
from nmt.text.words import WORD

_AGREEING_WORDS = 3  # so many words after a count may agree with it
_ENDING_LETTERS = (4, 3, 2)
_FEWEST_WORDS, _NEARLY_ALL = 4, 0.85  # an ending's rule must hold for so many different words, and for this share


class Agreement:
    """Holds what each word, and each ending, becomes in each category. It is built from each message's forms."""

    def __init__(self, messages: Iterable[Mapping[str, str]]) -> None:
        self._words = defaultdict[tuple[str, str], Counter[str]](Counter)
        for forms in messages:
            words = {category: [word for _, word in _after_count(text)] for category, text in forms.items()}
            for old, (category, new) in product(words.values(), words.items()):
                for word, form in zip(old, new, strict=False):
                    if 2 * Prefix.similarity(word, form) >= len(word):
                        self._words[word, category][form] += 1
        self._endings = defaultdict[tuple[str, str], Counter[str]](Counter)
        for ((word, category), counts), size in product(self._words.items(), _ENDING_LETTERS):
            form = counts.most_common(1)[0][0]
            if len(word) > size + 1:
                ending = form[len(word) - size :] if form.startswith(word[:-size]) else ""
                self._endings[word[-size:], category][ending] += 1

    def edits(self, text: str, category: str) -> list[tuple[int, int, str]]:
        """Returns the range and the right form of each word after the count that has another category's form."""
        forms = ((start, word, self._form(word, category)) for start, word in _after_count(text))
        return [(start, start + len(word), form) for start, word, form in forms if form != word]

    def _form(self, word: str, category: str) -> str:
        if (word, category) in self._words:
            forms = self._words[word, category]
            return max(forms, key=lambda form: (forms[form], form == word))
        for size in _ENDING_LETTERS:
            counts = self._endings.get((word[-size:], category), Counter())
            if len(word) > size + 1 and counts.total() >= _FEWEST_WORDS:
                ending, count = counts.most_common(1)[0]
                return word[:-size] + ending if ending and count >= _NEARLY_ALL * counts.total() else word
        return word


def _after_count(text: str) -> Iterator[tuple[int, str]]:
    """Yields the words that directly follow a text's count, with their offsets, if only one span can be the count."""
    spans = [span for span in find_spans(text) if span.kind in ("placeholder", "number")]
    numeric = [span for span in spans if not (span.text.startswith("%") and span.text.endswith("s"))]
    anchors = [anchor.end() for anchor in re.finditer(ANCHOR, text)]
    ends = [span.end for span in numeric] + anchors or [span.end for span in spans]
    place = ends[0] if len(ends) == 1 else len(text)
    for _ in range(_AGREEING_WORDS):
        if not (text.startswith(" ", place) and (word := WORD.match(text, place + 1))):
            return
        yield word.start(), word[0]
        place = word.end()
