"""Defines scores that know where attention has been: location-aware attention, and coverage."""

from typing import Any

import torch
from torch import Tensor, nn

from nmt.model.scores import Additive, Score

ScoreState = Any
"""A state is a tensor [B, K, ...], or a tuple, list or dict of them. Each row moves with its hypothesis."""


class StatefulScore(Score):
    """Scores one step at a time, using a state that remembers earlier steps.

    The decoder hands it the state of K hypotheses of each sentence, and `advance` returns the next. Unless a subclass
    says otherwise, the state is the last step's attention weights.
    """

    def start(self, keys: Tensor, mask: Tensor) -> ScoreState:
        """Returns the state before the first step, with K = 1. The keys are prepared, and the mask is [B, 1, S]."""
        # At least fp32, because a sum of weights over many steps loses too much in 16 bits.
        return keys.new_zeros(mask.shape, dtype=torch.promote_types(keys.dtype, torch.float32))

    def forward(self, query: Tensor, keys: Tensor, state: ScoreState) -> Tensor:  # type: ignore[override]
        """Returns the scores [B, K, S] of the prepared keys for a query [B, K, D] and the state."""
        raise NotImplementedError

    def advance(self, state: ScoreState, weights: Tensor, query: Tensor, keys: Tensor) -> ScoreState:
        """Returns the next state, once the scores have become weights [B, K, S]."""
        return weights

    def loss(self, state: ScoreState, weights: Tensor) -> Tensor | None:
        """Returns what this step adds to the training loss, as [B, K]. The state is the one before `advance`."""
        return None


class Location(StatefulScore):
    """Adds features of the last step's weights to the additive score (Chorowski et al. 2015, §2.2).

    The score is v · tanh(W₁ query + W₂ keyₛ + U fₛ), where f = F ∗ aₜ₋₁ is a convolution of those weights.
    """

    FILTERS, REACH = 10, 5  # a filter sees this many positions on each side

    def __init__(self, query_size: int, key_size: int, size: int) -> None:
        super().__init__(query_size, key_size, size)
        self.additive = Additive(query_size, key_size, size)
        self.filters = nn.Linear(2 * self.REACH + 1, self.FILTERS, bias=False)
        self.feature_projection = nn.Linear(self.FILTERS, size, bias=False)

    def prepare(self, keys: Tensor) -> Tensor:
        """Multiplies the keys by W₂."""
        return self.additive.prepare(keys)

    def forward(self, query: Tensor, keys: Tensor, last_weights: Tensor) -> Tensor:  # type: ignore[override]
        """Convolves the last weights [B, K, S], adds the result to the keys, and scores those."""
        padded, positions = nn.functional.pad(last_weights, (self.REACH, self.REACH)), last_weights.size(-1)
        around = torch.stack([padded.narrow(-1, shift, positions) for shift in range(2 * self.REACH + 1)], dim=-1)
        features = self.filters(around)  # [B, K, S, FILTERS]
        return _by_hypothesis(self.additive, query, keys[:, None] + self.feature_projection(features))


class Coverage(StatefulScore):
    """Wraps another score, and shifts each key by the attention that it has had so far (Tu et al. 2016).

    That attention, summed over the earlier steps, is the coverage cₛ. Wrapping the additive score gives v · tanh(W₁
    query + W₂ keyₛ + w cₛ).
    """

    def __init__(self, score: Score) -> None:
        super().__init__(score.query_size, score.key_size, score.size)
        self.score = score
        self.w = nn.Parameter(torch.zeros(self.size if isinstance(score, Additive | Location) else self.query_size))

    def prepare(self, keys: Tensor) -> Tensor:
        """Prepares the keys as the wrapped score does."""
        return self.score.prepare(keys)

    def start(self, keys: Tensor, mask: Tensor) -> list[Tensor]:
        """Returns a coverage of zero, followed by the wrapped score's state if it has one."""
        covered = self.w.new_zeros(mask.shape)
        return [covered, self.score.start(keys, mask)] if isinstance(self.score, StatefulScore) else [covered]

    def forward(self, query: Tensor, keys: Tensor, state: list[Tensor]) -> Tensor:  # type: ignore[override]
        """Shifts each key by its coverage, and scores it with the wrapped score."""
        covered, *inner_state = state
        return _by_hypothesis(self.score, query, keys[:, None] + covered[..., None] * self.w, *inner_state)

    def advance(self, state: list[Tensor], weights: Tensor, query: Tensor, keys: Tensor) -> list[Tensor]:
        """Adds this step's weights to the coverage."""
        if isinstance(self.score, StatefulScore):
            return [state[0] + weights, self.score.advance(state[1], weights, query, keys)]
        return [state[0] + weights]

    def loss(self, state: list[Tensor], weights: Tensor) -> Tensor:
        """Penalises attention that goes where attention has been, by Σ min(aₛ, cₛ) (See et al. 2017, §2.3)."""
        return torch.minimum(weights, state[0]).sum(-1)


def _by_hypothesis(score: Score, query: Tensor, keys: Tensor, *state: Tensor) -> Tensor:
    """Scores keys [B, K, S, D] that differ by hypothesis, by treating each hypothesis as a sentence of its own."""
    queries, *states = (tensor.flatten(0, 1)[:, None] for tensor in (query, *state))
    return score(queries, keys.flatten(0, 1), *states).reshape(keys.shape[:3])
