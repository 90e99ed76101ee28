"""Stores the corpus in the form that training needs, so that it is prepared only once for a run folder."""

import json
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nmt.atomic import explaining_write_errors, move, partial_path
from nmt.config.defaults import CorpusProfile
from nmt.config.schema import DataConfig
from nmt.corpus.entries import fingerprint, paths_of
from nmt.corpus.monolingual import monolingual_files, monolingual_fingerprint
from nmt.corpus.splits import HELD_OUT_SPLITS, Corpus, TextPair
from nmt.errors import UserError
from nmt.folder import upgrade
from nmt.folder.encoded import SIDES
from nmt.folder.manifest import Direction
from nmt.text.files import user_path
from nmt.text.messages import Message, MessageUsage, usage_of, with_usage
from nmt.tokenizer import Tokenizer, Tokenizers

SAMPLE, MONOLINGUAL, VARIANTS, _SUMMARY = "sample", "monolingual.txt", "variants.rows", "summary.json"
_USAGES = "usage.tsv"
_LEARNT = re.compile(r"(habits|counterparts|memory|parent-pairs)(\.\d+)?\.safetensors")
_FIRST = Direction()
BACKGROUND, OTHER_LANGUAGES = 0, -1


class Block(NamedTuple):
    """Describes a stretch of the training pairs, which holds those of one corpus in one direction."""

    pairs: int
    weight: float
    direction: int
    """This is the direction's number. For background it is `BACKGROUND`, or `OTHER_LANGUAGES` if not the run's."""


class Contents(NamedTuple):
    """Describes what preparing a corpus has written."""

    directions: list[Direction]
    blocks: list[Block]
    corpora: dict[str, list[tuple[str, int]]]
    """For each held-out set, this has the name and the size of each corpus in it."""


def corpus_fingerprints(data: DataConfig) -> dict[str, str]:
    """Hashes each split's files, and those of the background and the monolingual text if there are any."""
    fingerprints = {split: fingerprint(getattr(data, split) or [], data) for split in ("train", *HELD_OUT_SPLITS)}
    if data.background:
        fingerprints["background"] = fingerprint(data.background, data)
    return fingerprints | ({"monolingual": monolingual_fingerprint(data)} if data.monolingual else {})


def input_paths(data: DataConfig) -> set[Path]:
    """Returns every file that a run reads its text from."""
    paths = paths_of([*data.train, *(data.valid or ()), *(data.test or ()), *(data.background or ())], data)
    return paths | {user_path(name).resolve() for name in monolingual_files(data)}


def learnt_files(folder: Path) -> list[str]:
    """Lists the files of each direction's corpus statistics, counterparts, memory and parent's pairs."""
    return sorted(file.name for file in folder.glob("*.safetensors") if _LEARNT.fullmatch(file.name))


def write_tokenizers(folder: Path, tokenizers: Tokenizers) -> None:
    """Writes the SentencePiece model of each side."""
    for side, tokenizer in zip(SIDES, tokenizers, strict=True):
        (folder / f"{side}.model").write_bytes(tokenizer.model)


def write_lines(file: Path, lines: Iterable[str]) -> None:
    """Writes lines in UTF-8, with the same line ends on every system."""
    file.write_bytes("".join(f"{line}\n" for line in lines).encode())


def write_pairs(folder: Path, name: str, pairs: Sequence[TextPair], direction: Direction) -> None:
    """Writes pairs as two aligned text files. If any source has a usage, a third file has those."""
    if any(isinstance(source, Message) for source, _ in pairs):
        write_lines(folder / direction.file_name(f"{name}.{_USAGES}"), ("\t".join(usage_of(text)) for text, _ in pairs))
    for side, texts in zip(SIDES, zip(*pairs, strict=True), strict=True):
        write_lines(folder / direction.file_name(f"{name}.{side}.txt"), texts)


def write_held_out(corpus: Corpus, directions: Sequence[Direction], folder: Path) -> dict[str, list[tuple[str, int]]]:
    """Writes the validation and test sets, and returns the name and the size of each corpus in them."""
    corpora = {}
    for direction, split in product(directions, HELD_OUT_SPLITS):
        if direction.is_offered:
            sets = corpus.held_out_for(split, direction.languages)
            write_pairs(folder, split, [pair for each in sets for pair in each.pairs], direction)
            corpora[direction.file_name(split)] = [(each.name, len(each.pairs)) for each in sets]
    return corpora


class Prepared:
    """Gives access to a run's `prepared` folder."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def is_whole(self) -> bool:
        """Returns whether the summary can be read, and every file that it lists has the size that it gives."""
        try:
            self.key(), self.profile()
            return all((self.path / name).stat().st_size == size for name, size in self._summary()["sizes"].items())
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return False

    @contextmanager
    def staging(self) -> Iterator["Prepared"]:
        """Yields an empty folder beside this one to prepare new data in, and removes it afterwards."""
        path = partial_path(self.path)
        shutil.rmtree(path, ignore_errors=True)
        try:
            with explaining_write_errors(self.path):
                path.mkdir()
                yield Prepared(path)
        finally:
            shutil.rmtree(path, ignore_errors=True)

    def write_summary(self, contents: Contents, profile: CorpusProfile, key: str) -> None:
        """Writes the file that lists and describes all the others, which completes the data."""
        summary = {
            "key": key,
            "sizes": {file.name: file.stat().st_size for file in self.path.iterdir()},
            "workload": asdict(profile),
            "corpora": contents.corpora,
            "directions": [direction.model_dump() for direction in contents.directions],
            "blocks": contents.blocks,
        }
        (self.path / _SUMMARY).write_text(json.dumps(summary, indent=1))

    def replace_with(self, staged: "Prepared", data: DataConfig) -> None:
        """Moves new data into this folder, file by file, since a user may keep files of their own here."""
        old, new = self._listed_files(), staged._listed_files()
        if clashes := input_paths(data) & {(self.path / name).resolve() for name in (*old, *new, _SUMMARY)}:
            raise UserError(f"training would overwrite its own data, {min(clashes)}. Copy that out of {self.path}.")
        self.path.mkdir(exist_ok=True)
        # The summary goes first and comes last, so that a mix of old and new files never counts as whole.
        for name in (_SUMMARY, *learnt_files(self.path), *old):
            (self.path / name).unlink(missing_ok=True)
        for name in (*new, _SUMMARY):
            move(staged.path / name, self.path / name)

    def key(self) -> str:
        """Returns the hash of all that the data was made from."""
        return self._summary()["key"]

    def profile(self) -> CorpusProfile:
        """Returns the measures of the corpus that the defaults follow."""
        return CorpusProfile(**self._summary()["workload"])

    def directions(self) -> list[Direction]:
        """Returns the directions, with the lengths and the stages that preparing found for them."""
        return list(map(Direction.model_validate, self._summary()["directions"]))

    def blocks(self) -> list[Block]:
        """Returns the blocks of the training pairs, in their order."""
        return [Block(*each) for each in self._summary()["blocks"]]

    def tokenizers(self) -> Tokenizers:
        """Loads the tokenizers that the pairs were encoded with."""
        return Tokenizers(*(Tokenizer((self.path / f"{side}.model").read_bytes()) for side in SIDES))

    def variant_rows(self) -> np.ndarray:
        """Returns the row of the pair that each variant was made from."""
        return np.fromfile(self.path / VARIANTS, "<i8")

    def has(self, name: str, direction: Direction = _FIRST) -> bool:
        """Returns whether the set `valid`, `test` or `sample` is there."""
        return (self.path / direction.file_name(f"{name}.source.txt")).exists()

    def held_out(self, split: str, direction: Direction = _FIRST) -> tuple[list[str], list[str]]:
        """Returns the sources and the references of `valid` or `test`, or those of the training set's sample."""
        try:
            sources, references = (self.lines(direction.file_name(f"{split}.{side}.txt")) for side in SIDES)
        except (OSError, ValueError):
            raise UserError(
                f"{self.path.parent} holds no {split} set; an exported model never does. "
                "Give --source FILE --reference FILE."
            ) from None
        if len(sources) != len(references):
            raise UserError(f"the {split} set in {self.path} is damaged. `nmt train` makes it again.")
        if (self.path / (name := direction.file_name(f"{split}.{_USAGES}"))).exists():
            usages = [MessageUsage(*line.split("\t")[:2]) for line in self.lines(name)]
            sources = list(map(with_usage, sources, usages)) if len(usages) == len(sources) else sources
        return sources, references

    def corpora(self, split: str, direction: Direction) -> list[tuple[str, int]]:
        """Returns the name and the size of each corpus in a held-out set, or nothing if the summary is lost."""
        try:
            return [(name, size) for name, size in self._summary()["corpora"][direction.file_name(split)]]
        except (OSError, ValueError, KeyError):
            return []

    def lines(self, name: str) -> list[str]:
        """Reads one of the text files."""
        return (self.path / name).read_bytes().decode().split("\n")[:-1]

    def _listed_files(self) -> list[str]:
        try:
            names = self._summary()["sizes"]
            return [name for name in names if Path(name).name == name and (self.path / name).is_file()]
        except (OSError, ValueError, KeyError, TypeError):
            return []

    def _summary(self) -> dict[str, Any]:
        return upgrade.with_blocks_and_corpora(json.loads((self.path / _SUMMARY).read_text()))
