"""Estimates how fast the hardware trains. With a limit in minutes, the default model's size follows from that."""

import time

import numpy as np
import torch

from nmt.backends.pytorch.batch import make_batch
from nmt.backends.pytorch.runtime import Runtime
from nmt.config.defaults import LARGEST_BATCH, TOKENS_PER_SECOND
from nmt.config.schema import ModelConfig
from nmt.fast.plan import accelerate, make_plan
from nmt.model.seq2seq import Seq2Seq
from nmt.symbols import END
from nmt.training.loss import Objective

_CPU_SPEEDS = {"bf16": 1.0, "int16": 0.6}
_WIDTH, _VOCABULARY, _LENGTH = 160, 12000, 16


def relative_speed(runtime: Runtime) -> float:
    """Returns the speed of training, where two CPU cores with bf16 are 1.

    A CPU is rated by its threads and precision, and not timed, so that the same command gives the same model twice.
    """
    if runtime.device.type == "cpu":
        return (torch.get_num_threads() / 2) ** 0.5 * _CPU_SPEEDS.get(runtime.precision, 0.5)
    return tokens_per_second(runtime, LARGEST_BATCH) / TOKENS_PER_SECOND


def tokens_per_second(runtime: Runtime, batch_tokens: int) -> float:
    """Times a typical network's forward and backward pass a few times, and returns the best speed."""
    config = ModelConfig(hidden_size=_WIDTH, embedding_size=_WIDTH)
    model = Seq2Seq(config, _VOCABULARY, _VOCABULARY).to(runtime.device)
    objective = Objective(accelerate(model, make_plan(model, runtime.device, runtime.precision, True)), 0.1, 0.0)
    side = np.random.default_rng(0).integers(END, _VOCABULARY, batch_tokens), np.full(batch_tokens // _LENGTH, _LENGTH)
    batch, times = make_batch(side, side).to(runtime.device), []
    for _ in range(4):
        started = time.perf_counter()
        with runtime.autocast():
            loss = objective(batch)
        loss.backward()
        loss.item()  # This waits for the device.
        times.append(time.perf_counter() - started)
    return batch_tokens / min(times)
