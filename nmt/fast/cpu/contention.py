"""Keeps training fast beside other busy programs.

OpenMP's threads spin while they wait for each other. On idle cores that is fastest. On contended ones a thread spins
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

from nmt.kernels import binding

_TASKS = Path("/proc/self/task")
_POLL_SECONDS = 0.25
_CONTENDED, _CLEAR = 0.15, 0.08  # These are shares of a thread's time that it spends waiting for a core.
_CLEAR_POLLS = 8
_MOST_CORES_A_THREAD = 8


@contextmanager
def handling_cpu_contention() -> Iterator[None]:
    """Watches for CPU contention in the background, and stops the threads from spinning while it lasts."""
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
    """Says whether the threads can be made to sleep.

    With few threads on a large host, the idle threads that this takes could exceed a container's limit on threads.
    """
    if not (_TASKS.exists() and binding.pytorch_function("GOMP_parallel")):
        return False
    threads = torch.get_num_threads()
    return threads > 1 and len(os.sched_getaffinity(0)) <= _MOST_CORES_A_THREAD * threads


def _watch(ended: Event) -> None:
    shares = _queueing_shares(ended)
    for share in shares:
        if share > _CONTENDED:
            sleeper = Thread(target=_stop_spinning_until_clear, args=(shares,), daemon=True)
            sleeper.start()
            sleeper.join()


def _stop_spinning_until_clear(shares: Iterator[float]) -> None:
    """Makes OpenMP's threads sleep while they wait, until the contention is over.

    libgomp reads its wait policy only once, but it hardly spins while it has more threads than cores.
    So this starts that many idle threads, which last as long as the calling thread.
    """
    do_nothing = binding.pytorch_function("omp_get_thread_num")
    binding.pytorch_function("GOMP_parallel")(do_nothing, None, len(os.sched_getaffinity(0)) + 1, 0)
    clear_polls = 0
    for share in shares:
        clear_polls = clear_polls + 1 if share < _CLEAR else 0
        if clear_polls == _CLEAR_POLLS:
            return


def _queueing_shares(ended: Event) -> Iterator[float]:
    """Yields, at each poll, the largest share of the time since the last that any thread has waited for a core."""
    before, then = _queued_seconds(), time.monotonic()
    while not ended.wait(_POLL_SECONDS):
        queued, now = _queued_seconds(), time.monotonic()
        yield max((seconds - before.get(name, 0) for name, seconds in queued.items()), default=0) / (now - then)
        before, then = queued, now


def _queued_seconds() -> dict[str, float]:
    """Returns how long each of this process's threads has been ready to run with no core free."""
    queued = {}
    for task in _TASKS.iterdir():
        with suppress(OSError):  # it has just ended, or the system keeps no such count
            queued[task.name] = int((task / "schedstat").read_bytes().split()[1]) / 1e9
    return queued
