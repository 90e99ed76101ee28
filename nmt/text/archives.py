"""Opens a file's bytes, whether it is plain, compressed, or a member of a zip or a tar."""

import bz2
import gzip
import lzma
import re
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from io import BufferedReader
from pathlib import Path
from typing import IO, Any, NamedTuple

from nmt.errors import UserError, some

CHUNK_BYTES = 1 << 16
# Real text shrinks 3 to 20 times. Small files are exempt, because a repetitive one does no harm.
MAX_EXPANSION = 500
ALWAYS_ALLOWED_BYTES = 32 << 20

_DECOMPRESSORS: dict[bytes, Callable[[BufferedReader], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
ZIP, TAR = rb"PK(\x03\x04|\x05\x06)", rb"(?s).{257}ustar[\x00 ]"
PACKAGING = re.compile(
    r"(^|/)(__MACOSX/|\.[^./]|_about\.txt$|(readme|licen[cs]e|copying)([.-][\w.-]+)?$"
    r"|(linguas|potfiles(\.\w+)?|make(file|vars)[\w.]*)$|thumbs\.db$|~\$)|/$",
    re.IGNORECASE,
)
"""Matches the names of files that only come with the data, such as a README, in an archive or a folder."""


class _Archive(NamedTuple):
    members: dict[str, Any]
    open: Callable[[Any], Any]
    """Opens a member, given its value in `members`."""


@contextmanager
def open_raw(path: Path) -> Iterator[BufferedReader]:
    """Opens a file as bytes, and explains the failure if that cannot be done."""
    if path.is_dir():
        raise UserError(f"{path} is a folder. Name a file inside it.")
    try:
        file = path.open("rb")
    except FileNotFoundError:
        raise UserError(f"{path} does not exist. Relative paths start at {Path.cwd()}.") from None
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}.") from error
    with file:
        yield file


def check_expansion(name: object, unpacked: int, packed: int) -> None:
    """Refuses a decompression bomb, given the sizes in bytes after and before unpacking."""
    if unpacked > max(ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * packed):
        raise UserError(
            f"{name} unpacks to over {MAX_EXPANSION} times its size, which real text does not. "
            "If you trust it, unpack it yourself, or save it as plain text."
        )


def is_packed(path: Path) -> bool:
    """Says whether a file starts as an archive or a compressed file does."""
    if not path.is_file():
        return False
    with open_raw(path) as raw:
        return any(re.match(signature, raw.peek(512)) for signature in (ZIP, TAR, *_DECOMPRESSORS))


def members(path: Path) -> list[str]:
    """Returns the names of the data files in a zip or a tar, and none for any other kind of file."""
    if not (archive := _archive(path)) or is_office_file(path):
        return []
    if names := [name for name in archive.members if not PACKAGING.search(name)]:
        return names
    raise UserError(f"{path} is an empty archive: it holds no data file.")


def all_members(path: Path) -> list[str]:
    """Returns the names of all files in a zip or a tar, and none for any other kind of file."""
    return list(archive.members) if (archive := _archive(path)) else []


def is_office_file(path: Path) -> bool:
    """Says whether a file is an office document such as xlsx or odt, which are zips too."""
    archive = _archive(path)
    return bool(archive and archive.members.keys() & {"[Content_Types].xml", "mimetype"})


def unpacked_chunks(path: Path, member: str | None) -> Iterator[bytes]:
    """Yields the unpacked bytes of a file or of an archive's member. An only member needs no name."""
    with open_raw(path) as raw, _explaining_damage(path):
        archive = _archive(path)
        if not archive and member:
            raise UserError(f"{path} is not a zip or a tar, so it has no `member`. Remove that key.")
        if not archive:
            yield from _decompressed(raw, path)
            return
        if member not in archive.members and (member or len(members(path)) != 1):
            remedy = "Unpack the one you want, or in a config pick it with {path: ..., member: NAME}."
            raise UserError(f"{path} holds {some(members(path))}. {remedy}")
        with archive.open(archive.members[member or members(path)[0]]) as stream:
            size = path.stat().st_size
            yield from _counted(stream.read, path, lambda: size)


def _decompressed(raw: BufferedReader, path: Path) -> Iterator[bytes]:
    with ExitStack() as stack:
        read = raw.read1
        for signature, decompress in _DECOMPRESSORS.items():
            if re.match(signature, raw.peek(16)):
                read = stack.enter_context(decompress(raw)).read
                break
        # A pipe cannot tell how many packed bytes were read.
        yield from _counted(read, path, raw.tell) if raw.seekable() else iter(lambda: read(CHUNK_BYTES), b"")


def _counted(read: Callable[[int], bytes], path: Path, packed: Callable[[], int]) -> Iterator[bytes]:
    unpacked = 0
    while chunk := read(CHUNK_BYTES):
        unpacked += len(chunk)
        check_expansion(path, unpacked, packed())
        yield chunk


def _archive(path: Path) -> _Archive | None:
    if not is_packed(path):
        return None
    status = path.stat()
    with _explaining_damage(path):
        return _opened(path, (status.st_ino, status.st_size, status.st_mtime_ns))


@lru_cache(maxsize=4)  # so that an archive of many members is unpacked once, and not once for each
def _opened(path: Path, version: object) -> _Archive | None:
    """Opens a zip or a tar. `version` is only there so that the cache misses once the file has changed."""
    with open_raw(path) as raw:
        if re.match(ZIP, raw.peek(4)):
            zipped = zipfile.ZipFile(path)
            check_expansion(path, sum(info.file_size for info in zipped.infolist()), path.stat().st_size)
            return _Archive({info.filename: info for info in zipped.infolist()}, zipped.open)
        chunks = _decompressed(raw, path)
        if not re.match(TAR, first := next(chunks, b"")):
            return None
        plain: IO[bytes] = tempfile.TemporaryFile()  # noqa: SIM115 (the cache keeps it)
        plain.write(first)
        plain.writelines(chunks)
    plain.seek(0)
    tar = tarfile.TarFile(fileobj=plain)
    files = {info.name.removeprefix("./"): info for info in tar if info.isreg()}  # nothing is ever extracted
    check_expansion(path, sum(info.size for info in files.values()), path.stat().st_size)
    return _Archive(files, tar.extractfile)


@contextmanager
def _explaining_damage(path: Path) -> Iterator[None]:
    """Turns the errors of the unpacking libraries into one that names the file."""
    damage = (EOFError, zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, lzma.LZMAError, zlib.error, ValueError)
    try:
        yield
    except damage as error:
        raise UserError(f"{path} is a cut-off or damaged archive ({error}). Fetch it again.") from error
    except (OSError, RuntimeError) as error:  # zipfile reports passwords and rare methods as RuntimeError
        raise UserError(f"cannot read {path}, which may be damaged: {error}.") from error
