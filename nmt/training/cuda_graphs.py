"""Runs the update of `update.py` on one NVIDIA GPU as two CUDA graphs: a batch's gradient, and the step."""

import os
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from nmt.backends.pytorch.batch import Batch
from nmt.backends.pytorch.runtime import Runtime
from nmt.config.schema import Config
from nmt.fast.cuda.graphs import Graphs
from nmt.model.registry import is_plug_in
from nmt.model.seq2seq import Seq2Seq
from nmt.symbols import PAD
from nmt.tokenizer import Tokenizers
from nmt.training.distributed import ProcessGroup
from nmt.training.feed import MicroBatch
from nmt.training.update import Updater


def build_updater(
    model: Seq2Seq, tokenizers: Tokenizers, config: Config, runtime: Runtime, process_group: ProcessGroup
) -> Updater:
    """Returns the updater for a run. It uses CUDA graphs where NMT_CUDA_GRAPHS=1 asks for them and they can work."""
    is_nvidia = runtime.device.type == "cuda" and torch.version.cuda is not None
    is_built_in = not is_plug_in(config.model.attention.score)  # A replay would skip a plug-in's Python.
    uses_graphs = is_nvidia and is_built_in and process_group.size == 1 and os.environ.get("NMT_CUDA_GRAPHS") == "1"
    return (CudaGraphUpdater if uses_graphs else Updater)(model, tokenizers, config, runtime, process_group)


class CudaGraphUpdater(Updater):
    """Keeps the loss, the gradients and the learning rate in fixed tensors, as a replayed graph needs."""

    def __init__(
        self, model: Seq2Seq, tokenizers: Tokenizers, config: Config, runtime: Runtime, process_group: ProcessGroup
    ) -> None:
        super().__init__(model, tokenizers, config, runtime, process_group)
        self.graphs = Graphs(runtime.device)
        self.plan.use("CUDA graphs")
        # Subword dropout changes the lengths after the batches are planned, which would give too many shapes.
        self.multiple = 4 if config.training.subword_dropout else 1
        self.loss, self.loss_scale, self.learning_rate = (torch.zeros((), device=runtime.device) for _ in range(3))
        self.gradients = [torch.zeros_like(parameter) for parameter in self.parameters]
        for parameter, gradient in zip(self.parameters, self.gradients, strict=True):
            parameter.grad = gradient

    def accumulate_gradients(self, micro_batches: Sequence[MicroBatch]) -> tuple[Tensor, float]:
        """Adds up the micro-batches' gradients, with one graph for each shape of batch."""
        torch._foreach_zero_([self.loss, *self.gradients])
        tokens = sum(len(micro_batch.batch.labels) for micro_batch in micro_batches)
        self.loss_scale.copy_(self.scaler.scale(torch.ones_like(self.loss) / tokens))
        for micro_batch in micro_batches:
            torch.cuda.manual_seed(micro_batch.seed)
            self.graphs.run(self._add_gradients, *in_few_shapes(micro_batch.batch, self.multiple))
        return self.loss, tokens

    def step(self, learning_rate: float | Tensor) -> None:
        """Moves the weights by replaying the optimizers' step."""
        self.learning_rate.fill_(learning_rate)
        self.graphs.run(self._step)

    def _add_gradients(self, *tensors: Tensor) -> None:
        batch = Batch(*tensors)
        with self.runtime.autocast():
            loss = self.objective(batch, is_real=batch.labels != PAD)
        torch._foreach_add_(self.gradients, torch.autograd.grad(loss, self.parameters, self.loss_scale))
        self.loss += loss.detach()

    def _step(self) -> None:
        super().step(self.learning_rate)


def in_few_shapes(batch: Batch, multiple: int) -> Batch:
    """Pads a batch to lengths that `multiple` divides. Padding gets labels too, so that their number is fixed."""
    labels = np.full(batch.previous.shape, PAD)
    labels.flat[batch.real.numpy()] = batch.labels.numpy()
    source, previous, padded = (
        nn.functional.pad(ids, (0, -ids.size(1) % multiple), value=PAD)
        for ids in (batch.source, batch.previous, torch.from_numpy(labels))
    )
    return Batch(source, previous, torch.arange(padded.numel()), padded.flatten())
