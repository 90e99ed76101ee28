"""Scores groups of sentences of about the same length."""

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
    """Holds the lengths and the scores of one group of sentences."""

    shortest: int
    longest: int
    mean: float
    sentences: int
    scores: dict[str, float]
    length_ratio: float | None
    """This is the translations' length over the references', in BLEU's tokens. Well below 1, text is left out."""

    @property
    def title(self) -> str:
        """Returns the range of lengths, such as `11-20`."""
        return f"{self.shortest}-{self.longest}" if self.longest > self.shortest else str(self.longest)


@dataclass(frozen=True)
class ByLength:
    """Holds the groups of one set of translations, shortest first. It prints as a table."""

    measure: str
    """This says what the lengths count, such as `source words`."""
    groups: list[Group]

    def as_json(self) -> dict[str, Any]:
        """Returns the fields that `nmt eval --json` adds for the groups."""
        rows = [
            {"min": group.shortest, "max": group.longest, "sentences": group.sentences}
            | group.scores
            | {"length_ratio": group.length_ratio}
            for group in self.groups
        ]
        return {"length_in": self.measure, "by_length": rows}

    def __str__(self) -> str:
        headers = [self.measure, "sentences", *(TITLES[name] for name in self.groups[0].scores), "length ratio"]
        rows = [[group.title, group.sentences, *group.scores.values(), group.length_ratio] for group in self.groups]
        return tabulate(rows, headers, tablefmt="github", floatfmt=".2f", disable_numparse=[0])


def scores_by_length(scorer: Scorer, hypotheses: Sequence[str], sources: Sequence[str] | None) -> ByLength:
    """Groups the sentences by their source's length, or else by their first reference's, and scores each group."""
    unit, lengths = _lengths(sources or scorer.first_references)
    statistics, groups = scorer.sentence_statistics(hypotheses), []
    for rows in _grouped(lengths):
        scores = {name: scorer.score_of(name, counts[rows].sum(0)) for name, counts in statistics.items()}
        hypothesis_tokens, reference_tokens = statistics["bleu"][rows, :2].sum(0).tolist()
        ratio, sizes = hypothesis_tokens / reference_tokens if reference_tokens else None, lengths[rows]
        groups.append(Group(int(sizes.min()), int(sizes.max()), float(sizes.mean()), len(rows), scores, ratio))
    return ByLength(f"{'source' if sources else 'reference'} {unit}", groups)


def _lengths(lines: Sequence[str]) -> tuple[str, np.ndarray]:
    """Returns the unit and each line's length: in words, or for single words and unspaced scripts in characters."""
    words = [composed(line).split() for line in lines]
    if median(map(len, words)) > 1 and 2 * sum(bool(_UNSPACED.search(line)) for line in lines) < len(lines):
        return "words", np.array(list(map(len, words)))
    return "characters", np.array([sum(map(len, line)) for line in words])


def _grouped(lengths: np.ndarray) -> list[np.ndarray]:
    """Returns the line numbers in each group, shortest first. A group spans a round number of lengths."""
    widths = (step * 10**power for power in range(9) for step in (1, 2, 5))
    width = next(width for width in widths if width * _MOST_GROUPS >= np.quantile(lengths, 1 - _LEAST_SHARE))
    bins, enough = (lengths - 1).clip(0) // width, min(_LEAST_SHARE * len(lengths), _ENOUGH_SENTENCES)
    groups: list[np.ndarray] = []
    for rows in (np.flatnonzero(bins == number) for number in np.unique(bins)):
        if groups and len(groups[-1]) < enough:
            rows = np.concatenate([groups.pop(), rows])
        groups.append(rows)
    if len(groups) > 1 and len(groups[-1]) < enough:
        groups[-2:] = [np.concatenate(groups[-2:])]
    return groups
