"""Keeps a translator's corrections in a corpus file, which a kill at any moment leaves whole.

A new pair is appended. To replace or withdraw one, the file is written anew, so that it always holds exactly the pairs
that are in force and can be trained on as it is. It is also written anew after any other program has changed it.
"""

import csv
import io
import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

from filelock import FileLock

from nmt.atomic import explaining_write_errors, remove_partials, write_whole
from nmt.config.schema import CorpusEntry, Languages
from nmt.corpus.dialect import detect_dialect, has_header
from nmt.corpus.header import find_sides, looks_like_header
from nmt.corpus.json_files import jsonl_records
from nmt.corpus.pairs import without_config_keys
from nmt.corpus.records import DIRECTION_KEY
from nmt.errors import UserError
from nmt.languages import fit_of
from nmt.log import log
from nmt.text.files import TextFile, user_path
from nmt.text.lines import ENCODING_REMEDY, clean, read_raw_lines

Record = dict[str, Any]
_DELIMITERS = {".tsv": "\t", ".csv": ","}
_NOT_IN_TABLES = re.compile(r"[\x00-\x08\x0b-\x1f]|\t.*\n|\n.*\t", re.DOTALL)
_FORMULA_SIGNS = ("=", "+", "-", "@")


def open_corrections(path: str | PathLike[str]) -> "CorrectionsFile":
    """Returns the corrections file of that name, whose suffix gives its format."""
    file = user_path(path)
    if file.suffix.lower() not in (".jsonl", *_DELIMITERS) or (file.exists() and not file.is_file()):
        raise UserError(
            f"corrections are kept in a .jsonl, .tsv or .csv file, and {file} is none. "
            "Name a new one. A file of past work can be given as a memory beside it."
        )
    return _shared(file.resolve())


@cache
def _shared(path: Path) -> "CorrectionsFile":
    return _Table(path) if path.suffix.lower() in _DELIMITERS else CorrectionsFile(path)


class CorrectionsFile:
    """Keeps corrections as JSON Lines, for any number of directions. Threads and processes may share it."""

    def __init__(self, path: Path) -> None:
        self.path, self._lock = path, FileLock(path.with_name(f".{path.name}.lock"))
        self._as_left: tuple[int, int] | None = None

    def pairs(self, languages: Languages) -> list[tuple[str, str]]:
        """Returns a direction's pairs, the earliest first. It makes the file, and checks that it can be written."""
        with self._locked():
            remove_partials(self.path.parent, self.path.name)
            records = self._records(languages)
            if self._content(records) == self.path.read_bytes():  # Otherwise the first change writes it anew.
                self._as_left = self._stamp()
        return [pair for record in records if (pair := _pair_of(record, languages))]

    def put(self, languages: Languages, source: str, target: str, is_new: bool) -> None:
        """Stores a pair, and returns once it is on the disk. `is_new` says that the source has had no correction."""
        with self._locked():
            if is_new and self._stamp() == self._as_left:
                self._append(self._line(self._record(languages, source, target)).encode())
            else:
                self._write([*self._without(languages, source), self._record(languages, source, target)])

    def remove(self, languages: Languages, source: str) -> None:
        """Takes a source's pair out of the file."""
        with self._locked():
            self._write(self._without(languages, source))

    def _without(self, languages: Languages, source: str) -> list[Record]:
        source = clean(source)
        records = self._records(languages)
        return [each for each in records if not ((pair := _pair_of(each, languages)) and clean(pair[0]) == source)]

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with explaining_write_errors(self.path):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self._lock:
                self.path.open("ab").close()
                try:
                    yield
                except UserError as error:  # No option can name its encoding, since it is always written as UTF-8.
                    error.args = (str(error).replace(ENCODING_REMEDY, "Save it as UTF-8."),)
                    raise

    def _stamp(self) -> tuple[int, int]:
        status = self.path.stat()
        return status.st_size, status.st_mtime_ns

    def _append(self, line: bytes) -> None:
        size = self.path.stat().st_size
        try:
            with self.path.open("ab") as file:
                file.write(line)
                file.flush()
                os.fsync(file.fileno())
        except OSError:  # A full disk must not leave half a line.
            os.truncate(self.path, size)
            raise
        self._as_left = self._stamp()

    def _write(self, records: Sequence[Record]) -> None:
        write_whole(self.path, self._content(records))
        self._as_left = self._stamp()

    def _content(self, records: Sequence[Record]) -> bytes:
        return (self._header() + "".join(map(self._line, records))).encode()

    def _records(self, languages: Languages) -> list[Record]:
        content = self.path.read_bytes()
        if _is_cut_off(last := content.rpartition(b"\n")[2]):  # by a kill, so it was never acknowledged
            log.warning(f"{self.path} ended in half a line, which is removed: {last.decode(errors='replace')!r}")
            os.truncate(self.path, len(content) - len(last))
            content = content.removesuffix(last)
        records = []
        for line, record in jsonl_records(TextFile(self.path)) if content.strip() else ():
            if not isinstance(record, dict) or not (DIRECTION_KEY in record or _sides(tuple(record), languages)):
                example = json.dumps(dict.fromkeys(languages, "..."))
                raise UserError(f"{self.path}, line {line}: not a pair such as {example}. Mend it, or name a new file.")
            records.append(record)
        return records

    def _record(self, languages: Languages, source: str, target: str) -> Record:
        return dict(zip(_labels(languages), (source, target), strict=True)) | {DIRECTION_KEY: languages[0]}

    def _header(self) -> str:
        return ""

    def _line(self, record: Record) -> str:
        return json.dumps(record, ensure_ascii=False) + "\n"


class _Table(CorrectionsFile):
    """Keeps one direction's corrections as a table with a header. Any further columns stay as they are."""

    _columns: Sequence[str] = ()
    _languages: Languages | None = None

    def pairs(self, languages: Languages) -> list[tuple[str, str]]:
        if self._languages not in (None, languages):
            raise UserError(f"{self.path} is a table, which holds one direction. For several, name a .jsonl file.")
        pairs, self._languages = super().pairs(languages), languages
        return pairs

    def _records(self, languages: Languages) -> list[Record]:
        file, columns = TextFile(self.path), list(_labels(languages))
        if not self.path.read_bytes().strip():
            self._columns = columns
            return []
        with without_config_keys(languages):
            dialect = detect_dialect(file, CorpusEntry.model_construct(path=str(self.path)), languages)
            rows = list(dialect.rows(read_raw_lines(file), str(file)))
        sides = find_sides(rows[0].cells, languages)
        if not sides and (has_header(rows, languages) or looks_like_header(rows[0].cells, languages)):
            raise UserError(f"{self.path} does not start with a header that names {' and '.join(columns)}. Mend it.")
        if sides:
            columns = rows.pop(0).cells
        for line, cells in rows:
            if "".join(cells[len(columns) :]).strip() or len(set(columns)) < len(columns):
                raise UserError(f"{self.path}, line {line}: a cell's column has no name of its own. Mend the header.")
        self._columns = columns
        return [dict(zip(columns, map(str.strip, row.cells), strict=False)) for row in rows]

    def _record(self, languages: Languages, source: str, target: str) -> Record:
        texts = [text.replace("\r\n", "\n") for text in (source, target)]
        if any(map(_NOT_IN_TABLES.search, texts)):
            raise UserError("a table cannot hold this text's control characters. Keep corrections in a .jsonl file.")
        return dict(zip(_sides(tuple(self._columns), languages) or (), texts, strict=True))

    def _header(self) -> str:
        return self._line({name: name for name in self._columns})

    def _line(self, record: Record) -> str:
        cells, line = [record.get(name, "").strip() for name in self._columns], io.StringIO()
        writer = csv.writer(line, delimiter=_DELIMITERS[self.path.suffix.lower()], lineterminator="\n")
        # After a space, which reading drops again, a spreadsheet takes no cell for a formula.
        writer.writerow(f" {cell}" if cell.startswith(_FORMULA_SIGNS) else cell for cell in cells)
        return line.getvalue()


def _labels(languages: Languages) -> Languages:
    return ("source", "target") if languages[0] == languages[1] else languages


@cache
def _sides(keys: tuple[str, ...], languages: Languages) -> tuple[str, str] | None:
    """Returns those of a record's keys that hold its source and its target, if it has both languages."""
    labels = [key for key in keys if key != DIRECTION_KEY]
    sides = find_sides(labels, languages)
    return (labels[sides[0]], labels[sides[1]]) if sides else None


def _pair_of(record: Record, languages: Languages) -> tuple[str, str] | None:
    """Returns a record's pair, or None if it is for another direction or lacks a side."""
    keys, stated = _sides(tuple(record), languages), record.get(DIRECTION_KEY, languages[0])
    if not keys or (stated != languages[0] and not fit_of(str(stated), languages[0])):
        return None
    source, target = record[keys[0]], record[keys[1]]
    return (source, target) if all(isinstance(text, str) and text.strip() for text in (source, target)) else None


def _is_cut_off(line: bytes) -> bool:
    """Tells whether a last line without a line end is only the start of a record."""
    try:
        json.loads(line)
    except ValueError:
        return line.startswith(b'{"') and b"\r" not in line and not line.rstrip().endswith(b'"}')
    return False
