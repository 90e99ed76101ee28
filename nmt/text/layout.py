"""Reads the layout of a program's output, which is its help columns and its line width, and wraps text to match."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import regex

from nmt.text.spans import find_spans, replace_spans

_OPTION = r"(?:--[\w\[]|-[\w?#]\b|-[?#]|-[a-z<])\S*+"
_WITH_ARGUMENT = rf"{_OPTION}(?: (?!-)\S++(?<![.:]))?"
_OPTIONS = regex.compile(
    rf" *+(?P<label>{_WITH_ARGUMENT}(?:(?: \|)? ++{_WITH_ARGUMENT}){{0,5}})(?P<gap>  ++| *+\t\s*+)(?=[^-\s]|-\W)"
    # A long option may leave room for one space only, or push its description to the next line.
    rf"| ++(?P<label>{_OPTION}(?: ++{_OPTION}){{0,5}}+(?: [A-Z<\[]\P{{Ll}}*+$)?)(?P<gap> *+$|(?<=.{{20}}) ++)"
)
_NAME = regex.compile(r"  ++(?P<label>[\p{Ll}\d_.-]++|[^\s\p{Ll}]++)(?P<gap>  ++)(?=\S)")  # a command, or an argument
_HEADING = regex.compile(r" *+(?P<label>\S++(?: \S++){0,5}+)(?<![.!?])(?P<gap>  ++)(?=\S)")
_ARGUMENT = regex.compile(r"(?<![\w-])\p{Lu}[\p{Lu}\d_]++\b|(?<==)\w*\p{Lu}\w*")
_TRIMMED = regex.compile(r"\S(?:.*\S)?", regex.S)
_WRAP = regex.compile(r"(\r?\n)([ \t]*)")
_WORD = regex.compile(r"[^ ]+")
_DEEPEST_LABEL = 12  # a line with more indentation goes on with a description, even if it starts with an option
_WIDE_GAP = 3  # spaces. Two may be a typist's


class Row(NamedTuple):
    """Holds the ranges of a label and of the description beside it, which may go on over further lines."""

    label: tuple[int, int]
    description: tuple[int, int]
    is_code: bool
    """This is true if the label is something to type, such as an option, and not a heading."""


class Cell(NamedTuple):
    """Holds the range of some prose in a text with tables, and says how its translation is to be laid out."""

    range: tuple[int, int]
    is_heading: bool = False
    label: str = ""
    """This is the option or the command that the cell describes."""
    column: int = 0
    later_column: int = 0
    width: int = 0
    """A description that is wrapped has these: where its first line starts and its later ones, and where they end."""
    line_end: str = "\n"


def find_rows(text: str) -> list[Row]:
    """Returns the rows of the tables in a text, such as `  -q, --quiet    print nothing`."""
    lines = list(regex.finditer(r"^[^\r\n]*", text, regex.M))
    starts = [_OPTIONS.match(line[0]) or _NAME.match(line[0]) or _HEADING.match(line[0]) for line in lines]
    columns = Counter(start.end() for start in starts if start)
    rows, label_column, is_open = list[Row](), 0, False
    for line, start in zip(lines, starts, strict=True):
        at, words, indent = line.start(), line[0].strip(), len(line[0]) - len(line[0].lstrip())
        end, is_row = at + len(line[0].rstrip()), bool(start and _is_row(start, columns))
        if is_open and words and indent > label_column + 1 and not (is_row and indent <= _DEEPEST_LABEL):
            first, last = rows[-1].description
            rows[-1] = rows[-1]._replace(description=(first if first < last else at + indent, end))
        elif is_open := bool(start and is_row):
            assert start
            label, label_column = (at + start.start("label"), at + start.end("label")), indent
            is_code = start.re is not _HEADING or line[0].startswith("- ", start.end())  # as in a menu of commands
            rows.append(Row(label, (min(end, at + start.end()), end), is_code))
    return rows


def _is_row(start: regex.Match[str], columns: Counter[int]) -> bool:
    """Tells whether a gap is a column's, and not spaces that were typed by mistake."""
    is_labelled = start.re is _NAME or start["label"].endswith(":")
    return start.re is _OPTIONS or columns[start.end()] > 1 or (is_labelled and len(start["gap"]) >= _WIDE_GAP)


def cells(text: str, rows: list[Row]) -> Iterator[Cell]:
    """Yields all the prose of a text with these rows: the headings, the descriptions, and what is between the rows."""
    done, width = 0, line_width(text)
    for label, (start, end), is_code in [*rows, Row((len(text), len(text)), (0, 0), True)]:
        if between := _TRIMMED.search(text, done, label[0]):
            yield Cell(between.span())
        if not is_code:
            yield Cell(label, is_heading=True)
        if start < end:
            cell = Cell((start, end), label=text[slice(*label)] if is_code else "")
            if wrap := _WRAP.search(text, start, end):
                column = start - text.rfind("\n", 0, start) - 1
                cell = cell._replace(
                    column=column, later_column=len(wrap[2].expandtabs()), width=width, line_end=wrap[1]
                )
            yield cell
        done = max(end, label[1])


def uses_of_arguments(label: str, description: str) -> list[regex.Match[str]]:
    """Finds where a description names a value of its label, as it does with the `FILE` of `--log=FILE`."""
    names = set(_ARGUMENT.findall(label))
    return [word for word in regex.finditer(r"(?<![\w%${-])\w+", description) if word[0] in names]


def without_options(line: str) -> str:
    """Returns the description in a line of help whose spaces have been tidied."""
    return regex.sub(r"^(?:--?\w\S* (?:(?:[^\p{Ll} ]{2,}|<[^<>]+>) )?)+", "", line)


def line_width(text: str) -> int:
    """Returns the length of a text's longest line."""
    return max(len(line.rstrip().expandtabs()) for line in text.split("\n"))


def line_breaks(text: str, width: int, first_column: int, later_column: int) -> Iterator[int]:
    """Yields the offsets of the spaces at which a line must be broken to fit a width. None is inside a placeholder."""
    masked = replace_spans(text, find_spans(text), lambda span: "x" * (span.end - span.start))
    left = -first_column  # the offset that the current line's left edge would have
    for index, word in enumerate(_WORD.finditer(masked)):
        if index and word.end() - left > width and masked[word.start() - 2] != " ":
            yield word.start() - 1
            left = word.start() - later_column


def rewrapped(source: str, translation: str) -> str:
    """Wraps a translation at its source's width, if it has joined some of the source's lines."""
    if translation.count("\n") >= source.count("\n"):
        return translation
    width, wrapped = line_width(source), []
    later_indents = {_indent(line) for line in source.strip("\n").split("\n")[1:]}
    for line in translation.split("\n"):
        indent = next(iter(later_indents)) if len(later_indents) == 1 else _indent(line)
        cuts = list(line_breaks(line, width, 0, len(indent.expandtabs())))
        pieces = (line[start + 1 : end] for start, end in zip([-1, *cuts], [*cuts, len(line)], strict=True))
        wrapped.append(f"\n{indent}".join(pieces))
    return "\n".join(wrapped)


def _indent(line: str) -> str:
    return line.removesuffix(line.lstrip(" \t"))
