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
_TAG = re.compile(r"<2([\w-]+)>")


def language_tag(code: str) -> str:
    """Returns the token that starts the source, in a model with several target languages. No text is read as one."""
    return f"<2{code}>"


def tagged_language(piece: str) -> str | None:
    """Returns the language that a tag asks for, or None if the token is not a language tag."""
    return match[1] if (match := _TAG.fullmatch(piece)) else None
