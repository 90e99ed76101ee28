"""The processes of one `torchrun` job. A lone process is a team of one, on the same code path."""

import logging
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist

from nmt.backends.pytorch.devices import is_one_of_several
from nmt.errors import RunError, UserError
from nmt.log import log

T = TypeVar("T")
# A process that dies closes its connections and is noticed at once. These bound a silent loss.
_STEP_TIMEOUT = timedelta(minutes=10)
_PREPARATION_TIMEOUT = timedelta(days=7)
_LOST_PEER = re.compile("(?i)connection (closed|reset)|broken pipe|remote process exited")


@dataclass(frozen=True)
class ProcessGroup:
    rank: int = 0
    size: int = 1
    messages: Any = None
    """A gloo group for small messages, which needs no GPU."""
    patient: Any = None
    """A gloo group that waits for as long as the leader's work takes."""

    @property
    def is_main(self) -> bool:
        """The leader alone writes files and logs."""
        return self.rank == 0

    def sum(self, values: Sequence[float]) -> list[float]:
        if self.size == 1:
            return list(values)
        total = torch.tensor(values, dtype=torch.float64)
        dist.all_reduce(total, group=self.messages)
        return total.tolist()

    def gather(self, value: T) -> list[T]:
        """Every process's value, by rank."""
        values = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value, group=self.messages)
        return values

    def on_main(self, work: Callable[[], T]) -> T:
        """Runs `work` on the leader while the others wait. All get its result, or its error."""
        if self.size == 1:
            return work()
        outcome: list[Any] = [None]
        if self.is_main:
            try:
                outcome = [work()]
            except (UserError, RunError) as error:
                outcome = [error]
        dist.broadcast_object_list(outcome, src=0, group=self.patient)
        if isinstance(outcome[0], UserError | RunError):
            raise outcome[0]
        return outcome[0]


def refuse_shared_gpu(device: str) -> None:
    if re.fullmatch(r"(?i)cuda:\d+", device) and int(os.environ.get("LOCAL_WORLD_SIZE", "1")) > 1:
        raise UserError(
            f"--device {device} would put all of this machine's processes on one GPU. "
            "Use --device cuda, and pick the cards with CUDA_VISIBLE_DEVICES."
        )
    if device.lower() == "mps" and is_one_of_several():
        raise UserError("--device mps takes one process only. Run it without torchrun.")


@contextmanager
def join_process_group(device: torch.device) -> Iterator[ProcessGroup]:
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
        patient = dist.new_group(backend="gloo", timeout=_PREPARATION_TIMEOUT)
        yield ProcessGroup(dist.get_rank(), dist.get_world_size(), messages, patient)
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
