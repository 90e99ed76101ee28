"""Lets subwords that are spelt alike learn from each other, as in fastText (Bojanowski et al. 2017).

An embedding is trained as a sum of parts: one of its own, and one for each character n-gram that it shares with
other subwords. So a rare `Hundes` gains from every `Hund`. A sum is linear, so the parts need not be kept: the
optimizer works out their steps and adds those to the table, and the model stays an ordinary one.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from nmt.kernels import optimizers
from nmt.kernels.optimizers import SparseMatrix
from nmt.symbols import NAMES
from nmt.tokenizer import WORD_START
from nmt.training.adamw import BETAS, EPSILON, Optimizer, adamw_step, started

_NGRAM_LENGTHS = (3, 4, 5)


def shared_parts(subwords: Sequence[str]) -> list[list[int]]:
    """Returns the ids of each subword's parts. Its own part comes first, and has the subword's id.

    A checkpoint holds Adam's moments in this order, so a change here needs an upgrade step.
    """
    ngrams = [set() if index < len(NAMES) else _ngrams(subword.lower()) for index, subword in enumerate(subwords)]
    counts = Counter(ngram for of_subword in ngrams for ngram in of_subword)
    shared = sorted(ngram for ngram, count in counts.items() if count > 1)
    ids = {ngram: index for index, ngram in enumerate(shared, len(subwords))}
    return [[index, *sorted(ids[ngram] for ngram in ngrams[index] if ngram in ids)] for index in range(len(subwords))]


def _ngrams(subword: str) -> set[str]:
    ngrams = {subword[start : start + size] for size in _NGRAM_LENGTHS for start in range(len(subword) - size + 1)}
    # The bare subword joins `▁Ball` to the `ball` that ends a compound. No n-gram has a space, so this one is apart.
    return ngrams | {" " + subword.lstrip(WORD_START)}


class SpellingAdamW(Optimizer):
    """Runs AdamW on the parts of embedding tables. `tables` gives each table's subwords."""

    def __init__(self, tables: Mapping[Tensor, Sequence[str]], weight_decay: float, dtype: torch.dtype) -> None:
        super().__init__({"params": list(tables), "weight_decay": weight_decay})
        self.dtype, self.matrices = dtype, {}
        for table, subwords in tables.items():
            parts = shared_parts(subwords)
            links = [(subword, part) for subword, its_parts in enumerate(parts) for part in its_parts]
            subword_ids, part_ids = torch.tensor(links, device=table.device).T
            # A sum of many parts steps no further than one of few.
            weights = subword_ids.bincount().to(table.dtype).rsqrt()[subword_ids]
            self.matrices[table] = (
                SparseMatrix.of(part_ids, subword_ids, weights),
                SparseMatrix.of(subword_ids, part_ids, weights),
            )

    def shape_of_parts(self, table: Tensor) -> tuple[int, int]:
        """Returns the shape of a table's parts, which is also that of Adam's moments."""
        to_parts, _ = self.matrices[table]
        return to_parts.shape[0], table.size(1)

    @torch.no_grad()
    def step(self) -> None:
        """Spreads each table's gradient to its parts, and adds up the parts' steps in the table."""
        (group,) = self.param_groups
        for table in group["params"]:
            state = started(self.state[table], table, self.shape_of_parts(table))
            self._update(table, table.grad, state, group["lr"], 1 - group["lr"] * group["weight_decay"])

    def _update(self, table: Tensor, gradient: Tensor, state: dict[str, Tensor], rate: float, decay: float) -> None:
        to_parts, to_subwords = self.matrices[table]
        steps = torch.zeros_like(state["exp_avg"])
        adamw_step([steps], [to_parts @ gradient], [state], rate, weight_decay=0.0)
        table.mul_(decay).add_(to_subwords @ steps)


class KernelSpellingAdamW(SpellingAdamW):
    """Takes the same step in two passes of C++. Between them it holds the parts' steps in `dtype`."""

    def _update(self, table: Tensor, gradient: Tensor, state: dict[str, Tensor], rate: float, decay: float) -> None:
        (to_parts, to_subwords), step = self.matrices[table], int(state["step"].add_(1))
        of_mean, of_root = 1 - BETAS[0] ** step, (1 - BETAS[1] ** step) ** 0.5  # These make up for the start at zero.
        moments = state["exp_avg"], state["exp_avg_sq"]
        directions = optimizers.adam_of_parts(to_parts, gradient, moments, BETAS, EPSILON * of_root, self.dtype)
        optimizers.add_parts(table, to_subwords, directions, decay, rate * of_root / of_mean)
