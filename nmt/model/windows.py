"""Defines local attention, which sees only the positions s around a centre p (Luong et al. 2015, §3.2)."""

import torch
from torch import Tensor, nn


class MonotonicWindow(nn.Module):
    """Centres the window on the target position (local-m): p = t, but at most the last source position."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size

    def forward(self, mask: Tensor, query: Tensor, position: int | None) -> tuple[Tensor, float]:
        """Returns the window as a mask [B, Q, S], and the factor 1 for its weights.

        `position` is the step t of all Q queries. If it is None, the queries are the steps 0 to Q − 1.
        """
        steps = torch.arange(query.size(1), device=query.device)[:, None] if position is None else position
        centre = _last_position(mask).clamp(max=steps)  # [B, Q, 1]
        return _offsets(mask, centre).abs() <= self.size, 1.0


class PredictiveWindow(nn.Module):
    """Predicts the window's centre from the query (local-p): p = (n − 1)·sigmoid(v·tanh(W·q)) for n positions.

    A Gaussian favours the positions near p. The window's edge has no gradient, so it is through the Gaussian that the
    centre learns.
    """

    def __init__(self, size: int, query_size: int) -> None:
        super().__init__()
        self.size = size
        self.predictor = nn.Sequential(
            nn.Linear(query_size, query_size, bias=False), nn.Tanh(), nn.Linear(query_size, 1, bias=False)
        )

    def forward(self, mask: Tensor, query: Tensor, position: int | None) -> tuple[Tensor, Tensor]:
        """Returns the window as a mask [B, Q, S], and the Gaussian factors [B, Q, S] for its weights."""
        offsets = _offsets(mask, _last_position(mask) * self.place(query).sigmoid())
        gaussian = torch.exp(-(offsets**2) / (2 * (self.size / 2) ** 2))  # exp(−(s − p)² / 2σ²), σ = size / 2
        return offsets.abs() <= self.size, gaussian

    def place(self, query: Tensor) -> Tensor:
        """Returns v·tanh(W·q) as [B, Q, 1], which is the centre before the sigmoid."""
        return self.predictor(query)


def build_window(kind: str, size: int, query_size: int) -> nn.Module | None:
    """Returns the window that `attention.window` names, or None for global attention."""
    if kind == "global":
        return None
    if kind not in ("local_m", "local_p") or size < 1:
        raise ValueError(f"window must be global, or local_m or local_p of size 1 or more, not {kind!r} of {size}")
    return MonotonicWindow(size) if kind == "local_m" else PredictiveWindow(size, query_size)


def _last_position(mask: Tensor) -> Tensor:
    return mask.sum(-1, keepdim=True) - 1


def _offsets(mask: Tensor, centre: Tensor) -> Tensor:
    return torch.arange(mask.size(-1), device=mask.device) - centre
