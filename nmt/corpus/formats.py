"""Picks the reader for a file's format, to get either its pairs or the lines of one side."""

from collections.abc import Callable, Iterator
from functools import partial

from nmt.config.schema import CorpusEntry, Languages
from nmt.corpus.gettext import read_mo, read_po
from nmt.corpus.json_files import json_array_records, jsonl_records
from nmt.corpus.pairs import Pair, Reading, without_config_keys
from nmt.corpus.parquet import parquet_records
from nmt.corpus.records import read_records
from nmt.corpus.sgm import read_segments, read_sgm
from nmt.corpus.sheet import open_sheets, read_sheet, rows
from nmt.corpus.table import read_table
from nmt.corpus.tbx import read_tbx
from nmt.corpus.tmx import read_tmx
from nmt.corpus.wmt import has_outputs, read_wmt
from nmt.corpus.xliff import read_xliff
from nmt.errors import UserError
from nmt.text.files import TextFile
from nmt.text.formats import LIGHT_MARKUP, described, detect_format, only_member
from nmt.text.lines import read_raw_lines

SOURCE, TARGET = 0, 1
LAYOUT_KEYS = {"format", "columns", "delimiter", "header", "quoting", "sheet"}
MEMORY_FORMATS = ("tmx", "xliff", "po", "mo")
"""The formats in which translators keep their past work."""


# The readers that take the config's entry, each with those of `LAYOUT_KEYS` that apply to it.
_TABLE_READERS: dict[str, tuple[Callable[[TextFile, CorpusEntry, Languages], Reading], set[str]]] = {
    **dict.fromkeys(("text", "tsv", "csv"), (read_table, LAYOUT_KEYS - {"sheet"})),
    "sheet": (read_sheet, {"columns", "header", "sheet"}),
    "jsonl": (partial(read_records, "JSON Lines", jsonl_records), {"columns"}),
    "json": (partial(read_records, "a JSON array", json_array_records), {"columns"}),
    "parquet": (partial(read_records, "Parquet", parquet_records), {"columns"}),
}
# These formats say themselves which text is the source and which the target.
_BILINGUAL_READERS: dict[str, Callable[[TextFile, Languages], Reading]] = {
    "tmx": read_tmx,
    "tbx": read_tbx,
    "xliff": read_xliff,
    "po": read_po,
    "mo": read_mo,
    "wmt": read_wmt,
    "sgm": read_sgm,
}


def read_pairs(file: TextFile, entry: CorpusEntry, languages: Languages) -> Reading:
    """Reads a file that holds both sides, in the format that the entry gives or that the file shows."""
    kind = entry.format or detect_format(file)
    if kind not in _TABLE_READERS and kind not in _BILINGUAL_READERS:
        why = " Cues in two languages seldom line up." if kind in ("srt", "WebVTT", "SubStation Alpha") else ""
        raise UserError(f"{file} is {described(kind)}, and not a corpus.{why} Save its sentences one to a line.")
    read, keys = _TABLE_READERS.get(kind, (None, set()))
    if unused := entry.model_fields_set & (LAYOUT_KEYS - {"format"} - keys):
        raise UserError(f"`{min(unused)}` does not apply to {file}, whose format is {kind}. Remove the key.")
    return read(file, entry, languages) if read else _BILINGUAL_READERS[kind](file, languages)


def read_side(file: TextFile, side: int, languages: Languages, is_table: bool = False) -> Iterator[str]:
    """Returns a plain file's lines, or one side of a file that has both. An unknown language is given as "".

    A table looks like plain lines, so it counts as one only with `is_table`.
    """
    file = only_member(file)
    kind = detect_format(file, languages)
    if kind in ("text", *LIGHT_MARKUP) and not is_table:
        return read_raw_lines(file)
    if kind == "sgm":
        return read_segments(file, side)
    if kind == "sheet" and len(sheets := open_sheets(file)) == 1 and sheets[0].width == 1:
        return (row.cells[-1] for row in rows(sheets[0]))
    return (pair[side] for pair in read_labelled(file, languages))  # type: ignore[misc]


def read_output(file: TextFile, languages: Languages) -> Iterator[str]:
    """Returns a system's translations, which WMT's XML keeps apart from the references."""
    if detect_format(file := only_member(file)) == "wmt" and has_outputs(file):
        return (pair.target for pair in read_wmt(file, languages, "hyp").pairs)
    return read_side(file, TARGET, languages)


def read_labelled(file: TextFile, languages: Languages) -> Iterator[Pair]:
    """Yields the pairs of a file that must label its own sides, since the command line has no config keys."""
    with without_config_keys(languages):
        for pair in read_pairs(file, CorpusEntry.model_construct(path=str(file.path)), languages).pairs:
            yield pair.checked(file)
