"""Turns bytes into clean lines. Only LF ends a line, or CR in a file that has no LF."""

import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

import regex
import webencodings

from nmt.errors import UserError
from nmt.text.archives import CHUNK_BYTES
from nmt.text.encodings import AS_BROWSERS, encoding_named, find_encoding
from nmt.text.files import TextFile, first_chunk, read_chunks

MAX_LINE_BYTES = 1_000_000

ENCODING_REMEDY = (
    "Unless it is binary, name its encoding with --encoding or its config entry's `encoding`, "
    "such as cp1252, utf-16-le or utf-32."
)
_SPACING = re.compile("[\x00-\x20\x7f-\x9f\u2028\u2029\u2581]+")
_ALPHABETIC = r"[\p{Latin}\p{Greek}\p{Cyrillic}]"  # these scripts need no joiners
_INVISIBLE = regex.compile(
    rf"[\ufeff\xad\u2060]|(?<={_ALPHABETIC})[\u200b-\u200d]++(?![^\s\p{{P}}{_ALPHABETIC[1:]})|(?<!\S)\u200b++(?={_ALPHABETIC})"
)
_DIRECTION_MARKS = re.compile("[\u200e\u200f\u202a-\u202e\u2066-\u2069]")
_RIGHT_TO_LEFT = regex.compile(r"[\p{bc=R}\p{bc=AL}--\u200f]", regex.V1)
_MANY_MARKS = regex.compile(r"\P{ccc=0}{30}(?=\P{ccc=0})")
_DECLARED = re.compile(  # HTML is passed a tag at a time, since each repeat of a group takes memory.
    r"""(?:\s*<\?xml[^>]*encoding\s*=\s*["']"""
    r"""|(?=\s*<|---)(?!\s*<\?xml)(?><!--.*?(?:-->|\Z)|.[^<]*)*?<meta\s[^<>]*charset\s*=\s*["']?"""
    r"""|(?!\s*<).*?"Content-Type:[^"]*charset=)([\w.:-]+)""",
    re.DOTALL | re.IGNORECASE | re.ASCII,
)
_NOT_IN_TEXT = re.compile("[\x00-\x08\x0e-\x1a]")


def clean(text: str, normalize: str = "nfc") -> str:
    """Returns a text as the model sees it: tidy, and in Unicode's form NFC unless `normalize` is `none`."""
    return composed(tidy(text), normalize).strip()


def tidy(text: str) -> str:
    """Makes one space of each run of spaces and control characters, and drops what is invisible and has no use."""
    spaced = text.replace("\u2581", " ")  # this is SentencePiece's space
    if spaced.isprintable() and "  " not in spaced:
        return spaced.strip()
    if (spaced := _SPACING.sub(" ", text)).isprintable():  # then it has nothing invisible
        return spaced.strip()
    if _DIRECTION_MARKS.search(text) and not _RIGHT_TO_LEFT.search(text):
        text = _DIRECTION_MARKS.sub("", text)
    return _writable(_SPACING.sub(" ", _INVISIBLE.sub("", text))).strip()


def composed(text: str, normalize: str = "nfc") -> str:
    """Returns a text with its accents composed (NFC), unless `normalize` is `none`. Its spacing stays."""
    text = text if text.isprintable() else _writable(text.replace("\ufeff", ""))
    return text if normalize == "none" else _normalised(text)


def _writable(text: str) -> str:
    """Replaces lone surrogates, which UTF-8 cannot hold."""
    return text.encode(errors="replace").decode()


def _normalised(text: str) -> str:
    if len(text) > 1000 and not text.isascii():  # sorting a run of marks takes quadratic time, so Unicode parts it
        text = _MANY_MARKS.sub("\\g<0>\u034f", text)
    return unicodedata.normalize("NFC", text)


def on_one_line(text: str) -> str:
    """Replaces each run of line ends inside a text with a space. All other spacing stays."""
    return " ".join(filter(None, text.splitlines()))


def read_lines(file: TextFile) -> Iterator[str]:
    """Returns a file's lines, each of them cleaned."""
    return map(clean, read_raw_lines(file))


def read_raw_lines(file: TextFile) -> Iterator[str]:
    """Returns a file's lines as they stand, for formats in which tabs and quotes mean something."""
    return split_lines(read_decoded(file), str(file))


def read_decoded(file: TextFile) -> Iterator[str]:
    """Returns a file's text in chunks."""
    return decode(read_chunks(file), str(file), file.encoding)


def declaration(text: str) -> re.Match[str] | None:
    """Finds where XML, HTML or PO names its encoding. The name is group 1."""
    return _DECLARED.match(text)


def as_declared(file: TextFile) -> TextFile:
    """Gives the file the encoding that it names itself, unless it was given one."""
    match = declaration(first_chunk(file).decode("latin-1"))
    declared = find_encoding(match[1]) if match else None
    # A declaration that can be read as ASCII is not in UTF-16, whatever it says.
    if not match or not declared or declared.name.startswith(("utf-16", "utf-32")):
        return file
    # One --encoding serves all of a command's files, and must not garble a memory that is the UTF-8 it says it is.
    if not file.encoding or (declared.name == "utf-8" and _holds_utf8(file)):
        return replace(file, encoding=match[1])
    return file


def _holds_utf8(file: TextFile) -> bool:
    try:
        return sum(not text.isascii() for text in decode(read_chunks(file), str(file), "utf-8")) > 0
    except UserError:
        return False


def read_standard_input(encoding: str | None) -> Iterator[str]:
    """Returns the lines of standard input as they stand, each as soon as it is complete."""
    # Unbuffered, so that a line is handed on as soon as it is typed. On Windows, descriptor 0 garbles typed text.
    stream = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)

    def read() -> bytes:
        if (chunk := stream.read(CHUNK_BYTES)) is None:
            raise UserError("standard input is set not to wait for text. Pipe it through `cat`, or use --input.")
        return chunk

    return split_lines(decode(iter(read, b""), "standard input", encoding), "standard input")


def check_encoding(encoding: str) -> str:
    """Returns the name of an encoding, or raises an error if it is unknown."""
    encoding_named(encoding)
    return encoding


def decode(chunks: Iterable[bytes], name: str, encoding: str | None) -> Iterator[str]:
    """Decodes a stream of bytes by its byte-order mark, or else by `encoding`, or else as UTF-8. Nothing is guessed."""
    given = encoding_named(encoding or "utf-8")
    if given.name.startswith("utf-32"):  # browsers do not know it, and take its mark for UTF-16's
        decoder = given.codec_info.incrementaldecoder()
    else:
        decoder = webencodings.IncrementalDecoder(given, AS_BROWSERS)
    line_feeds = returns = 0
    for number, chunk in enumerate(chain(filter(None, chunks), [b""])):
        # The decoder would wait for the three bytes of a mark, and so hold back a short line that was typed.
        is_short_line = number == 0 and len(chunk) < 3 and chunk.endswith(b"\n")
        try:
            text = decoder.decode(chunk, final=not chunk or is_short_line)
        except UnicodeError as error:
            good = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
            line = 1 + (line_feeds + good.count(b"\n") or returns + good.count(b"\r"))
            used = getattr(decoder, "encoding", None) or given
            raise UserError(f"{name}, line {line}: not valid {used.name}. {ENCODING_REMEDY}") from None
        if number == 0 and len(_NOT_IN_TEXT.findall(text)) > max(1, len(text) // 4):
            raise UserError(f"{name} is a binary file, or in another encoding. {ENCODING_REMEDY}")
        line_feeds += text.count("\n")
        returns += text.count("\r")
        yield text


def split_lines(texts: Iterable[str], name: str) -> Iterator[str]:
    """Yields the lines of a stream of text, without their endings. `name` names the stream in errors."""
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


def check_length(line: str, name: object, number: int) -> None:
    """Raises an error for a line over the limit. `name` and `number` say where it is."""
    if len(line) > MAX_LINE_BYTES // 4 and len(line.encode(errors="replace")) > MAX_LINE_BYTES:
        raise UserError(f"{name}, line {number}: longer than the limit of 1 MB. Put one sentence on each line.")
