"""Reads and writes the files that make a model: the manifest, the config, the tokenizer and the weights."""

import hashlib
import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import numpy as np

from nmt.atomic import write_whole
from nmt.config.keys import Settings, flatten, nest
from nmt.config.loading import read_config_tree, validate
from nmt.config.schema import Config
from nmt.config.yaml_text import dump_yaml
from nmt.errors import UserError
from nmt.folder import upgrade
from nmt.folder.manifest import FORMAT_VERSION, Direction, Manifest
from nmt.folder.tensors import explaining_read_errors, read_shapes, read_tensors, tensors_in, write_tensors
from nmt.text.files import user_path
from nmt.tokenizer import Tokenizer, Tokenizers

MANIFEST, CONFIG, WEIGHTS = "nmt.json", "config.yaml", "model.safetensors"
SHARED_TOKENIZER, SIDE_TOKENIZERS = "tokenizer.model", ("tokenizer.source.model", "tokenizer.target.model")
TOKENIZERS = (SHARED_TOKENIZER, *SIDE_TOKENIZERS)
CHECKPOINT, PREPARED, LOCK = "checkpoint.safetensors", "prepared", ".train.lock"
STATISTICS, MEMORY, PARENT_PAIRS = "habits.safetensors", "memory.safetensors", "parent-pairs.safetensors"
COUNTERPARTS = "counterparts.safetensors"
T = TypeVar("T")
_FETCH_AGAIN = "Copy the folder again from where it came."


class ModelFolder:
    """Gives access to a run's or an export's model, and names any file of it that is missing or damaged."""

    def __init__(self, path: str | Path) -> None:
        self.path = user_path(path)

    def manifest(self) -> Manifest:
        """Reads `nmt.json`, and refuses a folder that is no model or has a newer format."""
        file, content = self.path / MANIFEST, self._content(MANIFEST)
        if not self.path.exists():
            raise UserError(f"the model folder {self.path} does not exist. Name a run's output_dir.")
        if content is None:
            raise UserError(f"{self.path} is not a model folder: it has no {MANIFEST}. Name a run's output_dir.")
        try:
            fields = json.loads(content)
            if fields["format_version"] > FORMAT_VERSION:
                raise UserError(
                    f"{self.path} has format version {fields['format_version']}, and this nmt reads up to "
                    f"version {FORMAT_VERSION}. Upgrade nmt."
                )
            return Manifest.model_validate(upgrade.with_list_of_directions(fields))
        except (ValueError, KeyError, TypeError, RecursionError):
            raise UserError(f"{file} is damaged. {_FETCH_AGAIN}") from None

    def config(self, may_lack_keys: bool = False) -> Config:
        """Reads `config.yaml`. Resuming passes `may_lack_keys`, since it writes the file again."""
        manifest, file = self.manifest(), self.path / CONFIG
        if not file.exists():
            raise self._not_started() or UserError(f"{file} is missing. {_FETCH_AGAIN}")
        tree, lines = read_config_tree(file)
        tree = upgrade.with_seed(tree, manifest.format_version)
        # A default in the place of a lost key would change the model without a word.
        if not may_lack_keys and (lost := _lost_keys(flatten(tree), manifest)):
            raise UserError(f"{file} is cut off or incomplete: it lacks `{lost[0]}`. {self._remedy()}")
        tree.setdefault("output_dir", str(self.path))
        if isinstance(tree.get("data"), dict):
            tree["data"].setdefault("train", "not exported")
        config = Config.model_validate(nest(validate(tree, str(file), lines)))
        upgrade.refuse_plug_in_named_location(self.path / WEIGHTS, config, manifest.format_version)
        return config

    def directions(self, config: Config) -> list[Direction]:
        """Returns the model's directions, including those that it has learnt only to back-translate with."""
        return upgrade.with_languages(self.manifest().directions, config)

    def tokenizers(self, config: Config) -> Tokenizers:
        """Loads the source and the target tokenizer, which may be one and the same."""
        if config.tokenizer.shared:
            shared = self._tokenizer(SHARED_TOKENIZER)
            return Tokenizers(shared, shared)
        return Tokenizers(*map(self._tokenizer, SIDE_TOKENIZERS))

    def weights(self) -> dict[str, np.ndarray]:
        """Reads the best weights so far, and checks that they are finite and belong to the tokenizer."""
        self.refuse_onnx()
        if not (self.path / WEIGHTS).exists() and (error := self._not_started()):
            raise error
        weights, note = read_tensors(self.path / WEIGHTS, self._remedy())
        if note and note != self._tokenizer_digests():
            raise self.misfit()
        if not all(np.isfinite(array).all() for array in weights.values()):
            raise UserError(f"{self.path / WEIGHTS} holds weights that are not finite. {_FETCH_AGAIN}")
        return weights

    def is_onnx(self) -> bool:
        """Returns whether the folder is an ONNX export."""
        return bool(self.manifest().graphs)

    def refuse_onnx(self) -> None:
        """Raises an error if the folder is an ONNX export, which has no weights for PyTorch."""
        if self.is_onnx():
            raise UserError(f"{self.path} is an ONNX export, which only translates. Use the folder that it came from.")

    def check_graphs(self) -> None:
        """Checks the files of an ONNX export against their digests."""
        for name, digest in self.manifest().graphs.items():
            if self.digest(name) != digest:
                raise UserError(f"{self.path / name} is missing, cut off or damaged. {_FETCH_AGAIN}")

    def read(self, name: str, build: Callable[[dict[str, np.ndarray], object], T]) -> T:
        """Reads one of the stages' files, and returns what `build` makes of its arrays and its note."""
        with explaining_read_errors(self.path / name, _FETCH_AGAIN):
            content = (self.path / name).read_bytes()
            arrays, note = tensors_in(content)
        try:
            built = build(upgrade.with_missing_arrays(name, arrays), upgrade.with_prose_shapes(name, note))
        except (KeyError, TypeError, ValueError):
            raise UserError(f"{self.path / name} is damaged. {_FETCH_AGAIN}") from None
        self._check_digest(name, content)
        return built

    def shapes(self, name: str) -> dict[str, list[int]]:
        """Returns the shapes of the arrays in one of the stages' files, without loading them."""
        return read_shapes(self.path / name, _FETCH_AGAIN)

    def has(self, name: str) -> bool:
        """Tells whether the folder has a file that not every model has, or should have it."""
        return (self.path / name).exists() or name in self.manifest().digests

    def digests(self, names: Iterable[str] = ()) -> dict[str, str]:
        """Computes the manifest's digests, of the tokenizers and of these files."""
        return self._tokenizer_digests() | {name: self.digest(name) for name in names}

    def digest(self, name: str) -> str:
        """Returns the SHA-256 of a file. A missing file counts as empty."""
        return hashlib.sha256(self._content(name) or b"").hexdigest()

    def misfit(self, name: str = WEIGHTS) -> UserError:
        """Returns the error for a file that belongs to another model."""
        return UserError(f"{self.path / name} does not fit the {CONFIG} and tokenizer beside it. {_FETCH_AGAIN}")

    def write_manifest(self, manifest: Manifest) -> None:
        """Writes `nmt.json`."""
        write_whole(self.path / MANIFEST, manifest.model_dump_json(indent=1) + "\n")

    def write_config(self, settings: Settings) -> None:
        """Writes `config.yaml`. The seed comes last, so that a file that was cut off is noticed by its lack."""
        tree = nest(settings)
        tree["seed"] = tree.pop("seed")
        write_whole(self.path / CONFIG, dump_yaml(tree))

    def write_tokenizers(self, tokenizers: Tokenizers, shared: bool) -> None:
        """Writes one SentencePiece model if the vocabulary is shared, and else one for each side."""
        for name, tokenizer in zip([SHARED_TOKENIZER] if shared else SIDE_TOKENIZERS, tokenizers, strict=False):
            write_whole(self.path / name, tokenizer.model)

    def write_weights(self, weights: dict[str, np.ndarray]) -> None:
        """Writes the weights, with the digests of the tokenizers that they were trained with."""
        write_tensors(self.path / WEIGHTS, weights, self._tokenizer_digests())

    def _tokenizer_digests(self) -> dict[str, str]:
        return {name: self.digest(name) for name in TOKENIZERS if (self.path / name).exists()}

    def _check_digest(self, name: str, content: bytes) -> None:
        if (digest := self.manifest().digests.get(name)) and digest != hashlib.sha256(content).hexdigest():
            cause = "it is another model's, or damaged"
            raise UserError(f"{self.path / name} does not fit the model beside it: {cause}. {_FETCH_AGAIN}")

    def _tokenizer(self, name: str) -> Tokenizer:
        with suppress(RuntimeError, ValueError):
            if (content := self._content(name)) and len(tokenizer := Tokenizer(content)):
                self._check_digest(name, content)
                return tokenizer
        raise UserError(f"{self.path / name} is missing, cut off or damaged. {_FETCH_AGAIN}")

    def _content(self, name: str) -> bytes | None:
        try:
            return (self.path / name).read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise UserError(f"cannot read {self.path / name}: {error.strerror}.") from None

    def _not_started(self) -> UserError | None:
        is_run = (self.path / LOCK).exists() or (self.path / PREPARED).exists()
        if is_run and not (self.path / WEIGHTS).exists() and not (self.path / CHECKPOINT).exists():
            return UserError(
                f"{self.path} has no model yet: its training has not reached the first step. Wait for that."
            )
        return None

    def _remedy(self) -> str:
        can_resume = (self.path / CHECKPOINT).exists()
        return "Resume the run with `nmt train`, which writes it again." if can_resume else _FETCH_AGAIN


def _lost_keys(settings: Settings, manifest: Manifest) -> list[str]:
    """Lists the keys that a config lacks, of those that shape the model and those that end the file."""
    shaping = [key for key in manifest.fixed_settings if key.startswith(("model.", "tokenizer.", "text."))]
    return [key for key in (*shaping, "decoding.length_penalty", "seed") if settings.get(key) is None]
