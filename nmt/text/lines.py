"""Turns bytes into clean lines. Only LF ends a line, or CR in a file that has no LF."""

import codecs
import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

import regex

from nmt.errors import UserError
from nmt.log import log
from nmt.text.archives import CHUNK_BYTES
from nmt.text.files import TextFile, first_chunk, read_chunks

MAX_LINE_BYTES = 1_000_000

BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",  # before UTF-16's mark, which is its prefix
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_ENCODING_REMEDY = "Name its encoding with --encoding or its config entry's `encoding`, such as cp1252."
_SPACING = re.compile("[\x00-\x20\x7f-\x9f\u2028\u2029\u2581]+")
_ALPHABETIC = r"[\p{Latin}\p{Greek}\p{Cyrillic}]"  # these scripts need no joiners
_INVISIBLE = regex.compile(
    rf"[\ufeff\xad\u2060]|(?<={_ALPHABETIC})[\u200b-\u200d]++(?![^\s\p{{P}}{_ALPHABETIC[1:]})|(?<!\S)\u200b++(?={_ALPHABETIC})"
)
_DIRECTION_MARKS, _RIGHT_TO_LEFT = (
    re.compile("[\u200e\u200f\u202a-\u202e\u2066-\u2069]"),
    regex.compile(r"[\p{bc=R}\p{bc=AL}--\u200f]", regex.V1),
)
_MANY_MARKS = regex.compile(r"\P{ccc=0}{30}(?=\P{ccc=0})")
_DECLARED = re.compile(
    rb"""\s*<\?xml[^>]*encoding\s*=\s*["']([\w-]+)"""
    rb"""|(?=\s*<)(?!\s*<\?xml).*?<meta\s[^<>]*charset\s*=\s*["']?([\w-]+)"""
    rb"""|(?!\s*<).*?"Content-Type:[^"]*charset=(?!CHARSET)([\w-]+)""",
    re.DOTALL | re.IGNORECASE,
)
_NOT_IN_TEXT = re.compile("[\x00-\x08\x0e-\x1a]")


def clean(text: str, normalize: str = "nfc") -> str:
    return composed(tidy(text), normalize).strip()


def tidy(text: str) -> str:
    """Makes one space of each run of spaces and control characters, and drops what is invisible and has no use."""
    if "  " in text or not text.isprintable() or "\u2581" in text:  # U+2581 is SentencePiece's space
        if _DIRECTION_MARKS.search(text) and not _RIGHT_TO_LEFT.search(text):
            text = _DIRECTION_MARKS.sub("", text)
        text = _writable(_SPACING.sub(" ", _INVISIBLE.sub("", text)))
    return text.strip()


def composed(text: str, normalize: str = "nfc") -> str:
    """With its accents composed, unless `normalize` is `none`, and its spacing as it is."""
    text = text if text.isprintable() else _writable(text.replace("\ufeff", ""))
    return text if normalize == "none" else _normalised(text)


def _writable(text: str) -> str:
    """Without lone surrogates."""
    return text.encode(errors="replace").decode()


def _normalised(text: str) -> str:
    if len(text) > 1000 and not text.isascii():  # sorting a run of marks takes quadratic time, so Unicode parts it
        text = _MANY_MARKS.sub("\\g<0>\u034f", text)
    return unicodedata.normalize("NFC", text)


def on_one_line(text: str) -> str:
    """Without any line end. All other spacing stays."""
    return " ".join(filter(None, text.splitlines()))


def read_lines(file: TextFile) -> Iterator[str]:
    return map(clean, read_raw_lines(file))


def read_raw_lines(file: TextFile) -> Iterator[str]:
    """Lines as they stand, for formats in which tabs and quotes mean something."""
    return split_lines(decode(read_chunks(file), str(file), file.encoding), str(file))


def as_declared(file: TextFile) -> TextFile:
    """With the encoding that an XML, PO or HTML file names itself."""
    found = _DECLARED.match(first_chunk(file))
    name = next(filter(None, found.groups())).decode() if found else ""
    # A declaration that can be read as ASCII is not in UTF-16, whatever it says.
    if not name or name.lower().startswith(("utf-16", "utf-32")):
        return file
    return replace(file, encoding=name)


def read_standard_input(encoding: str | None) -> Iterator[str]:
    # Unbuffered, so that a line is handed on as soon as it is typed. On Windows, descriptor 0 garbles typed text.
    stream = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)

    def read() -> bytes:
        if (chunk := stream.read(CHUNK_BYTES)) is None:
            raise UserError("standard input is set not to wait for text. Pipe it through `cat`, or use --input.")
        return chunk

    chunks = iter(read, b"")
    return split_lines(decode(chunks, "standard input", encoding), "standard input")


def check_encoding(encoding: str) -> str:
    try:
        "a".encode(encoding)
    except (LookupError, ValueError):
        raise UserError(f"unknown encoding {encoding!r}. Try utf-8, cp1252, gb18030 or shift_jis.") from None
    return encoding


def marked_encoding(start: bytes) -> str | None:
    return next((codec for mark, codec in BYTE_ORDER_MARKS.items() if start.startswith(mark)), None)


def decode(chunks: Iterable[bytes], name: str, encoding: str | None) -> Iterator[str]:
    """A byte-order mark decides the encoding, then `encoding`, then UTF-8. Nothing is guessed."""
    chunks = iter(chunks)
    first = next(chunks, b"")
    encoding = check_encoding(encoding or "utf-8")
    encoding = marked_encoding(first) or encoding
    if not codecs.lookup(encoding).name.startswith("utf") and _is_utf8_beyond_ascii(first):
        log.warning(f"{name} is read as {encoding}, but looks like UTF-8. An entry can have its own `encoding`.")
    decoder = codecs.getincrementaldecoder(encoding)()
    line_feeds = returns = 0
    for chunk in chain([first], chunks, [b""]):
        try:
            text = decoder.decode(chunk, final=not chunk)
        except UnicodeError as error:
            if b"\x00" in chunk and not encoding.lower().startswith(("utf-16", "utf-32")):
                raise _binary_error(name) from None
            good = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
            line = 1 + (line_feeds + good.count(b"\n") or returns + good.count(b"\r"))
            raise UserError(f"{name}, line {line}: not valid {encoding}. {_ENCODING_REMEDY}") from None
        if chunk is first and len(_NOT_IN_TEXT.findall(text)) > max(3, len(text) // 4):
            raise _binary_error(name)
        line_feeds += text.count("\n")
        returns += text.count("\r")
        yield text


def split_lines(texts: Iterable[str], name: str) -> Iterator[str]:
    ending = ""  # unknown until an LF comes, or too much text without one
    pending, number = "", 0
    for text in chain(texts, [None]):
        pending += text or ""
        if not ending and "\n" in pending:
            ending = "\n"
        elif not ending and (text is None or len(pending) > MAX_LINE_BYTES):
            ending = "\r"
        if not ending:
            continue
        *lines, pending = pending.split(ending)
        for line in lines:
            number += 1
            check_length(line, name, number)
            yield line.removesuffix("\r")
        check_length(pending, name, number + 1)
    if pending:
        yield pending.removesuffix("\r")


def check_length(line: str, name: str, number: int) -> None:
    if len(line) > MAX_LINE_BYTES // 4 and len(line.encode(errors="replace")) > MAX_LINE_BYTES:
        raise UserError(f"{name}, line {number}: longer than the limit of 1 MB. Put one sentence on each line.")


def _is_utf8_beyond_ascii(chunk: bytes) -> bool:
    try:
        return not codecs.getincrementaldecoder("utf-8")().decode(chunk).isascii()
    except UnicodeDecodeError:
        return False


def _binary_error(name: str) -> UserError:
    return UserError(f"{name} is a binary file, not text. If it is UTF-16, give --encoding utf-16-le.")
