"""Interprets language codes and names as people write them: `de`, `DE-at`, `deu`, `German`, `Deutsch`."""

import re
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

from babel import Locale, UnknownLocaleError
from babel.core import get_global

_SCRIPT_WORDS = {"iqtelif": "Latn", "chs": "Hans", "cht": "Hant"}  # from gettext's and Windows' older tags


def base_code(language: str) -> str:
    """Returns the shortest code, without script or region: `EN-US`, `eng` and `English` all give `en`."""
    code = re.split(r"[-_@.]", language.strip().lower())[0]
    if len(code) > 3:
        code = _codes_by_english_name().get(code, code)
    return str(get_global("language_aliases").get(code, code)).split("_")[0]


def full_code(language: str) -> str:
    """Returns one spelling for all spellings of a variety: `por_BR` gives `pt-br`."""
    return "-".join([base_code(language), *re.split(r"[-_]", language.strip().lower())[1:]])


def same_language(tag: str, language: str) -> bool:
    """Says whether two tags name one language, in any script or region. Plain Norwegian counts as Bokmål."""
    codes = {base_code(tag), base_code(language)}
    return len(codes) == 1 or codes == {"no", "nb"}


@lru_cache(maxsize=1024)
def fit_of(tag: str, language: str) -> int:
    """Says how well a tag stands for the language asked for: 0 for another language, script or named region.

    This is the one rule for every tag that a file gives, in any format.
    """
    if not language or not same_language(tag, language):
        return 0
    (_, region), (_, wanted_region) = script_and_region(tag), script_and_region(language)
    is_same_script = usual_script(tag) == usual_script(language)
    is_other_region = region and wanted_region and region != wanted_region
    if is_other_region or (is_variety(tag) and is_variety(language) and not is_same_script):
        return 0
    # The script counts most, then the region, then the very code.
    return 1 + 4 * is_same_script + 2 * (region == wanted_region) + (base_code(tag) == base_code(language))


@lru_cache(maxsize=1024)
def pick_tags(tags: tuple[str, ...], languages: tuple[str, str]) -> tuple[str | None, str | None]:
    """Returns the best of these tags for each side. No tag serves both, and one that fits both goes to the closer."""
    fits = [(fit_of(tag, languages[side]), is_variety(languages[side]), tag, side) for tag in tags for side in (0, 1)]
    picked: list[str | None] = [None, None]
    for fit, _, tag, side in sorted(fits, key=lambda candidate: candidate[:2], reverse=True):
        if fit and picked[side] is None and tag not in picked:
            picked[side] = tag
    return picked[0], picked[1]


def is_variety(language: str) -> bool:
    """Says whether a tag names a script or a region."""
    return any(script_and_region(language))


def script_and_region(tag: str) -> tuple[str | None, str | None]:
    """Reads a script and a region from `sr-Latn-RS`, gettext's `sr_RS.UTF-8@latin` or `pt-Brazil`."""
    parts = re.split(r"[-_@]", re.sub(r"\.[^@]*|-x-.*", "", tag.strip().casefold()))[1:4]
    scripts, regions = _scripts_and_regions()
    script = next((scripts[part] for part in parts if part in scripts), None)
    code = next((part.upper() for part in parts if len(part) == 2 or part.isdecimal()), None)
    return script, regions.get(" ".join(part for part in parts if part not in scripts), code)


@cache
def _scripts_and_regions() -> tuple[dict[str, str], dict[str, str]]:
    """Returns the codes of scripts and of regions by their English names. A script also goes by its code."""
    english = Locale("en")
    scripts = {word.casefold(): code for code, name in english.scripts.items() for word in (code, name)}
    regions = {name.casefold(): code for code, name in english.territories.items()}
    return scripts | _SCRIPT_WORDS, regions | {"uk": "GB"}


def usual_script(tag: str) -> str | None:
    """Returns the script that a tag names, or else the one that is usual for its language and region."""
    script, region = script_and_region(tag)
    likely, code = get_global("likely_subtags"), base_code(tag)
    return script or script_and_region(likely.get(f"{code}_{region}") or likely.get(code, ""))[0]


def language_of_file(file: Path | None) -> str | None:
    """Returns the language that a file's suffixes name, such as `de` for train.de or train.de.gz."""
    codes = [suffix[1:] for suffix in file.suffixes] if file else []
    return next((code for code in reversed(codes) if len(code) == 2 and names(code, ())), None)


def is_language_name(text: str) -> bool:
    """Says whether a text is the English name of a language."""
    return text.casefold() in _codes_by_english_name()


@cache
def names(language: str, spoken_in: tuple[str, ...]) -> frozenset[str]:
    """Returns what English and the languages `spoken_in` call `language`, case-folded."""
    known = set()
    for speaker in ("en", *spoken_in):
        with suppress(UnknownLocaleError, ValueError, KeyError):  # a small or private language has no names on record
            known.add(Locale.parse(base_code(speaker)).languages[base_code(language)].casefold())
    return frozenset(known)


@cache
def _codes_by_english_name() -> dict[str, str]:
    return {name.casefold(): code for code, name in Locale("en").languages.items()}
