"""Language codes and names as people write them: `de`, `DE-at`, `deu`, `German`, `Deutsch`."""

import re
from functools import cache
from pathlib import Path

from babel import Locale, UnknownLocaleError
from babel.core import get_global


def base_code(language: str) -> str:
    """The shortest code, without script or region: `EN-US`, `eng` and `English` all give `en`."""
    code = re.split(r"[-_]", language.strip().lower())[0]
    if len(code) > 3:
        code = _codes_by_english_name().get(code, code)
    return str(get_global("language_aliases").get(code, code)).split("_")[0]


def same_language(tag: str, language: str) -> bool:
    return base_code(tag) == base_code(language)


def language_of_file(file: Path | None) -> str | None:
    """`de` for train.de or train.de.gz."""
    codes = [suffix[1:] for suffix in file.suffixes] if file else []
    return next((code for code in reversed(codes) if len(code) == 2 and names(code, ())), None)


def is_language_name(text: str) -> bool:
    return text.casefold() in _codes_by_english_name()


@cache
def names(language: str, spoken_in: tuple[str, ...]) -> frozenset[str]:
    """What English and the languages `spoken_in` call `language`, case-folded."""
    found = set()
    for speaker in ("en", *spoken_in):
        try:
            found.add(Locale.parse(base_code(speaker)).languages[base_code(language)].casefold())
        except (UnknownLocaleError, ValueError, KeyError):
            continue  # a small or private language has no names on record
    return frozenset(found)


@cache
def _codes_by_english_name() -> dict[str, str]:
    return {name.casefold(): code for code, name in Locale("en").languages.items()}
