"""Converts between a nested config and a flat dictionary of dotted keys, which rules and defaults work on."""

import json
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from nmt.config.schema import Config

Settings = dict[str, Any]


def flatten(tree: Mapping[str, Any], prefix: str = "") -> Settings:
    """Turns nested sections into dotted keys. `data.monolingual` is a value, although it is a mapping."""
    flat: Settings = {}
    for key, value in tree.items():
        is_section = isinstance(value, dict) and f"{prefix}{key}" != "data.monolingual"
        flat |= flatten(value, f"{prefix}{key}.") if is_section else {prefix + key: value}
    return flat


def nest(settings: Settings) -> dict[str, Any]:
    """Turns dotted keys into nested sections."""
    tree: dict[str, Any] = {}
    for key, value in settings.items():
        put(tree, key, value)
    return tree


def put(tree: dict[str, Any], key: str, value: Any) -> None:
    """Replaces whatever is at the dotted key. A number in the key picks an item of a list."""
    *parents, last = key.split(".")
    node: Any = tree
    for part in parents:
        if isinstance(node, list):
            node = node[int(part)]
            continue
        if not isinstance(node.get(part), dict | list):
            is_file_name = isinstance(node.get(part), str) and part in ("train", "valid", "test", "background")
            node[part] = {"path": node[part]} if is_file_name else {}
        node = node[part]
    node[int(last) if isinstance(node, list) else last] = value


def all_settings(config: Config) -> Settings:
    """Returns every key of the config that has a value."""
    return flatten(config.model_dump(mode="json", exclude_none=True))


def given_settings(config: Config) -> Settings:
    """Returns only the keys that the config was made from, without the schema's defaults."""
    return flatten(config.model_dump(mode="json", exclude_unset=True))


def fields(section: type[BaseModel] = Config, prefix: str = "") -> dict[str, FieldInfo]:
    """Returns the schema's definition of each dotted key in a section."""
    by_key: dict[str, FieldInfo] = {}
    for key, field in section.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            by_key |= fields(field.annotation, f"{prefix}{key}.")
        else:
            by_key[prefix + key] = field
    return by_key


def show(key: str, value: Any) -> str:
    """Formats a setting for a message, as the user would write it."""
    return f"`{key}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}`"
