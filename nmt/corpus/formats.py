"""Picks the reader for one file: of its pairs, or of one side's lines."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from nmt.config.schema import CorpusEntry
from nmt.corpus.gettext import read_mo, read_po
from nmt.corpus.json_array import read_json_array
from nmt.corpus.jsonl import read_jsonl
from nmt.corpus.pairs import Pair, Reading, without_config_keys
from nmt.corpus.parquet import read_parquet
from nmt.corpus.sgm import has_both_sides, read_segments
from nmt.corpus.sheet import open_sheets, read_sheet, rows
from nmt.corpus.table import read_table
from nmt.corpus.tmx import read_tmx
from nmt.corpus.wmt import has_outputs, read_wmt
from nmt.corpus.xliff import read_xliff
from nmt.errors import UserError
from nmt.text.aligned import aligned
from nmt.text.files import TextFile
from nmt.text.formats import LIGHT_MARKUP, described, detect_format, only_member
from nmt.text.lines import read_raw_lines

Languages = tuple[str, str]
SOURCE, TARGET = 0, 1
LAYOUT_KEYS = {"format", "columns", "delimiter", "header", "quoting", "sheet"}
MEMORY_FORMATS = ("tmx", "xliff", "po", "mo")
"""Those in which translators keep their past work."""


class _Format(NamedTuple):
    read: Callable[[TextFile, CorpusEntry, Languages], Reading]
    keys: set[str]
    """Those of `LAYOUT_KEYS` that apply to it."""


def _without_keys(read: Callable[[TextFile, Languages], Reading]) -> _Format:
    return _Format(lambda file, _, languages: read(file, languages), set())


def _read_sgm(file: TextFile, languages: Languages) -> Reading:
    if not has_both_sides(file):
        raise UserError(
            f"{file} holds the segments of one language. Give it and its mate as {{source: FILE, target: FILE}}."
        )
    sides = aligned([file, file], [read_segments(file, side) for side in (SOURCE, TARGET)])
    return Reading(str(file), "segments", (Pair(a, b, line) for line, (a, b) in enumerate(sides, start=1)))


_FORMATS = {
    **dict.fromkeys(("text", "tsv", "csv"), _Format(read_table, LAYOUT_KEYS - {"sheet"})),
    "sheet": _Format(read_sheet, {"columns", "header", "sheet"}),
    "jsonl": _Format(read_jsonl, {"columns"}),
    "json": _Format(read_json_array, {"columns"}),
    "parquet": _Format(read_parquet, {"columns"}),
    "tmx": _without_keys(read_tmx),
    "xliff": _without_keys(read_xliff),
    "po": _without_keys(read_po),
    "mo": _without_keys(read_mo),
    "wmt": _without_keys(read_wmt),
    "sgm": _without_keys(_read_sgm),
}


def read_pairs(file: TextFile, entry: CorpusEntry, languages: Languages) -> Reading:
    kind = entry.format or detect_format(file)
    if kind not in _FORMATS:
        raise _not_a_corpus(file, kind)
    if unused := entry.model_fields_set & (LAYOUT_KEYS - {"format"} - _FORMATS[kind].keys):
        raise UserError(f"`{min(unused)}` does not apply to {file}, whose format is {kind}. Remove the key.")
    return _FORMATS[kind].read(file, entry, languages)


def read_side(file: TextFile, side: int, languages: Languages, is_table: bool = False) -> Iterator[str]:
    """A plain file's lines, or from a file that has both sides, that side. A language that is not known is blank.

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
    """A system's translations. WMT's XML keeps them apart from the references."""
    if detect_format(file := only_member(file)) == "wmt" and has_outputs(file):
        return (pair.target for pair in read_wmt(file, languages, "hyp").pairs)
    return read_side(file, TARGET, languages)


def read_labelled(file: TextFile, languages: Languages) -> Iterator[Pair]:
    """The pairs of a file that is named on the command line, where there is no place for a config's keys."""
    with without_config_keys(languages):
        for pair in read_pairs(file, CorpusEntry.model_construct(path=str(file.path)), languages).pairs:
            yield pair.checked(file)


def _not_a_corpus(file: TextFile, kind: str) -> UserError:
    why = " Cues in two languages seldom line up." if kind in ("srt", "WebVTT", "SubStation Alpha") else ""
    return UserError(f"{file} is {described(kind)}, and not a corpus.{why} Save its sentences one to a line.")
