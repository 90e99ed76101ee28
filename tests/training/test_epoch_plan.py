"""Tests how an epoch is cut into batches."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt.training.batches import plan_epoch


@pytest.mark.slow
@given(st.lists(st.tuples(st.integers(1, 40), st.integers(1, 40)), min_size=1, max_size=200), st.integers(1, 300))
def test_a_plan_has_every_sentence_once_and_keeps_to_the_budget(lengths, budget):
    sources, targets = np.array(lengths).T
    plan = plan_epoch(sources, targets, budget, seed=1, epoch=0)
    assert sorted(np.concatenate(plan)) == list(range(len(lengths)))
    assert all(len(batch) == 1 or len(batch) * targets[batch].max() <= budget for batch in plan)


def test_a_plan_follows_the_seed_and_the_epoch():
    lengths = np.random.default_rng(0).integers(1, 20, 500)
    orders = [
        np.concatenate(plan_epoch(lengths, lengths, 100, *key)).tolist() for key in [(1, 0), (1, 0), (1, 1), (2, 0)]
    ]
    assert orders[0] == orders[1] != orders[2] != orders[3] != orders[0]
