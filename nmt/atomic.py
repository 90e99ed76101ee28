"""Writes a file whole or not at all."""

import errno
import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from nmt.errors import RunError, UserError


def partial_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.partial")


@contextmanager
def explaining_write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.EPIPE, errno.EBADF):  # of a standard stream
            raise
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise RunError(
                f"cannot write {path}: the disk is full ({error.strerror}). "
                "What was saved before is whole; free some space and run the same command again."
            ) from error
        raise UserError(f"cannot write {path}: {error.strerror}. Choose another place.") from error


def move(path: Path, place: Path) -> None:
    """On Windows a file cannot be replaced while a reader or a virus scanner has it open, so this waits a little."""
    for pause in (0.05, 0.1, 0.2, 0.4, 0.8, 1.6):
        with suppress(PermissionError):
            path.replace(place)
            return
        time.sleep(pause)
    path.replace(place)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yields a file that takes the place of `path` only when the block ends without an error."""
    with explaining_write_errors(path):
        # A device or a pipe must not be replaced, nor the file that /dev/stdout happens to lead to.
        if re.match(r"/dev/(std|fd/)|/proc/", str(path)) or (path.exists() and not path.is_file()):
            with path.open("ab") as file:
                yield file
            return
        final = path.resolve()
        partial = partial_path(final)
        final.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if final.exists():
                shutil.copymode(final, partial)
            move(partial, final)
        finally:
            partial.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes | str) -> None:
    with replacing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)
