"""Finds the two sides in records, as JSON and Parquet have them: under `translation`, or at the top."""

from collections.abc import Callable, Iterator
from itertools import chain, count, islice, takewhile
from typing import Any

from nmt.config.schema import CorpusEntry, Languages
from nmt.corpus.header import find_sides, holds_metadata
from nmt.corpus.pairs import Pair, Reading, both_in_words
from nmt.errors import UserError, some
from nmt.text.files import TextFile
from nmt.text.lines import check_length

Records = Iterator[tuple[int, Any]]
"""Each record comes after its line, or after its number where the format has no lines."""
DIRECTION_KEY = "source_lang"
"""In a file of corrections, this key says from which of its two languages a pair was translated."""


def read_records(
    kind: str, records: Callable[[TextFile], Records], file: TextFile, entry: CorpusEntry, languages: Languages
) -> Reading:
    """Finds the keys of the two sides in the first records, and reads every record by them.

    `kind` names the format for the log, and `records` parses it.
    """
    unit = "line" if kind == "JSON Lines" else "record"

    def flat() -> Iterator[tuple[int, dict[str, Any]]]:
        labels: list[str] = []
        for line, record in records(file):
            if isinstance(record, list):  # a table's row
                if line == 1 and find_sides(list(map(str, record)), languages):
                    labels = list(map(str, record))
                    continue
                record = dict(zip(labels or map(str, count(1)), record, strict=False))
            if not isinstance(record, dict):
                raise UserError(f"{file}, {unit} {line}: not a JSON object. Give each pair its own.")
            yield line, record["translation"] if isinstance(record.get("translation"), dict) else record

    sample = [record for _, record in islice(flat(), 100)]
    if not sample:
        raise UserError(f"{file} is empty.")
    # A server with several language pairs keeps all their corrections in one file.
    corrections = takewhile(lambda record: DIRECTION_KEY in record, (record for _, record in flat()))
    keys = next(filter(None, (_side_keys(record, entry, languages) for record in chain(sample[:1], corrections))), None)
    if keys and len(sample[0]) > 2 and not entry.columns and any(_is_metadata(sample, key) for key in keys):
        keys = None
    if keys is None:
        raise UserError(
            f"{file}: cannot tell which of its first record's keys ({some(list(sample[0]))}) hold "
            f"{both_in_words(languages)}. Name them with {{path: ..., columns: [SOURCE_KEY, TARGET_KEY]}}."
        )

    def pairs() -> Iterator[Pair]:
        for line, record in flat():
            record_keys = keys if keys[0] in record else _side_keys(record, entry, languages) or keys
            texts = [record.get(key) for key in record_keys]
            for key, text in zip(record_keys, texts, strict=True):
                if text is not None and not isinstance(text, str):
                    raise UserError(f"{file}, {unit} {line}: `{key}` must hold one string.")
                check_length(text or "", file, line)
            yield Pair(texts[0] or "", texts[1] or "", line)

    assumed = (int(keys[0]), int(keys[1])) if all(map(str.isdecimal, keys)) else None
    return Reading(str(file), f"{kind}, keys {keys[0]} and {keys[1]}", pairs(), assumed, keeps_outer_space=True)


def _side_keys(record: dict[str, Any], entry: CorpusEntry, languages: Languages) -> list[str] | None:
    keys = list(record)
    if entry.columns:
        given = [str(column) for column in entry.columns]
        return given if set(given) <= set(keys) else None
    sides = (0, 1) if keys == ["1", "2"] else find_sides(keys, languages)
    return [keys[index] for index in sides] if sides else None


def _is_metadata(sample: list[dict[str, Any]], key: str) -> bool:
    """Says whether a key holds ids or links, as `source` may. A key as short as a language code is trusted."""
    return len(key) > 3 and holds_metadata([str(record.get(key, "")) for record in sample])
