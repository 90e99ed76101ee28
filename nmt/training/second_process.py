"""Runs a pure function in a second process, so that preparing a corpus, which is mostly Python, uses a second core."""

import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

Result = TypeVar("Result")
# Unlike a pool's worker, this does not import the user's main module, and ends by itself if its parent is killed.
_PROGRAM = """
import os, pickle, sys, threading, time
def end_with(parent):
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
threading.Thread(target=end_with, args=[os.getppid()], daemon=True).start()
sys.path[:] = pickle.load(sys.stdin.buffer)
pickle.dump(pickle.load(sys.stdin.buffer)(), sys.stdout.buffer)
"""


@contextmanager
def started(function: Callable[..., Result], *arguments: Any) -> Iterator[Callable[[], Result]]:
    """Starts the call, and yields a function that waits for its result. Leaving the block ends the process.

    If the process fails, the call is made here, so that any error is raised as usual.
    """
    call, pipe = partial(function, *arguments), subprocess.PIPE
    command = [sys.executable, "-P", "-c", _PROGRAM]
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe) as process, ThreadPoolExecutor(1) as thread:

        def result() -> Result:
            printed, _ = answer.result()
            return call() if process.returncode else pickle.loads(printed)

        try:
            answer = thread.submit(process.communicate, pickle.dumps(sys.path) + pickle.dumps(call))
            yield result
        finally:
            process.kill()
