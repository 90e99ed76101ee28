"""Names a file to read, and streams its bytes. Binary formats that are not read are refused by name."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePosixPath

from nmt.errors import UserError
from nmt.text.archives import ALWAYS_ALLOWED_BYTES, CHUNK_BYTES, TAR, is_office_file, is_packed, unpacked_chunks

_SAVE_AS = "Save it as xlsx, CSV (UTF-8) or plain text."
_UNREAD_FORMATS = {
    rb"\xd0\xcf\x11\xe0": f"an old Excel or Word file, or one with a password, which is not read. {_SAVE_AS}",
    rb"\x1f\x8b|PK\x03\x04|\xfd7zXZ|BZh[1-9]1AY&SY": "an archive or a sheet inside an archive. Unpack the outer one.",
    TAR: "an archive inside an archive. Unpack the outer one.",
    rb"%PDF-": f"a PDF, a binary format that is not read. {_SAVE_AS}",
    rb"\{\\rtf1": f"an RTF document, which is not read. {_SAVE_AS}",
    rb"SQLite format 3\x00": "an SQLite database, which is not read. Export a memory as TMX.",
    rb"ARROW1\x00|\xff{4}..\x00\x00\x10\x00": "an Arrow file, which is not read. Save it as Parquet.",
    rb"7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd": (
        "a 7z, RAR or Zstandard archive, which is not read. Unpack it, or use .gz, .bz2, .xz, .zip or .tar."
    ),
}


def user_path(name: str | os.PathLike[str]) -> Path:
    """Returns the path with `~` expanded. In `~x`, where there is no such user, the `~` is part of the name."""
    return Path(os.path.expanduser(name))  # noqa: PTH111 (Path would raise)


@dataclass(frozen=True)
class TextFile:
    """Says where some text is, in a file or in a member of an archive, and how it is encoded."""

    path: Path
    encoding: str | None = None
    member: str | None = None

    def __str__(self) -> str:
        return f"{self.path} ({self.member})" if self.member else str(self.path)

    @property
    def name(self) -> str:
        """Returns the name without the suffix of any packing: `pairs.csv` for `pairs.csv.gz`."""
        return re.sub(r"(?i)\.(gz|bz2|xz|zip)$", "", self.member or self.path.name)

    @property
    def suffix(self) -> str:
        """Returns the suffix of `name`, in lower case."""
        return PurePosixPath(self.name.lower()).suffix


def read_chunks(file: TextFile) -> Iterator[bytes]:
    """Returns the file's unpacked bytes in chunks, each as soon as it is there."""
    if is_packed(file.path):
        # A dry run refuses a decompression bomb before any of its millions of lines are parsed.
        for _ in islice(_chunks(file), 2 * ALWAYS_ALLOWED_BYTES // CHUNK_BYTES):
            pass
    return _chunks(file)


def first_chunk(file: TextFile) -> bytes:
    """Returns the start of the file's unpacked bytes, from which its format and encoding are told."""
    return next(_chunks(file))


def _chunks(file: TextFile) -> Iterator[bytes]:
    if is_office_file(file.path):
        raise UserError(
            f"{file} is an office document (such as docx or odt), and not text. Save it as HTML or text. "
            "To translate it with its layout, save it as ODT, convert that to XLIFF with Translate Toolkit's "
            "`odf2xliff`, and convert back with `xliff2odf`."
        )
    chunks = unpacked_chunks(file.path, file.member)
    first = next(chunks, b"")
    if not first and file.path.is_file():
        raise UserError(f"{file} is empty.")
    for signature, description in _UNREAD_FORMATS.items():
        if re.match(signature, first, re.DOTALL):
            raise UserError(f"{file} is {description}")
    yield first
    yield from chunks
