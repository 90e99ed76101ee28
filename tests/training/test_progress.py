"""The learning rate schedule fits a limit in steps, in epochs or in minutes."""

import pytest

from nmt.config.schema import TrainingConfig
from nmt.training.progress import Progress


def rates(config, progress, advance):
    progress.set_limits(config)
    while progress.fraction_done() < 1:
        yield progress.learning_rate(config)
        progress.step += 1
        advance(progress)


@pytest.mark.parametrize(
    ("limit", "advance"),
    [
        ({"max_steps": 200}, lambda progress: None),
        ({"max_epochs": 2}, lambda progress: setattr(progress, "batch", progress.step)),
        ({"max_minutes": 10}, lambda progress: setattr(progress, "seconds", 3 * progress.step)),
    ],
)
def test_the_schedule_fits_any_limit(limit, advance):
    schedule = list(
        rates(
            TrainingConfig(learning_rate=1, warmup_steps=10, decay_fraction=0.7, **limit),
            Progress(epoch_batches=100),
            advance,
        )
    )
    assert len(schedule) == 200
    assert [schedule[step] for step in (0, 9, 60, 130, 199)] == pytest.approx([0.1, 1, 1, 0.5, 1 / 140])
