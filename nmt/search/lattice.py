"""Holds a search to the start of a translation that a user has typed, which may end inside a word.

Nobody can tell the tokens of half a word: `Hu` may be the start of `▁Hund`, or `▁H` and then `ut`. So the typed text
is given as a lattice, whose paths are all the ways to spell it, and the search picks among those by the model's
probabilities. For `Ein Hu`:

    0 ──▁Ein──▶ 1 ──▁Hund, ▁Hut, ▁Hu────────▶ free
                 ╰──▁H──▶ 2 ──u, und, ut───▶ free

The shapes are those of `beam.py`.
"""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from nmt.search.candidates import Decoding
from nmt.symbols import END, START

FREE = -1
"""A prefix at this node has spelt the typed text, and may go on as it likes."""
_MOST_WANTED = 512  # of a node's tokens. The others are candidates only if they are among the model's likeliest
Node = Mapping[int, int]
"""A node maps each token that may come next to the node that it leads to. The commonest tokens come first."""


class Lattice(NamedTuple):
    """Holds the ways to spell one typed text. With no nodes, nothing was typed."""

    nodes: Sequence[Node] = ()
    settled: int = 0
    """This many nodes at the start have one token each, which leads to the next."""
    length: int = 0
    """This is the number of tokens in the usual spelling."""
    has_repeat: bool = False
    """This is true if that spelling repeats itself, which the search must then allow."""


class HeldDecoding:
    """Wraps a `Decoding`, and gives -inf to every candidate that would leave its sentence's lattice."""

    def __init__(self, decoding: Decoding, lattices: Sequence[Lattice]) -> None:
        self._decoding, self._lattices = decoding, list(lattices)
        self._nodes = np.array([[0 if lattice.nodes else FREE] for lattice in lattices])  # [B, K]
        self._has_stepped = False

    def read_settled(self) -> tuple[np.ndarray, np.ndarray]:
        """Skips the search as far as no sentence has a choice. Returns the prefixes and their log-probabilities."""
        size = min(lattice.settled for lattice in self._lattices)
        tokens = np.array([[START, *(min(node) for node in lattice.nodes[:size])] for lattice in self._lattices])
        log_probs = self.read(tokens) if size else np.zeros(len(tokens), np.float32)
        return tokens[:, None], log_probs[:, None]

    def read(self, tokens: np.ndarray) -> np.ndarray:
        """Reads settled tokens, before the first step."""
        self._nodes += tokens.shape[1] - 2  # the next step follows the last token
        self._has_stepped = True
        return self._decoding.read(tokens)

    def step(self, tokens: np.ndarray) -> None:
        """Takes a step of the decoder, and moves each prefix on in its lattice."""
        if self._has_stepped:
            for place, node in self._held():
                self._nodes[place] = node.get(tokens[place], FREE)  # only a prefix with a score of -inf has left it
        self._has_stepped = True
        self._decoding.step(tokens)

    def features(self) -> np.ndarray:
        """Returns the decoder's features."""
        return self._decoding.features()

    def candidates(self, count: int, wanted: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Gives a prefix that is still in its lattice the likeliest tokens of its node."""
        if not (held := self._held()):
            return self._decoding.candidates(count, wanted)

        # The model is asked for each node's tokens, after the candidates that the caller gets.
        width = min(_MOST_WANTED, max(len(node) for _, node in held))
        offered = np.full((*self._nodes.shape, width), END)
        for place, node in held:
            offered[place][: len(node)] = list(islice(node, width))
        asked = offered if wanted is None else np.concatenate([wanted, offered], axis=2)
        log_probs, candidates = self._decoding.candidates(count, asked)
        usual = candidates.shape[2] - asked.shape[2]
        for place, node in held:
            _hold(log_probs[place], candidates[place], node, usual)
        return log_probs[:, :, :-width], candidates[:, :, :-width]

    def reorder(self, parents: np.ndarray) -> None:
        """Gives each new prefix the state and the node of its parent."""
        self._decoding.reorder(parents)
        self._nodes = self._nodes[np.arange(len(parents))[:, None], parents]

    def keep(self, sentences: np.ndarray) -> None:
        """Drops all sentences but those at these indices."""
        self._decoding.keep(sentences)
        self._nodes, self._lattices = self._nodes[sentences], [self._lattices[index] for index in sentences]

    def _held(self) -> list[tuple[tuple[int, int], Node]]:
        """Returns the place in the beam and the node of each prefix that is not yet free."""
        nodes = enumerate(self._nodes.tolist())
        return [((b, k), self._lattices[b].nodes[at]) for b, row in nodes for k, at in enumerate(row) if at != FREE]


def _hold(log_probs: np.ndarray, candidates: np.ndarray, node: Node, usual: int) -> None:
    """Forbids one prefix's candidates [C] that its node lacks, and puts the node's best in the `usual` places."""
    ids = candidates.tolist()
    allowed = {token: value for token, value in zip(ids, log_probs.tolist(), strict=True) if token in node}
    log_probs[:] = [allowed.get(token, -np.inf) for token in ids]
    allowed.pop(END, None)
    best = sorted(allowed, key=allowed.__getitem__, reverse=True)[: usual - 1]
    log_probs[1:usual], candidates[1:usual] = -np.inf, END
    log_probs[1 : 1 + len(best)], candidates[1 : 1 + len(best)] = [allowed[token] for token in best], best
