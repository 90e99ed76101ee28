"""Says what the translator needs of a model or an ensemble. A sentence is token ids, closed by the end symbol."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol, TypeVar

import numpy as np

from nmt.search.candidates import Decoding

Ids = Sequence[int]
Result = TypeVar("Result")
RECENT_SOURCES = 16
"""`start_again` keeps this many."""


class Backend(Protocol):
    """Runs a model or an ensemble on one batch in each call. Several threads may call at once."""

    def start(self, sources: Sequence[Ids]) -> Decoding:
        """Encodes the sources for a search."""

    def start_again(self, source: Ids) -> Decoding:
        """Does the same for one source that is likely to come again, and keeps the encoder's output for that."""

    def log_probs(self, sources: Sequence[Ids], targets: Sequence[Ids]) -> list[np.ndarray]:
        """Returns the log-probability of each token of each target, given its source."""

    def attention(self, sources: Sequence[Ids], targets: Sequence[Ids]) -> list[np.ndarray]:
        """Returns the attention weights [H, T, S] of each pair. In an ensemble they are the first model's."""

    def fewest_batches(self) -> int:
        """Returns how many batches it takes to keep all cores busy."""

    def map(self, run: Callable[[list[int]], Result], batches: Sequence[list[int]]) -> Iterable[Result]:
        """Runs the batches, as many at a time as suits the hardware, and keeps their order."""
