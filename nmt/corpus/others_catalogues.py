"""Sifts many message catalogues that the user did not write, such as a system's, for use as background.

The user can mend none of them, so an odd one is left out, where one of the user's own would stop the run.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from nmt.config.schema import Languages
from nmt.corpus.gettext import installed_language
from nmt.corpus.pairs import Reading
from nmt.errors import UserError, some
from nmt.languages import fit_of, same_language
from nmt.log import log
from nmt.text.files import TextFile

_CATALOGUE = re.compile(r"\.(po|g?mo)(\.(gz|bz2|xz))?$", re.IGNORECASE)
_NAME_LIST = re.compile(r"iso_\d+([-_]\d)?\.[pm]o")  # iso-codes: thousands of names of languages and places


def is_catalogue(path: Path) -> bool:
    """Says whether a file is named as a PO or an MO file is."""
    return bool(_CATALOGUE.search(path.name))


def worth_reading(folder: Path, held: list[str], languages: Languages) -> list[str]:
    """Leaves out empty catalogues, and all of a locale tree but the catalogues that fit these languages best."""
    held = [name for name in held if not is_catalogue(folder / name) or (folder / name).stat().st_size]
    tags = {name: tag for name in held if is_catalogue(folder / name) and (tag := installed_language(folder / name))}
    if not tags:
        return held
    translated = [language for language in languages if not same_language("en", language)] or list(languages)
    fits = {name: max(fit_of(tag, language) for language in translated) for name, tag in tags.items()}
    if not (best := max(fits.values())):
        raise UserError(
            f"{folder} has no catalogue for {' and '.join(languages)}. For those of another language, give the "
            "entry its own source_lang and target_lang."
        )
    return [name for name, fit in fits.items() if fit == best]


def sifted(parts: Sequence[Sequence[TextFile]], read: Callable[[Sequence[TextFile]], Reading]) -> Iterator[Reading]:
    """Reads each catalogue to its end, so that a faulty one gives no pair at all. Lists of names are left out."""
    if name_lists := [part[0].name for part in parts if _NAME_LIST.fullmatch(part[0].name)]:
        log.info(f"These catalogues hold names and no messages, and are left out: {some(name_lists)}")
    for part in (part for part in parts if part[0].name not in name_lists):
        try:
            reading = read(part)
            yield reading._replace(units=list(reading.units))
        except UserError as error:
            log.warning(f"{error} It is left out of the background.")
