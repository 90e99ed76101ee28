"""Finds the likeliest translations of a batch of sentences by beam search (Sutskever et al. 2014, section 3.2).

The beam holds K prefixes, or unfinished translations, for each sentence. A step extends every prefix by each of its
candidate tokens, and keeps the K extensions with the highest scores. A score is the sum of the tokens'
log-probabilities, less any penalties. With K = 2:

    step 1   Ein -0.2          Der -1.9
    step 2   Ein Hund -0.3     Ein Köter -2.0     (Der Hund -2.1 is pruned)
    step 3   Ein Hund rennt -0.9                  Ein Hund läuft -1.2
    step 4   Ein Hund rennt </s> -1.0 is finished, and its final score is -1.0 / 4 ** length_penalty

A prefix that has ended is a `Hypothesis`, and leaves the beam. A sentence leaves the batch when its prefixes have
fallen behind its hypotheses. The penalties come from `constraints.py` and `memory_bias.py`, `neighbours.py` lets a
user's corrections vote, and `lattice.py` holds the search to what a user has typed. You can skip those on a first
reading. In shapes, B is the sentences still in the batch, C the candidates for each prefix, and T a prefix's length.
"""

from bisect import insort
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nmt.search.candidates import Decoding, next_candidates
from nmt.search.constraints import Constraints
from nmt.search.lattice import HeldDecoding, Lattice
from nmt.search.memory_bias import MemoryBias
from nmt.search.neighbours import Neighbours
from nmt.symbols import END, SLOTS, START

SPARE_FOR_MEMORY_BIAS = 10


class Hypothesis(NamedTuple):
    """Holds a finished translation as token ids, without the start and end symbols."""

    tokens: list[int]
    log_prob: float
    score: float
    """Hypotheses are ranked by this: (log_prob - penalties) / length ** length_penalty."""
    support: float = 0.0
    """The votes of a user's corrections add this to the log-probability, and so to the score."""


@dataclass(frozen=True)
class BeamSearch:
    """Holds the settings of a beam search, and runs it."""

    beam_size: int
    nbest: int = 1
    length_penalty: float = 1.0
    blank_tokens: Sequence[int] = ()
    """These tokens print as white space. No translation may consist of them alone."""
    may_shortlist: bool = False
    """This lets a back end's own search score most prefixes over likely tokens only. `run` always scores them all."""

    def run(
        self,
        decoding: Decoding,
        max_lengths: np.ndarray,
        constraints: Constraints | None = None,
        memory_bias: MemoryBias | None = None,
        lattices: Sequence[Lattice] = (),
        neighbours: Neighbours | None = None,
    ) -> list[list[Hypothesis]]:
        """Returns each sentence's `nbest` translations, best first. `max_lengths` [B] count the end symbol."""
        finished = _Finished(len(max_lengths), self.nbest)
        sentences = np.arange(len(max_lengths))  # each row's index in the original batch
        prefixes = np.full((len(sentences), 1, 1), START)  # [B, K, T]
        log_probs = scores = support = np.zeros((len(sentences), 1), dtype=np.float32)  # [B, K]
        if lattices:
            decoding = HeldDecoding(decoding, lattices)
            prefixes, log_probs = decoding.read_settled()
        # The search does not choose the tokens that are settled by a typed text, so scores and lengths leave them out.
        settled = np.array([lattice.settled for lattice in lattices] or [0] * len(sentences))

        while len(sentences):
            # Score every extension [B, K, C]. One that ends now has `length` tokens, counting its end symbol.
            length = prefixes.shape[2]
            count = self._candidate_count(length, constraints, memory_bias)
            decoding.step(prefixes[:, :, -1])
            votes = neighbours.votes(decoding.features()) if neighbours else None
            token_log_probs, candidates = next_candidates(decoding, count, votes.tokens if votes else None)
            token_support = votes.support(token_log_probs, candidates) if votes else np.zeros_like(token_log_probs)
            extended = token_log_probs + token_support + scores[:, :, None]
            is_long = max_lengths < 2 * length  # the prefixes are longer than their source suggests
            extended -= sum(
                rule.penalties(prefixes, candidates, is_long) for rule in (memory_bias, constraints) if rule
            )
            extended[forbidden_tokens(candidates, prefixes, max_lengths == length, self.blank_tokens)] = -np.inf

            # Candidate 0 is the end symbol. It finishes a hypothesis if that is among the K best extensions.
            ended = np.where(extended[:, :, 0] >= _kth_best(extended, self.beam_size), extended[:, :, 0], -np.inf)
            own_lengths = np.maximum(1, length - settled)
            final_scores = ended.astype(float) / own_lengths[:, None] ** self.length_penalty
            finished.add(sentences, prefixes, log_probs + token_log_probs[:, :, 0], final_scores, support)

            # The K best of the other extensions are the next beam. For each, `parents` [B, K] says which prefix it
            # extends, and `columns` by which candidate, counted without the end symbol.
            parents, columns = np.divmod(_top_k(extended[:, :, 1:], self.beam_size), extended.shape[2] - 1)
            rows = np.arange(len(sentences))[:, None]
            chosen = rows, parents, columns + 1
            scores, log_probs = extended[chosen], log_probs[rows, parents] + token_log_probs[chosen]
            support = support[rows, parents] + token_support[chosen]
            prefixes = np.concatenate([prefixes[rows, parents], candidates[chosen][:, :, None]], axis=2)
            was_typed = (length <= settled[:, None]) & (scores > -np.inf)
            scores[was_typed] = support[was_typed] = 0

            # The sentences that are done leave the batch.
            active = np.flatnonzero(
                ~self._is_done(finished, sentences, scores[:, 0], own_lengths, max_lengths - settled)
            )
            if len(active) < len(sentences):
                decoding.keep(active)
                constraints = constraints and constraints.keep(active)
                memory_bias = memory_bias and memory_bias.keep(active)
                neighbours = neighbours and neighbours.keep(active)
                sentences, max_lengths, settled = sentences[active], max_lengths[active], settled[active]
                prefixes, parents = prefixes[active], parents[active]
                scores, log_probs, support = scores[active], log_probs[active], support[active]
            decoding.reorder(parents)
        return finished.best

    def _candidate_count(self, length: int, constraints: Constraints | None, memory_bias: MemoryBias | None) -> int:
        """Returns how many tokens to ask the model for. It exceeds K, since some may be forbidden or penalised."""
        count = self.beam_size + (SPARE_FOR_MEMORY_BIAS if memory_bias else 0)
        if length <= 2:
            count += len(self.blank_tokens) + (len(SLOTS) if constraints else 0)
        return count + 1 if constraints else count

    def _is_done(
        self,
        finished: "_Finished",
        sentences: np.ndarray,
        top_scores: np.ndarray,
        lengths: np.ndarray,
        max_lengths: np.ndarray,
    ) -> np.ndarray:
        """Tells which sentences [B] can stop, given the score of each one's best prefix."""
        final_scores = finished.scores[sentences]
        # A log-probability only falls, but under a length penalty a final score can rise until the longest length.
        # So the first test gives the best prefix that length for free, and asks if it would still miss the n-best list.
        # Only this test depends on `nbest`. It never stops too early, so a longer list starts with the same results.
        cannot_win = top_scores / max_lengths**self.length_penalty <= final_scores[:, -1]
        # The usual heuristic stops earlier: K hypotheses have finished, and the best prefix is behind the best of them.
        is_behind = top_scores / lengths**self.length_penalty <= final_scores[:, 0]
        return cannot_win | (is_behind & (finished.counts[sentences] >= self.beam_size)) | (max_lengths == lengths)


def forbidden_tokens(
    candidates: np.ndarray, prefixes: np.ndarray, must_end: np.ndarray, blank_tokens: Sequence[int]
) -> np.ndarray:
    """Marks the candidates [B, K, C] that would make a translation blank, or longer than it may be."""
    ends = candidates == END
    forbidden = must_end[:, None, None] & ~ends
    if prefixes.shape[2] == 1:
        return forbidden | ends
    if prefixes.shape[2] == 2:  # a word may start with a blank token, but text has to follow
        return forbidden | (np.isin(prefixes[:, :, 1:], blank_tokens) & (ends | np.isin(candidates, blank_tokens)))
    return forbidden


def _kth_best(scores: np.ndarray, k: int) -> np.ndarray:
    """Returns each sentence's k-th highest score, from [B, K, C] to [B, 1]."""
    flat = scores.reshape(len(scores), -1)
    index = max(0, flat.shape[1] - k)
    return np.partition(flat, index)[:, index, None]


def _top_k(scores: np.ndarray, k: int) -> np.ndarray:
    """Returns the indices [B, k] of each sentence's k highest scores among its K * C, best first."""
    costs = -scores.reshape(len(scores), -1)
    indices = np.argpartition(costs, min(k, costs.shape[1]) - 1)[:, :k]
    return np.take_along_axis(indices, np.take_along_axis(costs, indices, 1).argsort(kind="stable"), 1)


class _Finished:
    """Keeps each sentence's `nbest` best finished hypotheses, and counts all that have finished."""

    def __init__(self, batch_size: int, nbest: int) -> None:
        self.best: list[list[Hypothesis]] = [[] for _ in range(batch_size)]
        self.scores = np.full((batch_size, nbest), -np.inf)
        self.counts = np.zeros(batch_size, dtype=int)

    def add(
        self,
        sentences: np.ndarray,
        prefixes: np.ndarray,
        log_probs: np.ndarray,
        scores: np.ndarray,
        support: np.ndarray,
    ) -> None:
        """Adds the prefixes that end at this step. The others have a score [B, K] of -inf."""
        self.counts[sentences] += (scores > -np.inf).sum(1)
        for row, beam in np.argwhere(scores > self.scores[sentences, -1:]).tolist():
            new = Hypothesis(
                prefixes[row, beam, 1:].tolist(), *(float(each[row, beam]) for each in (log_probs, scores, support))
            )
            best = self.best[sentences[row]]
            insort(best, new, key=lambda hypothesis: -hypothesis.score)
            del best[self.scores.shape[1] :]
            self.scores[sentences[row], : len(best)] = [hypothesis.score for hypothesis in best]
