"""The failures that are reported as one message, without a traceback."""

import re


class UserError(Exception):
    """A mistake in the user's input. The message names the file, line or key, and the remedy."""


class RunError(Exception):
    """A foreseen failure that is not the user's mistake, such as a full disk."""


class Interrupted(KeyboardInterrupt):
    """Training stopped on a signal, after saving its state."""


def is_out_of_memory(error: BaseException) -> bool:
    """PyTorch reports it as a RuntimeError, in other words on each device."""
    is_from_torch = isinstance(error, RuntimeError) and re.search("allocate memory|out of memory|bad_alloc", str(error))
    return isinstance(error, MemoryError) or bool(is_from_torch)
