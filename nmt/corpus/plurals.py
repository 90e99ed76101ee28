"""Names the plural forms of a language by CLDR's categories, and says which source each form translates."""

import re
from collections import Counter
from functools import cache
from typing import NamedTuple

from babel import Locale, UnknownLocaleError
from babel.plural import PluralRule

from nmt.languages import base_code
from nmt.text.spans import find_spans

CATEGORIES = ("zero", "one", "two", "few", "many", "other")
_MOST_DIGITS = 18
_LISP_DIRECTIVE = re.compile(r"~[\d,:@]*[A-Za-z]")


class PluralForm(NamedTuple):
    """Describes one of a catalogue's plural forms."""

    category: str
    counts: list[int]
    """These are the counts below 200 that it serves."""


@cache
def plural_rule(language: str, is_ordinal: bool = False) -> PluralRule | None:
    """Returns the function from a number to its category, or None if CLDR does not know the language."""
    try:
        locale = Locale.parse(base_code(language))
    except (UnknownLocaleError, ValueError):
        return None
    return locale.ordinal_form if is_ordinal else locale.plural_form


def category_of(number: str, language: str) -> str:
    """Returns the category of a whole number that is written in digits alone, and nothing for any other."""
    rule = plural_rule(language)
    return rule(int(number)) if rule and number.isdecimal() and len(number) <= _MOST_DIGITS else ""


def categories_of(rule: PluralRule) -> list[str]:
    """Lists a rule's categories in CLDR's order. Every language has `other`."""
    return [category for category in CATEGORIES if category in rule.tags or category == "other"]


def named_forms(counts_by_form: list[list[int]], language: str) -> list[PluralForm]:
    """Gives each form the category of most of its counts, so that catalogues with different formulas agree.

    Where two forms would share a category, the rarer is named by its first count, as ICU's `=1` is. A form that serves
    no count, such as the one for fractions, takes a category that is left.
    """
    rule = plural_rule(language) or PluralRule({"one": "n is 1"})
    names: dict[int, str] = {}
    for index, counts in sorted(enumerate(counts_by_form), key=lambda form: -len(form[1])):
        usual = [name for name, _ in Counter(map(rule, counts)).most_common(1)] if counts else categories_of(rule)
        free = (name for name in usual if name not in names.values())
        names[index] = next(free, f"={counts[0]}" if counts else f"form {index}")
    return [PluralForm(names[index], counts) for index, counts in enumerate(counts_by_form)]


def plural_sources(singular: str, plural: str, forms: list[PluralForm]) -> list[tuple[str, str]]:
    """Returns the source and the category of each form. None is given if the sources tell the forms apart."""
    in_one, in_many = _placeholders(singular), _placeholders(plural)
    sources = []
    for _, counts in forms:
        # Where the form for 1 serves 21 too, the singular must have all the plural's placeholders.
        needed = in_many[: len(in_one)] if counts == [1] else in_many
        sources.append(singular if 1 in counts and len(forms) > 1 and in_one == needed else plural)
    needs_categories = len(set(sources)) < len(sources)
    return [(source, form.category if needs_categories else "") for source, form in zip(sources, forms, strict=True)]


def _placeholders(text: str) -> list[str]:
    return [span.text for span in find_spans(text) if span.kind == "placeholder"] + _LISP_DIRECTIVE.findall(text)
