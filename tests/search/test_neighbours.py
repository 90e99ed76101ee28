"""These tests check the votes of corrections, on a model whose features name its last token."""

import numpy as np
import pytest

from nmt.search.beam import BeamSearch
from nmt.search.neighbours import Datastore, Neighbours
from nmt.symbols import END, START, UNKNOWN
from tests.search.support import Bigrams

A, HOUND, CUR, RUNS = 4, 5, 6, 7
MODEL = {(START, A): 0.9, (A, HOUND): 0.9, (A, CUR): 1e-6, (HOUND, RUNS): 0.9, (CUR, RUNS): 0.9, (RUNS, END): 0.9}
KEYS = np.eye(8, dtype=np.float32)


def searched(*datastores):
    neighbours = Neighbours(datastores, scale=np.ones(8, np.float32)) if datastores else None
    lengths = np.full(max(1, len(datastores)), 9)
    return [best for (best,) in BeamSearch(1).run(Bigrams(MODEL), lengths, neighbours=neighbours)]


def test_a_near_key_wins_a_token_that_the_network_ranks_low_and_the_log_probability_stays_the_networks():
    (found,) = searched([Datastore(KEYS[[A]], np.array([CUR]))])
    assert found.tokens == [A, CUR, RUNS]
    assert found.log_prob == pytest.approx(np.log(0.9**3 * 1e-6), abs=1e-4)
    assert found.log_prob + found.support == pytest.approx(np.log(0.9**3 * 0.98), abs=0.02)


def test_a_far_key_changes_nothing_and_nor_do_the_keys_of_another_sentence():
    far, none, _ = searched([Datastore(KEYS[[0]], np.array([CUR]))], [], [Datastore(KEYS[[A]], np.array([CUR]))])
    assert none == searched()[0]
    assert (far.tokens, far.support) == ([A, HOUND, RUNS], pytest.approx(0, abs=1e-6))


def test_the_interpolated_probabilities_add_up_to_one():
    random = np.random.default_rng(0)
    keys = KEYS[[A, A, HOUND]] + np.float32(0.1)
    neighbours = Neighbours(
        [[Datastore(keys / np.linalg.norm(keys, axis=1)[:, None], np.array([CUR, CUR, RUNS]))]], KEYS.sum(0)
    )
    votes, log_probs = neighbours.votes(KEYS[None, [A, HOUND]]), np.log(random.dirichlet(np.ones(8), (1, 2)))
    support = votes.support(log_probs, np.broadcast_to(np.arange(8), log_probs.shape))
    assert np.exp(log_probs + support).sum(2) == pytest.approx(1)
    assert support[0, 0, CUR] > 0 > support[0, 0, 5]


def test_a_key_with_the_unknown_symbol_has_no_vote():
    assert searched([Datastore(KEYS[[A]], np.array([UNKNOWN]))]) == searched()
