"""When to update, validate, save and stop."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from nmt.backends.pytorch.weights import as_arrays
from nmt.config.schema import Config
from nmt.errors import Interrupted, RunError, UserError, is_out_of_memory
from nmt.folder.model import WEIGHTS
from nmt.folder.run import RunFolder
from nmt.log import log
from nmt.model.decoder import Query
from nmt.training.checkpoint import check_finite, save_checkpoint
from nmt.training.distributed import ProcessGroup
from nmt.training.feed import UpdateBatches
from nmt.training.progress import Progress
from nmt.training.report import Report
from nmt.training.update import Updater
from nmt.training.validation import Validator

MAX_SKIPS_IN_A_ROW = 25  # more than loss scaling needs to halve its way down from its first scale


@dataclass
class Loop:
    config: Config
    folder: RunFolder
    process_group: ProcessGroup
    updater: Updater
    validator: Validator
    report: Report
    progress: Progress
    clock_start: float
    """The `time.monotonic` at which the run's clock read zero."""
    learning_rate: float = 0.0

    def run(self, batch_stream: Iterator[UpdateBatches], stop_requested: Callable[[], bool]) -> None:
        progress, config = self.progress, self.config.training
        self.validate_if_due()  # a resumed run may have stopped between its save and its validation
        while not self.is_finished():
            self.update(batch_stream)
            must_stop = self.agree_on_time_and_stopping(stop_requested())
            self.report.stepped()
            if progress.step % config.log_every == 0:
                self.report.trained(self.learning_rate)
            if progress.step % config.save_every == 0 or must_stop:
                self.save()
            if must_stop:
                raise Interrupted(
                    f"Stopped and saved at step {progress.step}. Run the same command, without --restart, to resume."
                )
            self.validate_if_due()
        if progress.validated_step != progress.step:
            self.report.trained(self.learning_rate)
            self.validate()
        if progress.schedule_done() < 1:
            log.info(f"Stopped early: no gain in {config.patience} validations (training.patience).")

    def start_second_part(self) -> None:
        self.agree_on_time_and_stopping(False)
        self.progress.awaits_back_translation = False
        self.progress.start_schedule()
        self.save()
        if self.is_finished():
            log.warning("back-translating has used up `training.max_minutes`. Raise it to train on the new pairs.")
        else:
            log.info("Training goes on with the back-translated pairs, and the learning rate warms up again.")

    def restore_best_weights(self) -> None:
        """If their file is lost or damaged, the checkpoint's weights take their place."""

        def is_lost() -> bool:
            try:
                self.folder.weights()
            except UserError:
                log.warning(
                    f"{self.folder.path / WEIGHTS} was missing or damaged, and is made again from the checkpoint."
                )
                return True
            return False

        if self.process_group.on_main(is_lost):
            if self.progress.best_step not in (0, self.progress.step):
                self.progress.best_step = 0
                self.validate()
            self.save(is_best=True)

    def is_finished(self) -> bool:
        out_of_patience = 0 < self.config.training.patience <= self.progress.stale_validations
        return self.progress.step > 0 and (self.progress.schedule_done() >= 1 or out_of_patience)

    def update(self, batch_stream: Iterator[UpdateBatches]) -> None:
        progress, started = self.progress, time.monotonic()
        batches = next(batch_stream)
        self.learning_rate = progress.learning_rate(self.config.training)
        try:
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
        progress.skipped += not outcome.applied
        progress.skipped_in_a_row = 0 if outcome.applied else progress.skipped_in_a_row + 1
        if outcome.applied:
            progress.recent_loss += outcome.loss
            progress.recent_tokens += outcome.tokens
            progress.recent_seconds += time.monotonic() - started
        elif progress.skipped_in_a_row >= MAX_SKIPS_IN_A_ROW:
            raise self.divergence(f"the loss or gradient was not finite in {MAX_SKIPS_IN_A_ROW} steps in a row")

    def agree_on_time_and_stopping(self, stop_requested: bool) -> bool:
        """All processes go by the leader's clock, and stop if any one is asked to."""
        seconds = time.monotonic() - self.clock_start if self.process_group.is_main else 0.0
        self.progress.seconds, requests = self.process_group.sum([seconds, stop_requested])
        return requests > 0

    def validate_if_due(self) -> None:
        step = self.progress.step
        if step % self.config.training.validate_every == 0 and step != self.progress.validated_step:
            self.validate()

    def validate(self) -> None:
        check_finite(self.updater)
        validation = self.validator()
        if not math.isfinite(validation.loss):
            raise self.divergence("the validation loss is not finite")
        is_best = self.progress.record_validation(validation.merit(self.config.training.metric), validation.loss)
        learned = (each for each in self.updater.model.modules() if isinstance(each, Query) and each.kind == "learned")
        layer_weights = next((query.layer_weights().tolist() for query in learned), None)
        self.report.validated(validation, is_best, layer_weights)
        self.save(is_best)

    def save(self, is_best: bool = False) -> None:
        def write() -> None:
            if is_best:  # first, so that no checkpoint names best weights that are not there
                self.folder.write_weights(as_arrays(self.updater.model.state_dict()))
            save_checkpoint(self.folder.checkpoint, self.updater, self.progress)
            if not self.progress.best_step:  # until the first validation, the latest weights count as the best
                self.folder.write_weights(as_arrays(self.updater.model.state_dict()))

        self.process_group.on_main(write)

    def divergence(self, symptom: str) -> RunError:
        return RunError(
            f"training diverged at step {self.progress.step}: {symptom}. The last checkpoint is whole. "
            "Try --precision fp32, or a lower training.learning_rate with --restart."
        )
