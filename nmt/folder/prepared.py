"""The corpus as training needs it, made once and kept in the run folder."""

import json
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nmt.atomic import explaining_write_errors, move, partial_path
from nmt.config.defaults import CorpusProfile
from nmt.config.schema import Config, DataConfig
from nmt.corpus.entries import fingerprint, paths_of
from nmt.corpus.monolingual import monolingual_files, monolingual_fingerprint
from nmt.corpus.profile import profile_of
from nmt.corpus.splits import HELD_OUT_SPLITS, Corpus, ParentSets, TextPair, open_corpus
from nmt.errors import UserError
from nmt.folder.encoded import SIDES, EncodedSide, encoded_sides
from nmt.folder.manifest import Direction
from nmt.text.files import user_path
from nmt.tokenizer import Tokenizer, Tokenizers

SAMPLE, MONOLINGUAL, VARIANTS, _SUMMARY = "sample", "monolingual.txt", "variants.rows", "summary.json"
_LEARNT = re.compile(r"(habits|memory|parent-pairs)(\.\d+)?\.safetensors")
_FIRST = Direction()
# Stands for all that the data is made from. It takes the workload, which a default vocabulary size follows.
Key = Callable[[CorpusProfile], str]


class Block(NamedTuple):
    """Training pairs that stand together: those of one corpus in one direction."""

    pairs: int
    weight: float
    direction: int
    """Its number."""


class Contents(NamedTuple):
    """What preparing has written."""

    directions: list[Direction]
    blocks: list[Block]


def corpus_fingerprints(data: DataConfig) -> dict[str, str]:
    found = {split: fingerprint(getattr(data, split) or [], data) for split in ("train", *HELD_OUT_SPLITS)}
    return found | ({"monolingual": monolingual_fingerprint(data)} if data.monolingual else {})


def input_paths(data: DataConfig) -> set[Path]:
    paths = paths_of([*data.train, *(data.valid or ()), *(data.test or ())], data)
    return paths | {user_path(name).resolve() for name in monolingual_files(data)}


def learnt_files(folder: Path) -> list[str]:
    """Lists each direction's habits, memory and parent's pairs."""
    return sorted(file.name for file in folder.glob("*.safetensors") if _LEARNT.fullmatch(file.name))


def write_tokenizers(folder: Path, tokenizers: Tokenizers) -> None:
    for side, tokenizer in zip(SIDES, tokenizers, strict=True):
        (folder / f"{side}.model").write_bytes(tokenizer.model)


def write_lines(file: Path, lines: Iterable[str]) -> None:
    file.write_bytes("".join(f"{line}\n" for line in lines).encode())


def write_pairs(folder: Path, name: str, pairs: Sequence[TextPair], direction: Direction) -> None:
    for side, texts in zip(SIDES, zip(*pairs, strict=True), strict=True):
        write_lines(folder / direction.own(f"{name}.{side}.txt"), texts)


def _write_held_out(corpus: Corpus, directions: Sequence[Direction], folder: Path) -> dict[str, list[tuple[str, int]]]:
    """Returns the name and the size of each corpus in each set."""
    corpora = {}
    for direction, split in product(directions, HELD_OUT_SPLITS):
        if direction.is_offered:
            sets = corpus.held_out_for(split, direction.languages)
            write_pairs(folder, split, [pair for each in sets for pair in each.pairs], direction)
            corpora[direction.own(split)] = [(each.name, len(each.pairs)) for each in sets]
    return corpora


class Prepared:
    def __init__(self, path: Path) -> None:
        self.path = path

    def is_current(self, key: Key) -> bool:
        """Whether it is whole, and was made from what the key stands for."""
        try:
            summary = self._summary()
            sizes = {name: (self.path / name).stat().st_size for name in summary["sizes"]}
            return bool(summary["key"] == key(self.profile()) and summary["sizes"] == sizes)
        except (OSError, ValueError, KeyError, TypeError):
            return False

    @contextmanager
    def rebuilt(
        self,
        config: Config,
        key: Key,
        write: Callable[[Corpus, CorpusProfile, Path], Contents],
        parent_sets: ParentSets,
    ) -> Iterator["Prepared"]:
        """Yields the new data, which replaces the old when the block ends well. `write` adds the training pairs."""
        staging, data = partial_path(self.path), config.data
        shutil.rmtree(staging, ignore_errors=True)
        try:
            with explaining_write_errors(self.path):
                staging.mkdir()
                with open_corpus(data, staging, config.text.normalize, parent_sets) as corpus:
                    profile = profile_of(corpus)
                    directions, blocks = write(corpus, profile, staging)
                corpora = _write_held_out(corpus, directions, staging)
                sizes = {file.name: file.stat().st_size for file in staging.iterdir()}
                summary: dict[str, Any] = {
                    "key": key(profile),
                    "sizes": sizes,
                    "workload": asdict(profile),
                    "corpora": corpora,
                }
                summary |= {"directions": [each.model_dump() for each in directions], "blocks": blocks}
                (staging / _SUMMARY).write_text(json.dumps(summary, indent=1))
            if clashes := input_paths(data) & {
                (self.path / name).resolve() for name in (*sizes, *self._own_files(), _SUMMARY)
            }:
                raise UserError(f"training would overwrite its own data, {min(clashes)}. Copy that out of {self.path}.")
            yield Prepared(staging)
            with explaining_write_errors(self.path):
                # File by file, since a user may keep files of their own here. The summary vouches for the rest.
                self.path.mkdir(exist_ok=True)
                for name in (_SUMMARY, VARIANTS, *learnt_files(self.path), *self._own_files()):
                    (self.path / name).unlink(missing_ok=True)
                for name in (*sizes, _SUMMARY):
                    move(staging / name, self.path / name)
        finally:
            shutil.rmtree(staging, ignore_errors=True)

    def profile(self) -> CorpusProfile:
        return CorpusProfile(**self._summary()["workload"])

    def directions(self) -> list[Direction]:
        return list(map(Direction.model_validate, self._summary()["directions"]))

    def blocks(self) -> list[Block]:
        """Where none are on record, all pairs are one."""
        return [Block(*each) for each in self._summary().get("blocks") or [(self.profile().pairs, 1, 1)]]

    def tokenizers(self) -> Tokenizers:
        return Tokenizers(*(Tokenizer((self.path / f"{side}.model").read_bytes()) for side in SIDES))

    def training_sides(self, tokenizers: Tokenizers) -> tuple[EncodedSide, EncodedSide]:
        """The training pairs, and after them the variants."""
        return encoded_sides(self.path, tokenizers)

    def variant_rows(self) -> np.ndarray:
        """The pair that each variant was made from."""
        return np.fromfile(self.path / VARIANTS, "<i8") if (self.path / VARIANTS).exists() else np.zeros(0, np.int64)

    def has(self, name: str, direction: Direction = _FIRST) -> bool:
        return (self.path / direction.own(f"{name}.source.txt")).exists()

    def held_out(self, split: str, direction: Direction = _FIRST) -> tuple[list[str], list[str]]:
        """The sources and the references of `valid` or `test`, or those of the training set's sample."""
        try:
            sources, references = (self.lines(direction.own(f"{split}.{side}.txt")) for side in SIDES)
        except (OSError, ValueError):
            raise UserError(
                f"{self.path.parent} holds no {split} set; an exported model never does. "
                "Give --source FILE --reference FILE."
            ) from None
        if len(sources) != len(references):
            raise UserError(f"the {split} set in {self.path} is damaged. `nmt train` makes it again.")
        return sources, references

    def corpora(self, split: str, direction: Direction) -> list[tuple[str, int]]:
        """The name and the size of each corpus in a held-out set, if that is on record."""
        try:
            return [(name, size) for name, size in self._summary()["corpora"][direction.own(split)]]
        except (OSError, ValueError, KeyError):
            return []

    def lines(self, name: str) -> list[str]:
        return (self.path / name).read_bytes().decode().split("\n")[:-1]

    def _own_files(self) -> list[str]:
        try:
            return [
                name for name in self._summary()["sizes"] if Path(name).name == name and (self.path / name).is_file()
            ]
        except (OSError, ValueError, KeyError, TypeError):
            return []

    def _summary(self) -> dict[str, Any]:
        return json.loads((self.path / _SUMMARY).read_text())
