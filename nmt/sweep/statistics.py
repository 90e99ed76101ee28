"""Works out whether a difference between two settings is more than noise."""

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
    """Holds one run's score in one metric."""

    score: float
    resampled: np.ndarray
    """These are its scores on bootstrap samples of the set. All runs get the same samples, which pairs them."""


class Summary(NamedTuple):
    """Holds one setting's scores in one metric."""

    by_seed: list[float]
    difference: float | None = None
    """This is the mean minus the first setting's. It is None for that one, and for one with other sentences."""
    margin: float | None = None

    @property
    def mean(self) -> float:
        """Returns the mean score of the seeds."""
        return mean(self.by_seed)

    @property
    def spread(self) -> float | None:
        """Returns the seeds' standard deviation, or None for one seed."""
        return stdev(self.by_seed) if len(self.by_seed) > 1 else None

    @property
    def interval(self) -> tuple[float, float] | None:
        """Returns the 95% confidence interval of the difference, if there is one."""
        if self.difference is None or self.margin is None:
            return None
        return self.difference - self.margin, self.difference + self.margin


def estimates(scorer: Scorer, hypotheses: Sequence[str]) -> dict[str, Estimate]:
    """Scores the hypotheses in each metric, on the whole set and on bootstrap samples of it."""
    by_metric, count = {}, len(hypotheses)
    for metric, rows in scorer.sentence_statistics(hypotheses).items():
        random = np.random.default_rng(0)
        sums = (rows[random.integers(count, size=count)].sum(0) for _ in range(RESAMPLES))
        resampled = np.array([scorer.score_of(metric, summed) for summed in sums])
        by_metric[metric] = Estimate(scorer.score_of(metric, rows.sum(0)), resampled)
    return by_metric


def summarize(runs: Sequence[Estimate], first: Sequence[Estimate] | None, share_weights: bool) -> Summary:
    """Sums up one estimate per seed, and compares them with the first setting's if those are given."""
    scores = [run.score for run in runs]
    if not first:
        return Summary(scores)
    return Summary(scores, mean(scores) - mean(run.score for run in first), margin(first, runs, share_weights))


def margin(first: Sequence[Estimate], other: Sequence[Estimate], share_weights: bool = False) -> float:
    """Returns half the width of a 95% interval around the difference of two settings' means.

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
    degrees = samples.size - len(samples)
    t = _T[degrees - 1] if degrees <= len(_T) else _Z + 2.5 / degrees
    return float(np.hypot(sentence_margin, t * np.sqrt(samples.var(1, ddof=1).sum() / len(first))))
