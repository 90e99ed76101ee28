"""What every corpus reader yields."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from math import prod
from typing import NamedTuple

from nmt.errors import UserError
from nmt.languages import fit_of


class Pair(NamedTuple):
    source: str
    target: str
    line: int
    is_ragged: bool = False
    """Its row has more cells than the table, so the two sides may have been cut in the wrong place."""
    as_written: tuple[str, str] = ("", "")
    """A reader yields both sides as it finds them. `read_entry` cleans them, and keeps their spacing here."""
    left_out: str = ""
    """Why the file itself rules it out, such as `unapproved`. It is only counted."""
    date: str = ""
    """When it was last changed, as digits from the year to the second, if the file says."""

    def checked(self, file: object) -> "Pair":
        """For where no pair may be dropped."""
        if self.is_ragged:
            raise UserError(f"{file}, line {self.line}: more cells than the other rows. Quote or remove the delimiter.")
        return self


class Reading(NamedTuple):
    name: str
    layout: str
    """What was detected, in words for the log."""
    units: Iterable[Pair]
    """Also those that are left out."""
    assumed_columns: tuple[int, int] | None = None
    """The source and target columns, from 1, if nothing in the file says which is which language."""
    keeps_outer_space: bool = False
    """In this format, white space round a text is meant."""

    @property
    def pairs(self) -> Iterator[Pair]:
        """Yields the units that may be used."""
        return (pair for pair in self.units if not pair.left_out)


class OtherLanguages(UserError):
    """A file says that it is not in the languages asked for."""


@contextmanager
def without_config_keys(languages: tuple[str, str]) -> Iterator[None]:
    """Gives an error whose remedy is a config key another, for a file that is named on the command line."""
    try:
        yield
    except UserError as error:
        if "{path: " not in str(error):
            raise
        cause = re.split(r" (?:Pick|Give|Name|Mend|Choose)\b[^.]*\{path: ", str(error))[0]
        if not languages[1]:
            raise UserError(f"{cause} Give --target-lang.") from None
        labels = " and ".join(f"`{each or role}`" for each, role in zip(languages, ("source", "target"), strict=True))
        raise UserError(
            f"{cause} Keep one table in the file, and label its sides {labels}, as in a header row."
        ) from None


def both_in_words(languages: tuple[str, str]) -> str:
    return f"{languages[0] or 'the source'} and {languages[1] or 'the translation'}"


def is_reversed(file: object, source: str | None, target: str | None, languages: tuple[str, str]) -> bool:
    """For a file that may name its own languages: whether it translates the other way round."""
    fits = [
        prod(fit_of(tag, own) if tag and own else 1 for tag, own in zip((source, target), sides, strict=True))
        for sides in (languages, languages[::-1])
    ]
    if any(fits):
        return fits[1] > fits[0] and (all(languages) or not fits[0])
    own = f"{source or ''} into {target or '?'}".strip()
    raise OtherLanguages(
        f"{file} translates {own}, not {languages[0]} into {languages[1]}. If the file's tag is wrong, correct it."
    )


def check_direction(file: object, source: str | None, target: str | None, languages: tuple[str, str]) -> None:
    if is_reversed(file, source, target, languages):
        raise OtherLanguages(f"{file} translates into {target or languages[0]}, and the model into {languages[1]}.")
