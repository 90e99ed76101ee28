"""Lets subwords that are spelt alike learn from each other, as in fastText (Bojanowski et al. 2017).

An embedding is trained as a sum of parts: one of its own, and one for each character n-gram that it shares with
other subwords. So a rare `Hundes` gains from every `Hund`. A sum is linear, so the parts need not be kept: the
optimizer works out their steps and adds those to the table, and the model stays an ordinary one.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from nmt.symbols import NAMES
from nmt.tokenizer import WORD_START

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


class _SparseMatrix:
    def __init__(self, rows: Tensor, columns: Tensor, values: Tensor) -> None:
        order, lengths = rows.argsort(stable=True), rows.bincount()
        self.columns, self.values, self.starts = columns[order], values[order], lengths.cumsum(0) - lengths

    def __matmul__(self, dense: Tensor) -> Tensor:
        return nn.functional.embedding_bag(self.columns, dense, self.starts, mode="sum", per_sample_weights=self.values)


class SpellingAdamW(torch.optim.Optimizer):
    """Runs AdamW on the parts of embedding tables. `tables` gives each table's subwords."""

    def __init__(self, tables: Mapping[Tensor, Sequence[str]], betas: tuple[float, float], weight_decay: float) -> None:
        super().__init__(list(tables), {"lr": 0.0, "betas": betas, "weight_decay": weight_decay})
        self.matrices = {}
        for table, subwords in tables.items():
            parts = shared_parts(subwords)
            links = [(subword, part) for subword, its_parts in enumerate(parts) for part in its_parts]
            subword_ids, part_ids = torch.tensor(links, device=table.device).T
            weights = (
                subword_ids.bincount().to(table.dtype).rsqrt()[subword_ids]
            )  # a sum of many parts steps no further
            self.matrices[table] = (
                _SparseMatrix(part_ids, subword_ids, weights),
                _SparseMatrix(subword_ids, part_ids, weights),
            )

    def shape_of_parts(self, table: Tensor) -> tuple[int, int]:
        """Returns the shape of a table's parts, which is also that of Adam's moments."""
        to_parts, _ = self.matrices[table]
        return len(to_parts.starts), table.size(1)

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        """Spreads each table's gradient to its parts, and adds up the parts' steps in the table."""
        (group,) = self.param_groups
        for table in group["params"]:
            to_parts, to_subwords = self.matrices[table]
            steps = self._adam_steps(to_parts @ table.grad, self.state[table], group)
            table.mul_(1 - group["lr"] * group["weight_decay"]).add_(to_subwords @ steps)

    @staticmethod
    def _adam_steps(gradient: Tensor, state: dict[str, Tensor], group: dict[str, Any]) -> Tensor:
        steps, (beta1, beta2) = torch.zeros_like(gradient), group["betas"]
        if not state:
            state.update(exp_avg=steps.clone(), exp_avg_sq=steps.clone(), step=steps.new_zeros((), dtype=torch.float32))
        moments = [state["exp_avg"]], [state["exp_avg_sq"]]
        plain: dict[str, Any] = {"amsgrad": False, "weight_decay": 0.0, "eps": 1e-8, "maximize": False}
        settings = plain | {"lr": group["lr"], "beta1": beta1, "beta2": beta2}
        adam([steps], [gradient], *moments, [], [state["step"]], fused=True, **settings)
        return steps
