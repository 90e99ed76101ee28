"""Reads files whose lines correspond."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from nmt.errors import UserError
from nmt.text.files import TextFile
from nmt.text.lines import read_lines


def read_aligned(files: Sequence[TextFile]) -> Iterator[tuple[str, ...]]:
    """One tuple per line number. Blank lines keep their place, except those that end every file."""
    blank_rows = 0
    counts = [0] * len(files)  # up to each file's last line of text
    rows = enumerate(zip_longest(*map(read_lines, files)), start=1)
    for number, row in rows:
        if not any(row):
            blank_rows += 1
            continue
        counts = [number if line else count for line, count in zip(row, counts, strict=True)]
        if None in row:
            for number, row in rows:
                counts = [number if line else count for line, count in zip(row, counts, strict=True)]
            sizes = ", ".join(f"{file} has {count} lines" for file, count in zip(files, counts, strict=True))
            raise UserError(f"the files are not aligned: {sizes}. Line N of each must be the same sentence.")
        yield from [("",) * len(files)] * blank_rows
        blank_rows = 0
        yield row
