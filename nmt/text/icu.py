"""Finds the choices of a message in ICU's or Java's format, such as `{n, plural, one {# dog} other {# dogs}}`.

The libraries that parse these know either ICU's syntax or Java's `choice`, and give no offsets for a branch's key.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from nmt.text.codes import Part

_HEAD = re.compile(r"\{\s*([\w.]++)\s*,\s*(plural|selectordinal|select|choice)\s*,(?:\s*offset:\s*\d+)?")
_QUOTED = r"'[{}#|][^']{0,80}'"
_BRACE = re.compile(rf"''|{_QUOTED}|[{{}}|]")
_KEY = re.compile(r"\s*+(=?[\w.-]++)\s*+\{")
_LIMIT = re.compile(r"\|?\s*+([-+]?(?:[\d.E]++|∞))\s*+(?:[#<≤]|\\u2264)")
_FIELD = re.compile(rf"''|({_QUOTED}|\{{[^{{}}]*+\}}|#)")
RESERVED = {"plural": "#", "selectordinal": "#", "select": "", "choice": "#|<≤"}
"""Besides the braces, these signs are syntax in a branch of each kind of choice."""
DEEPEST = 8
"""Choices that are nested more deeply are not looked into."""


class Branch(NamedTuple):
    """Holds one alternative of a choice. Its text is at `start:end`."""

    key: str
    head: str
    """This is the syntax before the text, such as ` one {`."""
    start: int
    end: int


class Choice(NamedTuple):
    """Holds the range of a choice with its braces, the name of its argument, and its alternatives."""

    start: int
    end: int
    name: str
    kind: str
    """This is `plural`, `selectordinal`, `select` or `choice`."""
    head: str
    branches: list[Branch]
    tail: str
    """The `head` and the `tail` are the syntax before the first branch and after the last."""

    @property
    def branch_end(self) -> str:
        """Returns the syntax that closes a branch."""
        return "" if self.kind == "choice" else "}"


def find_choices(text: str) -> list[Choice]:
    """Returns the outermost choices that are well-formed."""
    if not _HEAD.search(text):
        return []
    stops: dict[int, list[int]] = {}  # for each opening brace, the bars directly inside it and then its closing brace
    unclosed: list[tuple[int, list[int]]] = []
    for token in _BRACE.finditer(text):
        if token[0] == "{":
            unclosed.append((token.start(), []))
        elif unclosed and token[0] in "|}":
            unclosed[-1][1].append(token.start())
            if token[0] == "}":
                stops.update([unclosed.pop()])
    choices: list[Choice] = []
    for head in _HEAD.finditer(text):
        is_outermost = not choices or choices[-1].end <= head.start()
        if is_outermost and head.start() in stops and (branches := _branches(head, stops)):
            end = stops[head.start()][-1] + 1
            tail = "}" if head[2] == "choice" else text[branches[-1].end + 1 : end]
            choices.append(Choice(head.start(), end, head[1], head[2], head[0], branches, tail))
    return choices


def _branches(head: re.Match[str], stops: dict[int, list[int]]) -> list[Branch]:
    """Returns a choice's branches, or none if it holds anything else."""
    text, place, ends, branches = head.string, head.end(), stops[head.start()], []
    if head[2] == "choice":
        for opening, end in zip([place, *ends], ends, strict=False):
            if not (limit := _LIMIT.match(text, opening, end)):
                return []
            branches.append(Branch(limit[1], limit[0], limit.end(), end))
        return branches
    while (key := _KEY.match(text, place)) and key.end() - 1 in stops:
        branches.append(Branch(key[1], key[0], key.end(), stops[key.end() - 1][-1]))
        place = branches[-1].end + 1
    return [] if text[place : ends[-1]].strip() else branches


def fields(text: str, reserved: str = "#") -> list[re.Match[str]]:
    """Finds what is not prose in a text without choices: each argument, `#`, and quoted sign."""
    return [match for match in _FIELD.finditer(text) if match[1] and (match[1] != "#" or "#" in reserved)]


def syntax(text: str, depth: int = 0) -> Iterator[tuple[int, int]]:
    """Yields the ranges of a message that belong to its choices and are not prose, in order."""
    done = 0
    for choice in find_choices(text):
        yield from ((done + field.start(), done + field.end()) for field in fields(text[done : choice.start]))
        done = choice.start
        for _, _, start, end in choice.branches if depth < DEEPEST else ():
            yield done, start
            yield from ((start + first, start + last) for first, last in syntax(text[start:end], depth + 1))
            done = end
        yield done, choice.end
        done = choice.end
    if done or depth:
        yield from ((done + field.start(), done + field.end()) for field in fields(text[done:]))


def arguments(text: str, depth: int = 0) -> set[str]:
    """Returns a message's choices, keys and fields at any depth, but for the branches that a language may lack."""
    found, done = set[str](), 0
    for choice in find_choices(text):
        found |= {field[0] for field in fields(text[done : choice.start])} | {f"{choice.name}, {choice.kind}"}
        for key, _, start, end in choice.branches if depth < DEEPEST else ():
            if choice.kind in ("select", "choice") or key == "other" or key.startswith("="):
                found |= arguments(text[start:end], depth + 1) | {f"{choice.name}, {key}"}
        done = choice.end
    return found | {field[0] for field in fields(text[done:])}


def unescaped(prose: str) -> str:
    """Reads the doubled apostrophes of a message's prose as single ones."""
    return re.sub("''(?:'')?", "'", prose)


def escaped(parts: Sequence[Part], reserved: str, apostrophe: str) -> list[Part]:
    """Writes a text's prose so that none of it is read as syntax. It loses the `reserved` signs that were made up."""

    def written(prose: str) -> str:
        prose = prose.translate(dict.fromkeys(map(ord, reserved)))
        # ICU takes a single apostrophe for text, unless syntax follows it.
        return re.sub("'$", "''", prose) if apostrophe == "'" else prose.replace("'", apostrophe)

    return [written(part) if isinstance(part, str) else part for part in parts]
