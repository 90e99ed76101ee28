"""Local attention (Luong et al. 2015): only the positions around a centre may be attended to."""

import torch
from torch import Tensor, nn

from nmt.model.attention.masking import masked_softmax
from nmt.model.products import Linear


class Window(nn.Module):
    """Turns scores [B, Q, S] into weights. This one is global: every real position takes part."""

    def forward(self, scores: Tensor, mask: Tensor, query: Tensor, position: int | None) -> Tensor:
        return masked_softmax(scores, mask)


class MonotonicWindow(Window):
    """local_m: the centre is the target position, held at the last source position once past it."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size

    def forward(self, scores: Tensor, mask: Tensor, query: Tensor, position: int | None) -> Tensor:
        steps = torch.arange(scores.size(1), device=scores.device)[:, None] if position is None else position
        centre = _last_position(mask).clamp(max=steps)  # [B, Q, 1]
        return masked_softmax(scores, mask & (_offsets(mask, centre).abs() <= self.size))


class PredictiveWindow(Window):
    """local_p: the centre is predicted from the query, and a Gaussian favours positions near it.

    The window's edge has no gradient. It is through the Gaussian that the centre learns.
    """

    def __init__(self, size: int, query_size: int) -> None:
        super().__init__()
        self.size = size
        self.predictor = nn.Sequential(
            Linear(query_size, query_size, bias=False), nn.Tanh(), Linear(query_size, 1, bias=False)
        )

    def forward(self, scores: Tensor, mask: Tensor, query: Tensor, position: int | None) -> Tensor:
        logit = self.predictor(query).to(torch.promote_types(scores.dtype, torch.float32))
        offsets = _offsets(mask, _last_position(mask) * logit.sigmoid())
        gaussian = torch.exp(-(offsets**2) / (2 * (self.size / 2) ** 2))
        return masked_softmax(scores, mask & (offsets.abs() <= self.size)) * gaussian.to(scores.dtype)


def _last_position(mask: Tensor) -> Tensor:
    return mask.sum(-1, keepdim=True) - 1


def _offsets(mask: Tensor, centre: Tensor) -> Tensor:
    return torch.arange(mask.size(-1), device=mask.device) - centre
