"""A softmax that gives padding a weight of exactly zero."""

import torch
from torch import Tensor

from nmt.model.products import rounds_to_integers


def as_mask(valid: Tensor, positions: int) -> Tensor:
    """Lengths [B] or [B, Q], or a mask [B, S] or [B, Q, S], as a mask [B, 1 or Q, S]."""
    if valid.dtype != torch.bool:
        valid = torch.arange(positions, device=valid.device) < valid[..., None]
    return valid[:, None] if valid.dim() == 2 else valid


def masked_softmax(scores: Tensor, valid: Tensor | None = None) -> Tensor:
    """The softmax of scores [B, Q, S] over the valid positions. A row with none gives zeros.

    `valid` holds lengths, per sentence [B] or per query [B, Q], or is a mask [B, S] or [B, Q, S].
    """
    if valid is None:
        return scores.softmax(-1)
    mask = as_mask(valid, scores.size(-1))
    # The lowest finite value: -inf would make NaN of an empty row, and -1e9 overflows fp16.
    masked = torch.where(mask, scores, torch.finfo(scores.dtype).min)
    if rounds_to_integers():  # padding changes the order of the sum, and int8 would magnify the last bit
        return masked.double().softmax(-1).to(scores.dtype) * mask
    return masked.softmax(-1) * mask
