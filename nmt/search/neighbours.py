"""Lets a translator's corrections vote on the next token, by nearest-neighbour translation (Khandelwal et al. 2021).

The network is run over a corrected translation. At each position, the decoder's features become a key, and the token
that the translator wrote there becomes its value. Features say what the network is about to write and why, so where it
was about to write `Hund` for `dog` and the translator wrote `Köter`, the same situation in a new sentence finds that
key again. No weight changes, so a correction counts at once and can be withdrawn.

Each sentence has its own few keys, from corrections that share words with it (Dai et al. 2023). The shapes are those of
`beam.py`, with M keys of width D, of which the N nearest vote.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from nmt.symbols import END, UNKNOWN

_VOTERS = 4
_EVEN_COSINE = 0.8  # a key this near has as much say as the network
_TEMPERATURE = 0.04
_LARGEST_SHARE = 0.98
_PROBES = 16, 10  # sentences, and tokens in each


class Datastore(NamedTuple):
    """Holds keys [M, D], and the token [M] that followed each. A key whose token is the unknown symbol has no vote."""

    keys: np.ndarray
    tokens: np.ndarray


class Votes(NamedTuple):
    """Holds for each prefix the tokens [B, K, N] that its neighbours name, and each one's share of the probability."""

    tokens: np.ndarray
    shares: np.ndarray

    def support(self, log_probs: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        """Returns what interpolating with the votes adds to each candidate's log-probability [B, K, C].

        p = (1 - Σ shares) · p_network + the shares of the votes for that token. A forbidden token stays forbidden.
        """
        voted = ((candidates[:, :, :, None] == self.tokens[:, :, None]) * self.shares[:, :, None]).sum(3)
        with np.errstate(divide="ignore"):
            over_network = np.log(voted) - np.where(log_probs > -np.inf, log_probs, 0)
        return np.logaddexp(np.log1p(-self.shares.sum(2, keepdims=True)), over_network)


class Neighbours(NamedTuple):
    """Holds for each sentence of a batch the datastores of its corrections."""

    datastores: Sequence[Sequence[Datastore]]
    scale: np.ndarray
    """[D] is each feature's usual size. Without it, the few huge features of a Transformer would decide alone."""

    def keep(self, sentences: np.ndarray | list[int]) -> "Neighbours":
        """Returns the neighbours of the sentences at these indices."""
        return self._replace(datastores=[_as_one(self.datastores[index]) for index in sentences])

    def votes(self, features: np.ndarray) -> Votes:
        """Finds the keys that are nearest to the features [B, K, D]. A far one gets almost no share."""
        queries, shape = as_keys(features, self.scale), (*features.shape[:2], _VOTERS)
        cosines, tokens = np.full(shape, -np.inf, np.float32), np.full(shape, END)
        beams = np.arange(shape[1])[:, None]
        for row, datastores in enumerate(self.datastores):
            for datastore in _as_one(datastores):
                similarities, count = queries[row] @ datastore.keys.T, min(_VOTERS, len(datastore.keys))
                similarities[:, datastore.tokens == UNKNOWN] = -np.inf
                nearest = similarities.argpartition(-count)[:, -count:]
                cosines[row, :, :count], tokens[row, :, :count] = (
                    similarities[beams, nearest],
                    datastore.tokens[nearest],
                )
        weights = np.exp((cosines - _EVEN_COSINE) / _TEMPERATURE)
        return Votes(
            np.where(tokens == UNKNOWN, END, tokens), _LARGEST_SHARE * weights / (1 + weights.sum(2, keepdims=True))
        )


def _as_one(datastores: Sequence[Datastore]) -> Sequence[Datastore]:
    """Joins a sentence's datastores. That waits until its batch is taken, since the copies are large."""
    return datastores if len(datastores) < 2 else [Datastore(*map(np.concatenate, zip(*datastores, strict=True)))]


def feature_size(
    features_of: Callable[[list[list[int]], list[list[int]]], Sequence[np.ndarray]],
    source_tokens: int,
    target_tokens: int,
) -> np.ndarray:
    """Measures the usual size [D] of each feature, given a function from sources and targets to features [T, D].

    It does so on random tokens, which needs no data and is the same in every process.
    """
    random = np.random.default_rng(0)
    sources, targets = (random.integers(END + 1, size, _PROBES) for size in (source_tokens, target_tokens))
    features = features_of([[*ids, END] for ids in sources.tolist()], targets.tolist())
    return np.sqrt(np.square(np.concatenate(features)).mean(0)).clip(min=1e-6)


def as_keys(features: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Scales features [..., D] and gives them length 1, so that the dot product of two is their cosine."""
    scaled = features / scale
    return scaled / np.linalg.norm(scaled, axis=-1, keepdims=True).clip(min=1e-12)
