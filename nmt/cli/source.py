"""Detects the format of `translate`'s input, and reads its lines."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from nmt.cli.reading import is_labelled_table, read_sources
from nmt.corpus.columns import find_table
from nmt.corpus.dialect import SAMPLE_ROWS
from nmt.errors import UserError
from nmt.log import log
from nmt.text.converters import JSON_MESSAGES, UNTRANSLATED_FORMATS, markup_in, why_untranslated
from nmt.text.files import TextFile
from nmt.text.formats import described, detect_format, format_of_start, holds_several, only_member
from nmt.text.lines import decode, read_raw_lines, read_standard_input


def input_file(
    path: Path | None, encoding: str | None, as_lines: bool, languages: tuple[str, str]
) -> tuple[TextFile | None, str]:
    """Returns the file, or None for standard input, and its format. It refuses a file that would be misread."""
    if not path or str(path) == "-":
        return None, "text"
    file = only_member(TextFile(path, encoding))
    if not as_lines and holds_several(file):
        return file, "several files"
    if as_lines or not path.is_file():
        return file, "text"
    kind = detect_format(file, languages)
    if kind == "jsonl" and _holds_messages(file, languages):
        kind = JSON_MESSAGES
    if kind == "text":
        sample = list(islice(read_raw_lines(file), SAMPLE_ROWS))
        kind = markup_in(sample) or kind
        if kind == "text" and is_labelled_table(file, languages, " --lines reads it as plain lines."):
            kind = "table"
    if kind in UNTRANSLATED_FORMATS:
        raise UserError(why_untranslated(file, kind))
    return file, kind


def input_lines(
    texts: Sequence[str] | None, file: TextFile | None, kind: str, languages: tuple[str, str], encoding: str | None
) -> Iterable[str]:
    """Returns the lines to translate: the TEXT arguments, a corpus's sources, a file's lines or standard input."""
    if texts:
        if os.path.isfile(texts[0]):  # noqa: PTH113 (Path raises on a name that is too long)
            log.warning(f"{texts[0]} is translated as text. To translate the file, use --input {texts[0]}.")
        return ["".join(decode([os.fsencode(text)] if text else [], "TEXT", encoding)) for text in texts]
    if file and kind != "text":
        log.info(
            f"{file} is a corpus ({kind}), so each of its sources gives one line. --lines reads it as plain lines."
        )
        return read_sources(file, languages)
    return read_raw_lines(file) if file else read_standard_input(encoding)


def only_prose(chunks: Iterator[list[str]], name: object, languages: tuple[str, str]) -> Iterator[list[str]]:
    """Passes on a stream's chunks, and refuses a stream that is a document or a corpus.

    It judges what has arrived so far, so that a pipe never has to wait for more lines.
    """
    sample: list[str] = []
    for number, chunk in enumerate(chunks):
        if len(sample) < SAMPLE_ROWS:
            sample += (line[:1000] for line in chunk[:SAMPLE_ROWS])
            kind = format_of_start("\n".join(sample).encode(errors="replace"))
            if kind == "text" and number == 0:  # Lines that arrive one by one are prose, whatever their shape.
                kind = markup_in(sample) or ("table" if find_table(sample, languages) else kind)
            if kind in UNTRANSLATED_FORMATS:
                raise UserError(why_untranslated(name, kind))
            if kind != "text":
                raise UserError(
                    f"{name} seems to be {described(kind)}, and a stream is read only as plain lines. "
                    "Save it, and name the file with --input. --lines reads it as plain lines."
                )
        yield chunk


def _holds_messages(file: TextFile, languages: tuple[str, str]) -> bool:
    """Tells whether a JSON file holds a program's messages, as i18next's files do, and not sentence pairs."""
    starts = [line.lstrip()[:1] for line in islice(filter(str.strip, read_raw_lines(file)), 2)]
    if file.suffix in (".jsonl", ".ndjson") or starts == ["{", "{"]:
        return False
    try:
        next(read_sources(file, languages), None)
    except UserError:
        return True
    return False
