"""What `nmt.json` holds."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, model_validator

from nmt.config.keys import Settings
from nmt.config.schema import Languages
from nmt.corpus.directions import in_words
from nmt.errors import UserError
from nmt.languages import fit_of, full_code

FORMAT_VERSION = 4
_Code = Annotated[str, Field(pattern=r"^[\w-]*$")]


class Direction(BaseModel):
    """What a model has learnt from the pairs of one source and one target language."""

    source_lang: _Code = ""
    target_lang: _Code = ""
    number: int = Field(default=1, ge=1)
    """It tells the direction's files apart."""
    is_offered: bool = True
    """False if it is learnt only to back-translate with."""
    longest_source: int = Field(default=100, ge=1)
    """In pieces, of the training set. Longer input is translated in parts."""
    length_ratio: float = Field(default=1.0, gt=0, le=100)
    """Target pieces per source piece in the training set."""
    character_ratio: float | None = Field(default=None, gt=0)
    """The same in characters."""
    stages: list[str] = []
    """Those that the config does not show: `spacing`, `wordless`, `memory`, `matches` and `unchecked`."""

    @property
    def languages(self) -> Languages:
        return self.source_lang, self.target_lang

    def own(self, name: str) -> str:
        """`habits.safetensors` is the first direction's, and `habits.2.safetensors` the second's."""
        stem, dot, rest = name.partition(".")
        return f"{stem}.{self.number}{dot}{rest}" if self.number > 1 else name


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    directions: list[Direction] = Field(default=[Direction()], min_length=1)
    given_keys: list[str] = []
    """The config keys that the user wrote. The others were defaults."""
    fixed_settings: Settings = {}
    """Those that may not change during the run. config.yaml has them too, but people edit that."""
    fingerprints: dict[str, str] = {}
    """Of each split's files."""
    prepared_key: str = ""
    """Stands for all that the prepared data was made from."""
    digests: dict[str, str] = {}
    """These are the SHA-256 of the files that belong with the weights, such as the tokenizer."""
    graphs: dict[Annotated[str, Field(pattern=r"^\w[\w.]*$")], str] = {}
    """In an ONNX export, the SHA-256 of each file that stands for the weights."""

    @model_validator(mode="before")
    @classmethod
    def _one_direction(cls, fields: Any) -> Any:
        """A manifest may hold its one direction's fields itself. The languages are then the config's."""
        return {"directions": [fields]} | fields

    @model_validator(mode="after")
    def _first_is_offered(self) -> Self:
        if not self.directions[0].is_offered:
            raise ValueError("no direction")
        return self


def matching(directions: Sequence[Direction], source_lang: str | None, target_lang: str | None) -> list[Direction]:
    """The offered ones that fit best. A language that is not given fits any."""

    def fit(direction: Direction) -> int:
        source, target = (
            fit_of(own, asked) + (full_code(own) == full_code(asked)) if asked else 1
            for own, asked in zip(direction.languages, (source_lang, target_lang), strict=True)
        )
        return source * target * direction.is_offered

    best = max(map(fit, directions))
    return [each for each in directions if best and fit(each) == best]


def pick(directions: Sequence[Direction], source_lang: str | None, target_lang: str | None, model: object) -> Direction:
    found = matching(directions, source_lang, target_lang)
    if len(found) == 1:
        return found[0]
    pairs = ", ".join(in_words(each.languages) for each in directions if each.is_offered)
    if found:
        raise UserError(f"{model} translates {pairs}. Say which, with --source-lang and --target-lang.")
    asked = " ".join(f"{word} {code}" for word, code in (("from", source_lang), ("into", target_lang)) if code)
    raise UserError(f"{model} does not translate {asked}. It has {pairs}.")
