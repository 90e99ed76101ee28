"""Batched beam search. B is the sentences still being searched, and K the hypotheses alive for each."""

from bisect import insort
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from nmt.search.constraints import Constraints
from nmt.search.memory_bias import MemoryBias
from nmt.symbols import END, SLOTS, START

_NEVER = -np.inf
_SPARE_FOR_GUIDE = 10


class Decoding(Protocol):
    """A model at work on one batch. It starts with one hypothesis per sentence."""

    def step(self, tokens: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Each hypothesis's last piece [B, K] gives the log-probabilities and ids [B, K, C] of what may follow.

        The end symbol comes first, then the `count` likeliest other pieces.
        """

    def reorder(self, parents: np.ndarray) -> None:
        """parents [B, K]: the old hypothesis that each new one continues."""

    def keep(self, sentences: np.ndarray) -> None:
        """Drops all sentences but those at these indices."""


class Hypothesis(NamedTuple):
    tokens: list[int]  # without the end symbol
    log_prob: float
    score: float
    """What it is ranked by: the log-probability, less the prices of quota and guide, under the length penalty."""


@dataclass(frozen=True)
class BeamSearch:
    beam_size: int
    nbest: int = 1
    length_penalty: float = 1.0
    blank_tokens: Sequence[int] = ()
    """Pieces that print as white space. No translation consists of these alone."""

    def run(
        self,
        decoding: Decoding,
        max_lengths: np.ndarray,
        constraints: Constraints | None = None,
        memory_bias: MemoryBias | None = None,
    ) -> list[list[Hypothesis]]:
        """The `nbest` translations of each sentence, best first. max_lengths [B] count the end symbol."""
        batch, beam = len(max_lengths), self.beam_size
        finished = _Finished(batch, self.nbest)
        sentences = np.arange(batch)  # each row's place in the whole batch
        alive = np.full((batch, 1, 1), START)  # [B, K, length]
        log_probs = merits = np.zeros((batch, 1), dtype=np.float32)  # a merit is a log-probability less any prices

        while len(sentences):
            length, rows = alive.shape[2], np.arange(len(sentences))[:, None]  # of a hypothesis that ends now
            steps, following = decoding.step(alive[:, :, -1], beam + self._spare(length, constraints, memory_bias))
            totals = steps + merits[:, :, None]
            is_long = max_lengths < 2 * length
            totals -= sum(each.penalties(alive, following, is_long) for each in (memory_bias, constraints) if each)
            totals[forbidden_tokens(following, alive, max_lengths == length, self.blank_tokens)] = _NEVER

            # An end counts if it is among the K best candidates. The K best of the others go on.
            ended = np.where(totals[:, :, 0] >= _kth_best(totals, beam), totals[:, :, 0], _NEVER)
            finished.add(
                sentences, alive, log_probs + steps[:, :, 0], ended.astype(float) / length**self.length_penalty
            )
            parents, places = np.divmod(_best_places(totals[:, :, 1:], beam), totals.shape[2] - 1)
            chosen = rows, parents, places + 1
            merits, log_probs = totals[chosen], log_probs[rows, parents] + steps[chosen]
            alive = np.concatenate([alive[rows, parents], following[chosen][:, :, None]], axis=2)

            going = np.flatnonzero(~self._is_done(finished, sentences, merits[:, 0], length, max_lengths))
            if len(going) < len(sentences):
                decoding.keep(going)
                constraints, memory_bias = (
                    constraints and constraints.keep(going),
                    memory_bias and memory_bias.keep(going),
                )
                sentences, max_lengths, alive = sentences[going], max_lengths[going], alive[going]
                merits, log_probs, parents = merits[going], log_probs[going], parents[going]
            decoding.reorder(parents)
        return finished.best

    def _spare(self, length: int, constraints: Constraints | None, memory_bias: MemoryBias | None) -> int:
        """Pieces to ask for beyond the beam, since some may be forbidden or priced."""
        at_start = (len(self.blank_tokens) + len(SLOTS) * bool(constraints)) * (length <= 2)
        return at_start + bool(constraints) + _SPARE_FOR_GUIDE * bool(memory_bias)

    def _is_done(
        self, finished: "_Finished", sentences: np.ndarray, best_alive: np.ndarray, length: int, max_lengths: np.ndarray
    ) -> np.ndarray:
        """Only `hopeless` looks at `nbest`, and it is exact, so `nbest` changes no translation's place."""
        scores = finished.scores[sentences]
        # A log-probability only falls, but under a length penalty a score can rise until the longest length.
        hopeless = best_alive / max_lengths**self.length_penalty <= scores[:, -1]
        behind = best_alive / length**self.length_penalty <= scores[:, 0]
        return hopeless | (behind & (finished.counts[sentences] >= self.beam_size)) | (max_lengths == length)


def forbidden_tokens(
    following: np.ndarray, alive: np.ndarray, must_end: np.ndarray, blank_tokens: Sequence[int]
) -> np.ndarray:
    """Which pieces [B, K, C] would make a hypothesis blank, or longer than it may be."""
    ends = following == END
    forbidden = must_end[:, None, None] & ~ends
    if alive.shape[2] == 1:
        return forbidden | ends
    if alive.shape[2] == 2:  # a word may start with a blank piece, but text has to follow
        is_blank, stays_blank = (np.isin(each, blank_tokens) for each in (alive[:, :, 1:], following))
        return forbidden | (is_blank & (ends | stays_blank))
    return forbidden


def _kth_best(totals: np.ndarray, k: int) -> np.ndarray:
    """Of each sentence's candidates [B, K, C], as [B, 1]."""
    flat = totals.reshape(len(totals), -1)
    place = max(0, flat.shape[1] - k)
    return np.partition(flat, place)[:, place, None]


def _best_places(totals: np.ndarray, k: int) -> np.ndarray:
    """Where each sentence's k best are in its flattened candidates, best first."""
    costs = -totals.reshape(len(totals), -1)
    places = np.argpartition(costs, min(k, costs.shape[1]) - 1)[:, :k]
    return np.take_along_axis(places, np.take_along_axis(costs, places, 1).argsort(kind="stable"), 1)


class _Finished:
    """Each sentence's best ended hypotheses. They wait here, and take no place in the beam."""

    def __init__(self, batch: int, size: int) -> None:
        self.best: list[list[Hypothesis]] = [[] for _ in range(batch)]
        self.scores = np.full((batch, size), _NEVER)
        self.counts = np.zeros(batch, dtype=int)

    def add(self, sentences: np.ndarray, alive: np.ndarray, log_probs: np.ndarray, scores: np.ndarray) -> None:
        """A score [B, K] of -inf marks a hypothesis that has not ended."""
        self.counts[sentences] += (scores > _NEVER).sum(1)
        for row, beam in np.argwhere(scores > self.scores[sentences, -1:]).tolist():
            found = Hypothesis(alive[row, beam, 1:].tolist(), float(log_probs[row, beam]), float(scores[row, beam]))
            best = self.best[sentences[row]]
            insort(best, found, key=lambda each: -each.score)
            del best[self.scores.shape[1] :]
            self.scores[sentences[row], : len(best)] = [each.score for each in best]
