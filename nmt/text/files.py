"""Opens a file as bytes, whether it is plain, compressed or inside a zip."""

import bz2
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from io import BufferedReader
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any

from nmt.errors import UserError

CHUNK_BYTES = 1 << 16
# Real text shrinks 3 to 20 times. Small files are exempt, because a repetitive one does no harm.
MAX_EXPANSION = 500
ALWAYS_ALLOWED_BYTES = 32 << 20

_DECOMPRESSORS: dict[bytes, Callable[[BufferedReader], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
_ZIP = rb"PK(\x03\x04|\x05\x06)"
_SAVE_AS = "Save it as CSV (UTF-8), TSV or plain text."
_UNREAD_FORMATS = {
    rb"\xd0\xcf\x11\xe0": f"an Excel or Word file, which is not read. {_SAVE_AS}",
    rb"\x1f\x8b|PK\x03\x04|\xfd7zXZ": "an archive inside an archive. Unpack the outer one.",
    rb"%PDF-": f"a PDF, a binary format that is not read. {_SAVE_AS}",
    rb"PAR1\x15": "a Parquet file, which is not read. Save it as JSON Lines or CSV.",
    rb"7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd|.{257}ustar[\x00 ]": (
        "a kind of archive that is not read. Unpack it, or use .gz, .bz2, .xz or .zip."
    ),
}
_PACKAGING = re.compile(r"(^|/)(__MACOSX/|\.|_about\.txt$|(readme|licen[cs]e)(\.\w+)?$|thumbs\.db$)|/$", re.IGNORECASE)


@dataclass(frozen=True)
class TextFile:
    """Where some text is, and how it is encoded."""

    path: Path
    encoding: str | None = None
    member: str | None = None

    def __str__(self) -> str:
        return f"{self.path} ({self.member})" if self.member else str(self.path)

    @property
    def suffix(self) -> str:
        """The suffix under any packing: `.csv` for `pairs.csv.gz`."""
        name = (self.member or self.path.name).lower()
        return PurePosixPath(re.sub(r"\.(gz|bz2|xz|zip)$", "", name)).suffix


@contextmanager
def open_raw(path: Path) -> Iterator[BufferedReader]:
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


def zip_members(path: Path) -> list[str]:
    """The data files in a zip, and none for any other kind of file."""
    with open_raw(path) as raw, _explaining_damage(path):
        return _data_members(zipfile.ZipFile(raw), path) if re.match(_ZIP, raw.peek(4)) else []


def read_chunks(file: TextFile) -> Iterator[bytes]:
    """The file's unpacked bytes, each chunk as soon as it is there."""
    with open_raw(file.path) as raw, _explaining_damage(file.path):
        if raw.seekable() and _is_packed(raw):
            # A dry run refuses a decompression bomb before any of its millions of lines are parsed.
            for _ in islice(_unpack(raw, file), 2 * ALWAYS_ALLOWED_BYTES // CHUNK_BYTES):
                pass
            raw.seek(0)
        chunks = _unpack(raw, file)
        first = next(chunks, b"")
        if not first and raw.seekable():
            raise UserError(f"{file} is empty.")
        for signature, description in _UNREAD_FORMATS.items():
            if re.match(signature, first, re.DOTALL):
                raise UserError(f"{file} is {description}")
        yield first
        yield from chunks


def _is_packed(raw: BufferedReader) -> bool:
    return any(re.match(signature, raw.peek(16)) for signature in (_ZIP, *_DECOMPRESSORS))


def _unpack(raw: BufferedReader, file: TextFile) -> Iterator[bytes]:
    with ExitStack() as stack:
        head = raw.peek(16)
        stream: Any = raw
        if re.match(_ZIP, head):
            archive = zipfile.ZipFile(raw)
            stream = stack.enter_context(archive.open(_choose_member(archive, file)))
        elif file.member:
            raise UserError(f"{file.path} is not a zip, so it has no `member`. Remove that key.")
        for signature, decompress in _DECOMPRESSORS.items():
            if re.match(signature, head):
                stream = stack.enter_context(decompress(raw))
        read = raw.read1 if stream is raw else stream.read
        start, unpacked = raw.tell() if raw.seekable() else None, 0
        while chunk := read(CHUNK_BYTES):
            unpacked += len(chunk)
            if start is not None and unpacked > max(ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * (raw.tell() - start)):
                raise UserError(
                    f"{file} unpacks to over {MAX_EXPANSION} times its size, which real text does not. "
                    "If you trust it, unpack it yourself."
                )
            yield chunk


def _data_members(archive: zipfile.ZipFile, path: Path) -> list[str]:
    names = archive.namelist()
    if "[Content_Types].xml" in names or "mimetype" in names:
        raise UserError(f"{path} is a spreadsheet or document (such as xlsx), which is not read. {_SAVE_AS}")
    members = [name for name in names if not _PACKAGING.search(name)]
    if not members:
        raise UserError(f"{path} is an empty zip: it holds no data file.")
    return members


def _choose_member(archive: zipfile.ZipFile, file: TextFile) -> str:
    if file.member in archive.namelist():
        return str(file.member)
    members = _data_members(archive, file.path)
    if file.member or len(members) > 1:
        raise UserError(
            f"{file.path} holds {', '.join(members[:10])}. "
            "Unpack the one you want, or in a config pick it with {path: ..., member: NAME}."
        )
    return members[0]


@contextmanager
def _explaining_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (EOFError, zipfile.BadZipFile, gzip.BadGzipFile, lzma.LZMAError, zlib.error, ValueError) as error:
        raise UserError(f"{path} is a cut-off or damaged archive ({error}). Fetch it again.") from error
    except (OSError, RuntimeError) as error:  # zipfile reports passwords and rare methods as RuntimeError
        raise UserError(f"cannot read {path}, which may be damaged: {error}.") from error
