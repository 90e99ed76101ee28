"""Scores for groups of sentences of about the same length."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

import numpy as np
import regex
from tabulate import tabulate

from nmt.metrics.scorer import TITLES, Scorer
from nmt.text.lines import composed
from nmt.text.words import UNSPACED

_MOST_GROUPS = 8
_LEAST_SHARE, _ENOUGH_SENTENCES = 0.02, 50  # a group with neither joins its neighbour, since its score would be noise
_UNSPACED = regex.compile(f"[{UNSPACED}]")


@dataclass(frozen=True)
class Group:
    shortest: int
    longest: int
    mean: float
    sentences: int
    scores: dict[str, float]
    length_ratio: float | None
    """The translations' length over the references', in BLEU's tokens. Well below 1, text is being left out."""

    @property
    def title(self) -> str:
        return f"{self.shortest}-{self.longest}" if self.longest > self.shortest else str(self.longest)


@dataclass(frozen=True)
class ByLength:
    measure: str
    """Such as `source words`."""
    groups: list[Group]

    def as_json(self) -> dict[str, Any]:
        rows = [
            {"min": each.shortest, "max": each.longest, "sentences": each.sentences}
            | each.scores
            | {"length_ratio": each.length_ratio}
            for each in self.groups
        ]
        return {"length_in": self.measure, "by_length": rows}

    def __str__(self) -> str:
        headers = [self.measure, "sentences", *(TITLES[name] for name in self.groups[0].scores), "length ratio"]
        rows = [[each.title, each.sentences, *each.scores.values(), each.length_ratio] for each in self.groups]
        return tabulate(rows, headers, tablefmt="github", floatfmt=".2f", disable_numparse=[0])


def scores_by_length(scorer: Scorer, hypotheses: Sequence[str], sources: Sequence[str] | None) -> ByLength:
    """Without the sources, the lengths are those of each line's first reference."""
    unit, lengths = _lengths(sources or scorer.first_references)
    statistics, groups = scorer.sentence_statistics(hypotheses), []
    for rows in _grouped(lengths):
        sums, own = {name: each[rows].sum(0) for name, each in statistics.items()}, lengths[rows]
        written, wanted = sums["bleu"][:2].tolist()
        scores = {name: scorer.score_of(name, each) for name, each in sums.items()}
        ratio = written / wanted if wanted else None
        groups.append(Group(int(own.min()), int(own.max()), float(own.mean()), len(rows), scores, ratio))
    return ByLength(f"{'source' if sources else 'reference'} {unit}", groups)


def _lengths(lines: Sequence[str]) -> tuple[str, np.ndarray]:
    """In words. For single words and for scripts without spaces, in characters."""
    words = [composed(line).split() for line in lines]
    if median(map(len, words)) > 1 and 2 * sum(bool(_UNSPACED.search(line)) for line in lines) < len(lines):
        return "words", np.array(list(map(len, words)))
    return "characters", np.array([sum(map(len, line)) for line in words])


def _grouped(lengths: np.ndarray) -> list[np.ndarray]:
    """The rows of each group, shortest first. A group spans a round number of lengths."""
    widths = (step * 10**power for power in range(9) for step in (1, 2, 5))
    width = next(each for each in widths if each * _MOST_GROUPS >= np.quantile(lengths, 1 - _LEAST_SHARE))
    bins, enough = (lengths - 1).clip(0) // width, min(_LEAST_SHARE * len(lengths), _ENOUGH_SENTENCES)
    groups: list[np.ndarray] = []
    for rows in (np.flatnonzero(bins == each) for each in np.unique(bins)):
        groups.append(np.concatenate([groups.pop(), rows]) if groups and len(groups[-1]) < enough else rows)
    if len(groups) > 1 and len(groups[-1]) < enough:
        groups[-2:] = [np.concatenate(groups[-2:])]
    return groups
