"""Parses YAML into plain containers, and remembers each key's line.

Scalars stay strings, for the schema to convert. YAML's own guesses would make False of Norwegian (`no`)
and a string of `1e-3`.
"""

from itertools import count
from typing import Any

import yaml

from nmt.errors import UserError

MAX_NODES = 100_000  # aliases can make a small file expand without bound
Lines = dict[tuple[str | int, ...], int]


def parse_yaml(text: str, name: str) -> tuple[Any, Lines]:
    """Returns the parsed value, and the line of each key by its path. Errors call the text `name`."""
    lines: Lines = {}
    nodes = count()

    def convert(node: yaml.Node, path: tuple[str | int, ...]) -> Any:
        if next(nodes) > MAX_NODES:
            raise UserError(f"{name} expands to over {MAX_NODES:,} values. Remove its nested aliases.")
        if not node.tag.startswith("tag:yaml.org,2002:") or "python/" in node.tag:
            raise UserError(f"{name}, line {node.start_mark.line + 1}: tags are not read. Remove {node.tag}.")
        lines.setdefault(path, node.start_mark.line + 1)
        if isinstance(node, yaml.SequenceNode):
            return [convert(item, (*path, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.ScalarNode):
            return None if node.tag.endswith(":null") else node.value
        merged: dict[str, Any] = {}
        written: dict[str, Any] = {}
        for key_node, value_node in node.value:
            key, line = key_node.value, key_node.start_mark.line + 1
            if not isinstance(key, str):
                raise UserError(f"{name}, line {line}: a key must be a plain name.")
            sources = value_node.value if isinstance(value_node, yaml.SequenceNode) else [value_node]
            if key == "<<" and all(isinstance(source, yaml.MappingNode) for source in sources):
                for source in reversed(sources):  # the first wins
                    merged |= convert(source, path)
                continue
            if key in written:
                first = lines[(*path, key)]
                raise UserError(f"{name}, line {line}: `{key}` is given twice (first on line {first}). Keep one.")
            lines[(*path, key)] = line
            written[key] = convert(value_node, (*path, key))
        return merged | written

    try:
        root = yaml.compose(text, Loader=yaml.SafeLoader)
        return (convert(root, ()) if root else None), lines
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UserError(f"{name}, line {line}: {_explain(error)}.") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise UserError(f"{name}, line {line}: a control character is not allowed here. Remove it.") from None
    except RecursionError:
        raise UserError(f"{name} is nested too deeply, or an alias refers to itself.") from None


def _explain(error: yaml.MarkedYAMLError) -> str:
    if "'\\t'" in str(error.problem):
        return "YAML allows no tab here. Indent with spaces"
    if "double-quoted" in str(error.context) and "escape" in str(error.problem):
        return "a backslash in double quotes starts an escape. Put a Windows path in single quotes"
    return f"not valid YAML: {error.problem}. Check the indentation, quotes and brackets up to there"


def dump_yaml(tree: Any) -> str:
    """Formats nested sections as YAML, with the keys in their own order."""
    return yaml.safe_dump(tree, sort_keys=False, allow_unicode=True)
