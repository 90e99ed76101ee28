"""Defines the server's limits, and who may use it."""

from collections.abc import Sequence
from dataclasses import dataclass

# Escaped in a form or in JSON, a character takes up to 12 bytes. The other bytes are for the other fields.
_BYTES_PER_CHARACTER, _OTHER_BYTES = 12, 8192
_FULL_TEXTS = 20  # Weblate sends so many texts at once.


@dataclass(frozen=True)
class Rules:
    """Holds the server's limits, and says who may use it."""

    max_characters: int
    """This is the limit for each text."""
    max_queue: int
    api_key: str | None = None
    origins: Sequence[str] = ()
    """The pages of these other sites may read the answers."""
    hosts: Sequence[str] | None = None
    """The server may be called by these names, or by any if this is None."""

    @property
    def max_total(self) -> int:
        """Returns the limit for the characters of all the texts in one request."""
        return self.max_characters * _FULL_TEXTS

    @property
    def max_bytes(self) -> int:
        """Returns the size of the largest body that a request within the limits can have."""
        return self.max_total * _BYTES_PER_CHARACTER + _OTHER_BYTES

    @property
    def max_head_bytes(self) -> int:
        """Returns the size of the largest head, whose query string may hold a text and its prefix."""
        return 2 * self.max_characters * _BYTES_PER_CHARACTER + _OTHER_BYTES
