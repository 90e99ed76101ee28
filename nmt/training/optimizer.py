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
from nmt.model.seq2seq import Seq2Seq
from nmt.tokenizer import Tokenizers
from nmt.training.shared_spelling import SpellingAdamW

_BETAS = (0.9, 0.98)


def build_optimizers(
    model: Seq2Seq, tokenizers: Tokenizers, config: TrainingConfig, dtype: torch.dtype
) -> list[torch.optim.Optimizer]:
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
    groups: list[dict[str, Any]] = [{"params": matrices}, {"params": vectors, "weight_decay": 0.0}]
    optimizers: list[torch.optim.Optimizer] = [
        torch.optim.AdamW(groups, betas=_BETAS, weight_decay=config.weight_decay, fused=True)
    ]
    if hidden:
        optimizers.append(Muon(hidden, config.weight_decay, dtype))
    if tables:
        optimizers.append(SpellingAdamW(tables, _BETAS, config.weight_decay))
    return optimizers


def _embedding_tables(model: Seq2Seq, tokenizers: Tokenizers) -> dict[Tensor, list[str]]:
    """Returns the subwords of the rows of each embedding table."""
    tables: dict[Tensor, list[str]] = dict.fromkeys(
        [model.target_embedding, model.output_weight], tokenizers.target.pieces
    )
    if model.source_embedding is not None:
        tables[model.source_embedding] = tokenizers.source.pieces
    return tables


class Muon(torch.optim.Optimizer):
    """Steps along the orthogonalised momentum (Jordan et al. 2024), scaled to AdamW's step size.

    The momentum is a running mean of a matrix's gradients. Orthogonalising it sets its singular values to about 1, so
    that the step is equally large in all its directions, and a few strong ones do not dominate.

    Unlike `torch.optim.Muon` it batches matrices of one shape, and computes in 16 bits only where that is fast.
    """

    MOMENTUM = 0.95

    def __init__(self, matrices: Iterable[nn.Parameter], weight_decay: float, dtype: torch.dtype) -> None:
        super().__init__(matrices, {"lr": 0.0, "weight_decay": weight_decay})
        is_slow = dtype == torch.float16 and self.param_groups[0]["params"][0].is_cpu
        self.dtype = torch.float32 if is_slow else dtype

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        """Updates each matrix that has a gradient."""
        (group,) = self.param_groups
        decay = 1 - group["lr"] * group["weight_decay"]  # In a CUDA graph, the learning rate is a tensor.
        by_shape = defaultdict(list)
        for matrix in group["params"]:
            if matrix.grad is not None:
                by_shape[matrix.shape].append(matrix)
        for shape, matrices in by_shape.items():
            directions = orthogonalize(torch.stack([self._nesterov(matrix) for matrix in matrices]), self.dtype)
            rate = matrices[0].new_ones(()) * (-group["lr"] * 0.2 * max(shape) ** 0.5)
            for matrix, direction in zip(matrices, directions, strict=True):
                matrix.mul_(decay).addcmul_(direction, rate)

    def _nesterov(self, matrix: Any) -> Tensor:
        """Updates a matrix's momentum, and returns the Nesterov direction."""
        state = self.state[matrix]
        if not state:
            state["momentum"] = torch.zeros_like(matrix)
        return matrix.grad.lerp(state["momentum"].lerp_(matrix.grad, 1 - self.MOMENTUM), self.MOMENTUM)


def orthogonalize(matrices: Tensor, dtype: torch.dtype) -> Tensor:
    """Moves the singular values of each of the matrices [N, rows, columns] near 1, by Newton-Schulz iterations."""
    if matrices.size(1) < matrices.size(2):
        return orthogonalize(matrices.mT.contiguous(), dtype).mT
    # They are scaled before the cast, since a small gradient would underflow in fp16.
    x = (matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp_min(1e-12)).to(dtype)
    for _ in range(5):
        gram = x.mT @ x
        x = torch.baddbmm(x, x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), beta=3.4445)
    return x
