"""Tests that the collector's threshold is raised only for a while."""

import gc
from contextlib import suppress

import pytest

from nmt.translator.garbage import rare_collections


@pytest.fixture(autouse=True)
def usual_threshold():
    before = gc.get_threshold()
    gc.set_threshold(700)
    yield
    gc.set_threshold(*before)


def test_the_threshold_comes_back_after_an_error():
    with suppress(KeyError), rare_collections():
        assert gc.get_threshold()[0] > 700
        raise KeyError
    assert gc.get_threshold()[0] == 700


def test_the_threshold_comes_back_after_calls_that_overlap():
    first, second = rare_collections(), rare_collections()
    first.__enter__(), second.__enter__()
    first.__exit__(None, None, None), second.__exit__(None, None, None)
    assert gc.get_threshold()[0] == 700


def test_a_collector_that_was_turned_off_stays_off():
    gc.set_threshold(0)
    with rare_collections():
        assert gc.get_threshold()[0] == 0
