"""Writes messages and progress bars to standard error."""

import logging
import os
import re
import sys
from contextlib import suppress
from typing import IO, Any

from tqdm import tqdm

log = logging.getLogger("nmt")
_CONTROL_CHARACTER = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Escapes each control character, so that text from a user's file cannot steer the terminal."""
    return _CONTROL_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], text)


def say(message: str) -> None:
    """Prints a message above any progress bar. If standard error is closed, the work goes on without messages."""
    try:
        tqdm.write(printable(message), file=sys.stderr)
    except OSError:
        discard(sys.stderr)


def discard(stream: IO[str]) -> None:
    """Sends whatever is written to the stream from now on to the null device."""
    with suppress(OSError), open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), stream.fileno())


def _make_printable(record: logging.LogRecord) -> bool:
    record.msg, record.args = printable(record.getMessage()), ()
    return True


log.addFilter(_make_printable)


class _AboveBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())


def show_log() -> None:
    """Prints the log, unless the program has set up logging in its own way."""
    if not log.hasHandlers():
        log.addHandler(_AboveBars())
        log.setLevel(logging.INFO)


def progress_bar(description: str, **options: Any) -> "tqdm[Any]":
    """Returns a tqdm bar, which shows only on a terminal and while the log is on."""
    shown = bool(sys.stderr) and sys.stderr.isatty() and log.isEnabledFor(logging.INFO)
    return tqdm(desc=description, disable=not shown, leave=False, dynamic_ncols=True, **options)
