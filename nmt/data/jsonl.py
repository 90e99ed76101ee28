"""Reads JSON Lines: one object per line, with the two sides under `translation` or at the top."""

import json
from collections.abc import Iterator
from typing import Any

from nmt.config.schema import CorpusEntry
from nmt.data.header import find_sides
from nmt.data.pairs import Pair, Reading
from nmt.errors import UserError
from nmt.text.files import TextFile
from nmt.text.lines import clean, read_raw_lines


def read_jsonl(file: TextFile, entry: CorpusEntry, languages: tuple[str, str]) -> Reading:
    line, first = next(_records(file), (0, None))
    if first is None:
        raise UserError(f"{file} is empty.")
    keys = _side_keys(first, entry, languages)
    if keys is None:
        raise UserError(
            f"{file}, line {line}: cannot tell which of the keys {', '.join(first)} hold {languages[0]} and "
            f"{languages[1]}. Name them with {{path: ..., columns: [SOURCE_KEY, TARGET_KEY]}}."
        )

    def pairs() -> Iterator[Pair]:
        for line, record in _records(file):
            own_keys = keys if keys[0] in record else _side_keys(record, entry, languages) or keys
            source, target = (_text(record.get(key), f"{file}, line {line}: `{key}`") for key in own_keys)
            yield Pair(source, target, line)

    return Reading(str(file), f"JSON Lines, keys {keys[0]} and {keys[1]}", pairs())


def _records(file: TextFile) -> Iterator[tuple[int, dict[str, Any]]]:
    for line, text in enumerate(read_raw_lines(file), start=1):
        text = text.strip().removeprefix("\ufeff")
        if not text:
            continue
        try:
            record = json.loads(text, strict=False, parse_int=str, parse_float=str)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise UserError(f"{file}, line {line}: not a JSON object. JSON Lines has one whole object on each line.")
        yield line, record["translation"] if isinstance(record.get("translation"), dict) else record


def _side_keys(record: dict[str, Any], entry: CorpusEntry, languages: tuple[str, str]) -> list[str] | None:
    keys = list(record)
    if entry.columns:
        given = [str(column) for column in entry.columns]
        return given if set(given) <= set(keys) else None
    sides = find_sides(keys, languages)
    return [keys[index] for index in sides] if sides else None


def _text(value: Any, place: str) -> str:
    if value is not None and not isinstance(value, str):
        raise UserError(f"{place} must hold one string.")
    return clean(value or "")
