"""Manages the files that training adds to a model folder: the lock, the checkpoint, the log and the results."""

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
from nmt.corpus.directions import Directions
from nmt.errors import UserError
from nmt.folder import upgrade
from nmt.folder.manifest import Direction, Manifest
from nmt.folder.model import CHECKPOINT, CONFIG, LOCK, MANIFEST, PREPARED, TOKENIZERS, WEIGHTS, ModelFolder
from nmt.folder.prepared import Prepared, input_paths, learnt_files
from nmt.log import log
from nmt.text.lines import on_one_line

METRICS, TENSORBOARD, BACK_TRANSLATED, DISTILLED = "metrics.jsonl", "tensorboard", "back-translated", "distilled"
_BACK_TRANSLATION_FILES = re.compile(r"pairs(\.\d+)?\.tsv|(source|target)\.(ids|lengths)")
TEST_SCORES = "test.scores.json"
_TRANSLATIONS = re.compile(r"(valid|test)(\.\d+)?\.translations\.txt")
_RESULTS = (WEIGHTS, CHECKPOINT, METRICS, TEST_SCORES, CONFIG, *TOKENIZERS)


class RunFolder(ModelFolder):
    """Gives access to the folder that `output_dir` names, and never overwrites a file that a user keeps there."""

    @property
    def checkpoint(self) -> Path:
        """Returns the path of the checkpoint."""
        return self.path / CHECKPOINT

    @property
    def prepared(self) -> Prepared:
        """Returns the prepared data, which may not exist yet."""
        return Prepared(self.path / PREPARED)

    def metrics(self, event: str) -> list[dict[str, Any]]:
        """Returns the `train` or the `valid` lines of `metrics.jsonl`."""
        file = self.path / METRICS
        # What follows the last line end is a line that is still being written.
        lines = file.read_bytes().split(b"\n")[:-1] if file.exists() else []
        try:
            return [line for line in map(json.loads, filter(bytes.strip, lines)) if line["event"] == event]
        except (ValueError, KeyError, TypeError):
            raise UserError(f"{file} is damaged: a line is not one of nmt's. Remove that line.") from None

    def write_translations(self, split: str, direction: Direction, lines: Iterable[str]) -> None:
        """Writes a held-out set's translations, aligned with its sources and references in `prepared`."""
        content = "".join(f"{on_one_line(line)}\n" for line in lines)
        write_whole(self.path / direction.file_name(f"{split}.translations.txt"), content)

    def write_weights(self, weights: dict[str, np.ndarray]) -> None:
        """Writes the weights, and removes the test results, which were the old weights'."""
        for name in (TEST_SCORES, *(name for name in self._translations() if name.startswith("test"))):
            (self.path / name).unlink(missing_ok=True)
        super().write_weights(weights)

    def _results(self) -> list[str]:
        """Lists the names of the files that training writes, but for the manifest."""
        return [*_RESULTS, *self._translations(), *learnt_files(self.path)]

    def _translations(self) -> list[str]:
        return [file.name for file in self.path.glob("*.txt") if _TRANSLATIONS.fullmatch(file.name)]

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Locks the folder for one `nmt train`. The system frees the lock however the process ends.

        If a new run fails before its data is prepared, the folder is left as it was found.
        """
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
                self._take_over_existing()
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

    def keep_users_config(self) -> None:
        """Copies config.yaml aside if a person has written in it, before it is replaced."""
        if not (content := self._content(CONFIG)):
            return
        with suppress(yaml.YAMLError, RecursionError):
            tree = yaml.safe_load(content)
            is_complete = isinstance(tree, dict) and {"tokenizer", "decoding", "seed"} <= set(tree)
            if is_complete and dump_yaml(tree).encode() == content:  # it is as nmt wrote it
                return
        names = (f"config.yours.{number}.yaml" if number > 1 else "config.yours.yaml" for number in count(1))
        name = next(name for name in names if self._content(name) in (None, content))
        write_whole(self.path / name, content)
        log.warning(f"{self.path / CONFIG} is where nmt saves the run's whole config. Yours is now {self.path / name}.")

    def discard_results(self) -> None:
        """Removes what training wrote, and nothing else. The prepared data may serve the next run."""
        self.keep_users_config()
        for name in self._results():
            (self.path / name).unlink(missing_ok=True)
        for events in (self.path / TENSORBOARD).glob("events.out.tfevents.*"):
            events.unlink()
        if self._has_back_translated():
            for file in self._back_translations():
                file.unlink()

    def check_back_translations(self, data: DataConfig) -> None:
        """Refuses a new run that would destroy files in `back-translated` which it needs or did not write."""
        are_last_runs, back_translates = self._has_back_translated(), bool(Directions(data).back_translated)
        for file in self._back_translations():
            # The last run's files will be removed. Anyone else's will be overwritten if this run back-translates.
            is_at_risk = file.resolve() in input_paths(data) if are_last_runs else back_translates
            if is_at_risk:
                raise UserError(f"training would overwrite {file}. Move that out of {self.path}.")

    def _has_back_translated(self) -> bool:
        with suppress(UserError):
            return "monolingual" in self.manifest().fingerprints
        return False

    def _back_translations(self) -> list[Path]:
        return [
            file for file in (self.path / BACK_TRANSLATED).glob("*") if _BACK_TRANSLATION_FILES.fullmatch(file.name)
        ]

    def take_from_prepared(self) -> None:
        """Copies what the stages have learnt, since the model must work without the prepared data."""
        for name in learnt_files(self.prepared.path):
            if not (self.path / name).exists():
                write_whole(self.path / name, (self.prepared.path / name).read_bytes())

    def _take_over_existing(self) -> None:
        """Refuses an ONNX export, and clears away what is in the way of training in an existing model folder."""
        for name in (*self._results(), MANIFEST):
            remove_partials(self.path, name)
        try:
            manifest = self.manifest()
        except UserError:  # --restart replaces a damaged one
            return
        if manifest.graphs:
            raise UserError(f"`output_dir: {self.path}` holds an ONNX export. Choose another output_dir.")
        upgrade.make_way_for_results(self.path, [TEST_SCORES, *self._translations()], manifest.format_version)

    def _refuse_foreign_files(self) -> None:
        for name in (*self._results(), PREPARED, TENSORBOARD):
            if os.path.lexists(self.path / name):
                raise UserError(
                    f"{self.path} is not a run folder, and training would overwrite its {name}. "
                    "Choose another output_dir."
                )
