"""Defines attention, which lets a decoder look at the source positions that matter for its next token.

A query q is compared with each key kₛ, which gives scores eₛ = score(q, kₛ). The weights are a = softmax(e), and the
context is c = Σ aₛ·vₛ over the values (Bahdanau et al. 2015, §3.1). In a recurrent decoder with one head, the keys and
the values are both the encoder's states.

Read `Attention.prepare`, `step`, `weigh` and `mix` first. By default there is one head, no window, no hard selection
and no score with a state, so you can skip those branches.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from nmt.model.registry import find_score, is_plug_in
from nmt.model.state import keep_sentences
from nmt.model.stateful_scores import Coverage, ScoreState, StatefulScore
from nmt.model.windows import build_window

_AMBIGUOUS_MASK = (
    "with as many queries as keys, `valid` of only 0 and 1 could be a mask or lengths. Pass booleans: "
    "valid.bool() for a mask, or torch.arange(S) < valid[..., None] for lengths"
)


class Memory(NamedTuple):
    """Holds the keys and values of a batch of sources, ready to be attended to. Each head has a row of its own."""

    keys: Tensor  # [B·H, S, D]
    values: Tensor  # [B·H, D, S]: one column for each position
    mask: Tensor  # [B·H, 1 or Q, S]
    heads: int
    could_be_lengths: bool = False
    """This is true if the mask came as numbers 0 and 1. With exactly S queries they could be lengths, so that fails."""

    def keep(self, sentences: Tensor) -> "Memory":
        """Returns the memory of only the sentences at these indices."""
        keys, values, mask = (
            keep_sentences(rows, sentences, self.heads) for rows in (self.keys, self.values.mT, self.mask)
        )
        return self._replace(keys=keys, values=values.mT, mask=mask)


class Attended(NamedTuple):
    """Holds the result of attending with Q queries."""

    context: Tensor  # [B, Q, D]
    weights: Tensor  # [B, H, Q, S]
    state: ScoreState  # for the next step, in tensors [B·H, Q, ...]; None if the score has none
    loss: Tensor | None  # [B, Q]: the score's own term, if it has one


class Attention(nn.Module):
    """Attends to keys and values, with any score, over one head or several.

    It stores nothing between calls. `prepare` makes a memory once per batch, and then `step` attends at one target
    position, or `over_target` at all of them.

    The options mean what the keys under `model.attention` in the config do. `value_size` is the values' width, which is
    needed only with several heads, and only if it is not the keys'.
    """

    def __init__(
        self,
        query_size: int,
        key_size: int,
        score: str = "scaled_general",
        *,
        size: int | None = None,
        heads: int = 1,
        value_size: int | None = None,
        window: str = "global",
        window_size: int = 10,
        selection: str = "soft",
        dropout: float = 0.0,
        coverage: bool = False,
    ) -> None:
        super().__init__()
        if heads < 1 or query_size % heads:
            raise ValueError(f"{heads} heads do not divide a query of width {query_size}")
        if selection not in ("soft", "hard"):
            raise ValueError(f"selection must be soft or hard, not {selection!r}")
        if coverage and is_plug_in(score):
            raise ValueError(f"coverage needs a built-in score, not {score!r}")
        self.heads, self.is_hard = heads, selection == "hard"
        if heads > 1:
            value_size = value_size or key_size
            self.to_queries = nn.Linear(query_size, query_size, bias=False)
            self.to_keys = nn.Linear(key_size, query_size, bias=False)
            self.to_values = nn.Linear(value_size, query_size, bias=False)
            self.to_context = nn.Linear(query_size, value_size, bias=False)
            query_size = key_size = query_size // heads
        self.score = find_score(score)(query_size, key_size, size or query_size)  # one of scores.py, or a plug-in
        if coverage:
            self.score = Coverage(self.score)
        self.window = build_window(window, window_size, query_size)
        self.dropout = nn.Dropout(dropout)

    def forward(
        self, query: Tensor, keys: Tensor, values: Tensor | None = None, valid: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Calls `prepare` and then `attend`, and returns the context and the weights."""
        return self.attend(query, self.prepare(keys, valid, values))

    def prepare(self, keys: Tensor, valid: Tensor | None = None, values: Tensor | None = None) -> Memory:
        """Does the work that needs no query, and returns it as a memory.

        The keys [B, S, D] are also the values, unless those are given. `valid` is as in `masked_softmax`.
        """
        values = keys if values is None else values
        if valid is None:
            valid = keys.new_ones(keys.shape[:2], dtype=torch.bool)
        mask, could_be_lengths = as_mask(valid, keys.size(1)), _could_be_lengths(valid, keys.size(1))
        if self.heads > 1:
            keys, values = self._split_heads(self.to_keys(keys)), self._split_heads(self.to_values(values))
            mask = mask.repeat_interleave(self.heads, dim=0)
        return Memory(self.score.prepare(keys), values.mT, mask, self.heads, could_be_lengths)

    def attend(self, query: Tensor, memory: Memory, position: int | None = None) -> tuple[Tensor, Tensor]:
        """Returns the context [B, Q, D] and the weights [B, H, Q, S] for a query [B, Q, D].

        The Q queries are target positions 0 to Q − 1 or, if `position` is given, hypotheses that all stand there.
        """
        if position is None:
            return self.over_target(query, memory)[:2]
        if isinstance(self.score, StatefulScore):
            raise ValueError("this score has a state. Take it from `start`, and hand it to `step`")
        return self.step(query, memory, None, position)[:2]

    def start(self, memory: Memory) -> ScoreState:
        """Returns the score's state before the first step, or None if the score has none."""
        return self.score.start(memory.keys, memory.mask[:, :1]) if isinstance(self.score, StatefulScore) else None

    def step(self, query: Tensor, memory: Memory, state: ScoreState, position: int | None) -> Attended:
        """Attends once: it scores the keys, turns the scores into weights, and mixes the values.

        The query [B, Q, D] holds Q hypotheses at the target position `position`, or all positions if that is None.
        """
        self._check(query, memory)
        if self.heads > 1:
            query = self._split_heads(self.to_queries(query))
        score, keys, loss = self.score, memory.keys, None
        scores = score(query, keys, state) if isinstance(score, StatefulScore) else score(query, keys)
        weights = self.weigh(scores, memory.mask, query, position)
        if self.is_hard:
            weights = _choose_one(weights, sample=self.training)
        if isinstance(score, StatefulScore):
            loss, state = score.loss(state, weights), score.advance(state, weights, query, keys)
        context = self.mix(self.dropout(weights), memory.values)
        if self.heads > 1:
            context = self.to_context(context.unflatten(0, (-1, self.heads)).transpose(1, 2).flatten(2))
            loss = None if loss is None else loss.unflatten(0, (-1, self.heads)).mean(1)
        return Attended(context, weights.unflatten(0, (-1, self.heads)), state, loss)

    def over_target(self, query: Tensor, memory: Memory) -> Attended:
        """Attends at all target positions [B, T, D]: at once, or one by one if the score has a state."""
        if not isinstance(self.score, StatefulScore):
            return self.step(query, memory, None, None)
        self._check(query, memory)
        state, steps, masks = self.start(memory), [], memory.mask.expand(-1, query.size(1), -1)
        for position, (step_query, mask) in enumerate(zip(query.split(1, dim=1), masks.split(1, dim=1), strict=True)):
            steps.append(self.step(step_query, memory._replace(mask=mask), state, position))
            state = steps[-1].state
        contexts, weights, _, losses = zip(*steps, strict=True)
        return Attended(torch.cat(contexts, dim=1), torch.cat(weights, dim=2), state, joined_losses(losses))

    def weigh(self, scores: Tensor, mask: Tensor, query: Tensor, position: int | None) -> Tensor:
        """Turns scores [B, Q, S] into weights aₛ = exp(eₛ) / Σ exp(e), over the whole sentence or a window of it."""
        if self.window is None:
            return masked_softmax(scores, mask)
        inside, factor = self.window(mask, query, position)
        return masked_softmax(scores, mask & inside) * factor

    def mix(self, weights: Tensor, values: Tensor) -> Tensor:
        """Returns the context c = Σ aₛ·vₛ as [B, Q, D], from weights [B, Q, S] and values [B, D, S]."""
        return weights @ values.mT

    def _check(self, query: Tensor, memory: Memory) -> None:
        if query.dim() != 3 or len(query) * self.heads != len(memory.keys):
            raise ValueError(
                f"a query is [B, Q, D], with the keys' B, not {list(query.shape)}. For one query, pass query[:, None]"
            )
        if memory.could_be_lengths and query.size(1) == memory.mask.size(-1):
            raise ValueError(_AMBIGUOUS_MASK)
        if not query.is_meta == memory.keys.is_meta == memory.values.is_meta:  # a matmul would not complain
            raise ValueError("a meta tensor holds no numbers, so it cannot meet a real one")

    def _split_heads(self, states: Tensor) -> Tensor:
        """Gives each head a row of its own: [B, N, D] becomes [B·H, N, D/H]."""
        return states.unflatten(-1, (self.heads, -1)).transpose(1, 2).flatten(0, 1)


def joined_losses(steps: Sequence[Tensor | None]) -> Tensor | None:
    """Joins each step's loss [B, 1] into [B, T]. A step without one counts as zero."""
    example = next((loss for loss in steps if loss is not None), None)
    if example is None:
        return None
    return torch.cat([torch.zeros_like(example) if loss is None else loss for loss in steps], dim=1)


def masked_softmax(scores: Tensor, valid: Tensor | None = None) -> Tensor:
    """Returns the softmax of scores [B, Q, S] over the valid positions.

    The other positions, and a row with no valid one, get exactly zero. `valid` holds lengths, per sentence [B] or per
    query [B, Q], or is a mask [B, S] or [B, Q, S].
    """
    if valid is None:
        return scores.softmax(-1)
    if _could_be_lengths(valid, scores.size(-1)) and scores.size(-2) == scores.size(-1):
        raise ValueError(_AMBIGUOUS_MASK)
    mask = as_mask(valid, scores.size(-1))
    # Masked scores get the lowest finite value, since -inf would turn a row with no valid position into NaN.
    return torch.where(mask, scores, torch.finfo(scores.dtype).min).softmax(-1) * mask


def as_mask(valid: Tensor, positions: int) -> Tensor:
    """Returns `valid` as a boolean mask [B, 1 or Q, S].

    It may hold lengths [B] or [B, Q], or be a mask [B, S] or [B, Q, S] of booleans or of 0 and 1.
    """
    if valid.dtype != torch.bool:
        indices = valid.new_ones(positions, dtype=torch.long).cumsum(0) - 1
        valid = valid != 0 if _fits_a_mask(valid, positions) else indices < valid[..., None]
    return valid[:, None] if valid.dim() == 2 else valid


def _fits_a_mask(numbers: Tensor, positions: int) -> bool:
    return numbers.dim() > 1 and numbers.size(-1) == positions and bool(((numbers == 0) | (numbers == 1)).all())


def _could_be_lengths(valid: Tensor, positions: int) -> bool:
    """Says whether a mask [B, S] of numbers would mean something else as the lengths of S queries."""
    if valid.dtype == torch.bool or valid.dim() != 2:
        return False
    return positions > 1 and _fits_a_mask(valid, positions) and bool(valid.any())


def _choose_one(weights: Tensor, sample: bool) -> Tensor:
    """Puts all weight on one position (hard attention), which is sampled in training and else the likeliest.

    The gradient is that of the soft weights (the straight-through estimator).
    """
    ranking = weights.detach().float()
    if sample:  # the largest of weight / Exp(1) is a draw from the weights
        ranking = ranking / torch.empty_like(ranking).exponential_().clamp_min_(1e-20)
    chosen = torch.zeros_like(weights).scatter_(-1, ranking.argmax(-1, keepdim=True), 1.0) * (weights > 0)
    return chosen + (weights - weights.detach())
