"""Refuses an output path whose present content would be lost.

Every command leaves alone the files that it reads, a model's files and read-only files (`check_output`).
`translate` also leaves alone a file of another kind than its result, and a catalogue that holds a person's work.
A catalogue is a PO or XLIFF file, which has both the sources and their translations.
"""

import os
import re
import stat
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.machinery import PathFinder
from itertools import chain
from pathlib import Path

from nmt.atomic import explaining_write_errors, is_stream
from nmt.corpus.columns import find_table
from nmt.documents.work import Work, read_work
from nmt.errors import UserError
from nmt.folder.model import MANIFEST, PREPARED
from nmt.folder.run import BACK_TRANSLATED, DISTILLED, TENSORBOARD
from nmt.languages import base_code
from nmt.text.archives import all_members, is_office_file
from nmt.text.files import TextFile, first_chunk, user_path
from nmt.text.formats import CATALOGUE_FORMATS, described, detect_format, format_of_start, only_member

Reads = dict[str, Iterable[Path | None]]
"""This maps the name of an option, such as `--memory`, to the files and folders that the command reads for it."""
_MODEL_FILE_NAME = re.compile(
    r".*\.(safetensors|model|spm|onnx|lock)|nmt\.json|config\.yaml|metrics\.jsonl|test\.scores\.json"
    r"|(valid|test)(\.\d+)?\.translations\.txt"
)
_MONOLINGUAL_FORMATS = ("html", "srt", "WebVTT", "XML", "Android XML")
_TRANSLATE_JSON = re.compile(rb'\{[^\n]*"translations": ?\[')


class WouldLose(UserError):
    """Reports that writing a file would lose what is in it."""

    def __init__(self, output: Path, cause: str, remedy: str = "Name another file") -> None:
        super().__init__(f"{output} {cause}, so it is left as it is. {remedy}.")


@contextmanager
def _offering_overwrite() -> Iterator[None]:
    """Adds to a refusal that `--overwrite` lifts it. Only `translate` has that flag."""
    try:
        yield
    except WouldLose as error:
        raise UserError(f"{error} --overwrite replaces it all the same.") from None


def check_place(output: Path) -> None:
    """Refuses a path at which no file can be written, before any work is done for it."""
    with explaining_write_errors(output):
        with suppress(FileNotFoundError):
            output.stat()
        if (real := _real_path(output)).is_dir():
            raise UserError(f"cannot write {output}: it is a folder. Name a file.")
        if is_stream(output):
            return
        folder = next(parent for parent in real.parents if parent.exists())
        if not os.access(folder, os.W_OK | os.X_OK):
            raise UserError(f"cannot write {output}: no permission to write in {folder}. Choose another place.")


def check_output(output: Path, reads: Reads, models: Sequence[Path] = (), plugins: Sequence[str] | None = None) -> None:
    """Refuses to replace a file that is read, by whatever name, or a model's file, or one that is read-only."""
    check_place(output)
    if not (real := _real_path(output)).is_file():
        return
    for role, paths in (reads | {"--plugin": _plugin_paths(plugins or ())}).items():
        for path in map(user_path, filter(None, paths)):
            if any(_is_same_file(real, file) for file in (path.rglob("*") if path.is_dir() else [path])):
                raise WouldLose(output, f"is read as {'part of ' if path.is_dir() else ''}{role}")
    if is_stream(output):
        return
    linked = (file for model in models for file in user_path(model).glob("*") if _is_same_file(real, file))
    if any(map(_belongs_to_a_model, [output.absolute(), real, *linked])):
        raise WouldLose(output, "is a file of a model")
    # Root may write anything, and anyone may rename over a file, so the permission bits are checked too.
    if not real.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH) or not os.access(real, os.W_OK):
        raise WouldLose(output, "is read-only")


@_offering_overwrite()
def check_translating(
    output: Path,
    source: TextFile | None,
    kind: str | None,
    reads: Reads,
    models: Sequence[Path],
    plugins: Sequence[str] | None,
    languages: tuple[str, str],
    has_columns: bool,
) -> None:
    """Refuses an output whose content `translate` would lose. A catalogue that is filled in place loses nothing.

    `kind` is the result's format: a document's, `text` or `jsonl`, or None with `--lines`.
    `has_columns` says that the result has tabs between its translations, so that an earlier one looks like a table.
    """
    is_in_place = source and kind in CATALOGUE_FORMATS and not is_stream(output) and _is_same_file(output, source.path)
    reads = {"--input": [source.path if source else None], **reads}
    check_output(output, {} if is_in_place else reads, models, plugins)
    if not has_content(output):
        return
    _check_kind(output, kind, languages, has_columns or kind is None)
    if source and not is_in_place:
        _check_not_swapped(output, source, languages)
        if kind in CATALOGUE_FORMATS:
            _check_reviews(output, source, kind)


@_offering_overwrite()
def check_not_standard_input(output: Path) -> None:
    """Refuses an output that is also the file behind standard input, as in `--output a < a`."""
    with suppress(OSError, ValueError):  # The output is new, or the stream has no file behind it.
        status = os.fstat(sys.stdin.fileno())
        if stat.S_ISREG(status.st_mode) and os.path.samestat(status, _real_path(output).stat()):
            raise WouldLose(output, "is read as standard input")


def _is_same_file(one: Path, other: Path) -> bool:
    try:
        return _real_path(one).samefile(other)
    except OSError:
        return False


def has_content(output: Path) -> bool:
    """Tells whether there is anything to lose by replacing the file."""
    return not is_stream(output) and (real := _real_path(output)).is_file() and real.stat().st_size > 0


def _check_kind(output: Path, kind: str | None, languages: tuple[str, str], has_columns: bool) -> None:
    """Refuses to put a result in the place of another kind of file, such as lines in that of a catalogue."""
    if all_members(real := _real_path(output)) not in ([], [output.stem]) or is_office_file(real):
        raise WouldLose(output, "is an archive of other files")
    try:
        start = first_chunk(file := only_member(TextFile(real)))
    except UserError:
        raise WouldLose(output, "is not a text file") from None
    old_kind = format_of_start(start)
    if old_kind == "text" and start.lstrip().startswith(b"<") and detect_format(file) == "html":
        old_kind = "html"
    if old_kind == "text":
        table = find_table(start.decode(errors="replace").splitlines(), languages)
        if table and (table.is_labelled or not has_columns):
            raise WouldLose(output, "is a table of texts")
        return
    # JSON Lines may be a corpus, so it counts as the same kind only if `translate` wrote it.
    is_same_kind = (old_kind == kind and kind != "jsonl") or (old_kind, kind) == ("XML", "html")
    if not (is_same_kind or _TRANSLATE_JSON.match(start) or (kind is None and old_kind in _MONOLINGUAL_FORMATS)):
        raise WouldLose(output, f"is {described(old_kind)}, which the result is not")


def _check_not_swapped(output: Path, source: TextFile, languages: tuple[str, str]) -> None:
    """Refuses an output whose name says that it is the original."""
    original, translated = (f".{base_code(language)}" for language in languages)
    suffix = TextFile(output).suffix
    is_template = suffix == ".pot" and source.suffix != ".pot"
    if is_template or (original != translated and (source.suffix, suffix) == (translated, original)):
        raise WouldLose(output, "is by its name the original", "Swap --input and --output")


@_offering_overwrite()
def with_some_text(chunks: Iterator[list[str]], output: Path, name: object) -> Iterator[list[str]]:
    """Returns the same chunks once a line with text has arrived. If none does, it refuses to empty the output."""
    seen = []
    for chunk in chunks:
        seen.append(chunk)
        if any(map(str.strip, chunk)):
            return chain(seen, chunks)
    raise WouldLose(output, f"would be emptied, as {name} has no text", "Give TEXT or --input FILE")


def _check_reviews(output: Path, source: TextFile, kind: str) -> None:
    """Refuses to fill a catalogue afresh over one that has finished translations of its own."""
    given = {work.translation for work in read_work(source, kind)}
    lost = [work for work in _work_in(output, kind) if not work.is_draft and work.translation not in given]
    _refuse_loss(output, lost, str(source))


def work_to_carry_over(output: Path, source: TextFile, kind: str) -> set[Work]:
    """Returns the translations and notes that the input already has, if `check_drafts` will need them."""
    return set(read_work(source, kind)) if kind in CATALOGUE_FORMATS and has_content(output) else set()


@_offering_overwrite()
def check_drafts(output: Path, result: bytes, kind: str, carried_over: set[Work]) -> None:
    """Refuses a result that lacks a translation or a note that the output has now.

    This has to wait for the result, because only that shows whether a person has edited an earlier draft.
    """
    if kind in CATALOGUE_FORMATS and has_content(output):
        with tempfile.TemporaryDirectory() as folder:
            (file := Path(folder, "result")).write_bytes(result)
            kept = carried_over | set(read_work(TextFile(file), kind))
        _refuse_loss(output, [work for work in _work_in(output, kind) if work not in kept], "the result")


def _work_in(output: Path, kind: str) -> list[Work]:
    file = only_member(TextFile(_real_path(output)))
    try:
        return read_work(file, kind) if format_of_start(first_chunk(file)) == kind else []
    except UserError:
        raise WouldLose(output, f"cannot be read as {described(kind)}, and may hold translations") from None


def _refuse_loss(output: Path, lost: list[Work], other: str) -> None:
    if lost:
        raise WouldLose(
            output,
            f"holds translations or notes that {other} lacks ({len(lost):,}, the first for {lost[0].source!r:.60})",
            f"Merge new messages into it (for PO, with `msgmerge --update`) and fill it in place with --input {output}",
        )


def _real_path(path: Path) -> Path:
    """Resolves links, and `..` after a folder that does not exist, as the writer will."""
    return Path(os.path.realpath(path))


def _belongs_to_a_model(file: Path) -> bool:
    if (
        file.parent.name in (PREPARED, BACK_TRANSLATED, DISTILLED, TENSORBOARD)
        and (file.parent.parent / MANIFEST).exists()
    ):
        return True
    return bool(_MODEL_FILE_NAME.fullmatch(file.name.lower())) and (file.parent / MANIFEST).exists()


def _plugin_paths(plugins: Sequence[str]) -> Iterator[Path]:
    for module in plugins:
        if module.endswith(".py"):
            yield Path(module)
        elif spec := PathFinder.find_spec(module.partition(".")[0], [*sys.path, str(Path.cwd())]):
            yield from map(Path, spec.submodule_search_locations or [str(spec.origin)])
