"""Corpora that are not text tables: catalogues, XLIFF, workbooks, Parquet, JSON, shared tasks' XML and archives."""

import io
import json
import tarfile
from pathlib import Path
from xml.sax.saxutils import escape

import openpyxl
import polib
import pyarrow
import pyarrow.parquet
import pytest

from nmt.config.schema import DataConfig
from nmt.corpus.entries import read_entry
from nmt.errors import UserError
from tests.corpus.test_tables import PAIRS, SWAPPED, TSV, read, texts, tmx
from tests.support import write
from tests.text.test_reading import zipped


def catalogue(pairs=PAIRS, language="de"):
    found = polib.POFile()
    found.metadata = {"Language": language, "Content-Type": "text/plain; charset=UTF-8"}
    found.extend(polib.POEntry(msgid=source, msgstr=target) for source, target in pairs)
    return found


def xlsx(**sheets):
    book, file = openpyxl.Workbook(write_only=True), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def ods(rows, more=""):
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
    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), file)
    return file.getvalue()


def tarred(members, mode="w:gz"):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode=mode) as archive:
        for name, text in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return file.getvalue()


def lines(side):
    return "".join(f"{pair[side]}\n" for pair in PAIRS)


def segments(side):
    return "".join(f'<seg id="{number}">{escape(pair[side])}</seg>\n' for number, pair in enumerate(PAIRS, 1))


def sgm(side):
    kind = ("srcset", "refset")[side]
    return f'<{kind} setid="t">\n<doc sysid="ref" docid="a&b">\n<p>\n{segments(side)}</p>\n</doc>\n</{kind}>\n'


def iwslt(side):
    about = "<url>http://example.com</url>\n<description>A talk</description>\n"
    talk = f'<doc docid="1">\n{about}{segments(side)}</doc>'
    return f'<?xml version="1.0"?>\n<mteval>\n<srcset>\n{talk}\n</srcset>\n</mteval>'


def units(form):
    return "".join(form.format(*map(escape, pair)) for pair in PAIRS)


RECORDS = [{"en": source, "de": target} for source, target in PAIRS]
WMT = (
    f'<?xml version="1.0"?>\n<dataset id="t"><doc id="a"><src lang="en"><p>{segments(0)}</p></src>'
    f'<ref lang="de" translator="A"><p>{segments(1)}</p></ref>'
    f'<hyp system="s"><p>{segments(0)}</p></hyp></doc></dataset>'
)
SAME_PAIRS = {
    "a.po": str(catalogue())
    + '\n#, fuzzy\nmsgid "a"\nmsgstr "b"\n\nmsgid "c"\nmsgstr ""\n\n#~ msgid "d"\n#~ msgstr "e"\n',
    "a.mo": catalogue().to_binary(),
    "1.xlf": '<xliff version="1.2"><file source-language="en-US" target-language="de"><body>'
    + units("<trans-unit><source>{}</source><target>{}</target><alt-trans><target>no</target></alt-trans></trans-unit>")
    + '<trans-unit><source>a</source><target state="needs-review-translation">b</target></trans-unit>'
    + "</body></file></xliff>",
    "2.xml": '<xliff version="2.0" srcLang="de" trgLang="en"><file>'
    + units("<unit><segment><source>{1}</source><target>{0}</target></segment></unit>")
    + "</file></xliff>",
    "plain.xlsx": xlsx(a=PAIRS),
    "header.xlsx": xlsx(
        notes=[["Read me"]], a=[["Title"], [], ["id", "German", "English"], *((7, *pair) for pair in SWAPPED)]
    ),
    "a.ods": ods(
        [("de", "en"), *SWAPPED],
        '<table:table-row table:number-rows-repeated="1048000">'
        '<table:table-cell table:number-columns-repeated="1024"/></table:table-row>',
    ),
    "flat.parquet": parquet(RECORDS),
    "nested.parquet": parquet([{"id": 1, "translation": record} for record in RECORDS]),
    "bars.txt": "".join(f"{source} ||| {target}\n" for source, target in PAIRS),
    "records.json": json.dumps([{"translation": record} for record in RECORDS], indent=1),
    "lists.json": json.dumps(PAIRS),
    "header.json": json.dumps([["de", "en"], *SWAPPED]),
    "escaped.po": str(catalogue()).replace("ä", "\\303\\244"),
    "wmt.xml": WMT.replace("<ref", f'<ref lang="cs">{segments(0)}</ref><ref'),
    "both.sgm": sgm(0) + sgm(1),
    "table.tar": tarred({"README": "about", "a/pairs.tsv": TSV}, "w"),
    "aligned.tar.gz": tarred({"a/x.en": lines(0), "a/x.de": lines(1), "a/x.fr": lines(1), "a/._x.en": "no"}),
    "segments.tgz": tarred({"t-src.en.sgm": sgm(0), "t-ref.de.sgm": sgm(1)}),
    "catalogue.zip": zipped({"de.po": str(catalogue())}),
}


@pytest.mark.parametrize("name", SAME_PAIRS)
def test_each_format_gives_the_same_pairs(name):
    assert texts(name, SAME_PAIRS[name]) == PAIRS


@pytest.mark.parametrize("name", [name for name in SAME_PAIRS if not name.endswith((".txt", ".po", ".tar"))])
def test_a_cut_off_file_is_refused(name):
    with pytest.raises(UserError, match=name):
        texts(name, SAME_PAIRS[name][: len(SAME_PAIRS[name]) * 3 // 5])


def entry_texts(entry):
    data = DataConfig(source_lang="en", target_lang="de", train=entry)
    return [pair[:2] for reading in read_entry(data.train[0], data) for pair in reading.pairs]


@pytest.mark.parametrize("form", [sgm, iwslt])
def test_segment_files_are_aligned_files(form):
    assert entry_texts({"source": str(write("a", form(0))), "target": str(write("b", form(1)))}) == PAIRS


def test_a_folder_gives_the_pairs_of_all_its_files_in_these_languages(caplog):
    Path("all/more").mkdir(parents=True)
    files = {"a.xlsx": xlsx(a=PAIRS), "b.en": lines(0), "b.de": lines(1), "more/de.po": str(catalogue())}
    files |= {"more/de.mo": catalogue().to_binary(), "more/LINGUAS": "de fr", "c.en-fr.tsv": TSV}
    for name, content in (
        files | {"more/fr.po": str(catalogue(language="fr")), "README.md": "#", ".DS_Store": "\0"}
    ).items():
        write(f"all/{name}", content)
    assert entry_texts("all") == PAIRS * 3
    assert entry_texts({"path": "all", "member": "b.*"}) == PAIRS


def test_a_folder_of_several_splits_is_not_mixed_unasked():
    Path("all").mkdir()
    write("all/train.tsv", TSV)
    write("all/test.tsv", TSV)
    with pytest.raises(UserError, match=r"different splits.*member"):
        entry_texts("all")


def test_plurals_and_contexts_give_pairs():
    entries = 'msgctxt "a"\nmsgid "file"\nmsgid_plural "files"\nmsgstr[0] "Datei"\nmsgstr[1] "Dateien"\n\n'
    entries += 'msgctxt "b"\nmsgid "file"\nmsgstr "Akte"\n'
    expected = [("file", "Datei"), ("files", "Dateien"), ("file", "Akte")]
    assert texts("a.po", entries) == texts("a.mo", polib.pofile(entries).to_binary()) == expected


@pytest.mark.parametrize(
    ("languages", "pair"),
    [
        (("en", "zh-Hans"), ("US", "Hans")),
        (("en", "zh-TW"), ("US", "Hant")),
        (("en-US", "no"), ("US", "nb")),
        (("zh-Hant", "zh"), ("Hant", "Hans")),
    ],
)
def test_a_tmx_tag_never_matches_across_scripts(caplog, languages, pair):
    unit = {"en-US": "US", "zh-Hant-TW": "Hant", "zh-Hans-CN": "Hans", "nb-NO": "nb"}
    assert texts("a.tmx", tmx([unit]), languages) == [pair]
    assert all(tag in caplog.text for tag, text in unit.items() if text in pair)


def test_a_tmx_tag_never_serves_both_sides():
    with pytest.raises(UserError, match="en-GB"):
        texts("a.tmx", tmx([{"en-US": "color"}]), ("en", "en-GB"))


def test_a_tmx_is_read_as_tools_write_it():
    coded = 'First<ph type="lb">&lt;br/&gt;</ph>second&#x1E;<ph>%d</ph>'
    content = tmx([{"en": coded, "de": "Männer"}]).replace('"1.0"?>', "'1.0' encoding = 'ISO-8859-1'?>")
    assert texts("a.tmx", content.encode("latin-1")) == [("First<br/>second %d", "Männer")]


def test_the_hint_reverses_the_columns_in_use(cli):
    write(
        "a.tsv",
        "".join(f"{1200 + n}\t{source} {n}\t{77000 + n}\t{target}\n" for n in range(9) for source, target in PAIRS),
    )
    assert "columns: [4, 2]" in cli("init", "--train", "a.tsv", "--source-lang", "en", "--target-lang", "de").err


def test_language_tags_in_every_row_are_no_header():
    assert texts("a.tsv", "".join(f"en\tde\t{line}" for line in TSV.splitlines(True)), columns=[3, 4]) == PAIRS


def far_cell():
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"] = book.active["XFD1000000"] = "a"
    book.save(file)
    return file.getvalue()


LONG = "dog " * 300_000
REFUSED = {
    "far.xlsx": (far_cell(), "nearly all empty"),
    "sheets.xlsx": (xlsx(a=PAIRS, b=PAIRS), "sheet: NAME"),
    "long.ods": (ods([(LONG, "a")]), "1 MB"),
    "long.json": (json.dumps([{"en": LONG, "de": "a"}]), "1 MB"),
    "long.parquet": (parquet([{"en": LONG, "de": "a"}]), "1 MB"),
    "long.mo": (catalogue([(LONG, "a")]).to_binary(), "1 MB"),
    "deep.json": ('[{"en": ' + "[" * 5000 + "]" * 5000 + "}]", "nested"),
    "deep.xlf": ("<xliff>" + "<group>" * 5000, "nested"),
    "keys.jsonl": (json.dumps({f"key{n}": "a" for n in range(50_000)}), "and 49,992 more"),
    "wide.tsv": ("\t".join(["a b"] * 16_384) + "\n", "columns"),
    "bomb.tar.gz": (tarred({"a.tsv": "a\tb\n" * 9_000_000}), "unpacks to over"),
    "french.po": (str(catalogue(language="fr")), "into fr"),
    "a.srt": ("1\n00:00:01,000 --> 00:00:02,000\nA dog\n", "SRT"),
    "a.docx": (zipped({"[Content_Types].xml": "", "word/document.xml": ""}), "docx"),
    "a.xls": (b"\xd0\xcf\x11\xe0" + bytes(100), "old Excel"),
    "a.xml": ('<?xml version="1.0"?><settings/>', "XML of a kind"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_is_not_read_is_refused_briefly_under_its_own_name(name):
    with pytest.raises(UserError, match=REFUSED[name][1]) as error:
        read(name, REFUSED[name][0])
    assert len(str(error.value)) < 500


@pytest.mark.parametrize(
    "name", ["1.xlf", "a.po", "plain.xlsx", "wmt.xml", "both.sgm", "records.json", "bars.txt", "aligned.tar.gz"]
)
def test_sources_and_references_are_read_from_any_format(cli, trained, name):
    write(name, SAME_PAIRS[name])
    write("a.en", lines(0))
    write("a.de", lines(1))
    for command, flag in (("eval", "--reference"), ("score", "--target")):
        plain = cli(command, "--model", trained, "--source", "a.en", flag, "a.de").out
        assert cli(command, "--model", trained, "--source", name, flag, name).out == plain


def test_xliff_gives_the_translated_segments_of_the_files_in_these_languages():
    marked = '<mrk mtype="seg" mid="1">{}</mrk> <mrk mtype="seg" mid="2">{}</mrk>'.format
    unit = f"<source>A. B.</source><seg-source>{marked('A.', 'B.')}</seg-source><target>{marked('Ä.', '')}</target>"
    file = '<file source-language="en" target-language="{}"><trans-unit>' + unit + "</trans-unit></file>"
    assert texts("a.xlf", f"<xliff>{file.format('fr')}{file.format('de')}</xliff>") == [("A.", "Ä."), ("B.", "")]
    assert not texts("b.xlf", '<xliff><segment state="initial"><source>A</source><target>A</target></segment></xliff>')


@pytest.mark.parametrize("name", ["flat.parquet", "header.xlsx"])
def test_the_target_language_picks_the_references_of_a_table(cli, name):
    arguments = "eval", "--hypothesis", write("a.de", lines(1)), "--reference", write(name, SAME_PAIRS[name])
    cli.refuses(*arguments, saying=["--target-lang"])
    assert cli(*arguments, "--target-lang", "de").out.startswith("BLEU 100")


def test_markup_earns_no_bleu(cli):
    write("ref.sgm", sgm(1))
    write("junk.sgm", sgm(0))
    write("wmt.xml", WMT)
    for files in (("junk.sgm", "ref.sgm"), ("wmt.xml", "wmt.xml")):
        assert json.loads(cli("eval", "--hypothesis", files[0], "--reference", files[1], "--json").out)["bleu"] < 10


def test_each_source_of_a_corpus_is_translated(cli, trained):
    write("a.sgm", '<srcset>\n<doc docid="1">\n<seg id="1">four five.</seg>\n</doc>\n</srcset>\n')
    assert cli("translate", "--model", trained, "--input", "a.sgm").out == "vier fünf.\n"
