"""Turns Ctrl-C and SIGTERM into a request, so that the step can finish and be saved."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

from nmt.errors import Interrupted


@contextmanager
def saying_how_to_resume() -> Iterator[None]:
    """For an interruption outside the steps."""
    try:
        yield
    except Interrupted:
        raise
    except KeyboardInterrupt:
        raise Interrupted(
            "Interrupted. What was saved is whole. Run the same command, without --restart, to resume from there."
        ) from None


@contextmanager
def stop_requests(in_process_group: bool) -> Iterator[Callable[[], bool]]:
    """Yields a function that says whether to stop."""
    received: list[int] = []
    launcher = os.getppid()

    def note(number: int, frame: FrameType | None) -> None:
        # A second Ctrl-C does not wait. In a team, torchrun itself repeats the first one.
        if number == signal.SIGINT and number in received and not in_process_group:
            raise KeyboardInterrupt
        received.append(number)

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, note) for number in numbers}
    try:
        # A killed torchrun leaves its workers running, with nobody to stop them.
        yield lambda: bool(received) or (in_process_group and os.getppid() != launcher)
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
