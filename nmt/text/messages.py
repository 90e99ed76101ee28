"""Describes what a program's message has besides its words: a context, a plural category and an access key."""

from typing import NamedTuple

import regex

ACCESS_KEY = regex.compile(r"(?<![_&~%$\\])(?:[_~]|&(?!\w+[;=]|(?<=\p{Lu}&)\p{Lu}\b))(?=\p{L})")
"""This finds the marks that may stand before a label's shortcut letter, as in `Save &As`, `E_xit` or `~Open`."""
_KEY_IN_BRACKETS = regex.compile(r" ?\([_&~][A-Za-z\d]\)")  # as Chinese and Japanese write it
_LONGEST_LABEL = 12  # words


class Usage(NamedTuple):
    """Says where a message is used, which may decide its translation."""

    context: str = ""
    """This tells equal messages apart, as gettext's `msgctxt` does."""
    category: str = ""
    """This is the target's plural category in CLDR's terms, such as `few`, or `=1` for a form that serves one count."""


NO_USAGE = Usage()


class Message(str):
    """Holds a source text together with its usage. Code that has no need of the usage takes it for a plain string."""

    usage: Usage


def with_usage(text: str, usage: Usage) -> str:
    """Returns the text as a `Message`, or as a plain string if the usage says nothing."""
    if not any(usage):
        return str(text)
    message = Message(text)
    message.usage = usage
    return message


def usage_of(text: str) -> Usage:
    """Returns a message's usage, which for a plain string is empty."""
    return text.usage if isinstance(text, Message) else NO_USAGE


def access_key(label: str) -> regex.Match[str] | None:
    """Finds the only mark in a short text that may be an access key. It may also be part of a name like `my_file`."""
    if ("_" not in label and "&" not in label and "~" not in label) or label.count(" ") >= _LONGEST_LABEL:
        return None
    marks = list(ACCESS_KEY.finditer(label))
    return marks[0] if len(marks) == 1 else None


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
    is_copied = word_round(key) == word_round(other)
    if is_copied and not (source == target and key.start() == 0 and source[1].isupper()):  # such as _OK
        return source, target
    return plain, target[: other.start()] + target[other.end() :]


def word_round(mark: regex.Match[str]) -> tuple[str, str]:
    """Returns the parts of a mark's word that stand before it and after it."""
    before = regex.match(r"(?r)\w*", mark.string[: mark.start()])
    after = regex.match(r"\w*", mark.string[mark.end() :])
    return before[0] if before else "", after[0] if after else ""
