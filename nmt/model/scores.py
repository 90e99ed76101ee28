"""Defines the score functions, which say how well a query matches each key."""

import torch
from torch import Tensor, nn


class Score(nn.Module):
    """Scores each key for each query. It is the base class of every score, including a plug-in's.

    `size` is the config's `attention.size`. A score stores nothing between calls. One that needs to know about earlier
    steps is a `StatefulScore`.
    """

    def __init__(self, query_size: int, key_size: int, size: int) -> None:
        super().__init__()
        self.query_size, self.key_size, self.size = query_size, key_size, size

    def prepare(self, keys: Tensor) -> Tensor:
        """Does the work on keys [B, S, D] that needs no query. It runs once per sentence, not once per step."""
        return keys

    def forward(self, query: Tensor, keys: Tensor) -> Tensor:
        """Returns the scores [B, Q, S] of the prepared keys for a query [B, Q, D]."""
        raise NotImplementedError


class Dot(Score):
    """Scores by query · key (Luong et al. 2015, §3.1)."""

    def __init__(self, query_size: int, key_size: int, size: int) -> None:
        super().__init__(query_size, key_size, size)
        if query_size != key_size:
            raise ValueError(f"a dot score needs equal widths, not {query_size} and {key_size}: use general")

    def forward(self, query: Tensor, keys: Tensor) -> Tensor:
        """Multiplies each query with each key."""
        return query @ keys.mT


class ScaledDot(Dot):
    """Scores by query · key / √D, so that a wide model does not saturate the softmax (Vaswani et al. 2017, §3.2.1)."""

    def prepare(self, keys: Tensor) -> Tensor:
        """Divides the keys by √D."""
        return keys * self.query_size**-0.5


class General(Score):
    """Scores by query · W key (Luong et al. 2015, §3.1)."""

    def __init__(self, query_size: int, key_size: int, size: int) -> None:
        super().__init__(query_size, key_size, size)
        self.key_projection = nn.Linear(key_size, query_size, bias=False)

    def prepare(self, keys: Tensor) -> Tensor:
        """Multiplies the keys by W."""
        return self.key_projection(keys)

    def forward(self, query: Tensor, keys: Tensor) -> Tensor:
        """Multiplies each query with each projected key."""
        return query @ keys.mT


class ScaledGeneral(General):
    """Scores by query · W key / √D, which is the general score with the Transformer's scaling."""

    def prepare(self, keys: Tensor) -> Tensor:
        """Multiplies the keys by W / √D."""
        return super().prepare(keys) * self.query_size**-0.5


class Additive(Score):
    """Scores by v · tanh(W₁ query + W₂ key) (Bahdanau et al. 2015, §A.1.2).

    Luong's `concat` score, v · tanh(W [query; key]), is the same function.
    """

    def __init__(self, query_size: int, key_size: int, size: int) -> None:
        super().__init__(query_size, key_size, size)
        self.query_projection = nn.Linear(query_size, size, bias=False)
        self.key_projection = nn.Linear(key_size, size, bias=False)
        self.v = nn.Parameter(nn.init.uniform_(torch.empty(size), -(size**-0.5), size**-0.5))

    def prepare(self, keys: Tensor) -> Tensor:
        """Multiplies the keys by W₂."""
        return self.key_projection(keys)

    def forward(self, query: Tensor, keys: Tensor) -> Tensor:
        """Multiplies the query by W₁, and scores each projected key with it."""
        return additive_scores(self.query_projection(query), keys, self.v)


def additive_scores(query: Tensor, keys: Tensor, v: Tensor) -> Tensor:
    """Computes v · tanh(query + key) for every pair of a projected query and a projected key.

    The query [B, Q, D] and the keys [B, S, D] broadcast to [B, Q, S, D], and v reduces that to [B, Q, S].
    """
    return (query[:, :, None] + keys[:, None]).tanh() @ v
