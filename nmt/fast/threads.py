"""Runs two batches at a time on a CPU. A step's many small operations would leave all but one thread idle."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

from nmt.kernels import openmp

Batch = TypeVar("Batch")
Result = TypeVar("Result")
_FEW_BATCHES = 4
# `torch.set_num_threads` holds for the whole process. These, of the libraries under it, hold for one thread.
_OPENMP, _MKL = map(openmp.function, ("omp_set_num_threads", "MKL_Set_Num_Threads_Local"))


def two_at_a_time(run: Callable[[Batch], Result], batches: Sequence[Batch]) -> list[Result]:
    threads = torch.get_num_threads()
    if threads % 2 or len(batches) < _FEW_BATCHES or _OPENMP is None:
        return list(map(run, batches))
    pool = ThreadPoolExecutor(2, initializer=_limit_this_thread, initargs=(threads // 2,))
    try:
        return list(pool.map(run, batches))
    finally:
        pool.shutdown(cancel_futures=True)


def _limit_this_thread(threads: int) -> None:
    torch.get_num_threads()  # a thread's first call sets PyTorch's own count, which must not come afterwards
    for set_threads in filter(None, (_OPENMP, _MKL)):
        set_threads(threads)
