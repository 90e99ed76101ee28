"""Makes one update of the weights: the gradient of some micro-batches, clipping, and the optimizers' step.

On a first reading, assume one process on a CPU in bf16 or fp32. Then `process_group.sum` returns what it is given, and
`scaler` does nothing. In fp16, the scaler multiplies the loss by a large number, so that small gradients are not
rounded to zero, and `unscale_` divides the gradients by it again.
"""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from nmt.backends.pytorch.runtime import Runtime
from nmt.config.schema import Config
from nmt.fast.cpu.loss import SampledLoss
from nmt.fast.plan import accelerate, make_plan
from nmt.model.seq2seq import Seq2Seq
from nmt.tokenizer import Tokenizers
from nmt.training.batches import TrainingSet
from nmt.training.distributed import ProcessGroup
from nmt.training.feed import MicroBatch
from nmt.training.loss import Objective
from nmt.training.optimizer import build_optimizers


class Outcome(NamedTuple):
    """Holds the loss of one update, its number of target tokens, and whether it changed the weights."""

    loss: float
    """It is summed over the target tokens of all processes."""
    tokens: float
    applied: bool
    """It is false when the loss or the gradient was not finite, and the weights were left alone."""


class Updater:
    """Updates a plain model's weights. It computes the gradient with an optimised copy that shares them."""

    def __init__(
        self, model: Seq2Seq, tokenizers: Tokenizers, config: Config, runtime: Runtime, process_group: ProcessGroup
    ) -> None:
        self.model, self.runtime, self.process_group = model, runtime, process_group
        self.parameters, self.has_parent = list(model.parameters()), bool(config.training.init_from)
        training, self.clip_norm = config.training, config.training.clip_norm
        self.plan = make_plan(model, runtime.device, runtime.precision, True, may_sample=not training.exact_gradient)
        score_weight = training.coverage_weight if config.model.attention.coverage else 1.0
        self.objective: nn.Module = Objective(
            accelerate(model, self.plan), training.label_smoothing, training.consistency_weight, score_weight
        )
        if process_group.size > 1:
            self.objective = DistributedDataParallel(self.objective)
        self.optimizers = build_optimizers(model, tokenizers, training, self.plan)
        # `torch.manual_seed` also notes a stack trace for each kind of GPU, which takes a millisecond.
        self.seed = torch.default_generator.manual_seed if runtime.device.type == "cpu" else torch.manual_seed
        # CUDA's autocast may run a cuDNN RNN in fp16 even when bf16 was asked for.
        cudnn_may_use_fp16 = (
            runtime.device.type == "cuda" and runtime.precision == "bf16" and config.model.type == "rnn"
        )
        self.scaler = torch.amp.GradScaler(
            runtime.device.type, enabled=runtime.precision == "fp16" or cudnn_may_use_fp16
        )

    def describe(self) -> str:
        """Says for the log on which device, in which precision and by which fast paths an update runs."""
        return f"{self.runtime} (fast paths: {self.plan})"

    def expect(self, data: TrainingSet) -> None:
        """Tells a loss that samples the vocabulary how common each token is in the targets to come."""
        # A parent, or subword dropout, makes tokens likely that the targets lack.
        if isinstance(self.plan.loss, SampledLoss) and not (self.has_parent or data.dropouts):
            self.plan.loss.sample_vocabulary(torch.from_numpy(data.target_counts(len(self.model.output_bias))))

    def update(self, micro_batches: Sequence[MicroBatch], learning_rate: float) -> Outcome:
        """Makes one update from this process's micro-batches, unless the loss or the gradient is not finite."""
        self.objective.train(self.model.training)  # The optimised copy follows the plain model's mode.
        local_loss, tokens = self.accumulate_gradients(micro_batches)
        for optimizer in self.optimizers:
            self.scaler.unscale_(optimizer)  # type: ignore[arg-type]
        norm = nn.utils.get_total_norm([weight.grad for weight in self.parameters if weight.grad is not None])
        # This is the first wait for a GPU, so everything else is queued before it.
        (loss,) = self.process_group.sum([local_loss.item()])
        applied = math.isfinite(loss) and math.isfinite(gradient_norm := norm.item())
        if applied:
            if 0 < self.clip_norm < gradient_norm:
                nn.utils.clip_grads_with_norm_(self.parameters, self.clip_norm, norm)
            self.step(learning_rate)
        self.scaler.update()
        return Outcome(loss, tokens, applied)

    def accumulate_gradients(self, micro_batches: Sequence[MicroBatch]) -> tuple[Tensor, float]:
        """Leaves in the weights' `grad` the gradient of the loss per target token, over all processes' micro-batches.

        Returns this process's loss, and the number of target tokens of all processes.
        """
        self.model.zero_grad()
        (tokens,) = self.process_group.sum([sum(len(part.batch.labels) for part in micro_batches if part.counts)])
        total = torch.zeros((), device=self.runtime.device)
        for micro_batch in micro_batches:
            self.seed(micro_batch.seed)
            skips_sync = isinstance(self.objective, DistributedDataParallel) and micro_batch is not micro_batches[-1]
            with self.objective.no_sync() if skips_sync else nullcontext():  # type: ignore[operator]
                with self.runtime.autocast():
                    # This is the forward pass. `counts` is a boolean, which makes the loss of a filler batch zero.
                    loss = self.objective(micro_batch.batch.to(self.runtime.device)) * micro_batch.counts
                # DistributedDataParallel averages over processes, where a sum is wanted.
                self.scaler.scale(loss * self.process_group.size / tokens).backward()
            total += loss.detach()
            del loss  # This frees its autograd graph, in which the fast paths keep copies of the weights.
        return total, tokens

    def step(self, learning_rate: float | Tensor) -> None:
        """Lets each optimizer change its weights, from their gradients and at this learning rate."""
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = learning_rate
            optimizer.step()
