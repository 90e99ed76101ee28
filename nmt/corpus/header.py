"""Recognises column labels: `en`, `German`, `Deutsch`, `text_de`, `Source (EN-US)`, `target`."""

import re
from collections.abc import Sequence

from nmt.config.schema import Languages
from nmt.languages import base_code, fit_of, is_language_name, is_variety, names
from nmt.text.lines import clean

MAX_COLUMNS = 1000
_ROLES = (
    {"source", "src", "original", "input"},
    {"target", "tgt", "trg", "translation", "translated", "output"},
)
_FILLERS = {"text", "texts", "sentence", "sentences", "segment", "phrase", "language", "lang"}


def find_sides(cells: Sequence[str], languages: Languages) -> tuple[int, int] | None:
    """Returns the indexes of the source and target columns, if these cells label exactly one of each."""
    source, target = _labelled_columns(cells[:MAX_COLUMNS], languages)
    return (source[0], target[0]) if len(source) == len(target) == 1 and source != target else None


def _labelled_columns(cells: Sequence[str], languages: Languages) -> list[list[int]]:
    """Returns the columns labelled as each side. An exact tag beats the language, which beats `source`."""
    sides = []
    for language, role in zip(languages, _ROLES, strict=True):
        exact = [i for i, cell in enumerate(cells) if language and _words(cell) == _words(language)]
        fits = [_fit(cell, language, languages) for cell in cells]
        least = max([1, *fits]) if is_variety(language) else 1  # for plain `zh`, two varieties are a choice to make
        named = [i for i, fit in enumerate(fits) if fit >= least]
        by_role = [i for i, cell in enumerate(cells) if len(_words(cell)) == 1 and _words(cell)[0] in role]
        sides.append(exact or named or by_role)
    if not languages[0] and not sides[0]:  # only the references' language is known
        sides[0] = [i for i, cell in enumerate(cells) if i not in sides[1] and _is_a_language(cell)][:1]
    return sides


def looks_like_header(cells: Sequence[str], languages: Languages) -> bool:
    """Says whether a row names languages or roles, even if it does not settle which column is which."""
    short = all(len(cell.split()) <= 3 and not re.search(r"[.!?。]\s*$", cell) for cell in cells)
    words = [word for cell in cells for word in _words(cell)]
    own_names = tuple(name for language in languages for name in names(language, languages))
    named = sum(is_language_name(word) or word.startswith(own_names) for word in words)
    is_generic = all(re.fullmatch(r"(sentence|text|col|column)[ _]?\w?", cell.strip().lower()) for cell in cells)
    return short and (any(_labelled_columns(cells, languages)) or named >= 2 or is_generic)


def holds_metadata(column: Sequence[str]) -> bool:
    """Says whether a column has ids, links or a few tags over and over, whatever its label says."""
    cells = [cell.strip() for cell in column if cell.strip()]
    tokens = [cell for cell in cells if re.fullmatch(r"[!-~]*[\w/]", cell, re.ASCII)]
    if len(cells) < 3 or len(tokens) < 0.9 * len(cells):
        return False
    return all(re.search(r"\d|://", token) for token in tokens) or len(set(tokens)) <= max(1, len(tokens) // 20)


def _is_a_language(cell: str) -> bool:
    return any(is_language_name(word) or (word != "id" and names(word, ())) for word in _words(cell)[:1])


def _words(cell: str) -> list[str]:
    """Splits a label into case-folded words, without fillers such as `text`. A sentence gives no words."""
    if not cell or len(cell) > 60 or re.search(r"[.!?,]\s*$", cell):
        return []
    cell = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", cell)  # deText
    return [word for word in re.split(r"[\s_\-()\[\]:.*#]+", clean(cell).casefold()) if word and word not in _FILLERS]


def _fit(cell: str, language: str, languages: Languages) -> int:
    """Says how well a label stands for the language, as `fit_of` does for a tag."""
    words = [word for word in _words(cell) if word not in _ROLES[0] | _ROLES[1]]
    if not words or not language:
        return 0
    if " ".join(words) in names(language, languages):
        return fit_of(base_code(language), language)
    is_qualified = bool(re.search(r"[-_(]", cell)) and len(words) <= 3  # en-US, or English (United States)
    code = base_code(language) if words[0] in names(language, languages) else words[0]
    return fit_of("-".join([code, *words[1:]]), language) if len(words) == 1 or is_qualified else 0
