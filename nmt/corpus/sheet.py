"""Reads a table from an xlsx or ods workbook."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import chain

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from nmt.config.schema import CorpusEntry, Languages
from nmt.corpus.dialect import Row, has_header
from nmt.corpus.pairs import Reading, both_in_words
from nmt.corpus.table import read_rows
from nmt.errors import UserError, some
from nmt.text.archives import all_members, check_expansion, unpacked_chunks
from nmt.text.files import TextFile
from nmt.text.lines import check_length

_ALWAYS_ALLOWED_CELLS, _LEAST_BYTES_PER_CELL = 4_000_000, 2
_XLSX_CELL = re.compile(rb"<(?:\w+:)?c\s[^<>]*?\br=[\"']([A-Z]+)(\d++)[^<>]*(?<!/)>")
_ODS_PART = re.compile(rb"<table:(?:covered-)?table-(row|cell)\b(?:[^<>]*?repeated=[\"'](\d++))?[^<>]*?(/?)>")


def read_sheet(file: TextFile, entry: CorpusEntry, languages: Languages) -> Reading:
    """Reads a workbook's table. Of several sheets, it reads those whose header names both languages."""
    sheets = open_sheets(file, entry.sheet)
    if len(sheets) > 1:
        named = [sheet for sheet in sheets if has_header(rows(sheet), languages)]
        if not named:
            raise UserError(
                f"{file} has several sheets ({some([sheet.name for sheet in sheets])}), and no header that names "
                f"{both_in_words(languages)}. Pick one with {{path: ..., sheet: NAME}}."
            )
        sheets = named
    readings = [
        read_rows(f"{file}, sheet {sheet.name}", f"sheet {sheet.name}", partial(rows, sheet), entry, languages)
        for sheet in sheets
    ]
    units = chain.from_iterable(reading.units for reading in readings)
    return readings[0]._replace(name=str(file), layout="; ".join(reading.layout for reading in readings), units=units)


def open_sheets(file: TextFile, name: str | None = None) -> list[CalamineSheet]:
    """Returns the named sheet, or else all sheets that are neither hidden nor empty."""
    _check_size(file)
    try:
        with file.path.open("rb") as raw:  # by its content, whatever its suffix
            book = CalamineWorkbook.from_filelike(raw)
        if name is not None and name not in book.sheet_names:
            raise UserError(f"{file} has no `sheet: {name}`. It has {some(book.sheet_names)}.")
        hidden = [about.name for about in book.sheets_metadata if about.visible != SheetVisibleEnum.Visible]
        names = [name] if name else [title for title in book.sheet_names if title not in hidden]
        sheets = [sheet for title in names if (sheet := book.get_sheet_by_name(title)).end]
    except CalamineError as error:
        raise UserError(f"{file} is not a valid xlsx or ods file ({error!s:.200}). Save it again.") from None
    if not sheets and hidden and not name:
        remedy = "Pick one with {path: ..., sheet: NAME}."
        raise UserError(f"{file} has only hidden sheets ({some(hidden)}) and empty ones. {remedy}")
    if not sheets:
        raise UserError(f"{file} is empty.")
    characters = 0  # one stored string can fill any number of cells
    for row in chain.from_iterable(map(rows, sheets)):
        characters += sum(map(len, row.cells))
        check_expansion(file, characters, file.path.stat().st_size)
        check_length(max(row.cells, key=len), file, row.line)
    return sheets


def rows(sheet: CalamineSheet) -> Iterator[Row]:
    """Yields the rows that are not empty, numbered as the spreadsheet shows them."""
    skipped = [""] * (sheet.start[1] if sheet.start else 0)
    for line, values in enumerate(sheet.iter_rows(), start=1):
        cells = list(map(_as_text, values))
        if any(map(str.strip, cells)):
            yield Row(line, skipped + cells)


def _as_text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"
    return str(value).upper() if isinstance(value, bool) else str(value)


def _check_size(file: TextFile) -> None:
    """Refuses a sheet with a far-off cell, since the library would hold the whole rectangle in memory."""
    for member in all_members(file.path):
        if member == "content.xml" or re.fullmatch(r"xl/.*sheets/[^/]*\.xml", member):
            content = b"".join(unpacked_chunks(file.path, member))
            height, width = (_ods_extent if member == "content.xml" else _xlsx_extent)(content)
            if height * width > max(_ALWAYS_ALLOWED_CELLS, len(content) // _LEAST_BYTES_PER_CELL):
                raise UserError(
                    f"{file} spans {height:,} rows and {width:,} columns, nearly all empty or repeated. "
                    "Copy the pairs to a new sheet."
                )


def _xlsx_extent(content: bytes) -> tuple[int, int]:
    """Returns the number of rows and columns up to the last cell in use."""
    height, letters = 0, {b""}
    for cell in _XLSX_CELL.finditer(content):
        height = max(height, int(cell[2][:12]))
        letters.add(cell[1][:9])
    return height, max(sum((letter - 64) * 26**place for place, letter in enumerate(name[::-1])) for name in letters)


def _ods_extent(content: bytes) -> tuple[int, int]:
    """Returns the number of rows and columns up to the last cell in use, counting repeated ones."""
    height = width = row = column = 0
    for part in _ODS_PART.finditer(content):
        count = int((part[2] or b"1")[:12])
        row, column = (row + count, 0) if part[1] == b"row" else (row, column + count)
        if part[1] == b"cell" and (not part[3] or b"value" in part[0]):
            height, width = row, max(width, column)
        if content.startswith(b"</table:table-row></table:table>", part.end()):  # the empty rows at a sheet's end
            row = height
    return height, width
