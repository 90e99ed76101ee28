"""Reads a config and its `--set` overrides into the settings that the user gave."""

import os
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from nmt.config.keys import Settings, fields, given_settings, put
from nmt.config.schema import Config, CorpusEntry
from nmt.config.yaml_text import Lines, parse_yaml
from nmt.errors import UserError
from nmt.text.files import TextFile
from nmt.text.lines import read_raw_lines

MAX_CONFIG_CHARACTERS = 1_000_000


def parse_overrides(assignments: Sequence[str]) -> Settings:
    """Parses the `KEY=VALUE` of each `--set`. The value is YAML."""
    overrides: Settings = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals or not key.strip():
            raise UserError(f"--set {assignment}: write KEY=VALUE, such as model.dropout=0.3.")
        overrides.pop(key.strip(), None)  # the last one wins, also over a section set in between
        overrides[key.strip()] = parse_yaml(value, f"--set {key}")[0]
    return overrides


def load_settings(config: Path | Mapping[str, Any], overrides: Mapping[str, Any] | None = None) -> Settings:
    """Returns the keys that a file or a mapping gives, with the overrides applied.

    Each key is checked on its own here. `resolve` checks them together.
    """
    tree, lines = (_as_plain_data(config), None) if isinstance(config, Mapping) else read_config_tree(config)
    overrides = overrides or {}
    for key, value in overrides.items():
        try:
            put(tree, key, _as_plain_data(value))
        except (ValueError, IndexError, TypeError, AttributeError):
            raise UserError(f"--set {key}: there is no such item in that list. Items count from 0.") from None
    return validate(tree, "the config" if isinstance(config, Mapping) else str(config), lines, list(overrides))


def _as_plain_data(value: Any) -> Any:
    """Copies a value from a Python program into the dicts, lists and strings that YAML would have given."""
    if isinstance(value, Mapping):
        return {key: _as_plain_data(item) for key, item in value.items()}
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        return list(map(_as_plain_data, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def read_config_tree(path: Path) -> tuple[dict[str, Any], Lines]:
    """Reads a config file into nested sections, and also returns the line of each key."""
    tree, lines = parse_yaml(_read(path), str(path))
    if not isinstance(tree, dict):
        raise UserError(f"{path} holds no `key: value` settings. `nmt init` writes a config to start from.")
    return tree, lines


def validate(tree: dict[str, Any], name: str, lines: Lines | None = None, set_keys: Sequence[str] = ()) -> Settings:
    """Checks nested sections against the schema, and returns them as dotted keys.

    An error names where the key came from: one of the `--set` options in `set_keys`, or a line of the file `name`.
    """
    try:
        return given_settings(Config.model_validate(tree))
    except ValidationError as error:
        # A misspelt key also leaves the right one missing, and is the better thing to report.
        problem = min(error.errors(), key=lambda details: details["type"] != "extra_forbidden")
        place = _place_in_file(problem["loc"], tree)
        key = ".".join(map(str, place))
        overridden = [path for path in set_keys if f"{key}.".startswith(f"{path}.") or path.startswith(f"{key}.")]
        if overridden:
            name = f"--set {overridden[-1]}"
        elif lines and place in lines:
            name = f"{name}, line {lines[place]}"
        raise UserError(f"{name}: {_explain(problem, key)}") from None


def _read(path: Path) -> str:
    lines, size = [], 0
    for line in read_raw_lines(TextFile(path)):
        size += len(line) + 1
        if size > MAX_CONFIG_CHARACTERS:
            raise UserError(f"{path} is over the limit of 1 MB for a config. Is it a corpus?")
        lines.append(line)
    return "\n".join(lines)


def _place_in_file(location: tuple[str | int, ...], tree: Any) -> tuple[str | int, ...]:
    """Drops the steps that only the schema has, such as the index of a lone corpus entry."""
    place: list[str | int] = []
    for part in location:
        if isinstance(tree, dict) and isinstance(part, str):
            tree = tree.get(part)
        elif isinstance(tree, list) and isinstance(part, int) and part < len(tree):
            tree = tree[part]
        else:
            continue
        place.append(part)
    return tuple(place)


def _explain(problem: ErrorDetails, key: str) -> str:
    """Puts one of pydantic's errors into plain words."""
    if problem["type"] == "extra_forbidden":
        nearest = _nearest_key(key)
        return f"unknown key `{key}`. " + (f"Did you mean `{nearest}`?" if nearest else "Remove it.")
    if problem["type"] == "missing":
        return f"the required key `{key}` is missing. Add it."
    if problem["type"] == "model_type":
        return f"`{key}` must hold indented `key: value` lines, not {problem['input']!r:.60}."
    if problem["type"] == "value_error":
        return f"`{key}`: {problem['msg'].removeprefix('Value error, ').rstrip('.')}."
    if problem["type"] == "int_parsing":
        return f"`{key}` is {problem['input']!r:.60}, but it should be a whole number, written in digits."
    if problem["type"] == "string_pattern_mismatch":
        return f"`{key}` cannot be {problem['input']!r:.60}."
    return f"`{key}` is {problem['input']!r:.60}, but {problem['msg'].replace('Input', 'it', 1)}."


def _nearest_key(key: str) -> str | None:
    """Finds the key that a misspelt or misplaced one probably means. Keys of the same section come first."""
    parent, _, name = key.rpartition(".")
    if parent.startswith(("data.train", "data.valid", "data.test", "data.background")):
        known = [f"{parent}.{field}" for field in CorpusEntry.model_fields]
    else:
        known = list(fields())
        known += {candidate.rpartition(".")[0] for candidate in known} - {""}
    if key in known:
        return f"{name}: under {parent}:"  # a dotted key, written on one line
    siblings = [candidate for candidate in known if candidate.rpartition(".")[0] == parent]
    for candidates, cutoff in ((siblings, 0.8), (known, 0.8), (siblings, 0.55)):
        by_name = {candidate.rpartition(".")[2]: candidate for candidate in reversed(candidates)}
        for match in get_close_matches(name.lower(), by_name, n=1, cutoff=cutoff):
            return by_name[match]
    return None
