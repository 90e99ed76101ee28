"""Translates XLIFF 1.2 and 2: gives each untranslated segment a target, a state and a note."""

from collections.abc import Iterator
from typing import NamedTuple

from nmt.config.schema import Languages
from nmt.corpus import approval
from nmt.corpus.approval import Attributes, SegmentState, Status
from nmt.corpus.message_keys import refuse_keys
from nmt.corpus.pairs import check_direction
from nmt.corpus.xliff import UNITS, named_languages, read_xliff
from nmt.documents.notes import notes_on, own_note
from nmt.documents.unit import Edit, Result, Selection, State, Translate, Unit, edited
from nmt.documents.xliff_tree import Changes, XliffTree, escaped, new_element
from nmt.errors import UserError
from nmt.languages import full_code, same_language
from nmt.text.files import TextFile

# Each pair has the marks of a draft, and then those of an exact match. Version 2 leaves sub-states to tools.
_MARKS_1: tuple[Changes, Changes] = (
    {"state": "needs-review-translation", "state-qualifier": None},
    {"state": "translated", "state-qualifier": "exact-match"},
)
_MARKS_2 = (
    {"state": "translated", "subState": "nmt:needs-review"},
    {"state": "translated", "subState": "nmt:exact-match"},
)
_MARKS_TRADOS: tuple[Changes, Changes] = (
    {"conf": "Draft", "origin": "mt", "origin-system": "nmt", "percent": None, "text-match": None},
    {"conf": "Translated", "origin": "tm", "origin-system": "nmt", "percent": "100", "text-match": None},
)
_MARKS_MEMOQ = ("MachineTranslated", None), ("PreTranslated", "100")


class _Gap(NamedTuple):
    """Holds a source, or one segment of it, that is to be translated."""

    source: int
    unit: Unit
    definition: int | None
    """The element in which Trados keeps its status."""
    label: str
    """The words with which a note names this segment."""
    draft: str
    """The XML of the translation that it has now, if any."""


def translate_xliff(file: TextFile, text: str, languages: Languages, translate: Translate, selection: Selection) -> str:
    """Returns the file with its missing targets filled. Locked and confirmed segments stay as they are."""
    # The corpus reader refuses entities, and what is not well-formed or past a limit.
    refuse_keys(file, [pair.source for pair in read_xliff(file, ("", "")).units if pair.source])
    tree = XliffTree(file, text)
    edits = list(_language_edits(tree, languages))
    units = [(unit, gaps) for unit in _translation_units(tree, languages[1]) if (gaps := unit.gaps(selection))]
    results = iter(translate([gap.unit for _, gaps in units for gap in gaps]))
    for unit, gaps in units:
        if new := [(gap, result) for gap in gaps if (result := next(results))]:
            edits += unit.edits(new)
    for notes in dict.fromkeys(unit.notes for unit, _ in units):
        edits += notes.edits()
    return edited(text, edits)


class _Notes:
    """Writes the notes of one `trans-unit`, or of one `unit` of version 2, whose segments share them."""

    def __init__(self, tree: XliffTree, element: int) -> None:
        self.tree, self.prefix, self.is_version_2 = tree, tree.prefix(element), tree.tokens[element].value == "unit"
        self.children = tree.children(element)
        segments = (child for child in tree.elements_in(element) if tree.tokens[child].value == "segment")
        self.segments = {segment: number for number, segment in enumerate(segments, start=1)}
        inside = tree.elements_in(self.children.get("notes", element))
        self.old = [
            child for child in inside if (tree.prefix(child), tree.tokens[child].value) == (self.prefix, "note")
        ]
        self.own = {note["label"] or "": child for child in self.old if (note := own_note(tree.text(child)))}
        self._replaced: list[Edit] = []
        self._added: list[str] = []

    def add(self, gap: _Gap, result: Result, written: str) -> None:
        """Notes a translation, in the place of our note on the one before it."""
        old = self.own.get(gap.label)
        notes = notes_on(result, written, gap.label, gap.draft, own_note(self.tree.text(old)) if old else None)
        if old:
            self._replaced.append(self.tree.refilled(old, {}, escaped(notes.pop(0))))
        author = (
            {"category": "nmt", "appliesTo": "target"} if self.is_version_2 else {"from": "nmt", "annotates": "target"}
        )
        self._added += (new_element(f"{self.prefix}note", author, escaped(note)) for note in notes)

    def edits(self) -> list[Edit]:
        """Returns the edits, which put new notes after the old ones, or else where the schema wants them."""
        tree, children, xml = self.tree, self.children, "".join(self._added)
        if self.old or not self.is_version_2:
            last = max(self.old or [children[name] for name in ("source", "seg-source", "target") if name in children])
            return self._replaced + [tree.added_after(last, note) for note in self._added]
        if not xml:
            return []
        if "notes" in children:
            return [tree.refilled(children["notes"], {}, tree.inner_xml(children["notes"]) + xml)]
        first = min(children[name] for name in ("originalData", "ignorable", "segment") if name in children)
        return [tree.added_before(first, new_element(f"{self.prefix}notes", {}, xml))]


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
    shared_notes = None
    while index < len(tree.tokens):
        token = tree.tokens[index]
        if token.kind == "start":
            wanted.append({"yes": True, "no": False}.get(token.attributes.get("translate", ""), wanted[-1]))
            if token.value in ("xliff", "file") and any(named_languages(token.attributes)):
                is_template = _is_template(token.attributes, target_lang)
            elif token.value == "unit":
                shared_notes = _Notes(tree, index)
            elif token.value in UNITS:
                if wanted[-1] and "source" in tree.children(index):
                    notes = shared_notes if shared_notes and index in shared_notes.segments else _Notes(tree, index)
                    yield _TranslationUnit(tree, index, notes, target_lang, is_template)
                index = tree.closings[index] - 1
        elif token.kind == "end":
            wanted.pop()
        index += 1


class _TranslationUnit:
    """Finds what one `trans-unit`, or `segment` of version 2, lacks, and makes the edits that fill it."""

    def __init__(self, tree: XliffTree, element: int, notes: _Notes, target_lang: str, is_template: bool) -> None:
        self.tree, self.element, self.target_lang, self.is_template = tree, element, target_lang, is_template
        self.notes, children = notes, tree.children(element)
        # Version 1.2 may give the source a second time, cut into segments. The target then comes after that.
        self.last_source = children.get("seg-source", children["source"])
        self.source = self.last_source if tree.segments(self.last_source) else children["source"]
        self.target = children.get("target")
        self.given = {**tree.attributes(element), **tree.attributes(self.target)}
        self.source_segments = tree.segments(self.source)
        self.target_segments = tree.segments(self.target) if self.target else {}
        if not self.target_segments and self._has_translation(self.source, self.target, SegmentState(self.given)):
            self.source, self.source_segments = children["source"], {}  # one target for all segments is one text
        definitions = tree.elements_in(children["seg-defs"]) if "seg-defs" in children else ()
        self.definitions = {tree.attributes(definition).get("id", ""): definition for definition in definitions}

    def gaps(self, selection: Selection) -> list[_Gap]:
        """Returns the segments that are to be translated, or the whole source if it is not segmented."""
        tree, sources, targets = self.tree, self.source_segments, self.target_segments
        gaps = []
        for key, source in (sources or {"": self.source}).items():
            if not tree.content(source).line or (sources and targets and key not in targets):
                continue
            definition, label = self.definitions.get(approval.segment_id(key)), self._label(key)
            target = targets.get(key) if sources else self.target
            state = self._state(
                source, target, SegmentState(self.given, tree.attributes(definition) if definition else None)
            )
            if (
                state == "draft"
                and len(sources) > 1
                and not definition
                and self.notes.own
                and label not in self.notes.own
            ):
                state = "finished"  # it was there before we filled its neighbours, whose state it shares
            if selection.takes(state):
                draft = tree.inner_xml(target) if target and state == "draft" else ""
                gaps.append(_Gap(source, tree.unit(source), definition, label, draft))
        return gaps

    def edits(self, new: list[tuple[_Gap, Result]]) -> Iterator[Edit]:
        """Writes the translations with their states, and adds their notes to `notes`."""
        tree, token = self.tree, self.tree.tokens[self.element]
        is_approved = len(new) >= len(self.source_segments) and all(result.is_approved for _, result in new)
        translations = {gap.source: result.written or _copy_of(tree, gap) for gap, result in new}
        has_state_on_target = token.value == "trans-unit" and not self.definitions
        yield from self._filled(translations, dict(_MARKS_1[is_approved]) if has_state_on_target else {})
        if token.value == "segment":
            yield tree.with_attributes(self.element, _MARKS_2[is_approved])
        elif name := approval.memoq_status(token.attributes):
            status, percent = _MARKS_MEMOQ[is_approved]
            yield tree.with_attributes(self.element, {name: status, name.replace(":status", ":percent"): percent})
        for gap, result in new:
            self.notes.add(gap, result, translations[gap.source])
            if gap.definition:
                yield tree.with_attributes(gap.definition, _MARKS_TRADOS[result.is_approved])

    def _label(self, key: str) -> str:
        if len(self.notes.segments) > 1:
            return f"segment {self.notes.segments[self.element]}; "
        return f"segment {key}; " if len(self.source_segments) > 1 else ""

    def _filled(self, translations: dict[int, str], review: dict[str, str | None]) -> Iterator[Edit]:
        """Writes each gap's translation into the target, which is added if there is none."""
        tree, target, sources = self.tree, self.target, self.source_segments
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
            yield tree.added_after(self.last_source, new_element(tree.prefix(self.element) + "target", review, content))

    def _has_translation(self, source: int, target: int | None, state: SegmentState) -> bool:
        """Says whether a target holds somebody's work, as one with tracked changes does."""
        tree, status = self.tree, Status.NEW if self.is_template else state.status
        if not target or tree.has_revisions(target):
            return bool(target)
        return not approval.is_untranslated(tree.content(source), tree.content(target), status)

    def _state(self, source: int, target: int | None, state: SegmentState) -> State:
        has_translation = self._has_translation(source, target, state)
        if state.is_closed or (target and self.tree.has_revisions(target)):
            return "finished" if has_translation and state.status is Status.APPROVED else "locked"
        if not target or not has_translation or (self.is_template and state.status is Status.NEW):
            return "empty"
        if self.is_template:
            raise UserError(
                f"{self.tree.file} names one language for both sides, and has targets of its own, such as "
                f"{self.tree.content(target).line!r:.80}. Export it for {self.target_lang}, "
                "or correct its target language."
            )
        return "finished" if state.status is Status.APPROVED else "draft"


def _copy_of(tree: XliffTree, gap: _Gap) -> str:
    """Returns the target for a source that translates as itself, with any tracked changes accepted."""
    return gap.unit.written(gap.unit.parts) if tree.has_revisions(gap.source) else tree.inner_xml(gap.source)
