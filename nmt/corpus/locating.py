"""Finds the files of a corpus entry. Where there are several, it also matches up aligned files by their names."""

import glob
import re
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import chain, takewhile
from pathlib import Path

from nmt.config.schema import CorpusEntry, DataConfig, Languages
from nmt.corpus import multi30k, opus
from nmt.corpus.formats import LAYOUT_KEYS, MEMORY_FORMATS
from nmt.corpus.others_catalogues import worth_reading
from nmt.errors import UserError, some
from nmt.languages import base_code, fit_of, names
from nmt.log import log
from nmt.text.archives import PACKAGING, all_members, members
from nmt.text.files import TextFile, user_path
from nmt.text.formats import detect_format

Part = Sequence[TextFile]
"""One file that holds both sides, or two aligned files."""
_LANGUAGE_CODE = re.compile(r"(?<![A-Za-z])[a-z]{2}(?![A-Za-z])")
_LANGUAGE_PAIR = re.compile(r"(?<![A-Za-z_-])([a-z]{2})-([a-z]{2})(?=[./])")
# The groups are the stem, the language and the suffix of a name such as train.en or news-src.en.sgm.gz.
_SIDE_NAME = re.compile(
    r"(.*?)(?:[.-](?:src|ref))?\.([A-Za-z]{2,3}(?:[-_]\w{2,4})?)(\.(?:txt|sgm|xml))?(?:\.(?:gz|bz2|xz))?"
)
_WILDCARD = re.compile(r"[*?[]")
_SPLITS = (r"train(ing)?", r"dev|val(id(ation)?)?", r"te?st")


def locate(entry: CorpusEntry, data: DataConfig) -> list[Part]:
    """Returns the parts that an entry consists of. A named corpus is downloaded if it is missing."""
    languages, encoding = data.languages_of(entry), entry.encoding or data.encoding
    if entry.corpus == "opus":
        return [opus.fetch(str(entry.name), entry.version, languages)]
    if entry.corpus:
        return [[TextFile(multi30k.fetch(str(entry.split), language)) for language in languages]]
    paths = [user_path(name) for name in (entry.path, entry.source, entry.target) if name]
    for path in paths:
        if path.exists() and not path.is_file() and not path.is_dir():
            raise UserError(f"{path} is a pipe or a device, and a corpus is read twice. Save it to a file.")
    if len(paths) == 2:
        return [[TextFile(path, encoding) for path in paths]]
    return _parts(TextFile(paths[0], encoding), entry, languages, is_background(entry, data))


def is_background(entry: CorpusEntry, data: DataConfig) -> bool:
    """Says whether an entry holds other people's pairs."""
    return entry in (data.background or ())


def _parts(whole: TextFile, entry: CorpusEntry, languages: Languages, is_others: bool) -> list[Part]:
    """Returns the parts of a single file, an archive, a folder, or a pattern such as `de/*.mo`."""
    path = whole.path
    if not path.exists() and _WILDCARD.search(str(path)):
        path, held = _matches(path)
    elif path.is_dir():
        held = _files_in(path)
    elif entry.member in all_members(path) or not (held := members(path)):
        return [[replace(whole, member=entry.member)]]
    is_folder = path.is_dir()
    chosen = [name for name in held if not entry.member or _is_picked(name, entry.member)]
    if not chosen:
        missing = f", but no {entry.member}" if entry.member else ""
        raise UserError(f"{path} holds {some(held) or 'no data file'}{missing}.")
    if is_others and is_folder and len(chosen) > 1:
        chosen = worth_reading(path, chosen, languages)
    chosen = chosen if entry.member else _without_others(chosen, languages, path)
    files = {name: replace(whole, path=path / name) if is_folder else replace(whole, member=name) for name in chosen}
    grouped = [[name] for name in chosen] if entry.model_fields_set & LAYOUT_KEYS else _grouped(files, languages, path)
    parts: list[Part] = [[files[name] for name in group] for group in grouped]
    if len(parts) > 1 and not entry.member:
        splits = sum(any(_names_split(group[0], split) for group in grouped) for split in _SPLITS)
        mixes_splits = splits > 1 and not is_others  # nothing is scored on background
        if mixes_splits or not (is_folder or all(detect_format(part[0]) in MEMORY_FORMATS for part in parts)):
            note = ", which seem to be different splits" if mixes_splits else ""
            raise UserError(
                f"{path} holds {some(chosen)}{note}. Pick with "
                "{path: ..., member: NAME}, where NAME may be a pattern such as 'train*', or '*' for all."
            )
    if not is_folder:
        return parts
    # A folder's files may be archives in turn.
    inner = entry.model_copy(update={"member": None})
    unpacked = (_parts(part[0], inner, languages, is_others) if len(part) == 1 else [part] for part in parts)
    return list(chain.from_iterable(unpacked))


def _matches(pattern: Path) -> tuple[Path, list[str]]:
    """Returns the folder in which a pattern starts, and the files that it matches, with those of any folder."""
    folder = Path(*takewhile(lambda part: not _WILDCARD.search(part), pattern.parts))
    names = set[str]()
    for match in glob.glob(str(pattern.relative_to(folder)), root_dir=folder, recursive=True):  # noqa: PTH207
        inside = _files_in(folder / match) if (folder / match).is_dir() else [""]
        names.update(Path(match, name).as_posix() for name in inside)
    if held := sorted(name for name in names if (folder / name).is_file() and not PACKAGING.search(name)):
        return folder, held
    raise UserError(f"{pattern} does not exist, and matches no file. Relative paths start at {Path.cwd()}.")


def _without_others(held: list[str], languages: Languages, whole: Path) -> list[str]:
    """Leaves out a compiled catalogue beside its source, and files whose names show other languages.

    For English to German, those are `en-fr.tsv`, and `fr/a.po` if there is a `de/a.po`.
    """
    present, wanted = set(held), set(map(base_code, languages))

    def is_other(name: str) -> bool:
        pair = _LANGUAGE_PAIR.search(name)
        if (
            pair
            and all(names(code, ()) for code in pair.groups())
            and len(wanted & set(pair.groups())) == 1 < len(wanted)
        ):
            return True
        codes = (code for code in _LANGUAGE_CODE.finditer(name) if code[0] not in wanted and names(code[0], ()))
        return any(name[: code.start()] + ours + name[code.end() :] in present for code in codes for ours in wanted)

    if others := list(filter(is_other, held)) if all(languages) else []:
        log.info(f"{whole}: by their names these are in other languages, and are left out: {some(others)}")
    present -= set(others)
    compiled = {name for name in present if name.endswith("mo") and re.sub(r"\.g?mo$", ".po", name) in present}
    return [name for name in held if name in present and name not in compiled]


def _files_in(folder: Path) -> list[str]:
    relative = (file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file())
    return sorted(name for name in relative if not PACKAGING.search(name))


def _is_picked(name: str, pattern: str) -> bool:
    return fnmatchcase(name, pattern) or fnmatchcase(name.rpartition("/")[2], pattern)


def _names_split(name: str, split: str) -> bool:
    return bool(re.search(rf"(?<![a-z])(news)?({split})(?![a-z])", name.lower()))


def _grouped(files: dict[str, TextFile], languages: Languages, whole: Path) -> list[list[str]]:
    """Groups aligned files, whose names differ in the language alone, as train.en and train.de do."""
    sides: dict[tuple[str, str], list[list[str]]] = {}
    groups, others = [], []
    for name, file in files.items():
        match = _SIDE_NAME.fullmatch(name)
        fits = [fit_of(match[2], language) for language in languages] if match else [0]
        is_side = match and detect_format(file) in ("text", "sgm") and file.suffix not in (".tsv", ".csv")
        if match and is_side and max(fits):
            sides.setdefault((match[1], match[3]), [[], []])[fits.index(max(fits))].append(name)
        elif match and is_side and len(match[2]) == 2 and names(match[2], ()):
            others.append(name)  # another language
        else:
            groups.append([name])
    for sources, targets in sides.values():
        group = sources + targets
        if not (len(sources) == len(targets) == 1 or len(files) == 1):
            raise UserError(f"{whole} has no single file aligned with {some(group)}. Add it, or pick with `member`.")
        groups.append(group)
    # OPUS adds the sentences' ids to its aligned files.
    stems = {stem for stem, _ in sides}
    groups = [kept for kept in groups if len(kept) == 2 or re.sub(r"\.(ids|xml|scores)$", "", kept[0]) not in stems]
    return sorted(groups) or [[name] for name in others]
