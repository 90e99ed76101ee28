"""A model folder that training owns: its lock, its checkpoint, its log, its results and its prepared data."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from filelock import FileLock, Timeout

from nmt.atomic import explaining_write_errors, remove_partials, write_whole
from nmt.config.schema import DataConfig
from nmt.config.yaml_text import dump_yaml
from nmt.errors import UserError
from nmt.folder.manifest import Direction, Manifest
from nmt.folder.model import (
    CHECKPOINT,
    CONFIG,
    LOCK,
    MANIFEST,
    PREPARED,
    SHARED_TOKENIZER,
    SIDE_TOKENIZERS,
    WEIGHTS,
    ModelFolder,
)
from nmt.folder.prepared import Prepared, input_paths, learnt_files
from nmt.log import log
from nmt.text.lines import on_one_line

METRICS, TENSORBOARD, BACK_TRANSLATED = "metrics.jsonl", "tensorboard", "back-translated"
_MADE = re.compile(r"pairs(\.\d+)?\.tsv|(source|target)\.(ids|lengths)")
TEST_SCORES = "test.scores.json"
_TRANSLATIONS = re.compile(r"(valid|test)(\.\d+)?\.translations\.txt")
_RESULTS = (WEIGHTS, CHECKPOINT, METRICS, TEST_SCORES, CONFIG, SHARED_TOKENIZER, *SIDE_TOKENIZERS)


class RunFolder(ModelFolder):
    @property
    def checkpoint(self) -> Path:
        return self.path / CHECKPOINT

    @property
    def prepared(self) -> Prepared:
        return Prepared(self.path / PREPARED)

    def metrics(self, event: str) -> list[dict[str, Any]]:
        """The `train` or `valid` lines of the log."""
        file = self.path / METRICS
        # What follows the last line end is a line that is still being written.
        lines = file.read_bytes().split(b"\n")[:-1] if file.exists() else []
        try:
            return [line for line in map(json.loads, filter(bytes.strip, lines)) if line["event"] == event]
        except (ValueError, KeyError, TypeError):
            raise UserError(f"{file} is damaged: a line is not one of nmt's. Remove that line.") from None

    def write_translations(self, split: str, direction: Direction, lines: Iterable[str]) -> None:
        """They stand line by line beside the sources and references in `prepared`."""
        content = "".join(f"{on_one_line(line)}\n" for line in lines)
        write_whole(self.path / direction.own(f"{split}.translations.txt"), content)

    def write_weights(self, weights: dict[str, np.ndarray]) -> None:
        """The test results go, since they were the old weights'."""
        for name in (TEST_SCORES, *(name for name in self._translations() if name.startswith("test"))):
            (self.path / name).unlink(missing_ok=True)
        super().write_weights(weights)

    def _translations(self) -> list[str]:
        return [file.name for file in self.path.glob("*.txt") if _TRANSLATIONS.fullmatch(file.name)]

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Holds the folder for one `nmt train`. The system frees the lock however the process ends."""
        if self.path.exists() and not self.path.is_dir():
            raise UserError(f"`output_dir: {self.path}` is a file. Name a folder.")
        lock, existed = FileLock(self.path / LOCK), self.path.exists()
        with explaining_write_errors(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire(blocking=False)
            except Timeout:
                raise UserError(
                    f"another `nmt train` is using {self.path}. Wait for it, or choose another output_dir."
                ) from None
        is_new, has_claimed = not (self.path / MANIFEST).exists(), False
        try:
            if is_new:
                self._refuse_foreign_files()
                self.write_manifest(Manifest())  # from here on, files of these names are nmt's
                has_claimed = True
            else:
                self._make_way_for_results()
                for name in (*_RESULTS, MANIFEST, *self._translations(), *learnt_files(self.path)):
                    remove_partials(self.path, name)
            yield
        finally:
            never_started = is_new and not (has_claimed and (self.path / PREPARED).exists())
            if never_started:
                (self.path / MANIFEST).unlink(missing_ok=True)
                (self.path / LOCK).unlink(missing_ok=True)
            lock.release()
            if never_started and not existed:
                with suppress(OSError):
                    self.path.rmdir()

    def keep_own_config(self) -> None:
        """Copies config.yaml aside if a person has written in it, before it is replaced."""
        if not (content := self._content(CONFIG)):
            return
        with suppress(yaml.YAMLError, RecursionError):
            tree = yaml.safe_load(content)
            if (
                isinstance(tree, dict)
                and {"tokenizer", "decoding", "seed"} <= set(tree)
                and dump_yaml(tree).encode() == content
            ):
                return
        names = (f"config.yours{f'.{number}' * (number > 1)}.yaml" for number in count(1))
        name = next(name for name in names if self._content(name) in (None, content))
        write_whole(self.path / name, content)
        log.warning(f"{self.path / CONFIG} is where nmt saves the run's whole config. Yours is now {self.path / name}.")

    def discard_results(self) -> None:
        """Removes what training wrote, and nothing else. The prepared data may serve the next run."""
        self.keep_own_config()
        for name in (*_RESULTS, *self._translations(), *learnt_files(self.path)):
            (self.path / name).unlink(missing_ok=True)
        for events in (self.path / TENSORBOARD).glob("events.out.tfevents.*"):
            events.unlink()
        for file in self._back_translations() if self._has_back_translated() else ():
            file.unlink()

    def check_back_translations(self, data: DataConfig) -> None:
        """Before a new run: they are about to be removed if they are the last run's, or else to be written."""
        is_own = self._has_back_translated()
        for file in self._back_translations():
            if file.resolve() in input_paths(data) if is_own else data.monolingual:
                raise UserError(f"training would overwrite {file}. Move that out of {self.path}.")

    def _has_back_translated(self) -> bool:
        with suppress(UserError):
            return "monolingual" in self.manifest().fingerprints
        return False

    def _back_translations(self) -> list[Path]:
        return [file for file in (self.path / BACK_TRANSLATED).glob("*") if _MADE.fullmatch(file.name)]

    def take_from_prepared(self) -> None:
        """What the stages have learnt is part of the model, which must work without the prepared data."""
        for name in learnt_files(self.prepared.path):
            if not (self.path / name).exists():
                write_whole(self.path / name, (self.prepared.path / name).read_bytes())

    def _make_way_for_results(self) -> None:
        try:
            manifest = self.manifest()
        except UserError:  # --restart replaces a damaged one
            return
        if manifest.graphs:
            raise UserError(f"`output_dir: {self.path}` holds an ONNX export. Choose another output_dir.")
        for name in (TEST_SCORES, *self._translations()) if manifest.format_version < 3 else ():  # then the user's
            if (self.path / name).exists():
                places = (self.path / f"{name}.yours{f'.{number}' * (number > 1)}" for number in count(1))
                place = (self.path / name).rename(next(each for each in places if not each.exists()))
                log.warning(f"nmt keeps its own {name} in {self.path}. Yours is now {place}.")

    def _refuse_foreign_files(self) -> None:
        for name in (*_RESULTS, *self._translations(), *learnt_files(self.path), PREPARED, TENSORBOARD):
            if os.path.lexists(self.path / name):
                raise UserError(
                    f"{self.path} is not a run folder, and training would overwrite its {name}. "
                    "Choose another output_dir."
                )
