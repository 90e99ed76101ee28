"""One update of the weights."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from nmt.backends.pytorch.runtime import Runtime
from nmt.config.schema import Config
from nmt.fast import sampled_gradient
from nmt.fast.reused import int16_products
from nmt.fast.swap import accelerate
from nmt.model.seq2seq import Seq2Seq
from nmt.tokenizer import Tokenizers
from nmt.training.distributed import ProcessGroup
from nmt.training.feed import MicroBatch
from nmt.training.loss import Objective
from nmt.training.optimizer import build_optimizers


class Outcome(NamedTuple):
    loss: float
    """Summed over the target tokens of all processes."""
    tokens: float
    applied: bool
    """False when the loss or the gradient was not finite, and the weights were left alone."""


class Updater:
    def __init__(
        self, model: Seq2Seq, tokenizers: Tokenizers, config: Config, runtime: Runtime, process_group: ProcessGroup
    ) -> None:
        self.model, self.runtime, self.process_group = accelerate(model), runtime, process_group
        self.parameters = list(model.parameters())
        training, self.clip_norm = config.training, config.training.clip_norm
        may_sample = not training.exact_gradient and runtime.precision != "fp16"
        self.samples_gradient = may_sample and sampled_gradient.pays_for(model.output_weight)
        score_weight = training.coverage_weight if config.model.attention.coverage else 1.0
        self.objective: nn.Module = Objective(
            model, training.label_smoothing, training.consistency_weight, self.samples_gradient, score_weight
        )
        if process_group.size > 1:
            self.objective = DistributedDataParallel(self.objective)
        self.optimizers = build_optimizers(model, tokenizers, training, runtime.dtype)
        # CUDA's autocast may run a cuDNN RNN in fp16 even when bf16 was asked for.
        cudnn_may_use_fp16 = (
            runtime.device.type == "cuda" and runtime.precision == "bf16" and config.model.type == "rnn"
        )
        self.scaler = torch.amp.GradScaler(
            runtime.device.type, enabled=runtime.precision == "fp16" or cudnn_may_use_fp16
        )

    def describe(self) -> str:
        """Says for the log on what, and by which fast paths, an update runs."""
        return f"{self.runtime}, sampled gradient" if self.samples_gradient else str(self.runtime)

    def update(self, micro_batches: Sequence[MicroBatch], learning_rate: float) -> Outcome:
        own_loss, tokens = self.accumulate_gradients(micro_batches)
        for optimizer in self.optimizers:
            self.scaler.unscale_(optimizer)
        norm = nn.utils.get_total_norm([each.grad for each in self.parameters if each.grad is not None])
        (loss,) = self.process_group.sum([own_loss.item()])  # the first wait for a GPU, so all else is queued before it
        applied = math.isfinite(loss) and math.isfinite(size := norm.item())
        if applied:
            if 0 < self.clip_norm < size:
                nn.utils.clip_grads_with_norm_(self.parameters, self.clip_norm, norm)
            self.step(learning_rate)
        self.scaler.update()
        return Outcome(loss, tokens, applied)

    def accumulate_gradients(self, micro_batches: Sequence[MicroBatch]) -> tuple[Tensor, float]:
        """Leaves the gradient of the loss per target token, over all batches of all processes.

        Returns this process's loss, and the tokens of all.
        """
        self.model.zero_grad()
        (tokens,) = self.process_group.sum([sum(len(each.batch.labels) for each in micro_batches if each.counts)])
        total = torch.zeros((), device=self.runtime.device)
        for each in micro_batches:
            torch.manual_seed(each.seed)
            waits = isinstance(self.objective, DistributedDataParallel) and each is not micro_batches[-1]
            products = int16_products() if self.runtime.precision == "int16" else nullcontext()
            with self.objective.no_sync() if waits else nullcontext(), products:  # type: ignore[operator]
                with self.runtime.autocast():
                    loss = self.objective(each.batch.to(self.runtime.device)) * each.counts
                # DistributedDataParallel averages over processes, where a sum is wanted.
                self.scaler.scale(loss * self.process_group.size / tokens).backward()
            total += loss.detach()
            del loss  # its graph holds packed copies of the weights
        return total, tokens

    def step(self, learning_rate: float | Tensor) -> None:
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = learning_rate
            optimizer.step()
