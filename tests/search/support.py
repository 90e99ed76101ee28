"""This module has a toy model whose probabilities a test writes down."""

import torch

from nmt.fast.best_tokens import best_tokens
from nmt.symbols import PAD


class Bigrams:
    """A model whose next token depends on the last one alone."""

    def __init__(self, probabilities, size=8):
        self.table = torch.full((size, size), 1e-9)
        for (last, token), probability in probabilities.items():
            self.table[last, token] = probability
        self.table[:, PAD] = (1 - self.table.sum(1)).clamp(min=1e-9)  # the rest, which no search can choose
        self.batch_sizes = []

    def step(self, tokens):
        self.batch_sizes.append(len(tokens))
        self.last = tokens

    def features(self):
        return torch.eye(len(self.table))[self.last].numpy()

    def candidates(self, count, wanted=None):
        tokens = self.last
        logits = self.table.log()[tokens.flatten()]
        ids = best_tokens(logits, count)[1]
        if wanted is not None:
            ids = torch.cat([ids, torch.tensor(wanted).flatten(0, 1)], 1)
        return [each.unflatten(0, tokens.shape).numpy() for each in (logits.log_softmax(1).gather(1, ids), ids)]

    def read(self, tokens):
        return self.table.log().log_softmax(1)[tokens[:, :-1], tokens[:, 1:]].sum(1).numpy()

    def reorder(self, parents):
        pass

    def keep(self, sentences):
        pass
