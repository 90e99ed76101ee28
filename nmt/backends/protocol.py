"""Says what the translator needs of a model or an ensemble. A sentence is token ids, closed by the end symbol."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol, TypeVar

import numpy as np

from nmt.search.beam import BeamSearch, Hypothesis
from nmt.search.candidates import Decoding
from nmt.search.constraints import Constraints
from nmt.search.lattice import Lattice
from nmt.search.memory_bias import MemoryBias

Ids = Sequence[int]
Result = TypeVar("Result")
WholeSearch = Callable[
    [Sequence[Ids], BeamSearch, np.ndarray, Constraints | None, MemoryBias | None, Sequence[Lattice]],
    list[list[Hypothesis]],
]
"""It takes sources, a search and the arguments of that search's `run` but for the neighbours, and gives its result."""
RECENT_SOURCES = 16
"""`start_again` keeps this many."""


class Backend(Protocol):
    """Runs a model or an ensemble on one batch in each call. Several threads may call at once."""

    def whole_search(self, beam: BeamSearch) -> WholeSearch | None:
        """Returns the back end's own way to run this search, if it has one that needs no Python between the steps."""

    def start(self, sources: Sequence[Ids]) -> Decoding:
        """Encodes the sources for a search."""

    def start_again(self, source: Ids) -> Decoding:
        """Does the same for one source that is likely to come again, and keeps the encoder's output for that."""

    def log_probs(
        self, sources: Sequence[Ids], targets: Sequence[Ids], floors: Sequence[float] = ()
    ) -> list[np.ndarray]:
        """Returns the log-probability of each token of each target, given its source.

        With a floor for each target, the rest of one may be given as 0 once its sum is below that.
        """

    def attention(self, sources: Sequence[Ids], targets: Sequence[Ids]) -> list[np.ndarray]:
        """Returns the attention weights [H, T, S] of each pair. In an ensemble they are the first model's."""

    def fewest_batches(self) -> int:
        """Returns how many batches it takes to keep all cores busy."""

    def map(self, run: Callable[[list[int]], Result], batches: Sequence[list[int]]) -> Iterable[Result]:
        """Runs the batches, as many at a time as suits the hardware, and keeps their order."""
