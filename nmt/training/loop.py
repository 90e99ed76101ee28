"""Holds the training loop, which says when to update the weights, validate, save and stop."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass

from nmt.backends.pytorch.weights import as_arrays
from nmt.config.schema import Config
from nmt.errors import Interrupted, RunError, UserError, is_out_of_memory
from nmt.folder.model import WEIGHTS
from nmt.folder.run import RunFolder
from nmt.log import log
from nmt.model.decoder import Query
from nmt.training.batches import TrainingSet
from nmt.training.checkpoint import check_finite, save_checkpoint
from nmt.training.distributed import ProcessGroup
from nmt.training.feed import UpdateBatches, batch_stream
from nmt.training.forecast import Forecast
from nmt.training.progress import Progress
from nmt.training.report import Report
from nmt.training.signals import StopSignals
from nmt.training.update import Updater
from nmt.training.validation import Validator

MAX_SKIPS_IN_A_ROW = 25  # more than loss scaling needs to halve its way down from its first scale


@dataclass
class Loop:
    """Takes training steps, and between them logs, validates and saves. Every process runs the same loop."""

    config: Config
    folder: RunFolder
    process_group: ProcessGroup
    updater: Updater
    validator: Validator
    report: Report
    progress: Progress
    stop: StopSignals
    clock_start: float
    """This is the `time.monotonic` at which the run's clock read zero."""
    learning_rate: float = 0.0

    def run(self, data: TrainingSet) -> None:
        """Trains on the data from where the run stands, until the schedule ends or patience runs out."""
        progress, config = self.progress, self.config.training
        self.validate_if_due()  # a resumed run may have stopped between its save and its validation
        for _ in self.steps(data):
            self.validate_if_due()
        if progress.validated_step != progress.step:
            self.report.log_training(self.learning_rate)
            self.validate()
        if progress.schedule_done() < 1:
            log.info(f"Stopped early: no gain in {config.patience} validations (training.patience).")

    def steps(self, data: TrainingSet, until: float = math.inf) -> Iterator[None]:
        """Takes steps, logs and saves, and yields after each. It ends early once `until` of the schedule is done."""
        progress, config, device = self.progress, self.config.training, self.updater.runtime.device
        fraction = progress.batch / progress.epoch_batches
        stream = batch_stream(data, config, self.process_group, device, progress.epoch, fraction)
        forecast = Forecast(progress)
        self.updater.expect(data)
        while not self.is_finished() and progress.schedule_done() < until:
            self.train_step(stream)
            must_stop = self.agree_on_time_and_stopping(self.stop.is_requested())
            forecast.after_step()
            self.report.update_bar()
            if progress.step % config.log_every == 0:
                self.report.log_training(self.learning_rate)
            if progress.step % config.save_every == 0 or must_stop:
                self.save()
            if must_stop:
                raise Interrupted(
                    f"Stopped and saved at step {progress.step}. Run the same command, without --restart, to resume."
                )
            yield

    def train_step(self, stream: Iterator[UpdateBatches]) -> None:
        """Takes the next micro-batches, updates the weights once with them, and counts the step."""
        progress, started = self.progress, time.monotonic()
        batches = next(stream)
        self.learning_rate = progress.learning_rate(self.config.training)
        try:
            # The forward pass, the backward pass and the optimizer's step are in `Updater.update`.
            outcome = self.updater.update(batches.micro_batches, self.learning_rate)
        except (MemoryError, RuntimeError) as error:
            if not is_out_of_memory(error):
                raise
            raise RunError(
                f"out of memory at step {progress.step + 1}. Halve training.batch_tokens (now "
                f"{self.config.training.batch_tokens}) and double training.accumulate; the run then resumes."
            ) from error
        progress.step += 1
        progress.epoch, progress.batch, progress.epoch_batches = batches.next_position
        if outcome.applied:
            progress.skipped_in_a_row = 0
            progress.recent_loss += outcome.loss
            progress.recent_tokens += outcome.tokens
            progress.recent_seconds += time.monotonic() - started
        else:
            progress.skipped += 1
            progress.skipped_in_a_row += 1
            if progress.skipped_in_a_row >= MAX_SKIPS_IN_A_ROW:
                raise self._divergence(f"the loss or gradient was not finite in {MAX_SKIPS_IN_A_ROW} steps in a row")

    def is_finished(self) -> bool:
        """Returns whether the learning rate schedule has ended, or validation has stopped improving."""
        out_of_patience = 0 < self.config.training.patience <= self.progress.stale_validations
        return self.progress.step > 0 and (self.progress.schedule_done() >= 1 or out_of_patience)

    def agree_on_time_and_stopping(self, stop_requested: bool) -> bool:
        """Sets every process to the main one's clock, and returns whether any was asked to stop."""
        seconds = time.monotonic() - self.clock_start if self.process_group.is_main else 0.0
        self.progress.seconds, requests = self.process_group.sum([seconds, stop_requested])
        return requests > 0

    def validate_if_due(self) -> None:
        """Validates every `training.validate_every` steps, but never twice at one step."""
        step = self.progress.step
        if step % self.config.training.validate_every == 0 and step != self.progress.validated_step:
            self.validate()

    def validate(self) -> None:
        """Scores the model on the validation set, logs the result and saves."""
        check_finite(self.updater)
        validation = self.validator()
        if not math.isfinite(validation.loss):
            raise self._divergence("the validation loss is not finite")
        is_best = self.progress.record_validation(validation.score(self.config.training.metric), validation.loss)
        queries = (module for module in self.updater.model.modules() if isinstance(module, Query))
        layer_weights = next((query.layer_weights().tolist() for query in queries if query.kind == "learned"), None)
        self.report.log_validation(validation, is_best, layer_weights)
        self.save(is_best)

    def save(self, is_best: bool = False) -> None:
        """Writes the checkpoint and, if they are the best so far, the weights that the model translates with."""
        self.process_group.on_main(self._write_files, is_best)

    def restore_best_weights(self) -> None:
        """Puts the checkpoint's weights in the place of the best ones, if their file is lost or damaged."""
        if self.process_group.on_main(self._has_best_weights):
            return
        log.warning(f"{self.folder.path / WEIGHTS} was missing or damaged, and is made again from the checkpoint.")
        if self.progress.best_step not in (0, self.progress.step):
            self.progress.best_step = 0
            self.validate()
        self.save(is_best=True)

    def _write_files(self, is_best: bool) -> None:
        if is_best:  # first, so that no checkpoint names best weights that are not there
            self.folder.write_weights(as_arrays(self.updater.model.state_dict()))
        save_checkpoint(self.folder.checkpoint, self.updater, self.progress)
        if not self.progress.best_step:  # until the first validation, the latest weights count as the best
            self.folder.write_weights(as_arrays(self.updater.model.state_dict()))

    def _has_best_weights(self) -> bool:
        try:
            self.folder.weights()
        except UserError:
            return False
        return True

    def _divergence(self, symptom: str) -> RunError:
        return RunError(
            f"training diverged at step {self.progress.step}: {symptom}. The last checkpoint is whole. "
            "Try --precision fp32, or a lower training.learning_rate with --restart."
        )
