"""Draws translations from the model's distribution, token by token, with top-k sampling (Fan et al. 2018).

The shapes are those of `beam.py`, where K is now the number of draws for each sentence.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nmt.search.beam import Hypothesis, forbidden_tokens
from nmt.search.candidates import Decoding
from nmt.search.constraints import Constraints
from nmt.search.lattice import HeldDecoding, Lattice
from nmt.symbols import END, SLOTS, START


@dataclass(frozen=True)
class Sampler:
    """Holds the settings of sampling, and runs it."""

    draws: int
    temperature: float
    top_k: int
    """Only this many of the likeliest tokens may be drawn."""
    length_penalty: float = 1.0
    blank_tokens: Sequence[int] = ()

    def run(
        self,
        decoding: Decoding,
        max_lengths: np.ndarray,
        seeds: np.ndarray,
        constraints: Constraints | None = None,
        lattices: Sequence[Lattice] = (),
    ) -> list[list[Hypothesis]]:
        """Returns each sentence's draws, best first. They depend on its own seed, and not on its batch."""
        generators = [np.random.default_rng(seed) for seed in seeds]
        finished: list[list[Hypothesis]] = [[] for _ in seeds]
        sentences = np.arange(len(seeds))  # each row's index in the original batch
        prefixes = np.full((len(seeds), self.draws, 1), START)
        log_probs, has_ended = np.zeros(prefixes.shape[:2]), np.zeros(prefixes.shape[:2], dtype=bool)
        if lattices:
            decoding = HeldDecoding(decoding, lattices)
        decoding.reorder(np.zeros(prefixes.shape[:2], dtype=np.int64))  # copies the first state to every draw
        count = self.top_k + len(self.blank_tokens) + len(SLOTS) + 1  # some candidates may be forbidden

        while len(sentences):
            length = prefixes.shape[2]
            decoding.step(prefixes[:, :, -1])
            token_log_probs, candidates = decoding.candidates(count)
            penalties = constraints.penalties(prefixes, candidates, max_lengths < 2 * length) if constraints else 0
            scores = token_log_probs - penalties
            scores[forbidden_tokens(candidates, prefixes, max_lengths == length, self.blank_tokens)] = -np.inf
            uniforms = np.array([generators[sentence].random(self.draws) for sentence in sentences])
            chosen = self._draw(scores, uniforms)[:, :, None]
            tokens = np.take_along_axis(candidates, chosen, 2)
            log_probs += np.take_along_axis(token_log_probs, chosen, 2)[:, :, 0]

            for row, draw in np.argwhere((tokens[:, :, 0] == END) & ~has_ended).tolist():
                log_prob, has_ended[row, draw] = float(log_probs[row, draw]), True
                score = log_prob / length**self.length_penalty
                finished[sentences[row]].append(Hypothesis(prefixes[row, draw, 1:].tolist(), log_prob, score))
            prefixes = np.concatenate([prefixes, tokens], axis=2)
            if len(active := np.flatnonzero(~has_ended.all(1))) < len(sentences):
                decoding.keep(active)
                constraints = constraints and constraints.keep(active)
                sentences, max_lengths, prefixes = sentences[active], max_lengths[active], prefixes[active]
                log_probs, has_ended = log_probs[active], has_ended[active]
        return [sorted(draws, key=lambda hypothesis: -hypothesis.score) for draws in finished]

    def _draw(self, scores: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
        """Picks a candidate for each prefix by inverse transform sampling, given numbers [B, K] from 0 to 1."""
        scores = np.maximum(scores, -1e30).astype(float)  # if every candidate is forbidden, any will do
        if self.top_k < scores.shape[2]:
            scores[scores < np.partition(scores, -self.top_k)[:, :, -self.top_k, None]] = -np.inf
        cumulative = np.exp((scores - scores.max(2, keepdims=True)) / self.temperature).cumsum(2)
        return (cumulative > uniforms[:, :, None] * cumulative[:, :, -1:]).argmax(2)
