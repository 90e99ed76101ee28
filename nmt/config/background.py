"""Chooses how background text is mixed with the user's pairs: how much of it is used, and how often."""

import math
from typing import NamedTuple

_MOST_EPOCHS = 30
_PASSES, _FEWEST_PASSES = 8, 4  # over the background, without a limit and within one
_OWN_SHARE = 1 / 3  # of a limited run, or of an epoch with a small background
_ENOUGH_WORDS, _WORDS_PER_OWN = 1e6, 4  # without a limit, more background than both of these would take too long


class Mix(NamedTuple):
    """Describes the background's part in a run."""

    words: float
    """So many of its words are used, those most like the user's text."""
    weight: float
    """An epoch has all of the user's pairs, and this share of the background that is used."""
    epochs: float


def mix_of(own: float, available: float, usual_epochs: float, max_epochs: float | None, budget: float) -> Mix:
    """Returns the mix for a corpus of `own` words an epoch, and a background of `available` words.

    `budget` is the number of words that the run's steps or minutes allow, and may be infinite. The user's pairs come
    first. What is left goes to as much of the background as can be read a few times.
    """
    epochs = min(_MOST_EPOCHS, usual_epochs)
    words = available if budget < math.inf else min(available, max(_ENOUGH_WORDS, _WORDS_PER_OWN * own))
    per_epoch = min(words, max(words * _PASSES / epochs, own * (1 / _OWN_SHARE - 1)))
    budget = min(budget, (max_epochs or (epochs if budget == math.inf else math.inf)) * (own + per_epoch))
    epochs = min(max_epochs or math.inf, max(budget / (own + per_epoch), min(epochs, _OWN_SHARE * budget / own)))
    rest = budget - epochs * own
    words = min(words, max(rest / _FEWEST_PASSES, rest / epochs))
    return Mix(words, min(1.0, rest / epochs / words), epochs)
