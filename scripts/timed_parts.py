"""Runs the parts of a check one after another, each within a time limit, and goes on past a failure."""

import os
import shlex
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from measuring import Finished

LAST_LINES, WIDTH = 12, 200
SECONDS_TO_STOP = 4  # an interrupted pytest needs a moment to name its failures


class Failed(Exception):
    """Says why a part failed, with the output of the command that was at fault."""

    def __init__(self, reason: str, log: str = "") -> None:
        super().__init__(reason)
        self.log = log


class Part(NamedTuple):
    """Holds a part's name, its share of the time, and a function that runs it and returns its result in words."""

    name: str
    seconds: float
    run: Callable[[], str]


class Runner:
    """Runs parts and their commands, and keeps all output in one file."""

    def __init__(self, log: Path) -> None:
        log.parent.mkdir(parents=True, exist_ok=True)
        log.write_bytes(b"")
        self.log, self.deadline, self.failures = log, 0.0, 0

    def report(self, parts: Sequence[Part]) -> Iterator[str]:
        """Runs each part, and yields its lines of the report. Time that a part leaves over goes to the next."""
        self.deadline = time.monotonic()
        for part in parts:
            started = time.monotonic()
            self.deadline += part.seconds
            try:
                status, result, log = "ok", part.run(), ""
            except Failed as failure:
                status, result, log = "FAILED", str(failure), failure.log
            except Exception as error:
                status, result, log = "FAILED", f"{type(error).__name__}: {error}", ""
            self.failures += status != "ok"
            yield f"{status:6} {time.monotonic() - started:3.0f} s  {part.name}: {result}"
            lines = [line for line in log.splitlines() if line.strip()]
            yield from (f"    | {line[:WIDTH]}" for line in lines[-LAST_LINES:])

    def run(self, command: list, kill_when: Callable[[], bool] | None = None, **options) -> Finished:
        """Runs a command until it ends, the part's time is up, or `kill_when` holds. It measures no memory."""
        command, started = list(map(str, command)), time.monotonic()
        if started >= self.deadline:
            raise Failed("out of time")
        with self.log.open("a+b", buffering=0) as file:
            file.write(f"\n$ {shlex.join(command)}\n".encode())
            start = file.tell()
            streams = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
            process = subprocess.Popen(command, start_new_session=True, **streams, **options)
            try:
                fault = self._wait(process, kill_when)
            finally:
                with suppress(ProcessLookupError):  # its workers too, which would go on holding the card's memory
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
            file.seek(start)
            log = file.read().decode(errors="replace")
        if fault:
            raise Failed(fault, log)
        return Finished(time.monotonic() - started, 0.0, log)

    def _wait(self, process: subprocess.Popen, kill_when: Callable[[], bool] | None) -> str | None:
        """Waits for a process, and returns what went wrong, if anything did."""
        while process.poll() is None:
            if kill_when and kill_when():
                return None
            if time.monotonic() >= self.deadline:
                os.killpg(process.pid, signal.SIGINT)
                with suppress(subprocess.TimeoutExpired):
                    process.wait(SECONDS_TO_STOP)
                return "out of time"
            time.sleep(0.01)
        if process.returncode:
            return f"exit status {process.returncode}"
        return "it ended before it could be killed" if kill_when else None
