"""Tells how training goes: the log, the progress bar, `metrics.jsonl`, TensorBoard and the latest translations."""

import json
import os
from types import TracebackType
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
    """With no folder it writes no file, which suits every process but the leader."""

    def __init__(self, folder: RunFolder | None, progress: Progress, config: TrainingConfig) -> None:
        self.folder, self.progress, self.samples = folder, progress, config.show_samples
        self.path = folder.path / METRICS if folder else None
        if self.path:
            # Lines written after the checkpoint are about to be written again.
            with explaining_write_errors(self.path), self.path.open("ab") as file:
                progress.metrics_bytes = file.truncate(min(progress.metrics_bytes, file.tell()))
        self.board = None
        if folder and config.tensorboard:
            from torch.utils.tensorboard import SummaryWriter

            self.board = SummaryWriter(str(folder.path / TENSORBOARD), purge_step=progress.step + 1)
        layout = "{desc} {percentage:3.0f}%|{bar}| {remaining} left{postfix}"
        self.bar = progress_bar("Training", total=1.0, initial=progress.fraction_done(), bar_format=layout, smoothing=0)

    def __enter__(self) -> "Report":
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self.bar.close()
        if self.board:
            self.board.close()

    def stepped(self) -> None:
        progress = self.progress
        if progress.recent_tokens:
            loss, speed = progress.recent()
            self.bar.set_postfix_str(
                f"epoch {progress.epochs:.1f}, loss {loss:.2f}, {speed:,.0f} tokens/s", refresh=False
            )
        self.bar.update(progress.fraction_done() - self.bar.n)

    def trained(self, learning_rate: float) -> None:
        """Closes the stretch of steps since the last call."""
        progress = self.progress
        if not progress.recent_tokens:
            return
        loss, speed = progress.recent()
        progress.recent_loss = progress.recent_tokens = progress.recent_seconds = 0.0
        self._write("train", loss=loss, tokens_per_second=speed, learning_rate=learning_rate, skipped=progress.skipped)
        if self.bar.disable:
            skipped = f"  {progress.skipped} steps skipped" if progress.skipped else ""
            log.info(
                f"{self._place()}  loss {loss:.3f}  {speed:,.0f} tokens/s  {progress.fraction_done():.0%} done{skipped}"
            )

    def validated(self, validation: Validation, is_best: bool, layer_weights: list[float] | None) -> None:
        loss, scores, corpora, translations = validation
        details = {"corpora": corpora, "query_weights": layer_weights}
        self._write("valid", loss=loss, **scores, **{key: value for key, value in details.items() if value})
        log.info(f"{self._place()}  valid loss {loss:.3f}  valid {in_a_row(scores)}" + "  (best so far)" * is_best)
        for title, own in corpora.items():
            log.info(f"  {title}: {in_a_row(own)}")
        if layer_weights:
            log.info("Query weights, lowest layer first: " + " ".join(f"{weight:.3f}" for weight in layer_weights))
        if self.folder:
            for valid, lines in translations:
                self.folder.write_translations("valid", valid.direction, lines)
        self._show_samples(translations)

    def _show_samples(self, translations: list[tuple[HeldOutSet, list[str]]]) -> None:
        """The same sentences each time, spread over all the sets, so that one can watch them improve."""
        rows = [
            row for valid, lines in translations for row in zip(valid.sources, valid.references, lines, strict=True)
        ]
        count = min(self.samples, len(rows))
        for number in range(count):
            for title, text in zip(_SAMPLE_TITLES, rows[(2 * number + 1) * len(rows) // (2 * count)], strict=True):
                log.info(f"  {title:<10} {text[:_SAMPLE_CHARACTERS]}" + "…" * (len(text) > _SAMPLE_CHARACTERS))

    def _place(self) -> str:
        return f"step {self.progress.step}  epoch {self.progress.epochs:.2f}"

    def _write(self, event: str, **values: Any) -> None:
        progress = self.progress
        if self.path:
            line = {
                "event": event,
                "step": progress.step,
                "seconds": round(progress.seconds, 3),
                "epoch": round(progress.epochs, 4),
            }
            with explaining_write_errors(self.path), self.path.open("ab") as file:
                file.write(json.dumps(line | values).encode() + b"\n")
                file.flush()
                os.fsync(file.fileno())
                progress.metrics_bytes = file.tell()
        for name, value in values.items():
            if self.board and not isinstance(value, list | dict):
                self.board.add_scalar(f"{event}/{name}", value, progress.step)
