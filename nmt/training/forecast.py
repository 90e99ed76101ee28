"""Says in the log how long training will take, from the speed of its first steps."""

from nmt.log import log
from nmt.training.progress import Progress

# The speed is known after this many steps, if they took so many seconds or such a share of the run.
_STEPS, _SECONDS, _SHARE = 2, 20.0, 0.05


class Forecast:
    """Times the steps after the first, which is slower than the rest, and then logs the time that is left, once."""

    def __init__(self, progress: Progress) -> None:
        self.progress = progress
        self.is_due = any(progress.limits[:2])  # a limit in minutes alone needs no forecast
        self.start: list[float] | None = None

    def after_step(self) -> None:
        """Logs the forecast if enough steps have been timed."""
        progress = self.progress
        if not self.is_due:
            return
        self.start = self.start or progress.measures
        gains = [now - start for now, start in zip(progress.measures, self.start, strict=True)]
        steps, _, seconds = gains
        if steps < _STEPS or min(gains) <= 0:
            return
        rows = zip(progress.limits, progress.measures, gains, strict=True)
        times_as_long = max(0.0, min((limit - now) / gain for limit, now, gain in rows if limit))
        if seconds >= _SECONDS or times_as_long <= 1 / _SHARE:
            self.is_due = False
            log.info(
                f"Expected time: about {_in_words(times_as_long * seconds)} until step "
                f"{progress.step + round(times_as_long * steps):,}, and the time to validate and score on top."
            )


def _in_words(seconds: float) -> str:
    """Writes a time in the largest unit of which it has at least two."""
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{round(seconds / size, 1 if size > 60 else None)} {unit}"
    return f"{max(2, round(seconds))} seconds"
