"""Records and replays CUDA graphs. Starting a small kernel takes longer than running it. A graph starts thousands."""

import gc
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor

from nmt.errors import RunError, is_out_of_memory
from nmt.log import log

_MOST_GRAPHS = 300  # each takes memory for its list of kernels


class _Recording(NamedTuple):
    graph: "torch.cuda.CUDAGraph"
    inputs: list[Tensor]


class Graphs:
    """Runs functions of tensors. When one meets the same shapes again it is recorded, and from then on replayed.

    A replay runs the kernels and none of the Python. So a function may depend on nothing but its inputs, other tensors
    that stay in their place, and the random seed. It leaves its results in such tensors, and never waits for the GPU.
    """

    def __init__(self, device: torch.device) -> None:
        self.device, self.seen, self.recordings = device, set[Hashable](), dict[Hashable, _Recording]()
        # No graph leaves anything in its working memory, so all share one pool.
        self.pool, self.stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream(device)
        self.is_full = False
        torch.cuda.reset_peak_memory_stats(device)

    def run(self, function: Callable[..., None], *inputs: Tensor) -> None:
        """Calls the function with the inputs on the GPU, or replays its recording for these shapes."""
        key = function.__qualname__, *(tensor.shape for tensor in inputs)
        if key in self.seen and key not in self.recordings and self._may_record():
            self.recordings[key] = self._record(function, inputs)
        self.seen.add(key)  # the first call also lets libraries and optimizers set themselves up
        if recording := self.recordings.get(key):
            for buffer, tensor in zip(recording.inputs, inputs, strict=True):
                buffer.copy_(tensor, non_blocking=True)
            recording.graph.replay()
        else:
            function(*(tensor.to(self.device, non_blocking=True) for tensor in inputs))

    def _may_record(self) -> bool:
        if self.is_full or len(self.recordings) >= _MOST_GRAPHS:
            return False
        if not self._has_room():
            torch.cuda.empty_cache()
            if not self._has_room():
                log.info("The GPU has too little free memory for more CUDA graphs. Training goes on without them.")
                self.is_full = True
        return not self.is_full

    def _has_room(self) -> bool:
        """Says whether there is memory for the graphs' pool, which nothing else can use, and for an unrecorded call."""
        free, _ = torch.cuda.mem_get_info(self.device)
        return free > 2 * torch.cuda.max_memory_allocated(self.device)

    def _record(self, function: Callable[..., None], inputs: Sequence[Tensor]) -> _Recording:
        graph, buffers = torch.cuda.CUDAGraph(), [torch.empty_like(tensor, device=self.device) for tensor in inputs]
        try:
            with self._capturing(graph):
                function(*buffers)
        except RuntimeError as error:
            cause = error.__context__ or error  # ending a failed recording raises an error of its own
            if is_out_of_memory(error) or is_out_of_memory(cause):
                raise MemoryError from error
            reason = str(cause).partition("\n")[0]
            raise RunError(f"a CUDA graph could not be recorded ({reason}). Resume with NMT_CUDA_GRAPHS=0.") from error
        return _Recording(graph, buffers)

    @contextmanager
    def _capturing(self, graph: "torch.cuda.CUDAGraph") -> Iterator[None]:
        """Records into the graph. `torch.cuda.graph` would also empty the memory caches each time."""
        self.stream.wait_stream(torch.cuda.current_stream())
        with _without_garbage_collection(), torch.cuda.stream(self.stream):
            graph.capture_begin(self.pool, capture_error_mode="thread_local")  # another thread pins the next batch
            try:
                yield
            finally:
                graph.capture_end()
        torch.cuda.current_stream().wait_stream(self.stream)


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Pauses the garbage collector, since freeing an earlier run's graph would spoil the one being recorded."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
