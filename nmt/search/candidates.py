"""Asks a model for the tokens that may come next: its likeliest ones, and any that a rule proposes.

The shapes are those of `beam.py`.
"""

from collections.abc import Iterable
from typing import Protocol

import numpy as np

from nmt.symbols import END


class Decoding(Protocol):
    """Holds a model's state while it decodes one batch. It starts with one prefix for each sentence."""

    def step(self, tokens: np.ndarray, count: int, wanted: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Reads each prefix's last token [B, K], and returns its candidates' log-probabilities and ids [B, K, C].

        The end symbol comes first, then the `count` likeliest other tokens, and then the `wanted` ones [B, K, W].
        """

    def read(self, tokens: np.ndarray) -> np.ndarray:
        """Reads all but the last of each sentence's first tokens [B, T], which begin with the start symbol.

        It returns the log-probability [B] of those after that symbol, and costs less than a step for each.
        """

    def reorder(self, parents: np.ndarray) -> None:
        """Gives each new prefix the state of the old one that it continues, which is named by `parents` [B, K]."""

    def keep(self, sentences: np.ndarray) -> None:
        """Drops all sentences but those at these indices."""


class Proposer(Protocol):
    """Names tokens that are to be candidates, however low the model ranks them."""

    def proposals(self, prefixes: np.ndarray) -> np.ndarray:
        """Returns a few token ids [B, K, W] for each prefix. The end symbol fills the places that are not needed."""


def next_candidates(
    decoding: Decoding, prefixes: np.ndarray, count: int, proposers: Iterable[Proposer | None] = ()
) -> tuple[np.ndarray, np.ndarray]:
    """Takes one step, and returns the candidates' log-probabilities and ids. A token's second place gets -inf."""
    proposals = [proposer.proposals(prefixes) for proposer in proposers if proposer]
    if not proposals:
        return decoding.step(prefixes[:, :, -1], count)
    wanted = np.concatenate(proposals, axis=2, dtype=np.int64)
    log_probs, candidates = decoding.step(prefixes[:, :, -1], count, wanted)
    first = candidates.shape[2] - wanted.shape[2]
    first_places = (wanted[:, :, :, None] == candidates[:, :, None, :]).argmax(3)
    log_probs[:, :, first:][(first_places < np.arange(first, candidates.shape[2])) | (wanted <= END)] = -np.inf
    return log_probs, candidates
