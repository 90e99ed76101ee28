"""Translates XLIFF 1.2 and 2: gives each untranslated segment a target, and marks it for review."""

from collections.abc import Iterator
from typing import NamedTuple

from nmt.config.schema import Languages
from nmt.corpus import approval
from nmt.corpus.approval import Attributes, Content, SegmentState, Status
from nmt.corpus.message_keys import refuse_keys
from nmt.corpus.pairs import check_direction
from nmt.corpus.xliff import UNITS, named_languages, read_xliff
from nmt.documents.unit import Edit, Translate, Unit, edited
from nmt.documents.xliff_tree import XliffTree
from nmt.errors import UserError
from nmt.languages import full_code, same_language
from nmt.text.files import TextFile

_FOR_REVIEW_1 = {"state": "needs-review-translation"}
_FOR_REVIEW_2 = {"state": "translated", "subState": "nmt:needs-review"}  # version 2 leaves sub-states to tools
_FOR_REVIEW_TRADOS = {"conf": "Draft", "origin": "mt", "origin-system": "nmt"}


class _Gap(NamedTuple):
    """Holds a source, or one segment of it, that has no translation yet."""

    source: int
    unit: Unit
    definition: int | None
    """The element in which Trados keeps its status."""


def translate_xliff(file: TextFile, text: str, languages: Languages, translate: Translate) -> str:
    """Returns the file with its missing targets filled. Locked and translated segments stay as they are."""
    # The corpus reader refuses entities, and what is not well-formed or past a limit.
    refuse_keys(file, [pair.source for pair in read_xliff(file, ("", "")).units if pair.source])
    tree = XliffTree(file, text)
    edits = list(_language_edits(tree, languages))
    units = [(unit, gaps) for unit in _translation_units(tree, languages[1]) if (gaps := unit.gaps())]
    translations = iter(translate([gap.unit for _, gaps in units for gap in gaps]))
    for unit, gaps in units:
        edits += unit.filled({gap.source: next(translations) or _copy_of(tree, gap) for gap in gaps})
        edits += unit.marked_as_draft(gaps)
    return edited(text, edits)


def _is_template(attributes: Attributes, target_lang: str) -> bool:
    """Says whether a file translates a language into itself, as Xcode exports the one that an app is written in."""
    source, target = named_languages(attributes)
    return bool(source and target and full_code(source) == full_code(target) and not same_language(target, target_lang))


def _language_edits(tree: XliffTree, languages: Languages) -> Iterator[Edit]:
    """Names the target language in a template, and in version 2, which allows no target without it."""
    for element in (element for element in tree.closings if tree.tokens[element].value in ("xliff", "file")):
        given = tree.attributes(element)
        (source, target), is_template = named_languages(given), _is_template(given, languages[1])
        check_direction(tree.file, source, None if is_template else target, languages)
        if is_template or ("srcLang" in given and not target):
            yield tree.with_attributes(element, {"trgLang" if "srcLang" in given else "target-language": languages[1]})


def _translation_units(tree: XliffTree, target_lang: str) -> Iterator["_TranslationUnit"]:
    """Yields the units that have a source, apart from those under `translate="no"`."""
    wanted, is_template, index = [True], False, 0
    while index < len(tree.tokens):
        token = tree.tokens[index]
        if token.kind == "start":
            wanted.append({"yes": True, "no": False}.get(token.attributes.get("translate", ""), wanted[-1]))
            if token.value in ("xliff", "file") and any(named_languages(token.attributes)):
                is_template = _is_template(token.attributes, target_lang)
            elif token.value in UNITS:
                if wanted[-1] and "source" in tree.children(index):
                    yield _TranslationUnit(tree, index, target_lang, is_template)
                index = tree.closings[index] - 1
        elif token.kind == "end":
            wanted.pop()
        index += 1


class _TranslationUnit:
    """Finds what one `trans-unit`, or `segment` of version 2, lacks, and makes the edits that fill it."""

    def __init__(self, tree: XliffTree, element: int, target_lang: str, is_template: bool) -> None:
        self.tree, self.element, self.target_lang, self.is_template = tree, element, target_lang, is_template
        children = tree.children(element)
        # Version 1.2 may give the source a second time, cut into segments. The target then comes after that.
        self.last_source = children.get("seg-source", children["source"])
        self.source = self.last_source if tree.segments(self.last_source) else children["source"]
        self.target = children.get("target")
        self.source_segments = tree.segments(self.source)
        self.target_segments = tree.segments(self.target) if self.target else {}
        definitions = tree.elements_in(children["seg-defs"]) if "seg-defs" in children else ()
        self.definitions = {tree.attributes(definition).get("id", ""): definition for definition in definitions}

    def gaps(self) -> list[_Gap]:
        """Returns the segments that are to be translated, or the whole source if it is not segmented."""
        tree, sources, targets = self.tree, self.source_segments, self.target_segments
        given = {**tree.attributes(self.element), **tree.attributes(self.target)}
        if sources and not targets and self.target and not self._lacks(self.source, self.target, SegmentState(given)):
            return []
        gaps = []
        for key, source in (sources or {"": self.source}).items():
            definition = self.definitions.get(approval.segment_id(key))
            has_place = not sources or not targets or key in targets
            state = SegmentState(given, tree.attributes(definition) if definition else None)
            if has_place and self._lacks(source, targets.get(key) if sources else self.target, state):
                gaps.append(_Gap(source, tree.unit(source), definition))
        return gaps

    def filled(self, translations: dict[int, str]) -> Iterator[Edit]:
        """Writes each gap's translation into the target, which is added if there is none."""
        tree, target, sources = self.tree, self.target, self.source_segments
        has_state_on_target = tree.tokens[self.element].value == "trans-unit" and not self.definitions
        review = dict(_FOR_REVIEW_1) if has_state_on_target else {}
        language = tree.attributes(target).get("xml:lang")
        if language and not same_language(language, self.target_lang):  # as in a template
            review["xml:lang"] = self.target_lang
        if target and sources and self.target_segments:
            yield tree.with_attributes(target, review)
            for key, source in sources.items():
                if source in translations:
                    yield tree.refilled(self.target_segments[key], {}, translations[source])
            return
        # A new target of a segmented source is a copy of that source, with each segment's content replaced.
        segments = [tree.refilled(source, {}, translations.get(source, "")) for source in sources.values()]
        content = translations.get(self.source) or tree.inner_xml(self.source, segments)
        if target:
            yield tree.refilled(target, review, content)
        else:
            yield tree.added_after(self.last_source, tree.prefix(self.element) + "target", review, content)

    def marked_as_draft(self, gaps: list[_Gap]) -> Iterator[Edit]:
        """Sets the states that are kept outside the target."""
        token = self.tree.tokens[self.element]
        states = _FOR_REVIEW_2 if token.value == "segment" else approval.memoq_draft(token.attributes)
        yield self.tree.with_attributes(self.element, states)
        yield from (self.tree.with_attributes(gap.definition, _FOR_REVIEW_TRADOS) for gap in gaps if gap.definition)

    def _lacks(self, source: int, target: int | None, state: SegmentState) -> bool:
        """Says whether a source is to be translated. A target with tracked changes is somebody's work."""
        tree, original = self.tree, self.tree.content(source)
        if state.is_closed or not original.line or (target and tree.has_revisions(target)):
            return False
        translation = tree.content(target) if target else Content()
        if approval.is_untranslated(original, translation, Status.NEW if self.is_template else state.status):
            return True
        if self.is_template and state.status is not Status.NEW:
            raise UserError(
                f"{tree.file} names one language for both sides, and has targets of its own, such as "
                f"{translation.line!r:.80}. Export it for {self.target_lang}, or correct its target language."
            )
        return self.is_template


def _copy_of(tree: XliffTree, gap: _Gap) -> str:
    """Returns the target for a source that translates as itself, with any tracked changes accepted."""
    return gap.unit.written(gap.unit.parts) if tree.has_revisions(gap.source) else tree.inner_xml(gap.source)
