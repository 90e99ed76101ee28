"""The log says once how long training will take, by the limit that comes first."""

import logging

import pytest

from nmt.config.schema import TrainingConfig
from nmt.training.forecast import Forecast
from nmt.training.progress import Progress


def forecasts(caplog, seconds_a_step, first_step=0, **limits):
    """Returns what is logged in a run with 100 steps an epoch, whose first step takes a minute longer."""
    progress = Progress(step=first_step, epoch_batches=100)
    progress.set_limits(TrainingConfig(**limits))
    forecast, progress.seconds = Forecast(progress), 60.0
    with caplog.at_level(logging.INFO, "nmt"):
        while progress.fraction_done() < 1:
            progress.step += 1
            progress.epoch, progress.batch = divmod(progress.step, 100)
            progress.seconds += seconds_a_step
            forecast.after_step()
    return caplog.messages


@pytest.mark.parametrize(
    ("seconds", "limits", "expected"),
    [
        (10, {"max_steps": 63}, "10 minutes until step 63,"),
        (10, {"max_epochs": 18}, "5.0 hours until step 1,800,"),
        (10, {"max_steps": 63, "max_epochs": 18}, "10 minutes until step 63,"),
        (10, {"max_epochs": 18, "max_minutes": 11.5}, "10 minutes until step 63,"),
        (1, {"max_steps": 10}, "7 seconds until step 10,"),
        (10, {"first_step": 1000, "max_steps": 1063}, "10 minutes until step 1,063,"),
    ],
)
def test_the_time_follows_from_the_steps_after_the_first(caplog, seconds, limits, expected):
    (line,) = forecasts(caplog, seconds, **limits)
    assert expected in line


def test_a_limit_in_minutes_alone_gets_none(caplog):
    assert not forecasts(caplog, 10, max_minutes=5)
