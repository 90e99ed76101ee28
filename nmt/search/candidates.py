"""Asks a model for the tokens that may come next: its likeliest ones, and any that are asked for.

The shapes are those of `beam.py`.
"""

from typing import Protocol

import numpy as np

from nmt.symbols import END


class Decoding(Protocol):
    """Holds a model's state while it decodes one batch. It starts with one prefix for each sentence."""

    def step(self, tokens: np.ndarray) -> None:
        """Takes one step of the decoder, which reads each prefix's last token [B, K]."""

    def features(self) -> np.ndarray:
        """Returns what that step gives the output layer [B, K, D]. In an ensemble they are the first model's."""

    def candidates(self, count: int, wanted: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Applies the output layer, and returns the log-probabilities and ids [B, K, C] of each prefix's candidates.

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


def next_candidates(decoding: Decoding, count: int, wanted: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Returns the candidates' log-probabilities and ids. A token's second place gets -inf."""
    log_probs, candidates = decoding.candidates(count, wanted)
    if wanted is None:
        return log_probs, candidates
    first = candidates.shape[2] - wanted.shape[2]
    first_places = (wanted[:, :, :, None] == candidates[:, :, None, :]).argmax(3)
    log_probs[:, :, first:][(first_places < np.arange(first, candidates.shape[2])) | (wanted <= END)] = -np.inf
    return log_probs, candidates
