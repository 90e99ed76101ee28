"""Keeps Python's collector of cycles from slowing a translation down."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_OBJECTS_BETWEEN_COLLECTIONS = 50_000


@contextmanager
def rare_collections() -> Iterator[None]:
    """Has the collector run more rarely for a while. Several threads may do so at once.

    A line's stages hold some dozens of objects while the network works. By Python's default those count as long-lived,
    and set off walks through all of PyTorch's objects that take as long as the stages do, and free nothing.
    """
    usual = gc.get_threshold()[0]
    if not 0 < usual < _OBJECTS_BETWEEN_COLLECTIONS:
        yield
        return
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(usual)
