"""Builds corpus files in each format, and reads them back."""

import csv
import io
import tarfile
import zipfile
from xml.sax.saxutils import escape

import openpyxl
import polib
import pyarrow
import pyarrow.parquet

from nmt.config.schema import DataConfig
from nmt.corpus.entries import read_entry
from tests.support import write

PAIRS = [
    ("A dog runs.", "Ein Hund rennt."),
    ('He said "hi", twice', "Er sagte „hi“; zweimal"),
    ("Two men", "Zwei Männer"),
]


SWAPPED = [pair[::-1] for pair in PAIRS]
TSV = "".join(f"{source}\t{target}\n" for source, target in PAIRS)
UNITS = [{"de-DE": target, "fr": "non", "EN-US": source} for source, target in PAIRS]


def read(name, content, languages=("en", "de"), **keys):
    """Writes a file, and returns its pairs as a config entry with these keys gives them."""
    data = DataConfig(
        source_lang=languages[0], target_lang=languages[1], train={"path": str(write(name, content)), **keys}
    )
    return [pair for reading in read_entry(data.train[0], data) for pair in reading.pairs]


def texts(*arguments, **keys):
    """Returns only the two texts of each pair that `read` gives."""
    return [pair[:2] for pair in read(*arguments, **keys)]


def entry_texts(entry):
    """Returns the texts of an English to German config entry."""
    data = DataConfig(source_lang="en", target_lang="de", train=entry)
    return [pair[:2] for reading in read_entry(data.train[0], data) for pair in reading.pairs]


def zipped(files):
    """Returns a zip of these files, given by name."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(members, mode="w:gz"):
    """Returns a tar of these texts, given by name."""
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode=mode) as archive:
        for name, text in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return file.getvalue()


def table(rows, **dialect):
    """Returns rows as the csv module writes them."""
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def tmx(units, prologue='<!DOCTYPE tmx SYSTEM "tmx14.dtd">', attribute="xml:lang"):
    """Returns a TMX memory. Each unit maps language tags to texts."""
    body = "".join(
        "<tu><note>no</note>"
        + "".join(f'<tuv {attribute}="{tag}"><seg>{text}</seg></tuv>' for tag, text in unit.items())
        + "</tu>\n"
        for unit in units
    )
    return f'<?xml version="1.0"?>\n{prologue}\n<tmx version="1.4"><header/><body>\n{body}</body></tmx>'


def catalogue(pairs=PAIRS, language="de"):
    """Returns a gettext catalogue of these pairs."""
    found = polib.POFile()
    found.metadata = {"Language": language, "Content-Type": "text/plain; charset=UTF-8"}
    found.extend(polib.POEntry(msgid=source, msgstr=target) for source, target in pairs)
    return found


def xlsx(**sheets):
    """Returns a workbook. Each keyword names a sheet and gives its rows."""
    book, file = openpyxl.Workbook(write_only=True), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def ods(rows, more=""):
    """Returns an OpenDocument sheet, with the XML in `more` after its rows."""
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    body = "".join(
        f"<table:table-row>{''.join(cell.format(escape(each)) for each in row)}</table:table-row>" for row in rows
    )
    spaces = " ".join(
        f'xmlns:{each}="urn:oasis:names:tc:opendocument:xmlns:{each}:1.0"' for each in ("office", "table", "text")
    )
    table = f'<table:table table:name="a">{body}{more}</table:table>'
    table = f"<office:body><office:spreadsheet>{table}</office:spreadsheet></office:body>"
    content = f"<office:document-content {spaces}>{table}</office:document-content>"
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return zipped({"mimetype": kind, "META-INF/manifest.xml": "<manifest/>", "content.xml": content})


def parquet(records):
    """Returns a Parquet file of these records."""
    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), file)
    return file.getvalue()


def lines(side):
    """Returns one side of `PAIRS` as plain lines."""
    return "".join(f"{pair[side]}\n" for pair in PAIRS)


def segments(side):
    """Returns one side of `PAIRS` as numbered `seg` elements."""
    return "".join(f'<seg id="{number}">{escape(pair[side])}</seg>\n' for number, pair in enumerate(PAIRS, 1))


def sgm(side):
    """Returns one side of `PAIRS` as WMT's SGML."""
    kind = ("srcset", "refset")[side]
    return f'<{kind} setid="t">\n<doc sysid="ref" docid="a&b">\n<p>\n{segments(side)}</p>\n</doc>\n</{kind}>\n'


def iwslt(side):
    """Returns one side of `PAIRS` as IWSLT's XML."""
    about = "<url>http://example.com</url>\n<description>A talk</description>\n"
    talk = f'<doc docid="1">\n{about}{segments(side)}</doc>'
    return f'<?xml version="1.0"?>\n<mteval>\n<srcset>\n{talk}\n</srcset>\n</mteval>'


PAIR = ("The door is open.", "Die Tür ist offen.")


def xliff(units, languages='source-language="en" target-language="de"'):
    """Returns an XLIFF 1.2 file of these units, which declares the tools' namespaces."""
    tools = 'xmlns:sdl="http://sdl.com/FileTypes/SdlXliff/1.0" xmlns:mq="MQXliff" xmlns:m="urn:m"'
    return f'<xliff version="1.2" {tools}><file {languages}><body>\n{units}</body></file></xliff>'


def unit(own="", state="", pair=PAIR, rest=""):
    """Returns a `trans-unit`, with `own` as its attributes and `state` as its target's."""
    return f"<trans-unit {own}><source>{pair[0]}</source><target {state}>{pair[1]}</target>{rest}</trans-unit>\n"


def marks(*segments):
    """Returns these texts as numbered segment marks."""
    return "".join(f'<mrk mtype="seg" mid="{mid}">{text}</mrk>' for mid, text in enumerate(segments, start=1))


def trados(*segments):
    """Returns a unit as Trados writes it, from each segment's source, target and definition."""
    sources, targets, definitions = zip(*segments, strict=True)
    defined = "".join(f'<sdl:seg id="{mid}" {each}/>' for mid, each in enumerate(definitions, start=1))
    return (
        f"<trans-unit><source>{''.join(sources)}</source><seg-source>{marks(*sources)}</seg-source>"
        f"<target>{marks(*targets)}</target><sdl:seg-defs>{defined}</sdl:seg-defs></trans-unit>\n"
    )


def dated_tmx(*units):
    """Returns a TMX memory from each unit's attributes, its German variant's attributes, and its two texts."""
    form = '<tu {}><tuv xml:lang="en"><seg>{}</seg></tuv><tuv xml:lang="de" {}><seg>{}</seg></tuv></tu>'
    return f"<tmx><body>{''.join(form.format(own, en, variant, de) for own, variant, en, de in units)}</body></tmx>"
