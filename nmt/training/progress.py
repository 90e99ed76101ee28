"""Tracks where a run stands, and computes the learning rate that follows from it."""

from dataclasses import dataclass, field

from nmt.config.schema import TrainingConfig

_LONGEST_WARMUP = 0.1  # the warm-up takes at most this share of the schedule
_FIRST_PHASE = 0.45  # a run with monolingual text spends this share on its first phase


@dataclass
class Progress:
    """Holds all that resuming needs beside the weights and the optimizer's state. A checkpoint stores its fields."""

    step: int = 0
    epoch: int = 0
    batch: int = 0
    """This is the index of the next batch in the epoch's plan."""
    epoch_batches: int = 1
    seconds: float = 0.0

    limits: list[float | None] = field(default_factory=list)
    """These are the most steps, epochs and seconds, in the order of `measures`."""
    origin: list[float] = field(default_factory=list)
    """These were the measures when the limits were set. The schedule runs from there to the limits."""
    awaits_back_translation: bool = False
    """While this is true, the schedule ends early. Another starts once the monolingual text is translated."""

    validated_step: int = 0
    best_step: int = 0
    best_merit: float = 0.0
    """This is the best validation score by `training.metric`. A loss is negated, so that more is always better."""
    best_loss: float = 0.0
    """This is the validation loss at the best step, which need not be the lowest."""
    lowest_loss: float | None = None
    stale_validations: int = 0
    skipped: int = 0
    skipped_in_a_row: int = 0

    # These add up the steps since the last `train` line of the log.
    recent_loss: float = 0.0
    recent_tokens: float = 0.0
    recent_seconds: float = 0.0
    metrics_bytes: int = 0
    """`metrics.jsonl` was this long at the checkpoint."""

    @property
    def epochs(self) -> float:
        """Returns the number of epochs so far, with the fraction of the present one."""
        return self.epoch + self.batch / self.epoch_batches

    @property
    def measures(self) -> list[float]:
        """Returns the steps, epochs and seconds so far."""
        return [self.step, self.epochs, self.seconds]

    def recent(self) -> tuple[float, float]:
        """Returns the loss per token and the tokens per second since the last `train` line."""
        return self.recent_loss / self.recent_tokens, self.recent_tokens / self.recent_seconds

    def set_limits(self, config: TrainingConfig) -> None:
        """Takes the config's limits. If they are new, a new schedule starts from here."""
        limits = [config.max_steps, config.max_epochs, config.max_minutes and config.max_minutes * 60]
        if limits != self.limits or self.step == 0:
            self.limits = limits
            self.start_schedule()

    def start_schedule(self) -> None:
        """Starts the learning rate schedule and the count for `patience` anew."""
        self.origin, self.stale_validations = self.measures, 0

    def fraction_done(self) -> float:
        """Returns how much of the way to the nearest limit is done, from 0 to 1."""
        return max(
            1.0 if now >= limit else (now - start) / (limit - start)
            for now, start, limit in zip(self.measures, self.origin, self.limits, strict=True)
            if limit is not None
        )

    def schedule_done(self) -> float:
        """Returns how much of this phase's learning rate schedule is done. It ends at 1."""
        return self.fraction_done() / (_FIRST_PHASE if self.awaits_back_translation else 1)

    def learning_rate(self, config: TrainingConfig) -> float:
        """Returns the next step's rate, which rises linearly, holds, and falls linearly to zero at the limit."""
        done = self.schedule_done()
        rising = max((self.step - self.origin[0] + 1) / max(1, config.warmup_steps), done / _LONGEST_WARMUP)
        falling = (1 - done) / config.decay_fraction if config.decay_fraction else 1.0
        return config.learning_rate * min(1.0, rising, falling)

    def record_validation(self, score: float, loss: float) -> bool:
        """Records a validation, and returns whether it is the best so far: by score, and then by loss."""
        is_best = not self.best_step or (score, -loss) > (self.best_merit, -self.best_loss)
        is_lowest = self.lowest_loss is None or loss < self.lowest_loss
        self.validated_step = self.step
        self.stale_validations = 0 if is_best or is_lowest else self.stale_validations + 1
        if is_best:
            self.best_step, self.best_merit, self.best_loss = self.step, score, loss
        if is_lowest:
            self.lowest_loss = loss
        return is_best
