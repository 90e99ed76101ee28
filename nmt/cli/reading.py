"""Reads files that are named on the command line as aligned lines, whatever their formats."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from nmt.corpus.columns import find_table
from nmt.corpus.dialect import SAMPLE_ROWS
from nmt.corpus.entries import read_named
from nmt.corpus.formats import SOURCE, TARGET, read_output, read_side
from nmt.errors import UserError
from nmt.text.aligned import aligned
from nmt.text.files import TextFile
from nmt.text.formats import detect_format, holds_several, only_member
from nmt.text.lines import read_raw_lines


def read_rows(
    source: Path | None,
    outputs: Sequence[Path],
    references: Sequence[Path],
    languages: tuple[str, str],
    encoding: str | None,
) -> Iterator[tuple[str, ...]]:
    """Yields a tuple for each line: the source if there is one, each system's output, and each reference.

    A text file that is named as both the source and a reference is read as a table.
    """
    paths = [source, *outputs, *references] if source else [*outputs, *references]
    table = source if source and source in references and _is_table(TextFile(source, encoding)) else None
    lines = [_read_side(TextFile(source, encoding), SOURCE, languages, source == table)] if source else []
    lines += [read_output(TextFile(path, encoding), languages) for path in outputs]
    lines += [_read_side(TextFile(path, encoding), TARGET, languages, path == table) for path in references]
    return aligned(paths, lines, may_end_blank=True)


def read_columns(
    source: Path | None,
    outputs: Sequence[Path],
    references: Sequence[Path],
    languages: tuple[str, str],
    encoding: str | None,
) -> list[list[str]]:
    """Reads the files as `read_rows` does, and returns all the lines of each. It refuses empty files."""
    if not (rows := list(read_rows(source, outputs, references, languages, encoding))):
        raise UserError(f"{source or outputs[0]} is empty, or has no translation that is approved.")
    return [list(column) for column in zip(*rows, strict=True)]


def read_sources(file: TextFile, languages: tuple[str, str]) -> Iterator[str]:
    """Yields the source side of a corpus."""
    return _read_side(file, SOURCE, languages, False)


def _read_side(file: TextFile, side: int, languages: tuple[str, str], is_table: bool) -> Iterator[str]:
    if holds_several(file):
        return ((pair.source, pair.target)[side] for pair in read_named(file, languages))
    return read_side(file, side, languages, is_table or is_labelled_table(file, languages))


def is_labelled_table(file: TextFile, languages: tuple[str, str], further_remedy: str = "") -> bool:
    """Tells whether a text file is a table whose header names its sides. It refuses a table without such a header."""
    if not file.path.is_file() or detect_format(file := only_member(file), languages) != "text":
        return False
    table = find_table(list(islice(read_raw_lines(file), SAMPLE_ROWS)), languages, file.suffix)
    if table and not table.is_labelled:
        raise UserError(
            f"{file} seems to be a table, and no header says which column to read. Add a first row that labels them "
            f"{languages[0] or 'source'} and {languages[1] or 'target'}, or cut the column out.{further_remedy}"
        )
    return bool(table)


def _is_table(file: TextFile) -> bool:
    if holds_several(file) or detect_format(file := only_member(file)) != "text":
        return False
    return file.suffix in (".tsv", ".csv") or any(mark in next(read_raw_lines(file), "") for mark in ("\t", "|||"))
