"""Names the plural forms of a language by CLDR's categories, and says which source each form translates."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import NamedTuple

from babel import Locale, UnknownLocaleError
from babel.plural import PluralRule

from nmt.corpus.pairs import Pair
from nmt.languages import base_code
from nmt.text.codes import CodedText
from nmt.text.icu import Branch, Choice, fields, find_choices, unescaped
from nmt.text.spans import find_spans, replace_spans
from nmt.text.words import has_words

CATEGORIES = ("zero", "one", "two", "few", "many", "other")
_MOST_DIGITS = 18
_DEEPEST_PLURAL = 2  # each level of nesting would multiply the number of branches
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


def target_branches(
    choice: Choice, texts: Mapping[Branch, CodedText], language: str, depth: int = 0
) -> list[tuple[str, Branch, str | None]]:
    """Lists the branches of a choice's translation: the key of each, the source's branch for it, and its category.

    A plural gets the language's categories. The category is None in a choice that is not about a count.
    """
    rule, by_key = plural_rule(language, choice.kind == "selectordinal"), {each.key: each for each in choice.branches}
    if choice.kind in ("select", "choice") or not rule or "other" not in by_key or depth > _DEEPEST_PLURAL:
        return [(branch.key, branch, None) for branch in choice.branches]
    counts = {name: [count for count in range(200) if rule(count) == name] for name in categories_of(rule)}
    sources = {}
    for name, own in counts.items():
        sources[name] = by_key.get(name, by_key["other"])
        if own != [1] and not {*_fields(texts[by_key["other"]])} <= {*_fields(texts[sources[name]])}:
            sources[name] = by_key["other"]  # a form that serves 21 too cannot say `one file`
        if name not in by_key and own and all(f"={count}" in by_key for count in own):
            del sources[name]
    needs_categories = choice.kind == "plural" and len(set(sources.values())) < len(sources)
    branches: list[tuple[str, Branch, str]] = []
    for branch in choice.branches:
        if branch.key == "other":
            branches += ((name, source, name) for name, source in sources.items() if name not in by_key)
        if branch.key.startswith("="):
            branches.append((branch.key, branch, category_of(branch.key[1:], language)))
        elif branch.key == "one" and texts[branch].marks and sources.get("one") != branch and "=1" not in by_key:
            branches.append(("=1", branch, "one"))  # a document's codes may not be lost
        if branch.key in sources:
            branches.append((branch.key, sources[branch.key], branch.key))
    return [(key, source, category if needs_categories else "") for key, source, category in branches]


def in_branches(pairs: Iterable[Pair], language: str, with_whole: bool) -> Iterator[Pair]:
    """Cuts up each pair whose sides have one choice, as translating does: into the text round it, and its branches.

    A memory needs the pair itself too, which `with_whole` asks for.
    """
    for pair in pairs:
        sources, targets = (find_choices(text) if "{" in text else [] for text in pair[:2])
        has_choice = len(sources) == len(targets) == 1 and sources[0].name == targets[0].name and not pair.left_out
        if with_whole or not has_choice:
            yield pair
        for source, target, category in _cut(pair, sources[0], targets[0], language) if has_choice else ():
            source, target = unescaped(source).strip(), unescaped(target).strip()
            if has_words(replace_spans(source, find_spans(source), lambda _: "")) and target:
                usage = pair.usage._replace(category=category or "")
                yield pair._replace(source=source, target=target, as_written=(source, target), usage=usage)


def _cut(pair: Pair, source: Choice, target: Choice, language: str) -> Iterator[tuple[str, str, str | None]]:
    field = f"{{{source.name}}}"
    yield (
        field.join([pair.source[: source.start], pair.source[source.end :]]),
        field.join([pair.target[: target.start], pair.target[target.end :]]),
        None,
    )
    texts = {branch: CodedText(pair.source[branch.start : branch.end]) for branch in source.branches}
    translations = {branch.key: pair.target[branch.start : branch.end] for branch in target.branches}
    for key, branch, category in target_branches(source, texts, language):
        # The network learns a count as a placeholder, which `#` is only inside a plural.
        count = "%d" if source.kind in ("plural", "selectordinal") else "#"
        yield texts[branch].text.replace("#", count), translations.get(key, "").replace("#", count), category


def _fields(text: CodedText) -> list[str]:
    return [field[0] for field in fields(text.text)] + [code.shown for _, code, _ in text.marks if code.kind == "word"]


def _placeholders(text: str) -> list[str]:
    return [span.text for span in find_spans(text) if span.kind == "placeholder"] + _LISP_DIRECTIVE.findall(text)
