"""Writes a file or a folder whole or not at all.

The content goes to a temporary name that ends in `.partial`, and is renamed once it is complete.
"""

import errno
import json
import os
import re
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from nmt.errors import RunError, UserError

_UNIQUE_PARTIAL = re.compile(r"\.(.*)\.[0-9a-f]{12}\.partial", re.DOTALL)
_NAME_CHARACTERS_KEPT = 50  # A file name has at most 255 bytes, and a character takes up to 4.
_MOVING = ".nmt-moving.json"  # This lists the files that are being moved into a folder, so that a move can be undone.


def partial_path(path: Path) -> Path:
    """Returns a fixed temporary name for `path`. Only a writer that holds a lock may use it."""
    return path.with_name(f".{path.name}.partial")


def _unique_partial_path(path: Path) -> Path:
    """Returns a temporary name for `path` that no other writer has."""
    return path.with_name(f".{path.name[:_NAME_CHARACTERS_KEPT]}.{secrets.token_hex(6)}.partial")


def remove_partials(folder: Path, name: str | None = None) -> None:
    """Removes the temporary files that killed writers left in a folder, or only those for the file `name`.

    Call it only when no other writer can be at work there, since that one would lose its file.
    """
    for entry in folder.glob(".*.partial"):
        if (match := _UNIQUE_PARTIAL.fullmatch(entry.name)) and (
            name is None or match[1] == name[:_NAME_CHARACTERS_KEPT]
        ):
            _remove(entry)


def _remove(path: Path) -> None:
    with suppress(OSError):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


def is_stream(path: Path) -> bool:
    """Tells whether the path is a device, a pipe or a name such as /dev/stdout, which must not be replaced."""
    return bool(re.match(r"/dev/(std|fd/)|/proc/", str(path))) or (path.exists() and not path.is_file())


@contextmanager
def explaining_write_errors(path: Path) -> Iterator[None]:
    """Turns an OSError in the block into a message that names the path and the remedy."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.EPIPE, errno.EBADF):  # a closed standard stream, which the command line reports
            raise
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise RunError(
                f"cannot write {path}: the disk is full ({error.strerror}). "
                "What was saved before is whole; free some space and run the same command again."
            ) from error
        raise UserError(f"cannot write {path}: {error.strerror}. Choose another place.") from error


def move(path: Path, place: Path) -> None:
    """Renames `path` to `place`. It retries for a while, as Windows cannot replace a file that a program has open."""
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
        if is_stream(path):
            with path.open("ab") as file:
                yield file
            return
        final = path.resolve()
        partial = _unique_partial_path(final)
        final.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("xb") as file:
                if final.exists():  # The permissions come first, because the content may be private.
                    shutil.copymode(final, partial)
                yield file
                file.flush()
                os.fsync(file.fileno())
            move(partial, final)
        finally:
            partial.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes | str) -> None:
    """Replaces the file with the content, or leaves it as it was if that fails."""
    with replacing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


@contextmanager
def new_folder(path: Path, last: str = "") -> Iterator[Path]:
    """Yields a temporary folder whose content becomes `path` only when the block ends without an error.

    `path` must be absent or empty. An empty folder is kept, since it may be a mount point or a shell's working
    directory, and the files are moved into it one by one. `last` names the one to move last, which should be the file
    that marks the folder as complete.
    """
    with explaining_write_errors(path):
        final = path.resolve()
        _undo_unfinished_move(final)
        _refuse_occupied(path)
        staging = _unique_partial_path(final / "new" if final.exists() else final)
        try:
            staging.mkdir(parents=True)
            yield staging
            _refuse_occupied(path)
            if final.exists():
                _move_content(staging, final, last)
            else:
                move(staging, final)
        finally:
            _remove(staging)
        remove_partials(final, "new")
        remove_partials(final.parent, final.name)


def _refuse_occupied(path: Path) -> None:
    if path.exists() and not (path.is_dir() and all(_UNIQUE_PARTIAL.fullmatch(entry.name) for entry in path.iterdir())):
        raise UserError(f"{path} already exists and is not an empty folder. Name a new one.")


def _move_content(staging: Path, folder: Path, last: str) -> None:
    names = sorted((entry.name for entry in staging.iterdir()), key=lambda name: name == last)
    try:
        write_whole(folder / _MOVING, json.dumps(names))
        for name in names:
            move(staging / name, folder / name)
        (folder / _MOVING).unlink()
    finally:
        _undo_unfinished_move(folder)


def _undo_unfinished_move(folder: Path) -> None:
    """Undoes a move into the folder that did not end."""
    if (folder / _MOVING).exists():
        names = json.loads((folder / _MOVING).read_bytes())
        for entry in [entry for entry in folder.iterdir() if entry.name in names]:
            _remove(entry)
        (folder / _MOVING).unlink()
