"""Scores that know where attention has been: location-aware attention, and coverage."""

from typing import Any

import torch
from torch import Tensor, nn

from nmt.model.scores import Additive, Score

ScoreState = Any
"""A tensor [B, K, ...], or a tuple, list or dict of such. The decoder moves each row along with its hypothesis."""


class StatefulScore(Score):
    """The base of a score that is run one step at a time, for K hypotheses of each sentence.

    It is handed its state and returns the next. Unless it says otherwise, that is the last step's weights.
    """

    def start(self, keys: Tensor, mask: Tensor) -> ScoreState:
        """The state before the first step, with K = 1. The keys are prepared, and the mask is [B, 1, S]."""
        return keys.new_zeros(mask.shape, dtype=torch.promote_types(keys.dtype, torch.float32))  # sums need the bits

    def forward(self, query: Tensor, keys: Tensor, state: ScoreState) -> Tensor:  # type: ignore[override]
        """query [B, K, D], the prepared keys and the state give scores [B, K, S]."""
        raise NotImplementedError

    def advance(self, state: ScoreState, weights: Tensor, query: Tensor, keys: Tensor) -> ScoreState:
        """The next state, once the scores have become weights [B, K, S]."""
        return weights

    def loss(self, state: ScoreState, weights: Tensor) -> Tensor | None:
        """What this step adds to the training loss, as [B, K]. The state is the one before `advance`."""
        return None


class Location(StatefulScore):
    """Chorowski et al. (2015): v · tanh(W₁ query + W₂ keyₛ + U fₛ), where f = F ∗ aₜ₋₁ convolves the last weights."""

    FILTERS, REACH = 10, 5  # a filter sees this many positions on each side

    def __init__(self, query_size: int, key_size: int, size: int) -> None:
        super().__init__(query_size, key_size, size)
        self.additive = Additive(query_size, key_size, size)
        self.filters = nn.Linear(2 * self.REACH + 1, self.FILTERS, bias=False)
        self.feature_projection = nn.Linear(self.FILTERS, size, bias=False)

    def prepare(self, keys: Tensor) -> Tensor:
        return self.additive.prepare(keys)

    def forward(self, query: Tensor, keys: Tensor, last: Tensor) -> Tensor:  # type: ignore[override]
        padded, positions = nn.functional.pad(last, (self.REACH, self.REACH)), last.size(-1)
        around = torch.stack([padded.narrow(-1, shift, positions) for shift in range(2 * self.REACH + 1)], dim=-1)
        features = self.filters(around)  # [B, K, S, FILTERS]
        return _by_hypothesis(self.additive, query, keys[:, None] + self.feature_projection(features))


class Coverage(StatefulScore):
    """Tu et al. (2016): another score, whose keys are moved by the attention that each has had so far, cₛ = Σ aₛ.

    Round the additive score that is v · tanh(W₁ query + W₂ keyₛ + w cₛ).
    """

    def __init__(self, score: Score) -> None:
        super().__init__(score.query_size, score.key_size, score.size)
        self.score = score
        self.w = nn.Parameter(torch.zeros(self.size if isinstance(score, Additive | Location) else self.query_size))

    def prepare(self, keys: Tensor) -> Tensor:
        return self.score.prepare(keys)

    def start(self, keys: Tensor, mask: Tensor) -> list[Tensor]:
        """The coverage, and then the other score's state if it has one."""
        covered = self.w.new_zeros(mask.shape)
        return [covered, self.score.start(keys, mask)] if isinstance(self.score, StatefulScore) else [covered]

    def forward(self, query: Tensor, keys: Tensor, state: list[Tensor]) -> Tensor:  # type: ignore[override]
        covered, *own = state
        return _by_hypothesis(self.score, query, keys[:, None] + covered[..., None] * self.w, *own)

    def advance(self, state: list[Tensor], weights: Tensor, query: Tensor, keys: Tensor) -> list[Tensor]:
        if isinstance(self.score, StatefulScore):
            return [state[0] + weights, self.score.advance(state[1], weights, query, keys)]
        return [state[0] + weights]

    def loss(self, state: list[Tensor], weights: Tensor) -> Tensor:
        """See et al. (2017): Σ min(aₛ, cₛ), the attention that goes where attention has been."""
        return torch.minimum(weights, state[0]).sum(-1)


def _by_hypothesis(score: Score, query: Tensor, keys: Tensor, *state: Tensor) -> Tensor:
    """With keys [B, K, S, D] of its own, each hypothesis is scored as a sentence of its own."""
    queries, *states = (each.flatten(0, 1)[:, None] for each in (query, *state))
    return score(queries, keys.flatten(0, 1), *states).reshape(keys.shape[:3])
