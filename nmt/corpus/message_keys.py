"""Recognises a file that has a program's message keys, such as `menu.open`, in the place of one language."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from nmt.corpus.pairs import Pair
from nmt.errors import UserError

_KEY = re.compile(r"[A-Za-z_][\w-]*?(?:[._]|::?|(?<=[a-z])(?=[A-Z][a-z]))[A-Za-z\d][\w.:-]*", re.ASCII)
_LONGEST_KEY, _FEWEST, _SAMPLE = 200, 3, 200


def _is_key(text: str) -> bool:
    """Says whether a text looks like an identifier, such as `menu.open` or `saveFile`."""
    return len(text) <= _LONGEST_KEY and bool(_KEY.fullmatch(text.strip()))


def refuse_keys(file: object, texts: Sequence[str], translations: Sequence[str] = ()) -> None:
    """Refuses texts of which most are keys. A name that is one in its translation too, such as `Node.js`, is none."""
    rows = zip_longest(texts, translations, fillvalue="")
    keys = [text for text, translation in rows if _is_key(text) and not _is_key(translation)]
    if len(keys) >= _FEWEST and 2 * len(keys) > len(texts):
        raise UserError(
            f"{file} has message keys, such as {keys[0]!r:.80}, in the place of one language's text. "
            "Export it with the source language's text in place of the keys."
        )


def without_keys(file: object, pairs: Iterable[Pair]) -> Iterator[Pair]:
    """Passes the pairs on, and refuses the file once the first translated ones show a side to be keys."""
    pairs, sample = iter(pairs), list[Pair]()
    for pair in pairs:
        yield pair
        if pair.source and pair.target:
            sample.append(pair)
        if len(sample) == _SAMPLE:
            break
    sources, targets = [pair.source for pair in sample], [pair.target for pair in sample]
    refuse_keys(file, sources, targets)
    refuse_keys(file, targets, sources)
    yield from pairs
