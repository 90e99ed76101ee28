"""Downloads the files of named corpora, whole or not at all, into the user's cache."""

import io
import json
import os
import zipfile
from pathlib import Path
from typing import Any

from nmt.atomic import explaining_write_errors
from nmt.log import log, progress_bar
from nmt.text.archives import CHUNK_BYTES
from nmt.text.files import user_path

_TIMEOUT_SECONDS = 60


class DownloadFailed(Exception):
    """Reports that a server was not reached, or did not send what was asked for. The message is the reason."""


def folder_of(corpus: str) -> Path:
    """Returns the folder that holds a named corpus's files."""
    import pooch  # slow to import, and only named corpora need it

    return user_path(os.environ.get("NMT_DATA_DIR") or pooch.os_cache("nmt")) / corpus


def download(url: str, path: Path, checksum: str | None = None) -> None:
    """Saves a file under `path` once it has arrived whole. Without a checksum, it must be a complete zip."""
    import pooch

    def save(url: str, partial: str, _: object) -> None:
        # pooch sets the total, and would take a bar without one for no bar.
        with progress_bar(path.name, total=1, unit="B", unit_scale=True) as bar:
            _receive(url, partial, progressbar=bar)
        if not checksum and not zipfile.is_zipfile(partial):
            raise DownloadFailed("what came is not a whole zip")

    log.info(f"Downloading {url}")
    pooch.get_logger().setLevel("WARNING")
    with explaining_write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            pooch.retrieve(url, checksum, fname=path.name, path=path.parent, downloader=save)
        except ValueError as error:
            raise DownloadFailed("its SHA-256 is wrong") from error


def ask(url: str, **query: str) -> Any:
    """Returns a server's answer in JSON."""
    _receive(url, answer := io.BytesIO(), params=query)
    try:
        return json.loads(answer.getvalue())
    except ValueError as error:
        raise DownloadFailed("its answer is not JSON") from error


def _receive(url: str, into: str | io.BytesIO, **options: Any) -> None:
    import pooch

    try:
        pooch.HTTPDownloader(chunk_size=CHUNK_BYTES, timeout=_TIMEOUT_SECONDS, **options)(url, into, None)
    except OSError as error:
        if not hasattr(error, "response"):  # the disk's error, and not the network's
            raise
        status = getattr(error.response, "status_code", None)
        raise DownloadFailed(f"HTTP status {status}" if status else "the connection failed") from error
