"""How well a query matches each key: Luong's dot and general scores, and Bahdanau's additive one."""

import torch
from torch import Tensor, nn


class Score(nn.Module):
    """The base of every score, a plug-in's too. `size` is the config's `attention.size`.

    It keeps nothing between calls. One that needs the past is a `StatefulScore`.
    """

    def __init__(self, query_size: int, key_size: int, size: int) -> None:
        super().__init__()
        self.query_size, self.key_size, self.size = query_size, key_size, size

    def prepare(self, keys: Tensor) -> Tensor:
        """The work on keys [B, S, D] that needs no query. It runs once per sentence, not once per step."""
        return keys

    def forward(self, query: Tensor, keys: Tensor) -> Tensor:
        """query [B, Q, D] and the prepared keys give scores [B, Q, S]."""
        raise NotImplementedError


class Dot(Score):
    """query · key"""

    def __init__(self, query_size: int, key_size: int, size: int) -> None:
        super().__init__(query_size, key_size, size)
        if query_size != key_size:
            raise ValueError(f"a dot score needs equal widths, not {query_size} and {key_size}: use general")

    def forward(self, query: Tensor, keys: Tensor) -> Tensor:
        return query @ keys.mT


class ScaledDot(Dot):
    """query · key / √D"""

    def prepare(self, keys: Tensor) -> Tensor:
        return keys * self.query_size**-0.5


class General(Score):
    """query · W key"""

    def __init__(self, query_size: int, key_size: int, size: int) -> None:
        super().__init__(query_size, key_size, size)
        self.key_projection = nn.Linear(key_size, query_size, bias=False)

    def prepare(self, keys: Tensor) -> Tensor:
        return self.key_projection(keys)

    def forward(self, query: Tensor, keys: Tensor) -> Tensor:
        return query @ keys.mT


class ScaledGeneral(General):
    """query · W key / √D"""

    def prepare(self, keys: Tensor) -> Tensor:
        return super().prepare(keys) * self.query_size**-0.5


class Additive(Score):
    """v · tanh(W₁ query + W₂ key). Luong's `concat`, v · tanh(W [query; key]), is the same function."""

    def __init__(self, query_size: int, key_size: int, size: int) -> None:
        super().__init__(query_size, key_size, size)
        self.query_projection = nn.Linear(query_size, size, bias=False)
        self.key_projection = nn.Linear(key_size, size, bias=False)
        self.v = nn.Parameter(nn.init.uniform_(torch.empty(size), -(size**-0.5), size**-0.5))

    def prepare(self, keys: Tensor) -> Tensor:
        return self.key_projection(keys)

    def forward(self, query: Tensor, keys: Tensor) -> Tensor:
        return additive_scores(self.query_projection(query), keys, self.v)


def additive_scores(query: Tensor, keys: Tensor, v: Tensor) -> Tensor:
    """query [B, Q, D] and keys [B, S, D] broadcast to [B, Q, S, D], and v makes that [B, Q, S]."""
    return (query[:, :, None] + keys[:, None]).tanh() @ v
