"""Tests that CPU contention makes the threads sleep, and changes no result."""

import os
import sys
import threading
from pathlib import Path

import pytest

import nmt
from nmt.fast.cpu import contention
from tests.support import assert_same_run, wait_for

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells how long a thread has queued")


@needs_linux
def test_idle_threads_stand_by_for_as_long_as_the_contention_lasts(two_threads, monkeypatch):
    def shares(ended):
        while not ended.wait(0.001):
            yield share

    def threads():
        return len(list(Path("/proc/self/task").iterdir()))

    share = 0.0
    monkeypatch.setattr(contention, "_MOST_CORES_A_THREAD", 1000)
    monkeypatch.setattr(contention, "_queueing_shares", shares)
    with contention.handling_cpu_contention():
        python_threads, before, share = threading.active_count(), threads(), 0.5
        wait_for(lambda: threads() > len(os.sched_getaffinity(0)) and threading.active_count() > python_threads)
        assert threads() > before
        share = 0.0
        wait_for(lambda: threading.active_count() == python_threads)


@needs_linux
@pytest.mark.slow
def test_a_run_under_contention_equals_an_idle_one_bit_for_bit(config, two_threads, monkeypatch):
    monkeypatch.setattr(contention, "_POLL_SECONDS", 0.005)
    settings = {"training.precision": "auto", "model.hidden_size": 64}
    for name, threshold in (("idle", 9), ("crowded", -1)):
        monkeypatch.setattr(contention, "_CONTENDED", threshold)
        nmt.train(config, settings | {"output_dir": name}, device="cpu")
    assert_same_run("idle", "crowded")


@needs_linux
def test_no_idle_threads_are_started_for_all_cores_of_a_containers_host(two_threads, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(192))
    before = threading.active_count()
    with contention.handling_cpu_contention():
        assert threading.active_count() == before
