"""Picks the few next tokens that a search needs out of the whole vocabulary, on any device."""

from collections.abc import Callable

import torch
from torch import Tensor

from nmt.symbols import END


def _top_indices(scores: Tensor, count: int) -> Tensor:
    return scores.topk(count).indices


def best_tokens(logits: Tensor, count: int, top: Callable[..., Tensor] = _top_indices) -> tuple[Tensor, Tensor]:
    """Returns log-probabilities and ids [N, 1 + count]: those of the end symbol, then of the likeliest tokens.

    The other special symbols are never offered. `top` finds the indices of each row's largest scores.
    """
    log_probs = logits.log_softmax(-1, dtype=torch.promote_types(logits.dtype, torch.float32))
    best = top(log_probs[:, END + 1 :], min(count, logits.size(1) - END - 1)) + END + 1
    tokens = torch.cat([torch.full_like(best[:, :1], END), best], dim=1)
    return log_probs.gather(1, tokens), tokens
