"""Defines what `nmt.json` holds, and finds the direction that a user asks for."""

from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import BaseModel, Field, model_validator

from nmt.config.keys import Settings
from nmt.config.schema import Languages
from nmt.corpus.directions import in_words
from nmt.errors import UserError
from nmt.languages import fit_of, full_code

FORMAT_VERSION = 4
_Code = Annotated[str, Field(pattern=r"^[\w-]*$")]


class Calibration(BaseModel, frozen=True):
    """Fits the confidence to one model. The defaults serve a model that was never measured on a validation set."""

    exponent: float = Field(default=1.0, gt=0, le=100)
    """A translation's confidence is its rating to this power."""
    threshold: float = Field(default=0.4, ge=0, le=1)
    """A translation with less confidence is `doubtful`."""


class Direction(BaseModel):
    """Describes one pair of a source and a target language that a model has learnt."""

    source_lang: _Code = ""
    target_lang: _Code = ""
    number: int = Field(default=1, ge=1)
    """The number tells the files of several directions apart."""
    is_offered: bool = True
    """This is false for a direction that is learnt only to back-translate with."""
    longest_source: int = Field(default=100, ge=1)
    """This is the length in tokens of the longest training source. Longer input is translated in parts."""
    length_ratio: float = Field(default=1.0, gt=0, le=100)
    """The training set has so many target tokens per source token."""
    character_ratio: float | None = Field(default=None, gt=0)
    """It has so many target characters per source character."""
    stages: list[str] = []
    """The config does not show these stages: `spacing`, `wordless`, `memory`, `matches` and `unchecked`."""
    calibration: Calibration = Calibration()

    @property
    def languages(self) -> Languages:
        """Returns the source and the target language."""
        return self.source_lang, self.target_lang

    def file_name(self, name: str) -> str:
        """Returns this direction's name for a file: `test.txt` for the first, and `test.2.txt` for the second."""
        stem, dot, rest = name.partition(".")
        return f"{stem}.{self.number}{dot}{rest}" if self.number > 1 else name


class Origin(BaseModel):
    """Says which public model a model was imported from or descends from, and under which licence that came."""

    name: str
    """This is the name on the hub, or the last part of a local folder's path."""
    revision: str | None = None
    """This is the commit on the hub."""
    licence: str | None = None
    """This is the licence that the model card names, such as `apache-2.0`."""
    notices: dict[str, str] = {}
    """These are the texts of the licence and notice files that came with the model, by their names."""

    def __str__(self) -> str:
        revision = f" (revision {self.revision[:12]})" if self.revision else ""
        return f"{self.name}{revision}, " + (
            f"whose licence is {self.licence}" if self.licence else "which names no licence"
        )


class Manifest(BaseModel):
    """Holds the content of `nmt.json`: what loading and resuming need to know beyond the config."""

    format_version: int = FORMAT_VERSION
    directions: list[Direction] = Field(default=[Direction()], min_length=1)
    origin: Origin | None = None
    given_keys: list[str] = []
    """The user wrote these config keys. The others were defaults."""
    fixed_settings: Settings = {}
    """These settings may not change during the run. config.yaml has them too, but people edit that."""
    fingerprints: dict[str, str] = {}
    """These are hashes of each split's files, by which resuming notices that the data has changed."""
    prepared_key: str = ""
    """This is a hash of all that the prepared data was made from."""
    digests: dict[str, str] = {}
    """These are the SHA-256 of the files that belong with the weights, such as the tokenizer."""
    graphs: dict[Annotated[str, Field(pattern=r"^\w[\w.]*$")], str] = {}
    """In an ONNX export, these are the SHA-256 of the files that take the place of the weights."""

    @model_validator(mode="after")
    def _first_is_offered(self) -> Self:
        if not self.directions[0].is_offered:
            raise ValueError("no direction")
        return self


def matching(directions: Sequence[Direction], source_lang: str | None, target_lang: str | None) -> list[Direction]:
    """Returns the offered directions that fit the languages best. A language that is not given fits any."""

    def fit(direction: Direction) -> int:
        source, target = (
            fit_of(code, asked) + (full_code(code) == full_code(asked)) if asked else 1
            for code, asked in zip(direction.languages, (source_lang, target_lang), strict=True)
        )
        return source * target if direction.is_offered else 0

    best = max(map(fit, directions))
    return [each for each in directions if best and fit(each) == best]


def pick(directions: Sequence[Direction], source_lang: str | None, target_lang: str | None, model: object) -> Direction:
    """Returns the one direction that fits the languages, or raises an error that lists those of the model."""
    candidates = matching(directions, source_lang, target_lang)
    if len(candidates) == 1:
        return candidates[0]
    pairs = ", ".join(in_words(each.languages) for each in directions if each.is_offered)
    if candidates:
        raise UserError(f"{model} translates {pairs}. Say which, with --source-lang and --target-lang.")
    asked = " ".join(f"{word} {code}" for word, code in (("from", source_lang), ("into", target_lang)) if code)
    raise UserError(f"{model} does not translate {asked}. It has {pairs}.")
