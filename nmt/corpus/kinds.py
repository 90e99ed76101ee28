"""Measures, on a sample of pairs, whether each side has running text, single words or spaced symbols."""

from collections import Counter
from collections.abc import Sequence
from statistics import median

import regex

from nmt.config.defaults import Kind
from nmt.text.words import TOKEN, UNSPACED

_NEARLY_ALL = 0.9
_LONGEST_WORD, _LONGEST_UNSPACED_WORD = 30, 8  # characters, of the median line
# Spaced symbols, such as phonemes, are of few types, each often used and short, with several on a line.
_MOST_SYMBOLS, _LEAST_USES, _LEAST_PER_LINE, _LONGEST_MEAN_SYMBOL = 500, 10, 2, 2.2
_COMMON_LETTERS, _LINES_FOR_SCRIPT = 30, 500
_UNSPACED, _HANGUL = regex.compile(f"[{UNSPACED}]"), regex.compile("[\uac00-\ud7a3]")


def kinds_of(pairs: Sequence[tuple[str, str]]) -> tuple[Kind, Kind]:
    """Returns the kind of the source side and of the target side: `text`, `words` or `symbols`."""
    sides = list(zip(*pairs, strict=True))
    source, target = map(_kind_of, sides)
    # A Chinese sentence has no spaces either, so such a side is words only if the other side shows it.
    if source == "words" and _is_unspaced(sides[0]) and (target == "text" or _is_unspaced(sides[1])):
        source = "text"
    if target == "words" and _is_unspaced(sides[1]) and source == "text":
        target = "text"
    return source, target


def _kind_of(lines: Sequence[str]) -> Kind:
    tokens = Counter(" ".join(lines).split(" "))
    has_few_types = len(tokens) <= min(_MOST_SYMBOLS, tokens.total() / _LEAST_USES)
    if has_few_types and tokens.total() >= _LEAST_PER_LINE * len(lines):
        letters = sum(count * len(regex.findall(r"[^\p{M}\p{Lm}]", token)) for token, count in tokens.items())
        if letters <= _LONGEST_MEAN_SYMBOL * tokens.total():
            return "symbols"
    longest = _LONGEST_UNSPACED_WORD if _is_unspaced(lines) else _LONGEST_WORD
    is_single = sum(" " not in line for line in lines) >= _NEARLY_ALL * len(lines)
    return "words" if is_single and median(map(len, lines)) <= longest else "text"


def _is_unspaced(lines: Sequence[str]) -> bool:
    return _mostly(_UNSPACED, lines)


def is_hangul(lines: Sequence[str]) -> bool:
    """Says whether most lines have Korean syllables."""
    return _mostly(_HANGUL, lines)


def _mostly(script: regex.Pattern[str], lines: Sequence[str]) -> bool:
    sample = lines[:: 1 + len(lines) // _LINES_FOR_SCRIPT]
    return 2 * sum(bool(script.search(line)) for line in sample) > len(sample)


def rare_share(lines: Sequence[str]) -> float:
    """Returns the share of words that occur once, which estimates the chance of an unseen word (Good 1953)."""
    text = " ".join(lines).casefold()
    counts = Counter(TOKEN.findall(text) if _is_unspaced(lines) else text.split())
    return sum(count == 1 for count in counts.values()) / max(1, counts.total())


def common_letters(lines: Sequence[str]) -> str:
    """Returns the commonest letters, which show the script that the lines are written in."""
    counts = Counter("".join(lines[:: 1 + len(lines) // _LINES_FOR_SCRIPT]))
    return "".join([letter for letter, _ in counts.most_common() if letter.isalpha()][:_COMMON_LETTERS])
