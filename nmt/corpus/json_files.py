"""Reads JSON Lines, and JSON files that hold one array of records."""

import json
from collections.abc import Iterator
from typing import Any

import ijson

from nmt.corpus.records import Records
from nmt.errors import UserError
from nmt.text.files import TextFile
from nmt.text.lines import MAX_LINE_BYTES, read_decoded, read_raw_lines

_DEEPEST = 100


def jsonl_records(file: TextFile) -> Records:
    """Yields the records of JSON Lines, which has one on each line. Numbers stay text."""
    for line, text in enumerate(read_raw_lines(file), start=1):
        if text := text.strip().removeprefix("\ufeff"):
            try:
                yield line, json.loads(text, strict=False, parse_int=str, parse_float=str)
            except (ValueError, RecursionError):
                remedy = "Write one object per line, or one array of them with nothing round it."
                raise UserError(f"{file}, line {line}: not a JSON object. {remedy}") from None


def json_array_records(file: TextFile) -> Records:
    """Yields the records of one JSON array as a stream, so that a large file is never in memory whole."""
    number, depth, builder = 1, 0, ijson.ObjectBuilder()
    try:
        for event, value in _events(file):
            depth += event.startswith("start_")
            if depth > _DEEPEST:
                raise UserError(f"{file}, record {number}: nested over {_DEEPEST} levels deep. Flatten it.")
            if depth > 1 or not event.endswith("_array"):  # the outer array is part of no record
                builder.event(event, str(value) if event == "number" else value)
            depth -= event.startswith("end_")
            if depth == 1 and event != "start_array":
                yield number, builder.value
                number, builder = number + 1, ijson.ObjectBuilder()
    except (ijson.JSONError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise UserError(f"{file}, record {number}: not a valid JSON array ({cause:.100}). Mend it.") from None


def _events(file: TextFile) -> Iterator[tuple[str, Any]]:
    """Yields the streaming parser's events, such as `start_map` or `string`, each with its value."""
    events, waiting = ijson.sendable_list(), 0
    parser = ijson.basic_parse_coro(events)
    for text in filter(None, read_decoded(file)):
        parser.send(text.encode())
        waiting = 0 if events else waiting + len(text)
        if waiting > MAX_LINE_BYTES:
            raise UserError(f"{file} has a string that is longer than the limit of 1 MB. Give each sentence a record.")
        yield from events
        events.clear()
    parser.close()
    yield from events
