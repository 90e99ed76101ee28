"""Whether a difference between two settings is more than noise."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from nmt.metrics import bleu_of

RESAMPLES = 1000
# Student's t at 97.5%, by degrees of freedom. Beyond the table it is close to z + 2.5 / df.
_T = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228)
_Z = NormalDist().inv_cdf(0.975)


def margin(first: Sequence[np.ndarray], other: Sequence[np.ndarray]) -> float:
    """Half the width of a 95% interval around the difference of two settings' mean BLEU.

    Each argument holds one array of sentence statistics per seed. Sentence noise comes from a paired
    bootstrap. Seed noise comes from the spread of the seeds, with Student's t because they are few. The
    two are added as independent errors, which errs on the wide side. One seed gives sentence noise only.
    """
    random = np.random.default_rng(0)
    count = len(first[0])
    differences = []
    for times_drawn in random.multinomial(count, np.full(count, 1 / count), size=RESAMPLES):
        means = [np.mean([bleu_of(times_drawn @ run) for run in runs]) for runs in (first, other)]
        differences.append(means[1] - means[0])
    sentence_margin = _Z * float(np.std(differences))
    if len(first) < 2:
        return sentence_margin
    seed_variance = sum(np.var([bleu_of(run.sum(0)) for run in runs], ddof=1) / len(runs) for runs in (first, other))
    freedom = len(first) + len(other) - 2
    t = _T[freedom - 1] if freedom <= len(_T) else _Z + 2.5 / freedom
    return float(np.hypot(sentence_margin, t * np.sqrt(seed_variance)))
