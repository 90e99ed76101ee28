"""Translates units whole. Where a translation would break the markup, the text between it is translated instead."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import TypeGuard

from nmt.documents.unit import Result, Unit
from nmt.stages.memory import OUT_OF_CONTEXT
from nmt.stages.segmentation import outer_space
from nmt.stages.stage import Segment
from nmt.text import icu
from nmt.text.codes import Code, CodedText, Mark, Part, concatenated, from_parts, spelled
from nmt.text.inline import coded
from nmt.text.spans import Span, find_spans, is_bare_opening, must_keep_order, replace_spans, tag_name
from nmt.text.words import has_words
from nmt.translator import Translation

TranslateLines = Callable[[list[Segment]], list[Translation]]
_DIRECTIVE = re.compile(r"%[^A-Za-z%\x00]{0,9}[A-Za-z%]?|~[\d,:@]*[A-Za-z%&~]|[{}]")


def translate_units(units: Sequence[Unit], translate: TranslateLines) -> list[Result]:
    """Returns each unit's result. A unit without words is its own translation."""
    texts = [Segment("", usage=unit.usage).holding(coded(unit.parts)) for unit in units]
    translations = _translated((text for text in texts if has_words(text.text)), translate)
    whole = [
        _checked(unit, text, translations[text]) if text in translations else unit.parts
        for unit, text in zip(units, texts, strict=True)
    ]
    broken = {index: list(_in_runs(units[index])) for index, parts in enumerate(whole) if parts is None}
    wanted = (Segment(run, usage=units[index].usage) for index in broken for run in broken[index] if _is_text(run))
    runs = _translated(wanted, translate)
    results = []
    for index, (unit, text, parts) in enumerate(zip(units, texts, whole, strict=True)):
        translation = translations.get(text) or Translation(unit.line, 0.0, 0.0, [])
        if parts is None:
            is_strict = unit.is_format_string or bool(icu.find_choices(text.text))
            used = {run: runs[Segment(run, usage=unit.usage)] for run in broken[index] if _is_text(run)}
            parts = [_without_fixed(used[run].text, is_strict) if _is_text(run) else run for run in broken[index]]
            translation = _repaired(spelled(parts), list(used.values()))
        written = unit.written(parts)
        is_same = written == unit.written(unit.parts)
        results.append(Result(translation, None if is_same else written, _needs_no_review(unit, translation)))
    return results


def _repaired(text: str, runs: list[Translation]) -> Translation:
    """Returns the translation that was put together from these runs. It is as confident as the least confident one."""
    return Translation(
        text,
        log_prob=sum(run.log_prob for run in runs),
        score=min((run.score for run in runs), default=0.0),
        pieces=[piece for run in runs for piece in run.pieces],
        confidence=min((run.confidence for run in runs), default=1.0),
        warnings=list(dict.fromkeys(chain(["repaired"], *(run.warnings for run in runs)))),
        omitted_words=[word for run in runs for word in run.omitted_words],
        added_words=[word for run in runs for word in run.added_words],
    )


def _needs_no_review(unit: Unit, translation: Translation) -> bool:
    """Says whether a translation is an exact match with no warning and with the source's placeholders."""
    if translation.origin != "memory" or translation.match != 1 or translation.warnings or unit.is_ambiguous:
        return False
    if icu.find_choices(unit.line):
        return icu.arguments(unit.line) == icu.arguments(translation.text)
    before, after = (
        sorted(re.sub(r"\d+\$", "", span.text) for span in fixed_spans(text, unit.is_format_string))
        for text in (unit.line, translation.text)
    )
    return before == after


def fixed_spans(text: str, is_format_string: bool) -> list[Span]:
    """Returns the placeholders and tags of a plain text, which a program will read and which must not change."""
    spans = [span for span in find_spans(text) if span.kind in ("tag", "placeholder")]
    closed = {tag_name(span.text)[0] for span in spans if span.text.startswith("</")}
    spans = [
        span
        for span in spans
        if span.kind != "tag" or not is_bare_opening(span.text) or tag_name(span.text)[0] in closed
    ]
    if is_format_string:
        rest = replace_spans(text, sorted(spans), lambda span: "\x00" * len(span.text))
        spans += [Span(*match.span(), "placeholder", match[0]) for match in _DIRECTIVE.finditer(rest)]
    return sorted(spans)


def _is_text(part: Part) -> TypeGuard[str]:
    return isinstance(part, str) and has_words(part)


def _translated(texts: Iterable[Segment], translate: TranslateLines) -> dict[Segment, Translation]:
    """Translates each distinct text once, and keeps the white space round it, which not every model does."""
    texts, translations = list(dict.fromkeys(texts)), {}
    for text, translation in zip(texts, translate(texts) if texts else [], strict=True):
        inner, (leading, trailing) = _stripped(text), outer_space(str(text))
        # An approved plural form keeps its own spacing, if it starts and ends a line where gettext needs it to.
        ends = [(each.startswith("\n"), each.endswith("\n")) for each in (str(text), translation.text)]
        if translation.origin == "memory" and translation.match == 1 and ends[0] == ends[1] and text.usage.category:
            leading, trailing = outer_space(translation.text)
        found = _stripped(translation.coded) if translation.coded.text.strip() else inner
        found = concatenated([leading, found, trailing])
        translations[text] = replace(translation, text=str(found), coded=found)
    return translations


def _stripped(text: CodedText) -> CodedText:
    """Drops the white space before the first code or word, and after the last."""
    start = min([len(text.text) - len(text.text.lstrip()), *(mark.offset for mark in text.marks[:1])])
    end = max([start, len(text.text.rstrip()), *(mark.offset for mark in text.marks[-1:])])
    return CodedText(
        text.text[start:end], marks=tuple(mark._replace(offset=mark.offset - start) for mark in text.marks)
    )


def _checked(unit: Unit, source: CodedText, translation: Translation) -> Sequence[Part] | None:
    """Returns a translation's parts, or None if it loses, adds or wrongly reorders a placeholder or a code."""
    is_stored = translation.origin == "memory" and translation.match in (1, OUT_OF_CONTEXT)
    if is_stored and all(code.raw in (None, unit.escape(code.shown)) for _, code, _ in source.marks):
        return [translation.text]  # its codes are only characters, such as tabs
    if icu.find_choices(source.text):  # a code comes once in each plural form
        old, new = ((icu.arguments(each.text), set(_structure(each)[0])) for each in (source, translation.coded))
        return translation.coded.parts() if old == new else None
    before, after = (fixed_spans(text, unit.is_format_string) for text in (unit.line, translation.text))
    is_same = Counter(span.text for span in before) == Counter(span.text for span in after)
    in_order = [[span.text for span in spans if must_keep_order(span)] for spans in (before, after)]
    is_sound = is_same and in_order[0] == in_order[1]
    # An approved translation may number its placeholders.
    is_sound = (is_sound or is_stored) and _structure(source) == _structure(translation.coded)
    return translation.coded.parts() if is_sound else None


def _structure(text: CodedText) -> tuple[Counter[Code], list[Code]]:
    """Counts the document's codes in a text, and lists the halves of pairs that must keep their order."""
    codes = {index: code for index, (_, code, _) in enumerate(text.marks) if code.raw is not None}
    halves = [code for index, code in codes.items() if code.kind in ("opening", "closing") and index not in text.mates]
    return Counter(codes.values()), halves


def _in_runs(unit: Unit) -> Iterator[Part]:
    """Yields a unit's parts with its placeholders, and any ICU syntax, as codes too."""

    def as_code(text: str) -> Code:
        return Code(unit.escape(text), text)

    text = from_parts(unit.parts)
    syntax = [
        (start, end, concatenated([Mark(0, as_code(text.text[start:end]))])) for start, end in icu.syntax(text.text)
    ]
    for part in text.edited(syntax).parts() if syntax else unit.parts:
        if isinstance(part, Code):
            yield part
            continue
        place = 0
        for span in fixed_spans(part, unit.is_format_string):
            yield from (part[place : span.start], as_code(span.text))
            place = span.end
        yield part[place:]


def _without_fixed(text: str, is_strict: bool) -> str:
    return replace_spans(text, fixed_spans(text, is_strict), lambda _: "")
