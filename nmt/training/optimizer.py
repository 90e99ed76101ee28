"""Builds the optimizers, each of which updates some of the weights.

By default there are three. Muon has the hidden matrices, which are those of the encoder and the decoder.
`SpellingAdamW` has the embeddings, which the output layer shares. AdamW has the rest, such as the biases. With
`training.optimizer: adamw`, AdamW has everything unless `training.share_spelling` is turned on.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from nmt.config.schema import TrainingConfig
from nmt.fast.plan import Plan
from nmt.kernels import optimizers as kernels
from nmt.model.seq2seq import Seq2Seq
from nmt.tokenizer import Tokenizers
from nmt.training.adamw import AdamW, Optimizer
from nmt.training.shared_spelling import KernelSpellingAdamW, SpellingAdamW

_ITERATIONS = [(3.4445, -4.775, 2.0315)] * 5  # Each takes a singular value s to a·s + b·s³ + c·s⁵.


def build_optimizers(model: Seq2Seq, tokenizers: Tokenizers, config: TrainingConfig, plan: Plan) -> list[Optimizer]:
    """Returns optimizers that between them hold each weight once. Vectors get no weight decay."""
    tables = _embedding_tables(model, tokenizers) if config.share_spelling else {}
    hidden, matrices, vectors = [], [], []
    for name, parameter in model.named_parameters():
        if parameter in tables:
            continue
        if parameter.dim() != 2 or min(parameter.shape) == 1:
            vectors.append(parameter)
        elif config.optimizer == "muon" and name.startswith(("encoder.", "decoder.")) and ".positions." not in name:
            hidden.append(parameter)
        else:
            matrices.append(parameter)
    decay = config.weight_decay
    optimizers: list[Optimizer] = [
        AdamW({"params": matrices, "weight_decay": decay}, {"params": vectors, "weight_decay": 0.0})
    ]
    if hidden:
        optimizers.append((KernelMuon if plan.fuses_muon else Muon)(hidden, decay, plan.dtype))
    if tables:
        optimizers.append((KernelSpellingAdamW if plan.fuses_spelling else SpellingAdamW)(tables, decay, plan.dtype))
    return optimizers


def _embedding_tables(model: Seq2Seq, tokenizers: Tokenizers) -> dict[Tensor, list[str]]:
    """Returns the subwords of the rows of each embedding table."""
    tables: dict[Tensor, list[str]] = dict.fromkeys(
        [model.target_embedding, model.output_weight], tokenizers.target.pieces
    )
    if model.source_embedding is not None:
        tables[model.source_embedding] = tokenizers.source.pieces
    return tables


class Muon(Optimizer):
    """Steps along the orthogonalised momentum (Jordan et al. 2024), scaled to AdamW's step size.

    The momentum is a running mean of a matrix's gradients. Orthogonalising it sets its singular values to about 1, so
    that the step is equally large in all its directions, and a few strong ones do not dominate.

    Unlike `torch.optim.Muon` it batches matrices of one shape, and computes in 16 bits only where that is fast.
    """

    MOMENTUM, SIZE = 0.95, 0.2  # AdamW's steps have about this size, relative to the learning rate.

    def __init__(self, matrices: Iterable[nn.Parameter], weight_decay: float, dtype: torch.dtype) -> None:
        super().__init__({"params": list(matrices), "weight_decay": weight_decay})
        is_slow = dtype == torch.float16 and self.param_groups[0]["params"][0].is_cpu
        self.dtype = torch.float32 if is_slow else dtype

    @torch.no_grad()
    def step(self) -> None:
        """Updates each matrix that has a gradient."""
        (group,) = self.param_groups
        decay = 1 - group["lr"] * group["weight_decay"]  # In a CUDA graph, the learning rate is a tensor.
        by_shape = defaultdict(list)
        for matrix in group["params"]:
            if matrix.grad is not None:
                by_shape[matrix.shape].append(matrix)
        for shape, matrices in by_shape.items():
            directions = orthogonalize(torch.stack([self._nesterov(matrix) for matrix in matrices]), self.dtype)
            rate = matrices[0].new_ones(()) * (-group["lr"] * self.SIZE * max(shape) ** 0.5)
            for matrix, direction in zip(matrices, directions, strict=True):
                matrix.mul_(decay).addcmul_(direction, rate)

    def _nesterov(self, matrix: Any) -> Tensor:
        """Updates a matrix's momentum, and returns the Nesterov direction."""
        return matrix.grad.lerp(self._momentum(matrix).lerp_(matrix.grad, 1 - self.MOMENTUM), self.MOMENTUM)

    def _momentum(self, matrix: Tensor) -> Tensor:
        state = self.state[matrix]
        if not state:
            state["momentum"] = torch.zeros_like(matrix)
        return state["momentum"]


class KernelMuon(Muon):
    """Takes the same step in C++ and in bf16, where each thread takes whole matrices."""

    def step(self) -> None:
        """Updates each matrix that has a gradient."""
        (group,) = self.param_groups
        if matrices := [(each, self._momentum(each), each.grad) for each in group["params"] if each.grad is not None]:
            decay = 1 - group["lr"] * group["weight_decay"]
            kernels.muon_step(matrices, _ITERATIONS, self.MOMENTUM, decay, group["lr"] * self.SIZE)


def orthogonalize(matrices: Tensor, dtype: torch.dtype) -> Tensor:
    """Moves the singular values of each of the matrices [N, rows, columns] near 1, by Newton-Schulz iterations."""
    if matrices.size(1) < matrices.size(2):
        return orthogonalize(matrices.mT.contiguous(), dtype).mT
    # They are scaled before the cast, since a small gradient would underflow in fp16.
    x = (matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp_min(1e-12)).to(dtype)
    for a, b, c in _ITERATIONS:
        gram = x.mT @ x
        x = torch.baddbmm(x, x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), beta=a)
    return x
