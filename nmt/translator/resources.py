"""Reads the user's glossary and memories, which may be in any corpus format."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path

from nmt.config.schema import Languages
from nmt.corpus.approval import without_outdated
from nmt.corpus.pairs import Pair
from nmt.corpus.plurals import in_branches
from nmt.errors import UserError
from nmt.stages.glossary import Glossary
from nmt.stages.memory_index import MemoryIndex
from nmt.text.files import TextFile


def read_glossary(path: str | PathLike[str], languages: Languages, normalize: str, encoding: str | None) -> Glossary:
    """Reads a file whose sources are terms, and whose targets are the translations that they must get."""
    pairs = list(_pairs(path, languages, normalize, encoding))
    return Glossary(((pair.source, pair.target) for pair in pairs), (pair.target for pair in pairs if pair.is_fixed))


def read_memory(path: str | PathLike[str], languages: Languages, normalize: str, encoding: str | None) -> MemoryIndex:
    """Reads a file of approved pairs as a translation memory."""
    pairs = in_branches(_pairs(path, languages, normalize, encoding), languages[1], with_whole=True)
    return MemoryIndex.of(pair.approved for pair in pairs)


def reading_error(path: str | PathLike[str], languages: Languages, encoding: str | None) -> UserError | None:
    """Returns the error that reading the file's first pair in these languages gives, or None if it can be read."""
    try:
        next(_pairs(path, languages, "none", encoding))
    except UserError as error:
        return error
    return None


def _pairs(path: str | PathLike[str], languages: Languages, normalize: str, encoding: str | None) -> Iterator[Pair]:
    from nmt.corpus.entries import read_named  # imported late, as it loads a library for every format

    has_pairs = False
    for pair in without_outdated(read_named(TextFile(Path(path), encoding), languages, normalize)):
        if pair.source and pair.target:
            has_pairs = True
            yield pair
    if not has_pairs:
        raise UserError(f"{path} has no pair with text on both sides.")
