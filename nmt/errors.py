"""The failures that are reported as one message, without a traceback."""


class UserError(Exception):
    """A mistake in the user's input. The message names the file, line or key, and the remedy."""


class RunError(Exception):
    """A foreseen failure that is not the user's mistake, such as a full disk."""


class Interrupted(KeyboardInterrupt):
    """Training stopped on a signal, after saving its state."""
