"""Reads a usual file of each corpus format and translates one of each document format, then one ten times as large.

Each is timed in a process of its own. Documents get a fake model, so that only the format is measured.
"""

import argparse
import json
import subprocess
import sys
import tarfile
import tempfile
import time
import zipfile
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path

import openpyxl
import polib
import pyarrow
import pyarrow.parquet

from nmt import Translation
from nmt.config.schema import DataConfig
from nmt.corpus import synthetic
from nmt.corpus.entries import read_entry
from nmt.documents.document import translate_document
from nmt.stages.stage import Segment
from nmt.text.files import TextFile
from nmt.text.formats import detect_format

LANGUAGES = ("en", "de")
Pairs = list[tuple[str, str]]


def text(before: str, each: str, after: str = "") -> Callable[[Path, Pairs], object]:
    """Returns a function that writes a text file with the template `each` filled in once for each pair."""
    return lambda path, pairs: path.write_text(before + joined(each, pairs) + after, encoding="utf-8")


def joined(form: str, pairs: Pairs) -> str:
    """Fills a template with each pair and its number `n`, and joins the results."""
    return "".join(form.format(*pair, n=number) for number, pair in enumerate(pairs, start=1))


def records(pairs: Pairs) -> list[dict[str, str]]:
    """Returns each pair as a record with the languages as its keys."""
    return [dict(zip(LANGUAGES, pair, strict=True)) for pair in pairs]


def write_xlsx(path: Path, pairs: Pairs) -> None:
    """Writes the pairs as an Excel workbook."""
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for pair in pairs:
        sheet.append(pair)
    book.save(path)


def write_ods(path: Path, pairs: Pairs) -> None:
    """Writes the pairs as a minimal OpenDocument sheet."""
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = joined(f"<table:table-row>{cell}{cell}</table:table-row>", pairs)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f'<office:body><table:table table:name="a">{rows}</table:table></office:body>')


def write_mo(path: Path, pairs: Pairs) -> None:
    """Writes the pairs as a compiled gettext catalogue."""
    path.write_bytes(polib.pofile(joined('msgid "{}"\nmsgstr "{}"\n\n', pairs)).to_binary())


def write_tar(path: Path, pairs: Pairs) -> None:
    """Writes the pairs as a table inside a compressed tar."""
    text("", "{}\t{}\n")(table := path.with_name("pairs.tsv"), pairs)
    with tarfile.open(path, "w:gz") as archive:
        archive.add(table, table.name)


def write_folder(path: Path, pairs: Pairs) -> None:
    """Writes the pairs as a folder of small tables."""
    path.mkdir(exist_ok=True)
    for start in range(0, len(pairs), 200):
        text("", "{}\t{}\n")(path / f"{start}.tsv", pairs[start : start + 200])


def write_sgm(path: Path, pairs: Pairs) -> None:
    """Writes the pairs as one SGML file with a source set and a reference set."""
    sources, targets = (joined(f'<seg id="{{n}}">{{{side}}}</seg>\n', pairs) for side in (0, 1))
    path.write_text(f"<srcset>\n{sources}</srcset>\n<refset>\n{targets}</refset>\n", encoding="utf-8")


XLIFF = '<xliff version="1.2"><file source-language="en"><body>', "</body></file></xliff>"
CORPORA = {
    "bars.txt": text("", "{} ||| {}\n"),
    "a.po": text("", 'msgid "{}"\nmsgstr "{}"\n\n'),
    "a.mo": write_mo,
    "a.xlf": text(XLIFF[0], "<trans-unit><source>{}</source><target>{}</target></trans-unit>\n", XLIFF[1]),
    "a.xlsx": write_xlsx,
    "a.ods": write_ods,
    "a.parquet": lambda path, pairs: pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records(pairs)), path),
    "a.json": lambda path, pairs: path.write_text(json.dumps(records(pairs))),
    "a.sgm": write_sgm,
    "wmt.xml": text("<dataset>", "<doc><src><seg>{}</seg></src><ref><seg>{}</seg></ref></doc>\n", "</dataset>"),
    "a.tar.gz": write_tar,
    "folder": write_folder,
}
DOCUMENTS = {
    "doc.pot": text("", '#: a.c:{n}\nmsgid "{}"\nmsgstr ""\n\n'),
    "doc.xlf": text(XLIFF[0], '<trans-unit id="{n}"><source>{} <x id="1"/></source></trans-unit>\n', XLIFF[1]),
    "doc.html": text("<html>", '<p id="p{n}">{} <a href="#" title="More">More</a></p>\n', "</html>"),
    "doc.srt": text("", "{n}\n00:00:01,000 --> 00:00:02,000\n{}\n\n"),
}


def prefixed(texts: list[Segment]) -> list[Translation]:
    """Stands in for a model, and changes each text so that it has to be written."""
    return [Translation(f"So: {each}", 0, 0, [], coded=each.edited([(0, 0, "So: ")])) for each in texts]


def measure(path: Path) -> None:
    """Prints the seconds, and the megabytes by which the process grew."""
    before, started = peak_megabytes(), time.perf_counter()
    if path.name in DOCUMENTS:
        file = TextFile(path)
        translate_document(file, detect_format(file), LANGUAGES, prefixed)
    else:
        data = DataConfig(source_lang="en", target_lang="de", train=str(path))
        assert sum(1 for reading in read_entry(data.train[0], data) for _ in reading.pairs)
    print(time.perf_counter() - started, peak_megabytes() - before)


def peak_megabytes() -> float:
    """Returns this process's peak memory. `getrusage` is not used, since it starts from the parent's peak."""
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def main() -> None:
    """Prints a table of each format's time and memory at both sizes."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=10_000, help="in a usual corpus; a document has a fifth as many")
    parser.add_argument("--measure", type=Path, help="this one file, in this process")
    options = parser.parse_args()
    if options.measure:
        return measure(options.measure)
    sentences = cycle(synthetic.generate("train", LANGUAGES))
    pairs = [(f"{a} {n}", f"{b} {n}") for n, (a, b) in enumerate(islice(sentences, 10 * options.pairs))]
    print("| File | Seconds, 1× and 10× | Ratio | Added MB, 1× and 10× |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        for name, write in (CORPORA | DOCUMENTS).items():
            usual, figures = options.pairs // (5 if name in DOCUMENTS else 1), []
            for count in (usual, 10 * usual):
                write(Path(scratch, name), pairs[:count])
                command = [sys.executable, __file__, "--measure", Path(scratch, name)]
                figures += map(float, subprocess.check_output(command).split())
            small, small_size, large, large_size = figures
            print(f"| {name} | {small:.2f}, {large:.2f} | {large / small:.1f} | {small_size:.0f}, {large_size:.0f} |")


if __name__ == "__main__":
    main()
