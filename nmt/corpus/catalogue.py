"""Parses gettext's PO files: the entries with their positions, the header, and the plural forms.

polib is not used, because it refuses comments and spacing that gettext takes, and does not say where an entry's strings
are.
"""

import re
from collections.abc import Iterator
from gettext import c2py
from typing import NamedTuple

import regex
from babel import UnknownLocaleError
from babel.messages.plurals import get_plural

from nmt.errors import UserError
from nmt.languages import base_code

ENGLISH_PLURALS = "nplurals=2; plural=(n != 1);"
PLURAL_FORMS = re.compile(r"nplurals\s*=\s*([1-9])\s*;\s*plural\s*=([^;]+)")
_COUNTS = range(200)
_QUOTED = re.compile(r'"(?:[^"\\\r\n]++|\\.)*+"')
_STRING = rf"{_QUOTED.pattern}(?:\s*+{_QUOTED.pattern})*+"
_ENTRY = regex.compile(
    rf"(?:\s*+(?P<comment>#[^\r\n]*+))*+\s*+(?P<start>)(?:msgctxt\s*+(?P<context>{_STRING})\s*+)?"
    rf"msgid\s*+(?P<id>{_STRING})(?:\s*+msgid_plural\s*+(?P<plural>{_STRING}))?"
    rf"(?:\s*+(?P<key>msgstr\s*+(?:\[\s*+\d{{1,9}}\s*+\]\s*+)?)(?P<value>{_STRING}))++"
)
_REST = re.compile(r"(?:\s++|#[^\r\n]*+)*+")
_ESCAPES = re.compile(r"((?:\\[0-7]{1,3}|\\x[0-9A-Fa-f]{1,2})+)|\\(.)")
_ESCAPED = dict(zip('abfnrtv"\\', '\a\b\f\n\r\t\v"\\', strict=True))


class Form(NamedTuple):
    """Holds one `msgstr` of an entry."""

    key: str
    """The keyword as written, such as `msgstr[1]`, with the space after it."""
    string: str
    """The string as written, with its quotes and escapes."""
    text: str


class Entry(NamedTuple):
    """Holds one message of a PO file. All positions count characters from the start of the file."""

    line: int
    comments: list[tuple[int, str]]
    """Each comment line, after its position."""
    start: int
    """The position of the first keyword after the comments."""
    context: str | None
    singular: str
    plural: str | None
    forms: dict[int, Form]
    """The translations by index, in the file's order. A plain `msgstr` has index 0."""
    forms_start: int
    end: int

    @property
    def flags(self) -> set[str]:
        """Returns the flags after `#,`, and those after `#=`, which newer versions of gettext take too."""
        lines = (comment[2:] for _, comment in self.comments if comment.startswith(("#,", "#=")))
        return {flag for line in lines for flag in line.replace(",", " ").split()}

    @property
    def is_header(self) -> bool:
        """Says whether this is the entry with an empty `msgid`, which holds the file's metadata."""
        return not self.singular and self.context is None


def parse_po(file: object, text: str) -> Iterator[Entry]:
    """Yields the entries that are not obsolete."""
    newline = "\n" if "\n" in text else "\r"
    place, line, counted = 0, 1, 0
    while match := _ENTRY.match(text, place):
        start = match.start("start")
        line, counted = line + text.count(newline, counted, start), start
        indexes = [int("".join(filter(str.isdecimal, key)) or 0) for key in match.captures("key")]
        if len(set(indexes)) < len(indexes):
            raise UserError(f"{file}, line {line}: this PO entry has the same msgstr twice. Remove one.")
        written = zip(indexes, match.captures("key"), match.captures("value"), strict=True)
        forms = {index: Form(key, string, unquoted(string)) for index, key, string in written}
        context, plural = (match[name] and unquoted(match[name]) for name in ("context", "plural"))
        place, singular = match.end(), unquoted(match["id"])
        yield Entry(line, _comments_of(match), start, context, singular, plural, forms, match.starts("key")[0], place)
    if (rest := _REST.match(text, place)) and rest.end() < len(text):
        line += text.count(newline, counted, rest.end())
        raise UserError(f"{file}, line {line}: not a valid PO entry. Check it with `msgfmt --check`.")


def _comments_of(entry: regex.Match[str]) -> list[tuple[int, str]]:
    """Returns an entry's comments, without the obsolete entries before it, which are comments too."""
    comments = list(zip(entry.starts("comment"), entry.captures("comment"), strict=True))
    obsolete = [index for index, (_, comment) in enumerate(comments) if comment.startswith("#~")]
    return comments[obsolete[-1] + 1 :] if obsolete else comments


def unquoted(string: str) -> str:
    """Returns the text of a string as a PO file writes it, in quotes and with escapes."""
    return _ESCAPES.sub(_unescaped, "".join(quoted[1:-1] for quoted in _QUOTED.findall(string)))


def _unescaped(match: re.Match[str]) -> str:
    """Reads a run of numbers as UTF-8, since `msgcat --escape` writes each character beyond ASCII as its bytes."""
    if match[2]:
        return _ESCAPED.get(match[2], match[0])
    numbers = (int(code[1:], 16) if code[0] == "x" else int(code, 8) for code in match[1].split("\\")[1:])
    return bytes(number % 256 for number in numbers).decode(errors="replace")


def header_of(entries: list[Entry]) -> dict[str, str]:
    """Returns the header's fields by name."""
    text = next((form.text for entry in entries if entry.is_header for form in entry.forms.values()), "")
    return {name.strip(): value.strip() for name, _, value in (line.partition(":") for line in text.split("\n"))}


def usual_plural_forms(language: str) -> str:
    """Returns the Plural-Forms of a language, for a header that has none."""
    try:
        return get_plural(base_code(language)).plural_forms
    except (UnknownLocaleError, ValueError):
        return ENGLISH_PLURALS


def counts_by_form(plural_forms: str) -> list[list[int]]:
    """Returns the counts below 200 that each form serves, or no forms if the formula is not valid."""
    if not (match := PLURAL_FORMS.search(plural_forms)):
        return []
    forms: list[list[int]] = [[] for _ in range(int(match[1]))]
    try:
        for count, index in zip(_COUNTS, map(c2py(match[2]), _COUNTS), strict=True):
            forms[index if 0 <= index < len(forms) else 0].append(count)  # as gettext does
    except (ValueError, ArithmeticError, SyntaxError):
        return []
    return forms
