"""Opens the place for a command's result: standard output, or a file that is compressed as its name says."""

import bz2
import gzip
import lzma
import sys
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from nmt.atomic import replacing
from nmt.errors import UserError

_COMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": lambda file: gzip.GzipFile("", "wb", fileobj=file, mtime=0),
    ".bz2": lambda file: bz2.open(file, "wb"),  # noqa: SIM115
    ".xz": lambda file: lzma.open(file, "wb"),  # noqa: SIM115
}
_UNSUPPORTED_SUFFIXES = (
    ".7z",
    ".rar",
    ".zst",
    ".tar",
    ".tgz",
    ".xlsx",
    ".ods",
    ".docx",
    ".odt",
    ".pdf",
    ".parquet",
    ".mo",
)


def check_format(path: Path) -> None:
    """Refuses a name whose ending promises a format that cannot be written."""
    if path.suffix.lower() in _UNSUPPORTED_SUFFIXES or Path(path.stem).suffix == ".tar":
        raise UserError(f"--output {path}: that format is not written. Name a text file, or a .gz, .bz2, .xz or .zip.")


@contextmanager
def writing(path: Path | None) -> Iterator[IO[bytes]]:
    """Yields a binary stream to the path, or to standard output. A file is replaced only if the block ends well."""
    if not path:
        yield sys.stdout.buffer
        return
    suffix = path.suffix.lower()
    with replacing(path) as file:
        if suffix == ".zip":
            with (
                zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive,
                archive.open(path.stem, "w", force_zip64=True) as member,
            ):
                yield member
        elif suffix in _COMPRESSORS:
            with _COMPRESSORS[suffix](file) as compressed:
                yield compressed
        else:
            yield file
