"""The mix of the user's pairs and the background fits the run's limit."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt.config.background import mix_of
from nmt.config.defaults import CorpusProfile
from nmt.config.resolving import resolve
from tests.support import REQUIRED

SIZES = st.floats(10, 1e8)
PROFILE = CorpusProfile(pairs=8000, words=70_000, characters=100, background_pairs=100_000, background_words=600_000)


@given(SIZES, SIZES, SIZES)
def test_a_limit_is_spent_and_the_user_gets_a_share_of_it(own, available, budget):
    mix = mix_of(own, available, 40, None, budget)
    assert 0 < mix.words <= available
    assert 0 < mix.weight <= 1
    assert mix.epochs * (own + mix.weight * mix.words) == pytest.approx(budget)
    assert mix.epochs >= 0.999 * min(30, budget / 3 / own)


@given(SIZES, SIZES)
def test_without_a_limit_a_huge_background_does_not_make_an_endless_run(own, available):
    mix = mix_of(own, available, 10, None, math.inf)
    assert mix.epochs == pytest.approx(10)
    assert mix.words <= max(1e6, 4 * own)


def test_less_time_uses_less_of_the_background_and_the_same_vocabulary():
    settings = REQUIRED | {"data.background": "others.tsv"}
    short, long = (resolve(settings | {"training.max_minutes": minutes}, PROFILE) for minutes in (1, 20))
    assert short.data.background_pairs < long.data.background_pairs == 100_000
    assert short.tokenizer == long.tokenizer


def test_given_keys_win():
    given_keys = {"data.background": "others.tsv", "data.background_pairs": 500, "training.max_epochs": 3}
    config = resolve(REQUIRED | given_keys, PROFILE)
    assert (config.data.background_pairs, config.data.background_weight, config.training.max_epochs) == (500, 1, 3)
