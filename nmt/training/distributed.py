"""Lets the processes of a `torchrun` job talk. A lone process is a group of one, on the same code path."""

import logging
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, ParamSpec, TypeVar

import torch
import torch.distributed as dist

from nmt.backends.pytorch.devices import is_one_of_several
from nmt.errors import RunError, UserError
from nmt.log import log

P = ParamSpec("P")
T = TypeVar("T")
# A process that dies closes its connections and is noticed at once. The timeouts are for one that falls silent.
_STEP_TIMEOUT = timedelta(minutes=10)
_PREPARATION_TIMEOUT = timedelta(days=7)
_LOST_PEER = re.compile("(?i)connection (closed|reset)|broken pipe|remote process exited")


@dataclass(frozen=True)
class ProcessGroup:
    """Holds this process's place among those that train together, and exchanges small values with them."""

    rank: int = 0
    size: int = 1
    messages: Any = None
    """This gloo group carries small messages, and needs no GPU."""
    long_waits: Any = None
    """This gloo group waits for as long as the main process may take to prepare a corpus."""

    @property
    def is_main(self) -> bool:
        """Returns whether this is the main process, which alone writes files and logs."""
        return self.rank == 0

    def sum(self, values: Sequence[float]) -> list[float]:
        """Adds up each of the values over all processes."""
        if self.size == 1:
            return list(values)
        total = torch.tensor(values, dtype=torch.float64)
        dist.all_reduce(total, group=self.messages)
        return total.tolist()

    def gather(self, value: T) -> list[T]:
        """Returns every process's value, by rank."""
        values = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value, group=self.messages)
        return values

    def on_main(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Calls the function in the main process while the others wait. All get its result, or its error."""
        if self.size == 1:
            return function(*args, **kwargs)
        outcome: Any = None
        if self.is_main:
            try:
                outcome = function(*args, **kwargs)
            except (UserError, RunError) as error:
                outcome = error
        outcome = self.from_main(outcome)
        if isinstance(outcome, UserError | RunError):
            raise outcome
        return outcome

    def from_main(self, value: T) -> T:
        """Returns the main process's value in every process."""
        values = [value]
        if self.size > 1:
            dist.broadcast_object_list(values, src=0, group=self.long_waits)
        return values[0]


def refuse_shared_gpu(device: str) -> None:
    """Refuses a --device that would put several of this machine's processes on one GPU."""
    if re.fullmatch(r"(?i)cuda:\d+", device) and int(os.environ.get("LOCAL_WORLD_SIZE", "1")) > 1:
        raise UserError(
            f"--device {device} would put all of this machine's processes on one GPU. "
            "Use --device cuda, and pick the cards with CUDA_VISIBLE_DEVICES."
        )
    if device.lower() == "mps" and is_one_of_several():
        raise UserError("--device mps takes one process only. Run it without torchrun.")


@contextmanager
def join_process_group(device: torch.device) -> Iterator[ProcessGroup]:
    """Joins the job's other processes for the length of the block, and explains a lost connection."""
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if not is_one_of_several():
        yield ProcessGroup()
        return
    try:
        dist.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=_STEP_TIMEOUT)
        if dist.get_rank() > 0:
            log.setLevel(logging.ERROR)
        messages = dist.new_group(backend="gloo", timeout=_STEP_TIMEOUT)
        long_waits = dist.new_group(backend="gloo", timeout=_PREPARATION_TIMEOUT)
        yield ProcessGroup(dist.get_rank(), dist.get_world_size(), messages, long_waits)
    except BaseException as error:
        if device.type != "cuda" and dist.is_initialized():  # NCCL would wait for the others, and hide the error
            dist.destroy_process_group()
        if isinstance(error, dist.DistError) or (isinstance(error, RuntimeError) and "gloo" in str(error)):
            raise RunError(_explained(error)) from error
        raise
    dist.destroy_process_group()


def _explained(error: BaseException) -> str:
    cause = " ".join(str(error).partition("Exception raised from")[0].split())
    what = "another process of this job has stopped" if _LOST_PEER.search(cause) else "the processes cannot communicate"
    return f"{what}. The same command resumes from the last checkpoint. PyTorch says: {cause}"
