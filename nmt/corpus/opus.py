"""Provides the corpora of OPUS (Tiedemann, 2012), each downloaded on first use as a zip of two aligned files.

A zip is kept as `NAME/VERSION/de-en.txt.zip`. One that was already superseded when it was downloaded goes under
`NAME/older/` instead, so that it is not taken for the latest.
"""

import difflib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from nmt.config.schema import OPUS_NAME, Languages
from nmt.corpus.downloads import DownloadFailed, ask, download, folder_of
from nmt.errors import RunError, UserError, some
from nmt.languages import fit_of, full_code, pick_tags
from nmt.text.archives import members
from nmt.text.files import TextFile

API = "https://opus.nlpl.eu/opusapi/"
_SUFFIX, _OLDER = ".txt.zip", "older"


class _Offer(NamedTuple):
    """Holds what OPUS says of one language pair in one release of a corpus."""

    version: str
    tags: tuple[str, str]
    url: str
    is_latest: bool


def fetch(name: str, version: str | None, languages: Languages) -> list[TextFile]:
    """Returns the source and the target file of a corpus, after downloading it if needed."""
    folder, version = folder_of("opus") / name, None if version == "latest" else version
    path = _held(folder, version, languages) or _download(folder, version, languages)
    try:
        by_tag = {member.rpartition(".")[2]: member for member in members(path)}
    except UserError:
        by_tag = {}
    source, target = pick_tags(tuple(by_tag), languages)
    if not (source and target):
        raise UserError(
            f"{path} is not a zip of {' and '.join(languages)} text. Delete it, and it is downloaded again."
        )
    return [TextFile(path, member=by_tag[tag]) for tag in (source, target)]


def _held(folder: Path, version: str | None, languages: Languages) -> Path | None:
    """Finds the zip on disk. With no version it is the earliest, so that a later download changes no run's data."""
    paths = [
        path
        for path in folder.glob(f"**/*{_SUFFIX}" if version else f"*/*{_SUFFIX}")
        if _file_name(path.name.removesuffix(_SUFFIX).split("-")) == _file_name(languages)
        and (not version or _is_release(path.parent.name, version))
    ]
    return min(paths, key=lambda path: _age_order(path.parent.name), default=None)


def _download(folder: Path, version: str | None, languages: Languages) -> Path:
    name, file_name = folder.name, _file_name(languages)
    try:
        offers = _offers(name, languages)
        offer = _best(name, offers, version, languages)
        path = (folder if offer == offers[-1] else folder / _OLDER) / offer.version / file_name
        download(offer.url, path)
    except DownloadFailed as error:
        raise RunError(
            f"could not download {name} from OPUS at {API} ({error}). Check the network, or get the corpus in the "
            f"Moses format yourself, and save it as {folder / (version or 'VERSION') / file_name}. "
            "NMT_DATA_DIR names another folder that holds opus/."
        ) from error
    return path


def _offers(name: str, languages: Languages) -> list[_Offer]:
    """Asks OPUS what a corpus has in these languages, and returns it with the latest and the closest last.

    The whole corpus is listed, since the API knows only each corpus's own spelling of a tag, such as pt_BR or pt_br.
    """
    try:
        offers = [
            _Offer(row["version"], (row["source"], row["target"]), row["url"], str(row.get("latest")) == "True")
            for row in ask(API, corpus=name, preprocessing="moses")["corpora"]
            if row["source"] and row["target"] and re.fullmatch(OPUS_NAME, row["version"])
        ]
        if not offers:
            raise UserError(_no_corpus(name, ask(API, corpora="True")["corpora"]))
    except (LookupError, TypeError, AttributeError) as error:
        raise DownloadFailed("its answer is not a list of corpora") from error
    fitting = [offer for offer in offers if _fit(offer, languages)]
    if not fitting:
        raise UserError(_no_pair(name, offers, languages))
    return sorted(fitting, key=lambda offer: (offer.is_latest, _age_order(offer.version), _fit(offer, languages)))


def _best(name: str, offers: list[_Offer], version: str | None, languages: Languages) -> _Offer:
    if wanted := [offer for offer in offers if not version or _is_release(offer.version, version)]:
        return wanted[-1]
    versions = list(dict.fromkeys(offer.version for offer in reversed(offers)))
    raise UserError(
        f"OPUS's {name} has no `version: {version}` for {' and '.join(languages)}. Choose from {some(versions)}."
    )


def _no_corpus(name: str, known: list[str]) -> str:
    if name in known:
        return f"OPUS has {name}, but not as aligned text in the Moses format. Choose another corpus."
    by_folded = {each.casefold(): each for each in known}
    close = [by_folded[each] for each in difflib.get_close_matches(name.casefold(), by_folded)]
    hint = f"Did you mean {' or '.join(close)}? " if close else ""
    return f"OPUS has no corpus named {name}. {hint}https://opus.nlpl.eu lists the names."


def _no_pair(name: str, offers: list[_Offer], languages: Languages) -> str:
    """Says what a corpus has instead: the partners of one of the two languages, or else its language pairs."""
    problem = f"OPUS's {name} has no pairs of {' and '.join(languages)}."
    remedy = "Choose another corpus, or give the entry its own source_lang and target_lang."
    ways = {way for offer in offers for way in (offer.tags, offer.tags[::-1])}
    for language in languages:
        if partners := sorted({other for tag, other in ways if fit_of(tag, language)}):
            return f"{problem} It pairs {language} with {', '.join(partners)}. {remedy}"
    return f"{problem} It has {some(sorted({'-'.join(offer.tags) for offer in offers}))}. {remedy}"


def _fit(offer: _Offer, languages: Languages) -> int:
    (first, second), (source, target) = offer.tags, languages
    forward, backward = fit_of(first, source) * fit_of(second, target), fit_of(second, source) * fit_of(first, target)
    return max(forward, backward) if first != second else 0


def _file_name(languages: Iterable[str]) -> str:
    """Names a zip by the languages asked for, so that `pt` on disk never stands in for a `pt_BR` that OPUS has."""
    return "-".join(sorted(full_code(language).replace("-", "_") for language in languages)) + _SUFFIX


def _is_release(release: str, version: str) -> bool:
    return release.removeprefix("v") == version.removeprefix("v")


def _age_order(version: str) -> list[int]:
    """Returns a key that sorts v2 before v10, and v20190709 before v2020-05-31."""
    return [int(number) for number in re.findall(r"\d{1,4}", version)]
