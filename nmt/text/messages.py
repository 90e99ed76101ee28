"""Describes what a program's message has besides its words: a context, a plural category and an access key."""

from collections.abc import Callable
from typing import NamedTuple

import regex

from nmt.text.spans import find_spans, replace_spans

# A mark before a label's shortcut letter, as in `Save &As`, `E_xit` or `~Open`. Emphasis, entities and `R&D` have none.
_ACCESS_KEY = regex.compile(
    r"(?<![_&~%$\\])(?:([_~])(?![^_~]*+(?<=\S)\1(?!\w))|&(?!\w++[;=]|(?<=\p{Lu}&)\p{Lu}s?\b))(?=\p{L})"
)
_EAST_ASIAN = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]")
_LABEL_END = regex.compile(r"[\s:：.…]*+", regex.REVERSE)
_SHORTEST_WORD = 3  # letters. A shorter part of a word may be a word by chance
_KEY_IN_BRACKETS = regex.compile(r" ?\([_&~][A-Za-z\d]\)")  # as Chinese and Japanese write it
_LONGEST_LABEL = 12  # words


class MessageUsage(NamedTuple):
    """Says where a message is used, which may decide its translation."""

    context: str = ""
    """This tells equal messages apart, as gettext's `msgctxt` does."""
    category: str = ""
    """This is the target's plural category in CLDR's terms, such as `few`, or `=1` for a form that serves one count."""


NO_USAGE = MessageUsage()


class Message(str):
    """Holds a source text together with its usage. Code that has no need of the usage takes it for a plain string."""

    usage: MessageUsage


def with_usage(text: str, usage: MessageUsage) -> str:
    """Returns the text as a `Message`, or as a plain string if the usage says nothing."""
    if not any(usage):
        return str(text)
    message = Message(text)
    message.usage = usage
    return message


def usage_of(text: str) -> MessageUsage:
    """Returns a message's usage, which for a plain string is empty."""
    return text.usage if isinstance(text, Message) else NO_USAGE


def access_key(label: str) -> regex.Match[str] | None:
    """Finds the only mark in a short text that may be an access key. It may also be part of a name like `my_file`."""
    if ("_" not in label and "&" not in label and "~" not in label) or label.count(" ") >= _LONGEST_LABEL:
        return None
    marks = list(_ACCESS_KEY.finditer(label))
    return marks[0] if len(marks) == 1 else None


def label_key(label: str, is_known: Callable[[str], bool]) -> regex.Match[str] | None:
    """Finds a label's access key. The words that a corpus knows tell `Show _hidden files` from `Set max_size`."""
    if not (mark := access_key(label)):
        return None
    before, after = _word_round(mark)
    word, start, end = before + after, mark.start() - len(before), mark.end() + len(after)
    is_in_code = any(span.start <= mark.start() < span.end and span[:2] != (start, end) for span in find_spans(label))
    if is_in_code or not word.isalpha() or label[end : end + 1] in ("(", "/"):
        return None
    is_compound = all(len(part) >= _SHORTEST_WORD and is_known(part) for part in (before, after))
    if mark[0] == "&":
        return mark if is_known(word) or not is_compound else None
    if word.istitle() and not before:
        return mark
    is_sentence = label[0].islower() or (label.endswith(".") and not label.endswith(".."))
    if is_sentence or label[start - 1 : start] in (*"'\"`‘“«",):
        return None
    if word.istitle():
        return mark if is_known(word) or not (len(after) > _SHORTEST_WORD and is_known(after)) else None
    is_plain = (word.islower() and start > 0) or (word.isupper() and not before and label.count(" ") < 2)
    return mark if is_plain and is_known(word) and not is_compound else None


def with_access_key(text: str, mark: str, letter: str) -> str:
    """Puts the mark before the same letter, or else before the first. East Asian text gets both in brackets."""
    if (made_up := access_key(text)) and made_up[0] == mark:  # a network that was trained with the marks writes them
        text = text[: made_up.start()] + text[made_up.end() :]
    masked = replace_spans(text, find_spans(text), lambda span: " " * len(span.text))
    patterns = rf"\b{letter}", letter, *(() if _EAST_ASIAN.search(masked) else (r"\p{L}",))
    if place := next(filter(None, (regex.search(pattern, masked, regex.I) for pattern in patterns)), None):
        return text[: place.start()] + mark + text[place.start() :]
    end = len(_LABEL_END.sub("", text, count=1))
    return f"{text[:end]}({mark}{letter.upper()}){text[end:]}"


def without_access_keys(source: str, target: str) -> tuple[str, str]:
    """Returns a pair without its access keys. A mark is one if the translation has it too, in another word."""
    if not (key := access_key(source)):
        return source, target
    plain = with_usage(source[: key.start()] + source[key.end() :], usage_of(source))
    if (bracketed := _KEY_IN_BRACKETS.search(target)) and key[0] in bracketed[0]:
        return plain, target[: bracketed.start()] + target[bracketed.end() :]
    other = access_key(target)
    if not other or other[0] != key[0]:
        return source, target
    is_copied = _word_round(key) == _word_round(other)
    if is_copied and not (source == target and key.start() == 0 and source[1].isupper()):  # such as _OK
        return source, target
    return plain, target[: other.start()] + target[other.end() :]


def _word_round(mark: regex.Match[str]) -> tuple[str, str]:
    """Returns the parts of a mark's word that stand before it and after it."""
    before = regex.match(r"(?r)\w*", mark.string[: mark.start()])
    after = regex.match(r"\w*", mark.string[mark.end() :])
    return before[0] if before else "", after[0] if after else ""
