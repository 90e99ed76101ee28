"""Tells a table from lines of prose, where one language's lines are expected. Prose has tabs and commas too."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from nmt.config.schema import Languages
from nmt.corpus.dialect import TITLE_ROWS, TRIPLE_BAR
from nmt.corpus.header import find_sides

_MANY_ROWS = 20
_EVEN_SHARE = 0.9  # of the rows must have the same number of cells
_LONGEST_RATIO = 3  # of a text's bytes to its translation's
# Two samples of one language share more of their words the longer they are.
_LEAST_SHARED, _SHARED_PER_ROW, _MOST_SHARED = 0.12, 0.01, 0.45
_WORD = re.compile(r"[^\W\d_]+")


class Table(NamedTuple):
    """Describes a table that was found where plain lines were expected."""

    is_labelled: bool
    """Whether a header says which column is which language."""


def find_table(lines: Sequence[str], languages: Languages, suffix: str = "") -> Table | None:
    """Finds a table in a file's first lines: by a header, by the file's suffix, or by columns in two languages."""
    lines = [line for line in lines if line.strip()]
    has_table_suffix = suffix in (".tsv", ".csv")
    for delimiter in ("\t", TRIPLE_BAR, ",", ";", "|"):
        rows = [_cells(line, delimiter) for line in lines]
        width = Counter(map(len, rows)).most_common(1)[0][0] if rows else 0
        even = [row for row in rows if len(row) == width]
        if width < 2 or 2 * sum(len(row) > 1 for row in rows) <= len(rows):
            continue
        if len(rows) > 1 and any(find_sides(row, languages) for row in rows[: TITLE_ROWS if has_table_suffix else 1]):
            return Table(is_labelled=True)
        if len(even) < _EVEN_SHARE * len(rows) or delimiter == "|":
            continue
        is_punctuation = delimiter in ",;" and _is_punctuation(delimiter, lines)
        is_plausible = has_table_suffix or not is_punctuation
        if (has_table_suffix and not is_punctuation) or (is_plausible and _are_unlike_columns(even)):
            return Table(is_labelled=False)
    return None


def _cells(line: str, delimiter: str) -> list[str]:
    if delimiter in ",;" and '"' in line and len(line) < csv.field_size_limit():
        return next(csv.reader([line.replace("\r", " ")], delimiter=delimiter))
    return line.split(delimiter)


def _is_punctuation(mark: str, lines: Sequence[str]) -> bool:
    """Tells whether the mark mostly stands as in a sentence: before a space, at the end, or inside a number."""
    bare = re.compile(rf"(?<!\d){mark}\S|{mark}[^\s\d]")
    return sum(bool(bare.search(line)) for line in lines) < _EVEN_SHARE * len(lines)


def _are_unlike_columns(rows: list[list[str]]) -> bool:
    """Tells whether two columns of words have few in common, as two languages, or keys and their texts, have."""
    worded = [cells for cells in zip(*rows, strict=True) if 2 * sum(map(bool, map(_WORD.search, cells))) > len(cells)]
    if len(rows) < 2 or len(worded) < 2 or all(cell.rstrip().endswith(":") for cell in worded[0]):
        return False
    longest, second = sorted((" ".join(cells) for cells in worded), key=lambda text: -len(text.encode()))[:2]
    counts = [Counter(_WORD.findall(text.casefold())) for text in (longest, second)]
    totals = [words.total() for words in counts]
    shared = sum(min(count / totals[0], counts[1][word] / totals[1]) for word, count in counts[0].items())
    is_even = len(rows) >= _MANY_ROWS or len(longest.encode()) <= _LONGEST_RATIO * len(second.encode())
    return is_even and shared < min(_LEAST_SHARED + _SHARED_PER_ROW * len(rows), _MOST_SHARED)
