"""Writes a file or a folder whole or not at all."""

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

_OWN_PARTIAL = re.compile(r"\.(.*)\.[0-9a-f]{12}\.partial", re.DOTALL)
_NAME_KEPT = 50  # characters of up to 4 bytes each, in a name of at most 255 bytes
_MOVING = ".nmt-moving.json"


def partial_path(path: Path) -> Path:
    """Names the one temporary place of `path`, for a writer that holds a lock."""
    return path.with_name(f".{path.name}.partial")


def _own_partial(path: Path) -> Path:
    return path.with_name(f".{path.name[:_NAME_KEPT]}.{secrets.token_hex(6)}.partial")


def remove_partials(folder: Path, name: str | None = None) -> None:
    """Removes what killed writers left in a folder, or only that for `name`. A live writer would lose its work."""
    for entry in folder.glob(".*.partial"):
        if (found := _OWN_PARTIAL.fullmatch(entry.name)) and (name is None or found[1] == name[:_NAME_KEPT]):
            _remove(entry)


def _remove(path: Path) -> None:
    with suppress(OSError):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


def is_stream(path: Path) -> bool:
    """Tells a device, a pipe or a name such as /dev/stdout, which is added to and never replaced."""
    return bool(re.match(r"/dev/(std|fd/)|/proc/", str(path))) or (path.exists() and not path.is_file())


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
        if is_stream(path):
            with path.open("ab") as file:
                yield file
            return
        final = path.resolve()
        partial = _own_partial(final)
        final.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("xb") as file:
                if final.exists():  # before any content, which may be private
                    shutil.copymode(final, partial)
                yield file
                file.flush()
                os.fsync(file.fileno())
            move(partial, final)
        finally:
            partial.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes | str) -> None:
    with replacing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


@contextmanager
def new_folder(path: Path, last: str = "") -> Iterator[Path]:
    """Yields a private folder whose content becomes `path`, which is absent or empty, only when the block ends well.

    A folder that exists is kept, since it may be a mount point or a shell's working directory. Its files arrive one by
    one, with `last` at the end, so name the one without which nothing opens the folder.
    """
    with explaining_write_errors(path):
        final = path.resolve()
        _take_back(final)
        _refuse_occupied(path)
        staging = _own_partial(final / "new" if final.exists() else final)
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
    if path.exists() and not (path.is_dir() and all(_OWN_PARTIAL.fullmatch(each.name) for each in path.iterdir())):
        raise UserError(f"{path} already exists and is not an empty folder. Name a new one.")


def _move_content(staging: Path, folder: Path, last: str) -> None:
    names = sorted((entry.name for entry in staging.iterdir()), key=lambda name: name == last)
    try:
        write_whole(folder / _MOVING, json.dumps(names))
        for name in names:
            move(staging / name, folder / name)
        (folder / _MOVING).unlink()
    finally:
        _take_back(folder)


def _take_back(folder: Path) -> None:
    """Undoes a move into the folder that did not end."""
    if (folder / _MOVING).exists():
        names = json.loads((folder / _MOVING).read_bytes())
        for entry in [entry for entry in folder.iterdir() if entry.name in names]:
            _remove(entry)
        (folder / _MOVING).unlink()
