"""Draws translations from the model's distribution, piece by piece. B is sentences, and K the draws for each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nmt.search.beam import Decoding, Hypothesis, forbidden_tokens
from nmt.search.constraints import Constraints
from nmt.symbols import END, SLOTS, START


@dataclass(frozen=True)
class Sampler:
    draws: int
    temperature: float
    top_k: int
    """How many of the likeliest pieces may be drawn."""
    length_penalty: float = 1.0
    blank_tokens: Sequence[int] = ()

    def run(
        self, decoding: Decoding, max_lengths: np.ndarray, seeds: np.ndarray, constraints: Constraints | None = None
    ) -> list[list[Hypothesis]]:
        """Each sentence's draws, best first. They follow from its own seed, whatever its batch."""
        randoms = [np.random.default_rng(seed) for seed in seeds]
        found: list[list[Hypothesis]] = [[] for _ in seeds]
        sentences = np.arange(len(seeds))
        alive = np.full((len(seeds), self.draws, 1), START)
        log_probs, has_ended = np.zeros(alive.shape[:2]), np.zeros(alive.shape[:2], dtype=bool)
        decoding.reorder(np.zeros(alive.shape[:2], dtype=np.int64))

        while len(sentences):
            length = alive.shape[2]
            steps, following = decoding.step(alive[:, :, -1], self.top_k + len(self.blank_tokens) + len(SLOTS) + 1)
            merits = steps - (constraints.penalties(alive, following, max_lengths < 2 * length) if constraints else 0)
            merits[forbidden_tokens(following, alive, max_lengths == length, self.blank_tokens)] = -np.inf
            points = np.array([randoms[each].random(self.draws) for each in sentences])
            chosen = self._drawn(merits, points)[:, :, None]
            tokens = np.take_along_axis(following, chosen, 2)
            log_probs += np.take_along_axis(steps, chosen, 2)[:, :, 0]

            for row, draw in np.argwhere((tokens[:, :, 0] == END) & ~has_ended).tolist():
                log_prob, has_ended[row, draw] = float(log_probs[row, draw]), True
                score = log_prob / length**self.length_penalty
                found[sentences[row]].append(Hypothesis(alive[row, draw, 1:].tolist(), log_prob, score))
            alive = np.concatenate([alive, tokens], axis=2)
            if len(going := np.flatnonzero(~has_ended.all(1))) < len(sentences):
                decoding.keep(going)
                constraints, sentences, max_lengths = (
                    constraints and constraints.keep(going),
                    sentences[going],
                    max_lengths[going],
                )
                alive, log_probs, has_ended = alive[going], log_probs[going], has_ended[going]
        return [sorted(each, key=lambda hypothesis: -hypothesis.score) for each in found]

    def _drawn(self, merits: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The candidate [B, K, C] in whose stretch of the summed probabilities each point from 0 to 1 falls."""
        merits = np.maximum(merits, -1e30).astype(float)  # with nothing allowed, any will do
        if self.top_k < merits.shape[2]:
            merits[merits < np.partition(merits, -self.top_k)[:, :, -self.top_k, None]] = -np.inf
        sums = np.exp((merits - merits.max(2, keepdims=True)) / self.temperature).cumsum(2)
        return (sums > points[:, :, None] * sums[:, :, -1:]).argmax(2)
