"""Reads a table: finds the header and the two columns."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice, zip_longest

from nmt.config.schema import CorpusEntry, Languages
from nmt.corpus.dialect import SAMPLE_ROWS, TITLE_ROWS, TRIPLE_BAR, Row, detect_dialect
from nmt.corpus.header import MAX_COLUMNS, find_sides, holds_metadata, looks_like_header
from nmt.corpus.pairs import Pair, Reading, both_in_words
from nmt.errors import UserError, some
from nmt.text.files import TextFile
from nmt.text.lines import clean, read_raw_lines

_NOT_A_SENTENCE = re.compile(r"[\d\s.,:/#-]*$|CC-BY ")  # ids, scores, dates, and Tatoeba's attribution
_NO = ("", "no", "n", "false", "0", "-")  # in a glossary's column `fixed`
_PICK_COLUMNS = "Pick them with {path: ..., columns: [SOURCE, TARGET]}, by number or header name"


def read_table(file: TextFile, entry: CorpusEntry, languages: Languages) -> Reading:
    """Reads a text file whose cells are separated by tabs, commas or another delimiter."""
    dialect = detect_dialect(file, entry, languages)
    cuts_text = dialect.delimiter not in ("\t", TRIPLE_BAR)
    name, layout = str(file), f"table, {dialect}"
    return read_rows(name, layout, lambda: dialect.rows(read_raw_lines(file), name), entry, languages, cuts_text)


def read_rows(
    file: str,
    kind: str,
    rows: Callable[[], Iterator[Row]],
    entry: CorpusEntry,
    languages: Languages,
    cuts_text: bool = False,
) -> Reading:
    """Finds the header and the two columns in a sample of rows, and reads every row by them.

    `rows` must start from the beginning on each call. `cuts_text` says that the delimiter may also occur inside a
    sentence.
    """
    sample = [_without_empty_end(row, file) for row in islice(rows(), SAMPLE_ROWS)]
    if not sample:
        raise UserError(f"{file} is empty.")
    header = _find_header(sample, entry, languages, file)
    body = [row for row in sample if header is None or row.line > header.line]
    labelled = find_sides(header.cells, languages) if header else None
    if entry.columns:
        source, target = (_column_index(column, header, sample, file) for column in entry.columns)
    else:
        source, target = labelled or _only_text_columns(body, file)
        _refuse_metadata(body, (source, target), file)
    width = len(header.cells) if header else Counter(len(row.cells) for row in body).most_common(1)[0][0]
    width = max(width, source + 1, target + 1)
    marks = [index for index, cell in enumerate(header.cells) if _label(cell) == "fixed"] if header else []

    def pairs() -> Iterator[Pair]:
        for line, cells in rows():
            # Exports that were joined into one file repeat the header.
            if header and (line <= header.line or cells[: len(header.cells)] == header.cells):
                continue
            # After a tab, a score or a credit is harmless. After a comma, a number may be the end of a price.
            is_ragged = any(cell.strip() and (cuts_text or not _NOT_A_SENTENCE.match(cell)) for cell in cells[width:])
            cells += [""] * (width - len(cells))
            is_fixed = any(_label(cells[index]) not in _NO for index in marks)
            yield Pair(cells[source], cells[target], line, is_ragged, is_fixed=is_fixed)

    heading = f"header on line {header.line}" if header else "no header"
    layout = f"{kind}, {heading}, columns [{source + 1}, {target + 1}]"
    return Reading(file, layout, pairs(), None if labelled else (source + 1, target + 1))


def _without_empty_end(row: Row, file: str) -> Row:
    """Cuts the empty cells off a very wide row, since a spreadsheet may write all its 16,384 columns."""
    if len(row.cells) <= MAX_COLUMNS:
        return row
    if "".join(row.cells[MAX_COLUMNS:]).strip():
        problem = f"more than the limit of {MAX_COLUMNS:,} columns"
        raise UserError(f"{file}, line {row.line}: {problem}. Remove those not needed.")
    return row._replace(cells=row.cells[: max(2, *(i + 1 for i, cell in enumerate(row.cells[:MAX_COLUMNS]) if cell))])


def _find_header(sample: list[Row], entry: CorpusEntry, languages: Languages, file: str) -> Row | None:
    if entry.header is False:
        return None
    names = {_label(column) for column in entry.columns or () if isinstance(column, str)}
    for row in sample[:TITLE_ROWS]:
        sides = None if names else find_sides(row.cells, languages)
        if sides and not entry.header and _are_tags(sides, row, sample):
            return None
        if sides or (names and names <= set(map(_label, row.cells))):
            return row
    first = next((row for row in sample if sum(bool(cell.strip()) for cell in row.cells) > 1), sample[0])
    if not (entry.header or names or looks_like_header(first.cells, languages)):
        return None
    if entry.header or entry.columns:
        return first
    raise UserError(
        f"{file}, line {first.line}: this looks like a header ({some(first.cells)}), but it does not name "
        f"one column each for {both_in_words(languages)}. {_PICK_COLUMNS}, or give `header: false`."
    )


def _are_tags(sides: tuple[int, int], row: Row, sample: list[Row]) -> bool:
    """Says whether these cells are language tags that every row has, and so label no column."""
    others = [other.cells for other in sample if other.cells != row.cells and len(other.cells) > max(sides)]
    if not others:
        return any(re.search(r"[.!?。]\s*$", cell) for cell in row.cells)
    tags = [
        re.fullmatch(r"[A-Za-z]{2,3}([-_]\w{2,4})?", cells[side].strip()) or cells[side] == row.cells[side]
        for cells in others
        for side in sides
    ]
    return all(tags) and any(cells[side] == row.cells[side] for cells in others for side in sides)


def _label(cell: str) -> str:
    return clean(cell).casefold()


def _column_index(column: int | str, header: Row | None, sample: list[Row], file: str) -> int:
    if isinstance(column, int):
        width = max(len(row.cells) for row in sample)
        if column > width:
            raise UserError(f"`columns` asks for column {column}, but {file} has {width}.")
        return column - 1
    labels = [_label(cell) for cell in header.cells] if header else []
    if labels.count(_label(column)) != 1:
        problem = f"its header has {some(header.cells)}" if header else "it has `header: false`"
        raise UserError(f"`columns` needs one column named {column!r} in {file}, but {problem}.")
    return labels.index(_label(column))


def _only_text_columns(rows: list[Row], file: str) -> tuple[int, int]:
    sentences = Counter(i for row in rows for i, cell in enumerate(row.cells) if not _NOT_A_SENTENCE.match(cell))
    if max((len(row.cells) for row in rows), default=2) == 2:
        return 0, 1
    columns = sorted(i for i, count in sentences.items() if 2 * count > max(sentences.values()))
    if len(columns) != 2:
        raise UserError(f"{file} has {len(columns)} columns of text and no header that names two. {_PICK_COLUMNS}.")
    return columns[0], columns[1]


def _refuse_metadata(rows: list[Row], chosen: tuple[int, int], file: str) -> None:
    """Raises an error if a chosen column holds ids or tags in place of sentences."""
    columns = list(zip_longest(*(row.cells for row in rows), fillvalue=""))
    has_other_text = any(
        any(map(str.strip, column)) and not holds_metadata(column) and not all(map(_NOT_A_SENTENCE.match, column))
        for index, column in enumerate(columns)
        if index not in chosen
    )
    for index in (index for index in chosen if index < len(columns)):
        is_numbering = len(rows) > 2 and all(cell.strip().isdecimal() for cell in columns[index])
        if is_numbering or (has_other_text and holds_metadata(columns[index])):
            raise UserError(
                f"{file}: column {index + 1} seems to hold ids or tags, such as {columns[index][0]!r:.80}, "
                f"and not one of the two sides. {_PICK_COLUMNS}."
            )
