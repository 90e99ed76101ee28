"""Finds the subwords that would give away something of a single training pair, such as a name in it."""

from collections import Counter
from collections.abc import Sequence

from nmt.symbols import END
from nmt.tokenizer.tokenizer import WORD_START, Tokenizer, hangul_in


def rare_subwords(tokenizer: Tokenizer, texts: Sequence[str]) -> set[str]:
    """Returns the subwords of several characters that only one of the texts has."""
    texts = list(dict.fromkeys(texts))
    uses = Counter(piece for ids in tokenizer.encode(texts) for piece in set(ids))
    # A subword that is seldom used may still be a common part of longer ones.
    candidates = (piece for index, piece in enumerate(tokenizer.pieces) if index > END and uses[index] < 2)
    joined = "".join(f" {text}\n" for text in texts)
    if tokenizer.splits_hangul:
        joined = hangul_in("letters", joined)
    return {piece for piece in candidates if len(piece.lstrip(WORD_START)) > 1 and _is_in_one_line(piece, joined)}


def _is_in_one_line(piece: str, lines: str) -> bool:
    text = piece.replace(WORD_START, " ")
    first = lines.find(text)
    return first >= 0 and lines.find(text, lines.index("\n", first)) < 0
