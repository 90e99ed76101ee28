"""These tests check how constraints and the memory bias steer the beam search."""

import numpy as np
import pytest

from nmt.search.beam import BeamSearch
from nmt.search.constraints import Constraints
from nmt.search.memory_bias import MemoryBias
from nmt.symbols import END, FIRST_SLOT, SLOTS, START
from tests.search.support import Bigrams

FIRST, SECOND, WORD = FIRST_SLOT, FIRST_SLOT + 1, FIRST_SLOT + len(SLOTS)


def within_constraints(table, text, order="", max_length=10, may_repeat=True):
    model, search = Bigrams(table, size=WORD + 20), BeamSearch(3, length_penalty=1.5)
    return search.run(model, np.array([max_length]), Constraints.of([text], [order], [may_repeat]))[0][0].tokens


def test_a_search_writes_the_slots_of_its_source_and_no_others():
    table = {(START, FIRST): 0.6, (START, WORD): 0.4, (FIRST, FIRST): 0.7, (FIRST, END): 0.3}
    table |= {(WORD, END): 0.9, (WORD, SECOND): 0.1, (SECOND, END): 1}
    assert [within_constraints(table, text) for text in ("a", "⓵", "⓶")] == [[WORD], [FIRST], [WORD, SECOND]]


def test_slots_that_must_keep_their_order_do():
    table = {(START, SECOND): 0.7, (START, FIRST): 0.3}
    table |= dict.fromkeys([(SECOND, FIRST), (FIRST, SECOND), (FIRST, END), (SECOND, END)], 0.5)
    assert [within_constraints(table, "⓵⓶", order) for order in ("", "⓵⓶")] == [[SECOND, FIRST], [FIRST, SECOND]]


def test_a_loop_ends_once_it_is_longer_than_its_source_explains():
    table = {(START, WORD): 1, (WORD, WORD): 0.99, (WORD, END): 0.01}
    assert within_constraints(table, "a", max_length=40) == [WORD] * 20


def test_three_tokens_come_twice_only_if_the_source_repeats_itself():
    table = {(START, WORD): 1, (WORD, WORD + 1): 1, (WORD + 1, WORD): 0.9, (WORD + 1, END): 0.1}
    assert within_constraints(table, "a", max_length=40, may_repeat=False) == [WORD, WORD + 1] * 2


@pytest.mark.parametrize(("weight", "chosen"), [(0.0, WORD), (0.9, WORD + 1)])
def test_a_memory_bias_tips_a_close_choice_and_leaves_the_log_probability_alone(weight, chosen):
    table = {(START, WORD): 0.6, (START, WORD + 1): 0.4, (WORD, END): 1, (WORD + 1, END): 1}
    memory_bias = MemoryBias.of(
        np.array([START, WORD + 1, END]), np.full(3, weight), np.array([3, 0]), np.arange(WORD + 20)
    )
    (own,), (other,) = BeamSearch(3).run(Bigrams(table, size=WORD + 20), np.array([5, 5]), memory_bias=memory_bias)
    assert (own.tokens, other.tokens) == ([chosen], [WORD])
    assert own.log_prob == pytest.approx(np.log(table[START, chosen]), abs=1e-4)
