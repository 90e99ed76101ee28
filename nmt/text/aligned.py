"""Joins files whose lines correspond."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from nmt.errors import UserError
from nmt.text.lines import tidy


def aligned(
    files: Sequence[object], lines: Sequence[Iterable[str]], may_end_blank: bool = False
) -> Iterator[tuple[str, ...]]:
    """Yields a tuple of tidy lines for each line number, and raises an error if the files' lengths differ.

    Blank lines keep their place, but those at the very end do not count. With `may_end_blank`, a blank last line may
    face a line of text, as a system's empty output does.
    """
    blank_rows, has_run_out = 0, False
    counts = [0] * len(files)  # up to each file's last line of text
    for number, row in enumerate(zip_longest(*(map(tidy, file_lines) for file_lines in lines)), start=1):
        if not any(row):
            blank_rows += 1
            continue
        counts = [number if line else count for line, count in zip(row, counts, strict=True)]
        has_run_out = has_run_out or None in row
        if not has_run_out:
            yield from [("",) * len(files)] * blank_rows
            blank_rows = 0
            yield row
    if has_run_out or (len(set(counts)) > 1 and not may_end_blank):
        sizes = ", ".join(f"{file} has {count} lines" for file, count in zip(files, counts, strict=True))
        raise UserError(f"the files are not aligned: {sizes}. Line N of each must be the same sentence.")
