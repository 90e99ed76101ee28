"""Reads monolingual text, which back-translation or a teacher turns into training pairs."""

import hashlib
import heapq
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import groupby, islice

from nmt.config.schema import DataConfig, Languages
from nmt.corpus.cleaning import sentence_length
from nmt.corpus.columns import find_table
from nmt.corpus.dialect import SAMPLE_ROWS
from nmt.corpus.entries import digest_of
from nmt.corpus.formats import TARGET, read_side
from nmt.errors import UserError
from nmt.languages import full_code
from nmt.log import log
from nmt.text.converters import markup_in
from nmt.text.files import TextFile, user_path
from nmt.text.formats import MESSAGE_FORMATS, described, detect_format, only_member
from nmt.text.lines import clean, read_raw_lines

_ROW_NUMBER = re.compile(r"^\d+\t")


def monolingual_files(data: DataConfig, language: str | None = None) -> list[str]:
    """Returns the names of the monolingual files of one language, or of all languages."""
    files: list[str] = []
    for key, names in (data.monolingual or {}).items():
        if not language or full_code(key) == full_code(language):
            files += [names] if isinstance(names, str) else names
    return files


def monolingual_fingerprint(data: DataConfig) -> str:
    """Returns a hash that changes with the languages and the files' content."""
    for name in monolingual_files(data):
        if (path := user_path(name)).exists() and not path.is_file():
            raise UserError(f"`data.monolingual`: {path} is not a file. Name a file, or a list of files.")
    digests = [digest_of(user_path(name)) for name in monolingual_files(data)]
    return hashlib.sha256(" ".join([*(data.monolingual or ()), *digests]).encode()).hexdigest()


def read_monolingual(
    names: Sequence[str],
    languages: Languages,
    data: DataConfig,
    normalize: str,
    held_out: Collection[str],
    order: Callable[[str], int],
    limit: int,
) -> list[str]:
    """Returns a sample of distinct lines of the target language, none of them too long or held out.

    `order` hashes a line, and the `limit` lines with the smallest hashes are the sample.
    """
    counts = {"read": 0, "too long": 0, "in valid or test": 0}

    def usable() -> Iterator[str]:
        for name in names:
            for line in _lines_of(TextFile(user_path(name), data.encoding), languages):
                if line := clean(line, normalize):
                    counts["read"] += 1
                    if sentence_length(line) > data.max_length:
                        counts["too long"] += 1
                    elif line.casefold() in held_out:
                        counts["in valid or test"] += 1
                    else:
                        yield line

    lines = [line for line, _ in groupby(heapq.nsmallest(limit, usable(), key=order))]
    dropped = "".join(f", {count:,} {reason}" for reason, count in list(counts.items())[1:] if count)
    if not lines:
        raise UserError(f"`data.monolingual` has no usable line of {languages[1]}: {counts['read']:,} read{dropped}.")
    log.info(f"Monolingual {languages[1]}: {len(lines):,} lines are used, of {counts['read']:,}{dropped}")
    return lines


def _lines_of(file: TextFile, languages: Languages) -> Iterator[str]:
    """Reads the target language's text, and never a table's other column or a message's key."""
    kind = detect_format(file := only_member(file), languages)
    sample = list(islice(read_raw_lines(file), SAMPLE_ROWS)) if kind == "text" else []
    if (kind := markup_in(sample) or kind) in MESSAGE_FORMATS:
        raise UserError(f"`data.monolingual`: {file} is {described(kind)}. Save its sentences one to a line.")
    table = find_table(sample, languages, file.suffix)
    if table and table.is_labelled:
        return read_side(file, TARGET, languages, is_table=True)
    if sample and all(_ROW_NUMBER.match(line) and line.count("\t") == 1 for line in filter(None, sample)):
        return (_ROW_NUMBER.sub("", line) for line in read_raw_lines(file))
    if table:
        raise UserError(
            f"`data.monolingual`: {file} seems to be a table, and no header says which column is {languages[1]}. "
            f"Add a first row that labels them {languages[0]} and {languages[1]}, or move pairs to `data.train`."
        )
    return read_side(file, TARGET, languages)
