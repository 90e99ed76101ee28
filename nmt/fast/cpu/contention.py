"""Keeps training fast beside other busy programs.

OpenMP's threads spin while they wait for each other. On idle cores that is fastest. On crowded ones a thread spins
away the very time that its partner needs. So they are made to sleep instead for as long as they queue for a core.
Their number stays the same, and with it every sum.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread

import torch

from nmt.kernels import openmp

_TASKS = Path("/proc/self/task")
_LOOK_SECONDS = 0.25
_CROWDED, _CLEAR = 0.15, 0.08  # of a thread's time, spent in a queue
_CLEAR_LOOKS = 8
_MOST_CORES_A_THREAD = 8


@contextmanager
def handling_cpu_contention() -> Iterator[None]:
    if not _can_yield():
        yield
        return
    ended = Event()
    watcher = Thread(target=_watch, args=(ended,), daemon=True)
    watcher.start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()


def _can_yield() -> bool:
    """Not with few threads on a large host, where the idle team could exceed a container's limit on threads."""
    if not (_TASKS.exists() and openmp.function("GOMP_parallel")):
        return False
    return (
        torch.get_num_threads() > 1 and len(os.sched_getaffinity(0)) <= _MOST_CORES_A_THREAD * torch.get_num_threads()
    )


def _watch(ended: Event) -> None:
    shares = _queueing_shares(ended)
    for share in shares:
        if share > _CROWDED:
            sleeper = Thread(target=_stop_spinning_until_clear, args=(shares,), daemon=True)
            sleeper.start()
            sleeper.join()


def _stop_spinning_until_clear(shares: Iterator[float]) -> None:
    """libgomp reads its wait policy only once, but hardly spins while it has more threads than cores.

    So this starts an idle team, which lasts as long as the calling thread.
    """
    do_nothing = openmp.function("omp_get_thread_num")
    openmp.function("GOMP_parallel")(do_nothing, None, len(os.sched_getaffinity(0)) + 1, 0)
    clear_looks = 0
    for share in shares:
        if (clear_looks := clear_looks + 1 if share < _CLEAR else 0) == _CLEAR_LOOKS:
            return


def _queueing_shares(ended: Event) -> Iterator[float]:
    """At each look, that of the thread which has queued the longest since the last."""
    before, then = _queued_seconds(), time.monotonic()
    while not ended.wait(_LOOK_SECONDS):
        queued, now = _queued_seconds(), time.monotonic()
        yield max((seconds - before.get(name, 0) for name, seconds in queued.items()), default=0) / (now - then)
        before, then = queued, now


def _queued_seconds() -> dict[str, float]:
    """How long each of this process's threads has been ready to run with no core free."""
    queued = {}
    for task in _TASKS.iterdir():
        with suppress(OSError):  # it has just ended, or the system keeps no such count
            queued[task.name] = int((task / "schedstat").read_bytes().split()[1]) / 1e9
    return queued
