"""Finds a table's delimiter and quoting, and splits it into rows."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from nmt.config.schema import CorpusEntry, Languages
from nmt.corpus.header import MAX_COLUMNS, find_sides
from nmt.errors import UserError
from nmt.text.files import TextFile
from nmt.text.lines import MAX_LINE_BYTES, read_raw_lines

SAMPLE_ROWS = 1000
TITLE_ROWS = 10  # a header is looked for this far down
TRIPLE_BAR = "|||"
_EXCEL_HINT = re.compile(r"sep=(.)\s*$")
_QUOTED = r'"((?:[^"]|"")*)"'
_CELL = rf'(?: *{_QUOTED} *|[^"\t\n]*)'
_SPREADSHEET_ROW = re.compile(rf"{_CELL}(?:\t{_CELL})*+")


class Row(NamedTuple):
    """Holds a row's cells, and the number of the line on which it starts."""

    line: int
    cells: list[str]


class Dialect(NamedTuple):
    """Says what separates a table's cells, and whether quotes wrap cells or are text."""

    delimiter: str
    quoted: bool

    def __str__(self) -> str:
        delimiter = "tab" if self.delimiter == "\t" else repr(self.delimiter)
        return f"delimiter {delimiter}, " + ("quoted cells" if self.quoted else "quotes are text")

    def rows(self, lines: Iterable[str], name: str) -> Iterator[Row]:
        """Yields the rows that are not empty. `name` names the file in errors."""
        if self.quoted:
            rows = self._quoted_rows(lines, name)
        else:
            rows = (Row(line, text.split(self.delimiter)) for line, text in enumerate(lines, start=1))
        for row in rows:
            is_hint = row.line == 1 and _EXCEL_HINT.match(self.delimiter.join(row.cells))
            if "".join(row.cells).strip() and not is_hint:
                yield row

    def _quoted_rows(self, lines: Iterable[str], name: str) -> Iterator[Row]:
        csv.field_size_limit(MAX_LINE_BYTES)
        # The csv module would end a row at a stray CR, and rejects spaces after a closing quote.
        texts = (text.replace("\r", " ").rstrip(" ") + "\n" for text in lines)
        reader = csv.reader(texts, delimiter=self.delimiter, strict=True, skipinitialspace=True)
        line = 1
        try:
            for cells in reader:
                yield Row(line, cells)
                line = reader.line_num + 1
        except csv.Error as error:
            raise UserError(
                f"{name}, line {line}: a quoted cell is not closed properly ({error}). "
                "Mend it, or give {path: ..., quoting: none} if quotes are part of the text."
            ) from None


def detect_dialect(file: TextFile, entry: CorpusEntry, languages: Languages) -> Dialect:
    """Returns the dialect that the entry gives, and detects from the file whatever it leaves open."""
    delimiter = entry.delimiter or ("\t" if entry.format == "tsv" else _detect_delimiter(file, entry, languages))
    if delimiter == TRIPLE_BAR and entry.quoting == "csv":
        raise UserError(f"`quoting: csv` does not apply to {file}, whose delimiter is {TRIPLE_BAR}. Remove the key.")
    if entry.quoting or delimiter == TRIPLE_BAR:
        return Dialect(delimiter, entry.quoting == "csv")
    return Dialect(delimiter, delimiter != "\t" or _tab_cells_are_quoted(file))


def has_header(rows: Iterable[Row], languages: Languages) -> bool:
    """Says whether one of the first rows labels a column for each side."""
    return any(find_sides(row.cells, languages) for row in islice(rows, TITLE_ROWS))


def _detect_delimiter(file: TextFile, entry: CorpusEntry, languages: Languages) -> str:
    """Finds the delimiter by Excel's `sep=` line, by a header, or by the one that splits all rows alike."""
    lines = list(islice(read_raw_lines(file), SAMPLE_ROWS))
    if not any(map(str.strip, lines)):
        raise UserError(f"{file} is empty.")
    if hint := _EXCEL_HINT.match(lines[0]):
        return hint[1]
    texts = list(filter(str.strip, lines))
    has_triple_bars = 2 * sum(bool(re.search(r"(?<!\|)\|\|\|(?!\|)", text)) for text in texts) > len(texts)
    # Where single bars separate the cells, three in a row are only empty cells.
    has_single_bars = all("|" in text.replace(TRIPLE_BAR, "") for text in texts)
    if has_triple_bars and not has_single_bars and not all("\t" in text for text in texts):
        return TRIPLE_BAR
    samples = {mark: _sample(lines, Dialect(mark, mark != "\t" and entry.quoting != "none")) for mark in "\t,;|"}
    for delimiter, rows in samples.items():
        if has_header(rows, languages):
            return delimiter
    is_csv = entry.format == "csv" or file.suffix == ".csv"
    split_share = sum(len(row.cells) > 1 for row in samples["\t"]) / max(1, len(samples["\t"]))
    if split_share >= (0.9 if is_csv else 0.5):
        return "\t"
    # Sentences have commas too, so outside a .csv a comma needs a header to count as a delimiter.
    shares = {delimiter: _even_share(rows) for delimiter, rows in samples.items() if is_csv or entry.columns}
    best = max(shares.values(), default=0)
    fitting = [delimiter for delimiter, share in shares.items() if share == best >= 0.8]
    if len(fitting) == 1:
        return fitting[0]
    doubt = f"both {fitting[0]!r} and {fitting[1]!r} fit" if fitting else "no delimiter splits every row alike"
    raise UserError(
        f"{file}: cannot tell its columns apart: {doubt}. Give {{path: ..., delimiter: ';'}} or the like, "
        "with `quoting: none` if quotes are part of the text. "
        "If it holds one language only, give {source: FILE, target: FILE}."
    )


def _sample(lines: list[str], dialect: Dialect) -> list[Row]:
    rows: list[Row] = []
    with suppress(UserError):  # either the wrong delimiter, or a fault that reading the whole file will report
        for row in dialect.rows(lines, ""):
            rows.append(row._replace(cells=row.cells[:MAX_COLUMNS]))
    return rows


def _even_share(rows: list[Row]) -> float:
    """Returns the share of rows that have the commonest number of cells, which must be two or more."""
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    return max(widths.values(), default=0) / max(1, len(rows))


def _tab_cells_are_quoted(file: TextFile) -> bool:
    """Says whether a tab-separated file's quotes wrap cells, as a spreadsheet's do, or are text, as Tatoeba's are."""
    rows = dict(islice(_rows_with_quotes(file), SAMPLE_ROWS))
    as_text = [line for line, row in rows.items() if _no_spreadsheet_writes(row)]
    as_cells = [line for line, row in rows.items() if _has_escapes(row) and line not in as_text]
    if 10 * min(len(as_text), len(as_cells)) > max(len(as_text), len(as_cells)):
        raise UserError(
            f"{file}: line {as_cells[0]} quotes its cells as a spreadsheet does, but in line {as_text[0]} quotes "
            "are text. Choose with {path: ..., quoting: csv} or `quoting: none`."
        )
    if as_text or as_cells:
        return len(as_cells) > len(as_text)
    return bool(rows) and _wrapped_by_rule([*islice(read_raw_lines(file), SAMPLE_ROWS), *rows.values()])


def _rows_with_quotes(file: TextFile) -> Iterator[tuple[int, str]]:
    lines = enumerate(read_raw_lines(file), start=1)
    for number, row in lines:
        # An open quote may be a cell with a line break in it.
        while row.count('"') % 2 and row.count("\n") < 100 and _SPREADSHEET_ROW.fullmatch(row + '"'):
            row += "\n" + next(lines, (0, ""))[1]
        if '"' in row:
            yield number, row


def _no_spreadsheet_writes(row: str) -> bool:
    # A quotation that runs over two rows would make one cell with both a break and a tab in it.
    spans_rows = ("\n" in cell and "\t" in cell for cell in re.findall(_QUOTED, row))
    return not _SPREADSHEET_ROW.fullmatch(row) or any(spans_rows)


def _has_escapes(row: str) -> bool:
    return any(re.search('""|[\t\n]', cell) for cell in re.findall(_QUOTED, row))


def _wrapped_by_rule(rows: list[str]) -> bool:
    """Says whether the quotes follow a spreadsheet's rule: round all text, or round cells with `,` or `;`."""
    cells = [cell.strip() for row in rows for cell in row.split("\t")]
    wrapped = [cell for cell in cells if cell.startswith('"')]
    bare = [cell for cell in cells if cell and not cell.startswith('"') and not cell.isdecimal()]
    wraps_commas = all(re.search("[,;]", cell) for cell in wrapped) and all("," not in cell for cell in bare)
    return wraps_commas or not bare
