"""Keeps the pairs that a model writes during a run, so that a stopped run need not translate them again."""

import os
from collections.abc import Iterable
from pathlib import Path

from nmt.corpus.splits import TextPair
from nmt.text.lines import tidy


def read_pairs(file: Path) -> list[TextPair]:
    """Returns the whole lines of the file, if there is one, as pairs."""
    lines = file.read_bytes().decode(errors="replace").split("\n")[:-1] if file.exists() else []
    return [line.partition("\t")[::2] for line in lines]


def append_pairs(file: Path, pairs: Iterable[TextPair]) -> None:
    """Adds pairs to the file, with a tab between their sides, and returns once they are on the disk."""
    with file.open("a+b") as log:
        log.seek(max(0, log.tell() - 1))
        if log.read(1) not in (b"", b"\n"):  # a kill has left half a line
            log.truncate(file.read_bytes().rfind(b"\n") + 1)
        log.write("".join(f"{tidy(source)}\t{tidy(target)}\n" for source, target in pairs).encode())
        log.flush()
        os.fsync(log.fileno())
