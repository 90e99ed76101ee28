"""Reads one corpus entry of the config, and fingerprints entries so that a run notices when its data changes."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from nmt.config.schema import CorpusEntry, DataConfig, Languages
from nmt.corpus import synthetic
from nmt.corpus.formats import LAYOUT_KEYS, MEMORY_FORMATS, read_pairs, read_side
from nmt.corpus.locating import Part, is_background, locate
from nmt.corpus.message_keys import without_keys
from nmt.corpus.others_catalogues import is_catalogue, sifted
from nmt.corpus.pairs import OtherLanguages, Pair, Reading, numbered, without_config_keys
from nmt.errors import UserError
from nmt.languages import base_code, language_of_file
from nmt.log import log
from nmt.text.aligned import aligned
from nmt.text.archives import open_raw
from nmt.text.files import TextFile
from nmt.text.formats import detect_format
from nmt.text.lines import clean, composed, read_raw_lines


def read_entry(entry: CorpusEntry, data: DataConfig, normalize: str = "nfc") -> Iterator[Reading]:
    """Returns the cleaned pairs of each file of an entry. Of several files, those in other languages are left out."""
    return _readings(entry, data, normalize, refuses_keys=bool(entry.path and not entry.columns))


def _readings(entry: CorpusEntry, data: DataConfig, normalize: str, refuses_keys: bool = False) -> Iterator[Reading]:
    languages = data.languages_of(entry)
    if entry.corpus == "synthetic":
        pairs = numbered(synthetic.generate(str(entry.split), languages))
        yield _cleaned(Reading(f"synthetic ({entry.split})", "the built-in synthetic corpus", pairs), normalize)
        return
    parts = locate(entry, data)
    read = _read_one_of_many if len(parts) > 1 else _read

    def checked(part: Part) -> Reading:
        reading = _cleaned(read(part, entry, languages), normalize)
        return reading._replace(units=without_keys(reading.name, reading.units)) if refuses_keys else reading

    is_sifted = len(parts) > 1 and is_background(entry, data)
    catalogues = [part for part in parts if is_sifted and is_catalogue(part[0].path)]
    yield from sifted(catalogues, checked)
    yield from (checked(part) for part in parts if part not in catalogues)


def read_named(file: TextFile, languages: Languages, normalize: str = "none") -> Iterator[Pair]:
    """Yields the pairs of a file, a folder or an archive that is named on the command line.

    Nothing is filtered, apart from what the file itself marks as unapproved.
    """
    source, target = languages
    data = DataConfig.model_construct(source_lang=source, target_lang=target, encoding=file.encoding, train=[])
    has_pairs = has_unapproved = False
    with without_config_keys(languages):
        for reading in _readings(CorpusEntry.model_construct(path=str(file.path)), data, normalize):
            for pair in reading.units:
                has_unapproved |= pair.left_out == "unapproved"
                if not pair.left_out:
                    has_pairs |= bool(pair.target)
                    yield pair.checked(reading.name)
    if has_unapproved and not has_pairs:
        raise UserError(f"{file} has translations, but none that is approved. Confirm them in your translation tool.")


def name_of(entry: CorpusEntry) -> str:
    """Returns a short name for an entry, for a table of scores."""
    if entry.corpus:
        return f"{entry.corpus} {entry.name or entry.split}"
    return entry.member or Path(str(entry.path or entry.source)).name


def is_memory(entry: CorpusEntry, data: DataConfig) -> bool:
    """Says whether any file of an entry is a translation memory or a message catalogue."""
    parts = locate(entry, data) if entry.path else []
    return any((entry.format or detect_format(part[0])) in MEMORY_FORMATS for part in parts)


def paths_of(entries: Sequence[CorpusEntry], data: DataConfig) -> set[Path]:
    """Returns the paths of the user's files that the entries read."""
    files = (file for entry in entries if not entry.corpus for part in locate(entry, data) for file in part)
    return {file.path.resolve() for file in files}


def digest_of(path: Path) -> str:
    """Returns the SHA-256 of a file's bytes."""
    with open_raw(path) as raw:
        return hashlib.file_digest(raw, "sha256").hexdigest()


def fingerprint(entries: Sequence[CorpusEntry], data: DataConfig) -> str:
    """Returns a hash that changes with the files' content and the way they are read, but not with their place."""
    digest, parts = cache(digest_of), list[object]()
    for entry in entries:
        if role := entry.model_dump(include={"source_lang", "target_lang", "weight"}, exclude_none=True):
            parts.append(role)
        if entry.corpus == "synthetic":
            parts.append(entry.split)
            continue
        parts.append(entry.model_dump(include=LAYOUT_KEYS, exclude_none=True))
        for file in (file for part in locate(entry, data) for file in part):
            parts += [digest(file.path), file.encoding, file.member]
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def _read(part: Part, entry: CorpusEntry, languages: Languages) -> Reading:
    if len(part) == 1:
        return read_pairs(part[0], entry, languages)
    if [language_of_file(file.path) for file in reversed(part)] == list(map(base_code, languages)):
        log.warning(f"by their names, `source: {part[0]}` and `target: {part[1]}` are the wrong way round.")
    # A named corpus is plain lines, even where its first sentence starts like XML or JSON.
    sides = [
        read_raw_lines(file) if entry.corpus else read_side(file, side, languages) for side, file in enumerate(part)
    ]
    rows = aligned(part, sides)
    return Reading(f"{part[0]} and {part[1]}", "two aligned files", numbered(rows))


def _read_one_of_many(part: Part, entry: CorpusEntry, languages: Languages) -> Reading:
    """Reads one of an entry's several files. One that proves to be in other languages is left out."""

    def pairs(reading: Reading) -> Iterator[Pair]:
        try:
            yield from reading.units
        except OtherLanguages as error:
            log.warning(f"{error} It is left out.")

    try:
        reading = _read(part, entry, languages)
    except OtherLanguages:
        return Reading(str(part[0]), "in other languages, and left out", [])
    return reading._replace(units=pairs(reading))


def _cleaned(reading: Reading, normalize: str) -> Reading:
    def cleaned(pair: Pair) -> Pair:
        sides = written = clean(pair.source, normalize), clean(pair.target, normalize)
        if sides != pair[:2]:
            source, target = pair[:2] if reading.keeps_outer_space else (pair.source.strip(), pair.target.strip())
            written = composed(source, normalize), composed(target, normalize)
        return pair._replace(source=sides[0], target=sides[1], as_written=written)

    return reading._replace(units=map(cleaned, reading.units))
