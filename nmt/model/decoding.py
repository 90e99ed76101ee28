"""One batch being decoded, by one model or by several as one."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from nmt.model.products import rows_at_a_time
from nmt.model.seq2seq import Seq2Seq
from nmt.model.shortlist import shortlist


def mean_probability(log_probs: Sequence[Tensor]) -> Tensor:
    if len(log_probs) == 1:
        return log_probs[0]
    return torch.stack(list(log_probs)).logsumexp(0) - math.log(len(log_probs))


class ModelDecoding:
    """The `Decoding` that a search drives. The states live here, so the models themselves hold none."""

    def __init__(self, models: Sequence[Seq2Seq], source: Tensor) -> None:
        self.models = models
        self.states = [model.start(source) for model in models]

    def step(self, pieces: Tensor, count: int) -> tuple[Tensor, Tensor]:
        features = []
        for index, model in enumerate(self.models):
            own, self.states[index] = model.step(pieces, self.states[index])
            features.append(own.flatten(0, 1))
        rows = rows_at_a_time(self.models[0].output_weight)
        found = [
            shortlist(self._logits(chunks), count)
            for chunks in zip(*(own.split(rows) for own in features), strict=True)
        ]
        log_probs, following = (torch.cat(parts).unflatten(0, pieces.shape) for parts in zip(*found, strict=True))
        return log_probs, following

    def _logits(self, features: Sequence[Tensor]) -> Tensor:
        if len(self.models) == 1:
            return self.models[0].logits(features[0])
        return mean_probability([model.log_probs(own) for model, own in zip(self.models, features, strict=True)])

    def reorder(self, parents: Tensor) -> None:
        self.states = [state.reorder(parents) for state in self.states]

    def keep(self, sentences: Tensor) -> None:
        self.states = [state.keep(sentences) for state in self.states]
