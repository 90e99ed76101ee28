"""Tells how training goes: the log, the progress bar, `metrics.jsonl`, TensorBoard and the latest translations."""

import json
import os
from typing import Any

from nmt.atomic import explaining_write_errors
from nmt.config.schema import TrainingConfig
from nmt.folder.run import METRICS, TENSORBOARD, RunFolder
from nmt.log import log, progress_bar
from nmt.metrics.scorer import in_a_row
from nmt.training.progress import Progress
from nmt.training.validation import Validation
from nmt.translator.evaluation import HeldOutSet

_SAMPLE_TITLES, _SAMPLE_CHARACTERS = ("source:", "reference:", "model:"), 300


class Report:
    """Shows and records the progress of a run. With no folder, as in all but the main process, it writes no file."""

    def __init__(self, folder: RunFolder | None, progress: Progress, config: TrainingConfig) -> None:
        self.folder, self.progress, self.samples = folder, progress, config.show_samples
        if folder:
            # Lines written after the checkpoint are about to be written again.
            with explaining_write_errors(path := folder.path / METRICS), path.open("ab") as file:
                progress.metrics_bytes = file.truncate(min(progress.metrics_bytes, file.tell()))
        self.tensorboard_writer = None
        if folder and config.tensorboard:
            from torch.utils.tensorboard import SummaryWriter

            self.tensorboard_writer = SummaryWriter(str(folder.path / TENSORBOARD), purge_step=progress.step + 1)
        layout = "{desc} {percentage:3.0f}%|{bar}| {remaining} left{postfix}"
        self.bar = progress_bar("Training", total=1.0, initial=progress.fraction_done(), bar_format=layout, smoothing=0)

    def close(self) -> None:
        """Ends the progress bar, and flushes TensorBoard's events."""
        self.bar.close()
        if self.tensorboard_writer:
            self.tensorboard_writer.close()

    def update_bar(self) -> None:
        """Moves the progress bar after a step."""
        progress = self.progress
        if progress.recent_tokens:
            loss, speed = progress.recent()
            status = f"epoch {progress.epochs:.1f}, loss {loss:.2f}, {speed:,.0f} tokens/s"
            self.bar.set_postfix_str(status, refresh=False)
        self.bar.update(progress.fraction_done() - self.bar.n)

    def log_training(self, learning_rate: float) -> None:
        """Logs the loss and the speed of the steps since the last call."""
        progress = self.progress
        if not progress.recent_tokens:
            return
        loss, speed = progress.recent()
        progress.recent_loss = progress.recent_tokens = progress.recent_seconds = 0.0
        self._write("train", loss=loss, tokens_per_second=speed, learning_rate=learning_rate, skipped=progress.skipped)
        if self.bar.disable:
            skipped = f"  {progress.skipped} steps skipped" if progress.skipped else ""
            done = progress.fraction_done()
            log.info(f"{self._position()}  loss {loss:.3f}  {speed:,.0f} tokens/s  {done:.0%} done{skipped}")

    def log_validation(self, validation: Validation, is_best: bool, layer_weights: list[float] | None) -> None:
        """Logs a validation's scores and a few samples, and writes its translations."""
        loss, scores, corpora, translations = validation
        details = {"corpora": corpora, "query_weights": layer_weights}
        self._write("valid", loss=loss, **scores, **{key: value for key, value in details.items() if value})
        mark = "  (best so far)" if is_best else ""
        log.info(f"{self._position()}  valid loss {loss:.3f}  valid {in_a_row(scores)}{mark}")
        for title, corpus_scores in corpora.items():
            log.info(f"  {title}: {in_a_row(corpus_scores)}")
        if layer_weights:
            log.info("Query weights, lowest layer first: " + " ".join(f"{weight:.3f}" for weight in layer_weights))
        if self.folder:
            for valid, lines in translations:
                self.folder.write_translations("valid", valid.direction, lines)
        self._show_samples(translations)

    def _show_samples(self, translations: list[tuple[HeldOutSet, list[str]]]) -> None:
        """Logs the same few sentences each time, spread over all the sets, so that one can watch them improve."""
        rows = [
            row for valid, lines in translations for row in zip(valid.sources, valid.references, lines, strict=True)
        ]
        count = min(self.samples, len(rows))
        for number in range(count):
            for title, text in zip(_SAMPLE_TITLES, rows[(2 * number + 1) * len(rows) // (2 * count)], strict=True):
                shown = text if len(text) <= _SAMPLE_CHARACTERS else text[:_SAMPLE_CHARACTERS] + "…"
                log.info(f"  {title:<10} {shown}")

    def _position(self) -> str:
        return f"step {self.progress.step}  epoch {self.progress.epochs:.2f}"

    def _write(self, event: str, **values: Any) -> None:
        """Appends a line to `metrics.jsonl`, and gives its numbers to TensorBoard."""
        progress = self.progress
        if self.folder:
            seconds, epoch = round(progress.seconds, 3), round(progress.epochs, 4)
            line = {"event": event, "step": progress.step, "seconds": seconds, "epoch": epoch}
            with explaining_write_errors(path := self.folder.path / METRICS), path.open("ab") as file:
                file.write(json.dumps(line | values).encode() + b"\n")
                file.flush()
                os.fsync(file.fileno())
                progress.metrics_bytes = file.tell()
        for name, value in values.items():
            if self.tensorboard_writer and not isinstance(value, list | dict):
                self.tensorboard_writer.add_scalar(f"{event}/{name}", value, progress.step)
