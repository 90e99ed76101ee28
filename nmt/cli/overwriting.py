"""The one rule for what a command may replace: nothing that it reads, and nothing that its result cannot stand for."""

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
from nmt.folder.run import BACK_TRANSLATED, TENSORBOARD
from nmt.languages import base_code
from nmt.text.archives import all_members, is_office_file
from nmt.text.files import TextFile, first_chunk, user_path
from nmt.text.formats import CATALOGUE_FORMATS, described, detect_format, format_of_start, only_member

Reads = dict[str, Iterable[Path | None]]
"""The files and folders that a command reads, by what the user calls them, such as `--memory`."""
_MODELS_OWN = re.compile(
    r".*\.(safetensors|model|spm|onnx|lock)|nmt\.json|config\.yaml|metrics\.jsonl|test\.scores\.json"
    r"|(valid|test)(\.\d+)?\.translations\.txt"
)
_MONOLINGUAL_FORMATS = ("html", "srt", "WebVTT", "XML", "Android XML")
_OWN_JSON = re.compile(rb'\{[^\n]*"translations": ?\[')


class WouldLose(UserError):
    """Writing a file would lose what is in it."""

    def __init__(self, output: Path, cause: str, remedy: str = "Name another file") -> None:
        super().__init__(f"{output} {cause}, so it is left as it is. {remedy}.")


@contextmanager
def offering_overwrite() -> Iterator[None]:
    """Names `--overwrite` in a refusal, for a command that has it."""
    try:
        yield
    except WouldLose as error:
        raise UserError(f"{error} --overwrite replaces it all the same.") from None


def check_place(output: Path) -> None:
    """Refuses a path at which no file can be written, before any work is done for it."""
    with explaining_write_errors(output):
        with suppress(FileNotFoundError):
            output.stat()
        if (final := _final(output)).is_dir():
            raise UserError(f"cannot write {output}: it is a folder. Name a file.")
        if is_stream(output):
            return
        folder = next(each for each in final.parents if each.exists())
        if not os.access(folder, os.W_OK | os.X_OK):
            raise UserError(f"cannot write {output}: no permission to write in {folder}. Choose another place.")


def check_output(output: Path, reads: Reads, models: Sequence[Path] = (), plugins: Sequence[str] | None = None) -> None:
    """Refuses to replace a file that is read, by whatever name, or a model's file, or one that is read-only."""
    check_place(output)
    if not (final := _final(output)).is_file():
        return
    for role, paths in (reads | {"--plugin": _plugin_paths(plugins or ())}).items():
        for path in map(user_path, filter(None, paths)):
            if any(is_same_file(final, each) for each in (path.rglob("*") if path.is_dir() else [path])):
                raise WouldLose(output, f"is read as {'part of ' if path.is_dir() else ''}{role}")
    if is_stream(output):
        return
    linked = (each for model in models for each in user_path(model).glob("*") if is_same_file(final, each))
    if any(map(_belongs_to_a_model, [output.absolute(), final, *linked])):
        raise WouldLose(output, "is a file of a model")
    # Root may write anything, and anyone may rename over a file, so the bits are asked too.
    if not final.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH) or not os.access(final, os.W_OK):
        raise WouldLose(output, "is read-only")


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
    """Refuses an output that `translate` would lose. A catalogue that is filled in place loses nothing.

    `kind` is the result's: a document's format, `text` or `jsonl`, or None where anything is translated as lines.
    """
    is_in_place = source and kind in CATALOGUE_FORMATS and not is_stream(output) and is_same_file(output, source.path)
    reads = {"--input": [source.path if source else None], **reads}
    check_output(output, {} if is_in_place else reads, models, plugins)
    if not has_content(output):
        return
    _check_kind(output, kind, languages, has_columns or kind is None)
    if source and not is_in_place:
        _check_not_swapped(output, source, languages)
        if kind in CATALOGUE_FORMATS:
            _check_reviews(output, source, kind)


def check_not_standard_input(output: Path) -> None:
    with suppress(OSError, ValueError):  # the output is new, or the stream has no file behind it
        status = os.fstat(sys.stdin.fileno())
        if stat.S_ISREG(status.st_mode) and os.path.samestat(status, _final(output).stat()):
            raise WouldLose(output, "is read as standard input")


def is_same_file(one: Path, other: Path) -> bool:
    try:
        return _final(one).samefile(other)
    except OSError:
        return False


def has_content(output: Path) -> bool:
    """Tells whether there is anything to lose by replacing the file."""
    return not is_stream(output) and (final := _final(output)).is_file() and final.stat().st_size > 0


def _check_kind(output: Path, kind: str | None, languages: tuple[str, str], has_columns: bool) -> None:
    """Refuses to put a result in the place of another kind of file, such as lines in that of a catalogue."""
    if all_members(final := _final(output)) not in ([], [output.stem]) or is_office_file(final):
        raise WouldLose(output, "is an archive of other files")
    try:
        start = first_chunk(file := only_member(TextFile(final)))
    except UserError:
        raise WouldLose(output, "is not a text file") from None
    found = format_of_start(start)
    if found == "text" and start.lstrip().startswith(b"<") and detect_format(file) == "html":
        found = "html"
    if found == "text":
        table = find_table(start.decode(errors="replace").splitlines(), languages)
        if table and (table.is_labelled or not has_columns):
            raise WouldLose(output, "is a table of texts")
        return
    is_same_kind = found == kind != "jsonl" or (found, kind) == ("XML", "html")
    if not (is_same_kind or _OWN_JSON.match(start) or (kind is None and found in _MONOLINGUAL_FORMATS)):
        raise WouldLose(output, f"is {described(found)}, which the result is not")


def _check_not_swapped(output: Path, source: TextFile, languages: tuple[str, str]) -> None:
    """Refuses an output whose name says that it is the original."""
    original, translated = (f".{base_code(language)}" for language in languages)
    suffix = TextFile(output).suffix
    is_template = suffix == ".pot" and source.suffix != ".pot"
    if is_template or (original != translated and (source.suffix, suffix) == (translated, original)):
        raise WouldLose(output, "is by its name the original", "Swap --input and --output")


def with_some_text(groups: Iterator[list[str]], output: Path, name: object) -> Iterator[list[str]]:
    """Waits for a line that is not blank, and refuses to empty the output for want of one."""
    seen = []
    for group in groups:
        seen.append(group)
        if any(map(str.strip, group)):
            return chain(seen, groups)
    raise WouldLose(output, f"would be emptied, as {name} has no text", "Give TEXT or --input FILE")


def _check_reviews(output: Path, source: TextFile, kind: str) -> None:
    """Refuses to fill a catalogue afresh over one that has finished translations of its own."""
    given = {work.translation for work in read_work(source, kind)}
    lost = [work for work in _work_in(output, kind) if not work.is_draft and work.translation not in given]
    _refuse_loss(output, lost, str(source))


def work_to_carry_over(output: Path, source: TextFile, kind: str) -> set[Work]:
    """Gives the input's own work, which the result may complete, where `check_drafts` will need it."""
    return set(read_work(source, kind)) if kind in CATALOGUE_FORMATS and has_content(output) else set()


def check_drafts(output: Path, result: bytes, kind: str, carried_over: set[Work]) -> None:
    """Refuses a result that lacks any work in the output. Only the result shows whether a draft was edited."""
    if kind in CATALOGUE_FORMATS and has_content(output):
        with tempfile.TemporaryDirectory() as folder:
            (file := Path(folder, "result")).write_bytes(result)
            kept = carried_over | set(read_work(TextFile(file), kind))
        _refuse_loss(output, [work for work in _work_in(output, kind) if work not in kept], "the result")


def _work_in(output: Path, kind: str) -> list[Work]:
    file = only_member(TextFile(_final(output)))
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


def _final(path: Path) -> Path:
    """Follows links, and `..` after a folder that does not exist, as the writer will."""
    return Path(os.path.realpath(path))


def _belongs_to_a_model(file: Path) -> bool:
    if file.parent.name in (PREPARED, BACK_TRANSLATED, TENSORBOARD) and (file.parent.parent / MANIFEST).exists():
        return True
    return bool(_MODELS_OWN.fullmatch(file.name.lower())) and (file.parent / MANIFEST).exists()


def _plugin_paths(plugins: Sequence[str]) -> Iterator[Path]:
    for module in plugins:
        if module.endswith(".py"):
            yield Path(module)
        elif spec := PathFinder.find_spec(module.partition(".")[0], [*sys.path, str(Path.cwd())]):
            yield from map(Path, spec.submodule_search_locations or [str(spec.origin)])
