"""Messages and progress bars, both on standard error."""

import logging
import sys
from typing import Any

from tqdm import tqdm

log = logging.getLogger("nmt")


class _AboveBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        tqdm.write(prefix + record.getMessage(), file=sys.stderr)


def show_log() -> None:
    """Prints the log, unless the program has set up logging in its own way."""
    if not log.hasHandlers():
        log.addHandler(_AboveBars())
        log.setLevel(logging.INFO)


def progress_bar(description: str, **options: Any) -> "tqdm[Any]":
    shown = sys.stderr.isatty() and log.isEnabledFor(logging.INFO)
    return tqdm(desc=description, disable=not shown, leave=False, dynamic_ncols=True, **options)
