"""Speeds up a search on a CPU: it picks the best tokens in one pass, and decodes batches side by side."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import Any, TypeVar

import torch
from torch import Tensor

from nmt.fast.best_tokens import best_tokens
from nmt.kernels import binding, layers, network
from nmt.symbols import END

Batch = TypeVar("Batch")
Result = TypeVar("Result")
_GROUP = 32
_MOST_INSERTED = 100  # The kernels keep their best tokens sorted, which is slow for more than this.
_FEW_BATCHES = 4
# `torch.set_num_threads` holds for the whole process. These functions of the libraries under it hold for one thread.
_OPENMP, _MKL = map(binding.pytorch_function, ("omp_set_num_threads", "MKL_Set_Num_Threads_Local"))


def kernel_best_tokens(logits: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Computes `best_tokens` in one pass over the logits."""
    if count > _MOST_INSERTED:
        return grouped_best_tokens(logits, count)
    return layers.best_tokens(logits.contiguous(), min(count, logits.size(1) - END - 1), END)


def int8_best_tokens(model: Any, features: Tensor, count: int) -> tuple[Tensor, Tensor] | None:
    """Computes `best_tokens` from features [N, D] without storing the logits, or returns None for too many tokens."""
    if count > _MOST_INSERTED:
        return None
    layer = model.plan.matmul.prepare(model.output_weight, model.output_bias)
    return layer.best_tokens(features, min(count, layer.outputs - END - 1), END)


def grouped_best_tokens(logits: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Computes `best_tokens` with PyTorch alone. On a CPU, a maximum costs far less than a top-k."""
    return best_tokens(logits, count, _top_by_groups)


def _top_by_groups(scores: Tensor, k: int) -> Tensor:
    """Returns the indices of the k best scores, which must lie in the k groups with the best maxima."""
    groups = scores.size(1) // _GROUP
    if groups < 4 * k:
        return scores.topk(k).indices
    grouped = scores[:, : groups * _GROUP].unflatten(1, (_GROUP, groups))
    best_groups = grouped.amax(1).topk(k, sorted=False).indices
    members = (best_groups[:, :, None] + torch.arange(_GROUP) * groups).flatten(1)
    ungrouped = torch.arange(groups * _GROUP, scores.size(1)).expand(len(scores), -1)
    candidates = torch.cat([members, ungrouped], dim=1)
    return candidates.gather(1, scores.gather(1, candidates).topk(k).indices)


def two_at_a_time(run: Callable[[Batch], Result], batches: Sequence[Batch]) -> list[Result]:
    """Runs two batches at once, each on half the threads. A step's small operations would keep only one busy."""
    threads = torch.get_num_threads()
    if threads % 2 or len(batches) < _FEW_BATCHES or _OPENMP is None:
        return list(map(run, batches))
    return _side_by_side(run, batches, workers=2, threads=threads // 2)


def one_for_each_thread(run: Callable[[Batch], Result], batches: Sequence[Batch]) -> list[Result]:
    """Gives each thread batches of its own. A spare worker uses the core of one that waits for Python's lock."""
    threads = torch.get_num_threads()
    if threads == 1 or len(batches) == 1 or _OPENMP is None:
        return list(map(run, batches))
    return _side_by_side(run, batches, workers=threads + 1, threads=1)


def _side_by_side(run: Callable[[Batch], Result], batches: Sequence[Batch], workers: int, threads: int) -> list[Result]:
    cancelled = Event()
    pool = ThreadPoolExecutor(workers, initializer=_start_worker, initargs=(threads, cancelled))
    try:
        return list(pool.map(run, batches))
    finally:
        cancelled.set()  # After Ctrl-C or an error, the batches under way are of no use.
        pool.shutdown(cancel_futures=True)


def _start_worker(threads: int, cancelled: Event) -> None:
    network.cancelled.set(cancelled)
    torch.get_num_threads()  # A thread's first call applies PyTorch's own count, which would undo ours later.
    for set_threads in filter(None, (_OPENMP, _MKL)):
        set_threads(threads)
