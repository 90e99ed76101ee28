"""Lends a busy server more cores, by running its searches in copies of its process.

A search is half Python, so threads would wait for each other. It depends only on the network and its arguments, and
so a copy never goes stale: the memory and the corrections stay in the server's own process.
"""

import os
import signal
import socket
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, Pipe
from queue import Empty, SimpleQueue
from typing import Any, NoReturn

from nmt.translator import Translator

Search = Callable[..., Any]


def process_count(translators: Sequence[Translator]) -> int:
    """Returns how many copies would help. Forking is safe only on Linux, and only without PyTorch's threads."""
    if sys.platform != "linux" or "torch" in sys.modules:
        return 0
    cores = min(translator.fewest_batches() for translator in translators)
    return cores if cores > 1 else 0


def share_searches(
    translators: Sequence[Translator], count: int, listener: socket.socket, is_busy: Callable[[], bool]
) -> None:
    """Forks the copies, and has the translators search there while the server is busy. Call it before threads start."""
    searches, idle = [translator.search_all for translator in translators], SimpleQueue[Connection]()
    inherited: list[socket.socket | Connection] = [listener]
    for _ in range(count):
        ours, theirs = Pipe()
        inherited.append(ours)
        if os.fork() == 0:
            _answer_searches(searches, theirs, inherited)
        theirs.close()
        idle.put(ours)

    def search(number: int, *arguments: Any) -> Any:
        found = _ask_a_copy(idle, (number, arguments)) if is_busy() else None
        return searches[number](*arguments) if found is None else found

    for number, translator in enumerate(translators):
        translator.search_all = partial(search, number)


def _ask_a_copy(idle: SimpleQueue[Connection], question: object) -> Any:
    """Returns a copy's answer, or None if none is idle or its search fails. One that has died is not asked again."""
    try:
        connection = idle.get_nowait()
        connection.send(question)
        answer = connection.recv()
    except (Empty, EOFError, OSError):
        return None
    idle.put(connection)
    return answer


def _answer_searches(
    searches: Sequence[Search], connection: Connection, inherited: Sequence[socket.socket | Connection]
) -> NoReturn:
    """Runs in a copy until the server's end of the pipe closes, which even a kill brings about."""
    try:
        for each in inherited:
            each.close()
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        os.environ["OMP_NUM_THREADS"] = "1"  # Each copy has one core.
        while True:
            (number, arguments), found = connection.recv(), None
            with suppress(Exception):  # The server then searches itself, and reports the error.
                found = searches[number](*arguments)
            connection.send(found)
    finally:
        os._exit(0)
