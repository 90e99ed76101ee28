"""Tells a file's format, by its name or by how it starts."""

import re
from collections.abc import Sequence
from dataclasses import replace

from nmt.text.archives import all_members, is_office_file, members, unpacked_chunks
from nmt.text.files import TextFile, first_chunk

_BY_SUFFIX = {
    "tmx": ".tmx",
    "tbx": ".tbx",
    "xliff": ".xlf .xliff .sdlxliff .mqxliff .mxliff",
    "po": ".po .pot",
    "mo": ".mo .gmo",
    "jsonl": ".jsonl .ndjson .json",
    "sgm": ".sgm .sgml",
    "html": ".html .htm .xhtml",
    "srt": ".srt",
    "Markdown": ".md .markdown .mdx",
    "reStructuredText": ".rst",
    "LaTeX": ".tex",
    "WebVTT": ".vtt",
    "SubStation Alpha": ".ass .ssa",
    "YAML": ".yaml .yml",
    "AsciiDoc": ".adoc .asciidoc",
    "TOML": ".toml",
    "INI": ".ini",
    "PHP": ".php",
    "properties": ".properties",
    "Apple strings": ".strings",
    "ResX": ".resx .resw",
    "Fluent": ".ftl",
    "desktop": ".desktop",
}
MESSAGE_FORMATS = ("YAML", "TOML", "INI", "PHP", "properties", "Apple strings", "Fluent", "desktop")
"""The formats that hold keys and their values, with no line of bare prose."""
LIGHT_MARKUP = ("Markdown", "reStructuredText", "LaTeX", "AsciiDoc", *MESSAGE_FORMATS)
"""The formats that are known only by their suffixes, so that such a file may just as well hold plain lines."""
CATALOGUE_FORMATS = ("po", "xliff")
DOCUMENT_FORMATS = (*CATALOGUE_FORMATS, "html", "srt")
_IN_WORDS = {
    "po": "a PO catalogue",
    "mo": "an MO catalogue",
    "xliff": "an XLIFF file",
    "tmx": "a TMX memory",
    "tbx": "a TBX termbase",
    "html": "an HTML page",
    "srt": "an SRT subtitle file",
    "json": "JSON",
    "jsonl": "JSON",
    "wmt": "a WMT test set",
    "sgm": "an SGML test set",
    "parquet": "a Parquet file",
    "table": "a table",
    "JSON messages": "a JSON file of messages",
    "XML": "XML of a kind that is not read",
    "INI": "an INI file",
    "properties": "a file of keys and values",
    "Apple strings": "an Apple .strings file",
    "Qt Linguist": "a Qt Linguist file",
    "desktop": "a desktop entry",
}
_PROLOGUE = rb"(?:\s|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^>\[]*(?:\[.*?\])?\s*>)*+"
_BY_START = {
    "json": rb'\[\s*(?:\{\s*["}]|\[\s*"|\]\s*$)',
    "jsonl": rb'\{\s*"[^"\t]*"\s*:',
    "xliff": _PROLOGUE + rb"<(?:\w+:)?xliff\b",
    "tmx": rb"<!DOCTYPE tmx|" + _PROLOGUE + rb"<tmx\b",
    "tbx": _PROLOGUE + rb"<(?:martif|tbx)\b",
    "wmt": _PROLOGUE + rb"<dataset\b",
    "sgm": _PROLOGUE + rb"(?i:<(?:mteval|srcset|refset|tstset|seg\s+id|doc\s[^>]*docid)\b|<url>[^<]*</url>\s*<\w+>)",
    "html": _PROLOGUE + rb"(?i:<html\b)|(?i:<!DOCTYPE html)",
    "Android XML": _PROLOGUE + rb"<resources\b",
    "Qt Linguist": _PROLOGUE + rb"<TS\b",
    "XML": rb"<\?xml\s",
    "po": rb'(?:\s*+#[^\n\r]*+)*+\s*+msg(?:id|ctxt)[ \t]*"',
    "srt": rb"\d+\s*[\r\n]\s*(?:\d+:)?\d+:\d\d[,.]\d+ *-+>",
    "WebVTT": rb"WEBVTT\b",
}
_FORMAT_OF_SUFFIX = {suffix: name for name, suffixes in _BY_SUFFIX.items() for suffix in suffixes.split()}


def only_member(file: TextFile) -> TextFile:
    """Returns the one file of an archive, whose own name may show its format. Any other file stays as it is."""
    names = [] if file.member else members(file.path)
    return replace(file, member=names[0]) if len(names) == 1 else file


def holds_several(file: TextFile) -> bool:
    """Says whether this is a folder, or an archive of several files of which none is picked."""
    return file.path.is_dir() or (not file.member and len(members(file.path)) > 1)


def detect_format(file: TextFile, languages: Sequence[str] = ()) -> str:
    """Returns the name of a file's format, which is `text` for plain lines and for tables.

    A suffix that is one of the languages, as in `train.mo`, names no format.
    """
    if not file.path.is_file():  # a pipe can be read only once
        return "text"
    if is_office_file(file.path) and _is_sheet(file):
        return "sheet"
    by_start = format_of_start(first_chunk(file))
    by_suffix = None if file.suffix[1:] in languages else _FORMAT_OF_SUFFIX.get(file.suffix)
    return by_suffix if by_suffix and by_start in ("XML", "text") else by_start


def format_of_start(start: bytes) -> str:
    """Tells the format by a file's first bytes alone."""
    if start.startswith(b"PAR1\x15"):
        return "parquet"
    if re.match(rb"\xde\x12\x04\x95|\x95\x04\x12\xde", start):
        return "mo"
    # Without NUL bytes and a byte-order mark, UTF-16 matches the patterns too.
    start = start.replace(b"\x00", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \r\n\t")
    return next((name for name, pattern in _BY_START.items() if re.match(pattern, start, re.DOTALL)), "text")


def described(kind: str) -> str:
    """Gives a format in words that can follow "the file is"."""
    return _IN_WORDS.get(kind, kind)


def _is_sheet(file: TextFile) -> bool:
    names = all_members(file.path)
    if "mimetype" in names:
        return b"spreadsheet" in next(unpacked_chunks(file.path, "mimetype"), b"")
    return "xl/workbook.xml" in names
