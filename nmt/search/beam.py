"""Batched beam search. B is the sentences still being searched, and K the hypotheses alive for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from nmt.symbols import END, PAD, START

_NEVER = float("-inf")
_FREE_PIECES = 2  # a hypothesis that could not win even if so many more pieces were certain is given up


class Decoding(Protocol):
    """A model at work on one batch. It starts with one hypothesis per sentence."""

    def step(self, pieces: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """Each hypothesis's last piece [B, K] gives the log-probabilities and ids [B, K, C] of what may follow.

        The end symbol comes first, then the `count` likeliest other pieces.
        """

    def reorder(self, parents: Tensor) -> None:
        """parents [B, K]: the old hypothesis that each new one continues."""

    def keep(self, sentences: Tensor) -> None:
        """Drops all sentences but those at these indices."""


class Hypothesis(NamedTuple):
    pieces: list[int]  # without the end symbol
    log_prob: float
    score: float


@dataclass(frozen=True)
class Search:
    beam_size: int
    nbest: int = 1
    length_penalty: float = 1.0
    blank_pieces: Sequence[int] = ()
    """Pieces that print as white space. No translation consists of these alone."""

    def run(self, decoding: Decoding, max_lengths: Tensor) -> list[list[Hypothesis]]:
        """The `nbest` translations of each sentence, best first. max_lengths [B] count the end symbol."""
        device, batch = max_lengths.device, len(max_lengths)
        blanks = torch.tensor(self.blank_pieces, dtype=torch.long, device=device)
        finished = _Finished(batch, self.nbest, int(max_lengths.max()), device)
        sentences = torch.arange(batch, device=device)  # each row's place in the whole batch
        alive = torch.full((batch, 1, 1), START, device=device)  # [B, K, length]
        log_probs = torch.zeros(batch, 1, device=device)

        while len(sentences):
            length = alive.size(2)  # of a hypothesis that ends at this step
            totals, following = decoding.step(alive[:, :, -1], self.beam_size + len(blanks) * (length == 2))
            totals += log_probs[:, :, None]
            totals.masked_fill_(_is_forbidden(following, alive, blanks, must_end=max_lengths == length), _NEVER)

            # At most K candidates end, so among 2K there are always K that go on.
            best, places = totals.flatten(1).topk(min(2 * self.beam_size, totals[0].numel()))
            parents, pieces = places // totals.size(2), following.flatten(1).gather(1, places)
            candidates = torch.cat([_pick(alive, parents), pieces[:, :, None]], dim=2)

            ends = pieces == END
            ended = torch.where(ends, best, _NEVER)[:, : self.beam_size]
            finished.add(sentences, candidates[:, : self.beam_size, 1:], ended, length**self.length_penalty)

            log_probs, chosen = torch.where(ends, _NEVER, best).topk(min(self.beam_size, best.size(1)))
            alive, parents = _pick(candidates, chosen), parents.gather(1, chosen)

            going = ~self._is_done(finished, sentences, log_probs[:, 0], length, max_lengths)
            if not going.all():
                rows = going.nonzero()[:, 0]
                decoding.keep(rows)
                sentences, max_lengths = sentences[rows], max_lengths[rows]
                alive, log_probs, parents = alive[rows], log_probs[rows], parents[rows]
            decoding.reorder(parents)
        return finished.hypotheses()

    def _is_done(
        self, finished: "_Finished", sentences: Tensor, best_alive: Tensor, length: int, max_lengths: Tensor
    ) -> Tensor:
        to_beat = finished.scores[sentences, -1]
        # A log-probability only falls, but under a length penalty a score can still rise.
        hopeless = best_alive / max_lengths.clamp(max=length + _FREE_PIECES) ** self.length_penalty <= to_beat
        behind = best_alive / length**self.length_penalty <= to_beat
        return hopeless | (behind & (finished.counts[sentences] >= self.beam_size)) | (max_lengths == length)


def _is_forbidden(following: Tensor, alive: Tensor, blanks: Tensor, must_end: Tensor) -> Tensor:
    ends = following == END
    forbidden = must_end[:, None, None] & ~ends
    if alive.size(2) == 1:
        return forbidden | ends
    if alive.size(2) == 2:  # a word may start with a blank piece, but text has to follow
        return forbidden | (torch.isin(alive[:, :, 1:], blanks) & (ends | torch.isin(following, blanks)))
    return forbidden


def _pick(sequences: Tensor, indices: Tensor) -> Tensor:
    return sequences.gather(1, indices[:, :, None].expand(-1, -1, sequences.size(2)))


class _Finished:
    """Each sentence's best ended hypotheses. They wait here, and take no place in the beam."""

    def __init__(self, batch: int, size: int, longest: int, device: torch.device) -> None:
        self.pieces = torch.full((batch, size, longest), PAD, device=device)
        self.scores = torch.full((batch, size), _NEVER, device=device)
        self.log_probs = torch.full((batch, size), _NEVER, device=device)
        self.counts = torch.zeros(batch, dtype=torch.long, device=device)

    def add(self, sentences: Tensor, pieces: Tensor, log_probs: Tensor, penalty: float) -> None:
        """A log-probability of -inf marks a candidate that has not ended."""
        log_probs = log_probs.float()
        self.counts[sentences] += (log_probs > _NEVER).sum(1)
        scores = torch.cat([self.scores[sentences], log_probs / penalty], dim=1)
        self.scores[sentences], best = scores.topk(self.scores.size(1))
        self.log_probs[sentences] = torch.cat([self.log_probs[sentences], log_probs], dim=1).gather(1, best)
        length = pieces.size(2)
        self.pieces[sentences, :, :length] = _pick(torch.cat([self.pieces[sentences, :, :length], pieces], 1), best)

    def hypotheses(self) -> list[list[Hypothesis]]:
        sentences = zip(self.pieces.tolist(), self.log_probs.tolist(), self.scores.tolist(), strict=True)
        return [
            [
                Hypothesis(pieces[: pieces.index(END)], log_prob, score)
                for pieces, log_prob, score in zip(*sentence, strict=True)
                if score > _NEVER
            ]
            for sentence in sentences
        ]
