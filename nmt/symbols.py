"""Defines the token ids that every vocabulary reserves, and the special tokens that some add."""

import re

PAD = 0
UNKNOWN = 1
START = 2
END = 3
NAMES = ("<pad>", "<unk>", "<s>", "</s>")

SLOTS = "⓵⓶⓷⓸⓹⓺⓻⓼"
"""Each slot stands for a protected span, which comes out as it went in. Their ids follow those above."""
FIRST_SLOT = len(NAMES)
MATCH = "⫼"
"""This token separates a source from the translation of its nearest match in the memory."""
_TAG = re.compile(r"<2([\w-]+)(?:\.\d+)?>")


def language_tag(code: str) -> str:
    """Returns the token that starts the source, in a model with several target languages. No text is read as one."""
    return f"<2{code}>"


def background_tag(code: str) -> str:
    """Returns the token that starts each source of the background text whose targets are in this language."""
    return f"<background:{code}>"


def category_tag(category: str) -> str:
    """Returns the token that tells the network which plural form to write."""
    return f"<plural:{category}>"


def context_tag(context: str) -> str:
    """Returns the token that tells the network a message's context."""
    return f"<context:{context}>"


def tag_tokens(tag: str, count: int) -> list[str]:
    """Returns the tokens of a tag that takes several, as a task prefix does: `<2de>`, `<2de.2>` and so on."""
    return [tag, *(f"{tag[:-1]}.{number}>" for number in range(2, count + 1))]


def tagged_language(piece: str) -> str | None:
    """Returns the language that a tag asks for, or None if the token is not a language tag."""
    return match[1] if (match := _TAG.fullmatch(piece)) else None
