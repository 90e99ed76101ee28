"""Defines what every corpus reader returns, and checks a file's languages against those asked for."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from nmt.config.schema import Languages
from nmt.errors import UserError
from nmt.languages import fit_of
from nmt.text.messages import NO_USAGE, MessageUsage, with_usage


class Pair(NamedTuple):
    """Holds a source and its translation, with the line of the file on which they start."""

    source: str
    target: str
    line: int
    is_ragged: bool = False
    """Whether its row has more cells than the table, so that the sides may have been cut in the wrong place."""
    as_written: tuple[str, str] = ("", "")
    """Both sides with their original spacing, which `read_entry` keeps here when it cleans them."""
    left_out: str = ""
    """Why the file itself rules the pair out, such as `unapproved`. Such a pair is only counted."""
    date: str = ""
    """When it was last changed, as digits from the year to the second, if the file says."""
    usage: MessageUsage = NO_USAGE
    """A message's context, and the plural category of its translation."""
    is_fixed: bool = False
    """Whether a glossary marks the translation as one that is never inflected."""

    @property
    def texts(self) -> tuple[str, str]:
        """Returns both sides, the source with its usage."""
        return with_usage(self.source, self.usage), self.target

    @property
    def approved(self) -> tuple[str, str]:
        """Returns both sides as a memory stores them: as they were written, and the source with its usage."""
        return with_usage(self.as_written[0], self.usage), self.as_written[1]

    def checked(self, file: object) -> "Pair":
        """Returns the pair, or raises an error if it is ragged. This serves where no pair may be dropped."""
        if self.is_ragged:
            raise UserError(f"{file}, line {self.line}: more cells than the other rows. Quote or remove the delimiter.")
        return self


class Reading(NamedTuple):
    """Holds the stream of one file's pairs, and what the reader detected about the file."""

    name: str
    layout: str
    """The format, dialect and columns that were detected, in words for the log."""
    units: Iterable[Pair]
    """All pairs, including those that the file rules out."""
    assumed_columns: tuple[int, int] | None = None
    """The source and target columns, from 1, if nothing in the file says which is which language."""
    keeps_outer_space: bool = False
    """Whether white space round a text is meaningful in this format."""

    @property
    def pairs(self) -> Iterator[Pair]:
        """Yields the units that may be used."""
        return (pair for pair in self.units if not pair.left_out)


def numbered(rows: Iterable[tuple[str, ...]]) -> Iterator[Pair]:
    """Makes a pair of each row of two texts, numbered from line 1."""
    return (Pair(source, target, line) for line, (source, target) in enumerate(rows, start=1))


class OtherLanguages(UserError):
    """Reports that a file says that it is not in the languages asked for."""


@contextmanager
def without_config_keys(languages: Languages) -> Iterator[None]:
    """Rewords errors whose remedy is a config key, for a file that is named on the command line."""
    try:
        yield
    except UserError as error:
        if "{path: " not in str(error):
            raise
        cause = re.split(r" (?:Pick|Give|Name|Mend|Choose)\b[^.]*\{path: ", str(error))[0]
        if not languages[1]:
            raise UserError(f"{cause} Give --target-lang.") from None
        labels = f"`{languages[0] or 'source'}` and `{languages[1]}`"
        remedy = f"Keep one table in the file, and label its sides {labels}, as in a header row."
        raise UserError(f"{cause} {remedy}") from None


def both_in_words(languages: Languages) -> str:
    """Names both sides for a message, by their roles where their languages are unknown."""
    return f"{languages[0] or 'the source'} and {languages[1] or 'the translation'}"


def is_reversed(file: object, source: str | None, target: str | None, languages: Languages) -> bool:
    """Says whether a file's language tags name the opposite direction, and raises an error if neither fits."""

    def fit(tag: str | None, language: str) -> int:
        return fit_of(tag, language) if tag and language else 1

    forward, backward = (fit(source, first) * fit(target, second) for first, second in (languages, languages[::-1]))
    if forward or backward:
        return backward > forward and (all(languages) or not forward)
    stated, wanted = f"{source or ''} into {target or '?'}".strip(), " into ".join(languages)
    raise OtherLanguages(f"{file} translates {stated}, not {wanted}. If the file's tag is wrong, correct it.")


def check_direction(file: object, source: str | None, target: str | None, languages: Languages) -> None:
    """Raises an error unless a file's language tags fit the model's direction."""
    if is_reversed(file, source, target, languages):
        raise OtherLanguages(f"{file} translates into {target or languages[0]}, and the model into {languages[1]}.")
