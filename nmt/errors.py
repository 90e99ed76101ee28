"""Defines the failures that are reported as one message, without a traceback."""

import re
from collections.abc import Sequence

_MAX_LISTED = 8


class UserError(Exception):
    """Reports a mistake in the user's input. The message names the file, line or key, and the remedy."""


class RunError(Exception):
    """Reports a foreseen failure that is not the user's mistake, such as a full disk."""


class Interrupted(KeyboardInterrupt):
    """Reports that training stopped on a signal. The message says how to resume."""


def some(names: Sequence[str]) -> str:
    """Lists the first few names for a message, and counts the rest."""
    more = f" and {len(names) - _MAX_LISTED:,} more" if len(names) > _MAX_LISTED else ""
    return ", ".join(f"{name:.80}" for name in names[:_MAX_LISTED]) + more


def is_out_of_memory(error: BaseException) -> bool:
    """Tells whether memory ran out. PyTorch raises a RuntimeError for that, worded differently on each device."""
    is_from_torch = isinstance(error, RuntimeError) and re.search("allocate memory|out of memory|bad_alloc", str(error))
    return isinstance(error, MemoryError) or bool(is_from_torch)
