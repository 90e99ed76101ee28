"""Several models that decode as one, by the mean of their probabilities."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from nmt.model.seq2seq import Seq2Seq


def mean_probability(log_probs: Sequence[Tensor]) -> Tensor:
    if len(log_probs) == 1:
        return log_probs[0]
    return torch.stack(list(log_probs)).logsumexp(0) - math.log(len(log_probs))


class EnsembleDecoding:
    def __init__(self, models: Sequence[Seq2Seq], source: Tensor) -> None:
        self.members = [model.start(source) for model in models]

    def step(self, pieces: Tensor) -> Tensor:
        return mean_probability([member.step(pieces) for member in self.members])

    def reorder(self, parents: Tensor) -> None:
        for member in self.members:
            member.reorder(parents)

    def keep(self, sentences: Tensor) -> None:
        for member in self.members:
            member.keep(sentences)
