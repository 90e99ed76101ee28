"""Turns Ctrl-C and SIGTERM into a request, so that the step can finish and be saved."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from nmt.errors import Interrupted


@contextmanager
def saying_how_to_resume() -> Iterator[None]:
    """Gives an interruption outside the training steps a message that says how to resume."""
    try:
        yield
    except Interrupted:
        raise
    except KeyboardInterrupt:
        raise Interrupted(
            "Interrupted. What was saved is whole. Run the same command, without --restart, to resume from there."
        ) from None


class StopSignals:
    """Notes Ctrl-C and SIGTERM while it is open as a context manager, in the place of ending the process."""

    def __init__(self, in_process_group: bool) -> None:
        self._in_process_group, self._launcher, self._received = in_process_group, os.getppid(), set[int]()

    def __enter__(self) -> Self:
        can_handle = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM) if can_handle else ()
        self._previous_handlers = {number: signal.signal(number, self._note) for number in numbers}
        return self

    def __exit__(self, *exception: object) -> None:
        for number, handler in self._previous_handlers.items():
            signal.signal(number, handler)

    def is_requested(self) -> bool:
        """Returns whether a signal came, or torchrun was killed and has left this process with nobody to stop it."""
        return bool(self._received) or (self._in_process_group and os.getppid() != self._launcher)

    def _note(self, number: int, frame: object) -> None:
        # A second Ctrl-C does not wait. In a process group it must, because torchrun repeats the first one.
        if number == signal.SIGINT and number in self._received and not self._in_process_group:
            raise KeyboardInterrupt
        self._received.add(number)
