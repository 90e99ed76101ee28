"""Tests that a workbook's hidden sheets are read only when they are named."""

import io

import openpyxl
import pytest

from nmt.config.schema import DataConfig
from nmt.corpus.entries import read_entry
from nmt.errors import UserError
from tests.corpus.support import zipped
from tests.support import write

SHOWN, HIDDEN = ("A dog runs.", "Ein Hund rennt."), ("An old draft.", "Ein alter Entwurf.")
HEADER = ("en", "de")


def xlsx(hidden, shown, state="hidden"):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for sheet, rows in ((book.create_sheet("old", 0), hidden), (book["Sheet"], shown)):
        for row in rows:
            sheet.append(row)
    book["old"].sheet_state, book.active = state, 1
    book.save(file)
    return write("a.xlsx", file.getvalue())


def very_hidden_xlsx(hidden, shown):
    return xlsx(hidden, shown, "veryHidden")


def ods(hidden, shown):
    """As in LibreOffice's files, it is a sheet's style that hides it."""
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    styles = tables = ""
    for name, display, rows in (("old", "false", hidden), ("new", "true", shown)):
        properties = f'<style:table-properties table:display="{display}"/>'
        styles += f'<style:style style:name="{name}" style:family="table">{properties}</style:style>'
        body = "".join(f"<table:table-row>{''.join(map(cell.format, row))}</table:table-row>" for row in rows)
        tables += f'<table:table table:name="{name}" table:style-name="{name}">{body}</table:table>'
    spaces = " ".join(
        f'xmlns:{each}="urn:oasis:names:tc:opendocument:xmlns:{each}:1.0"'
        for each in ("office", "style", "table", "text")
    )
    content = (
        f"<office:document-content {spaces}><office:automatic-styles>{styles}</office:automatic-styles>"
        f"<office:body><office:spreadsheet>{tables}</office:spreadsheet></office:body></office:document-content>"
    )
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return write("a.ods", zipped({"mimetype": kind, "META-INF/manifest.xml": "<manifest/>", "content.xml": content}))


def pairs(path, **keys):
    data = DataConfig(source_lang="en", target_lang="de", train=[{"path": str(path), **keys}])
    return [pair[:2] for reading in read_entry(data.train[0], data) for pair in reading.pairs]


@pytest.mark.parametrize("header", [[], [HEADER]])
@pytest.mark.parametrize("book", [xlsx, very_hidden_xlsx, ods])
def test_a_hidden_sheet_is_read_only_when_named(book, header):
    path = book([*header, HIDDEN], [*header, SHOWN])
    assert pairs(path) == [SHOWN]
    assert pairs(path, sheet="old") == [HIDDEN]


@pytest.mark.parametrize("book", [xlsx, ods])
def test_a_workbook_whose_only_text_is_hidden_names_the_sheet(book):
    with pytest.raises(UserError, match=r"hidden sheets \(.?old.*sheet: NAME"):
        pairs(book([HEADER, HIDDEN], []))
