"""Whether a difference between two settings is more than noise."""

from collections.abc import Sequence
from statistics import NormalDist, mean, stdev
from typing import NamedTuple

import numpy as np

from nmt.metrics.scorer import Scorer

RESAMPLES = 1000
# Student's t at 97.5%, by degrees of freedom. Beyond the table it is close to z + 2.5 / df.
_T = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228)
_Z = NormalDist().inv_cdf(0.975)


class Estimate(NamedTuple):
    """One run's score in one metric."""

    score: float
    resampled: np.ndarray
    """Its scores on sets drawn from the real one. All runs get the same draws, which pairs them."""


class Summary(NamedTuple):
    """One setting's scores in one metric."""

    by_seed: list[float]
    difference: float | None = None
    """Of the mean, from the first setting's. None for that one itself, and for one with other sentences."""
    margin: float | None = None

    @property
    def mean(self) -> float:
        return mean(self.by_seed)

    @property
    def spread(self) -> float | None:
        return stdev(self.by_seed) if len(self.by_seed) > 1 else None

    @property
    def interval(self) -> tuple[float, float] | None:
        if self.difference is None or self.margin is None:
            return None
        return self.difference - self.margin, self.difference + self.margin


def estimates(scorer: Scorer, hypotheses: Sequence[str]) -> dict[str, Estimate]:
    found, count = {}, len(hypotheses)
    for metric, rows in scorer.sentence_statistics(hypotheses).items():
        random = np.random.default_rng(0)
        sums = (rows[random.integers(count, size=count)].sum(0) for _ in range(RESAMPLES))
        resampled = np.array([scorer.score_of(metric, each) for each in sums])
        found[metric] = Estimate(scorer.score_of(metric, rows.sum(0)), resampled)
    return found


def summarize(own: Sequence[Estimate], first: Sequence[Estimate] | None, share_weights: bool) -> Summary:
    """Each argument holds one estimate per seed."""
    scores = [each.score for each in own]
    if not first:
        return Summary(scores)
    return Summary(scores, mean(scores) - mean(each.score for each in first), margin(first, own, share_weights))


def margin(first: Sequence[Estimate], other: Sequence[Estimate], share_weights: bool = False) -> float:
    """Half the width of a 95% interval around the difference of two settings' means.

    Sentence noise comes from a paired bootstrap. Seed noise comes from the spread of the seeds, with Student's t
    because they are few. The two are added as independent errors, which errs on the wide side. One seed gives
    sentence noise only. Where both settings decode the same weights, only the spread of their differences counts.
    """
    first_means, other_means = (np.mean([run.resampled for run in runs], 0) for runs in (first, other))
    sentence_margin = _Z * float(np.std(other_means - first_means))
    if len(first) < 2:
        return sentence_margin
    scores = np.array([[run.score for run in runs] for runs in (first, other)])
    samples = np.diff(scores, axis=0) if share_weights else scores
    freedom = samples.size - len(samples)
    t = _T[freedom - 1] if freedom <= len(_T) else _Z + 2.5 / freedom
    return float(np.hypot(sentence_margin, t * np.sqrt(samples.var(1, ddof=1).sum() / len(first))))
