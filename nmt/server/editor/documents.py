"""Gives the page the texts of a PO, XLIFF, HTML or SRT file, and puts the page's translations into that file.

The server keeps nothing between the two: the page sends the file again, and its texts are found in the same order.
"""

import re
from base64 import b64encode
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Literal

from pydantic import Base64Bytes, BaseModel, Field

from nmt.documents.document import Translated, fill_document
from nmt.documents.translating import translate_units
from nmt.documents.unit import Result, Unit
from nmt.errors import UserError
from nmt.server.calls import Call
from nmt.server.editor.fields import EditorFields, read
from nmt.server.editor.sentences import Sentence, sentences_of
from nmt.server.protocols import Fields
from nmt.server.refusal import Refusal
from nmt.stages.segmentation import outer_space
from nmt.stages.stage import Segment
from nmt.text.archives import is_packed
from nmt.text.files import TextFile
from nmt.text.formats import DOCUMENT_FORMATS, detect_format
from nmt.text.inline import coded, parsed
from nmt.text.words import has_words
from nmt.translator import Translation, Translator

MAX_FILE_BYTES = 2_000_000
MAX_BODY_BYTES = 8 * MAX_FILE_BYTES  # The file comes in base64, with a translation and a verdict for each text.
_ADVICE_WITH_FLAG = re.compile(r"(?<=[.?]) (?:[^.]|\.\S)*? --[a-z].*", re.DOTALL)


class _File(EditorFields):
    name: str = Field(max_length=255)
    content: Base64Bytes = b""
    encoding: str | None = Field(default=None, max_length=50)


class _Given(BaseModel):
    """Holds the page's translation of one text, and what the file's note is to say about it."""

    text: str
    origin: Literal["model", "memory", "editor"]
    is_approved: bool = False
    confidence: float = Field(default=1.0, ge=0, le=1)
    warnings: list[str] = []
    omitted_words: list[str] = []
    added_words: list[str] = []


class _FileWithTranslations(_File):
    translations: list[_Given]


def open_file(call: Call) -> Fields:
    """Answers with the texts that a file needs translated, as they stand in it. `unit` numbers them for saving."""
    fields, translator = read(call, _File)
    units: list[Unit] = []

    def note(unit: Unit, _: bool) -> Result:
        units.append(unit)
        return Result(Translation(unit.line, 0.0, 0.0, []), None, False)

    kind, document = _filled(fields, translator, note)
    texts = [
        {"unit": index, "usage": unit.usage, "sentences": [each._asdict() for each in _rows(translator, unit, kind)]}
        for index, unit in sorted(enumerate(units), key=lambda each: each[1].offset)
    ]
    return {"texts": texts, "skipped": document.skipped.total()}


def save_file(call: Call) -> Fields:
    """Answers with the file filled in, or lists as `broken` the user's translations that would break its codes."""
    fields, translator = read(call, _FileWithTranslations)
    waiting, broken = iter(enumerate(fields.translations)), list[int]()
    misfit = UserError("these translations do not fit the file. Open it again.")

    def by_model(texts: list[Segment]) -> list[Translation]:
        call.check_lengths(content=list(map(str, texts)))
        return [best for best, *_ in call.translate(translator, texts, confidence=True)]

    def fill(unit: Unit, is_plural: bool) -> Result:
        if not (numbered := next(waiting, None)):
            raise misfit
        index, given = numbered
        if result := _written(unit, given, is_plural):
            return result
        if given.origin == "editor":
            broken.append(index)
        return translate_units([unit], by_model)[0]

    _, document = _filled(fields, translator, fill)
    if next(waiting, None):
        raise misfit
    return {"content": None if broken else b64encode(document.content).decode(), "broken": broken}


def _filled(fields: _File, translator: Translator, fill: Callable[[Unit, bool], Result]) -> tuple[str, Translated]:
    """Returns a file's format and the filled file. `fill` takes each unit with words, and whether it is a plural."""
    if len(fields.content) > MAX_FILE_BYTES:
        raise Refusal("too_large", f"{fields.name} is over the limit of {MAX_FILE_BYTES:,} bytes. Split it.")

    def results(units: Sequence[Unit]) -> list[Result]:
        forms = Counter(unit.offset for unit in units)
        return [
            fill(unit, forms[unit.offset] > 1)
            if has_words(coded(unit.parts).text)
            else translate_units([unit], lambda _: [])[0]
            for unit in units
        ]

    suffix = re.sub(r"[^.a-zA-Z]", "", PurePosixPath(fields.name).suffix)[:20]
    with TemporaryDirectory() as folder:
        file = TextFile(Path(folder, f"upload{suffix}"), fields.encoding)
        file.path.write_bytes(fields.content)
        try:
            if is_packed(file.path) or (kind := detect_format(file)) not in DOCUMENT_FORMATS:
                raise UserError(f"{file} is not a PO, XLIFF, HTML or SRT file. Choose one of those, or paste its text.")
            return kind, fill_document(file, kind, translator.direction.languages, results)
        except UserError as error:
            raise UserError(_for_the_page(str(error)).replace(str(file), fields.name)) from None


def _for_the_page(message: str) -> str:
    """Replaces advice that only the command line can follow, and adds some where there is none."""
    remedy = " Choose its encoding, and try again." if "--encoding" in message else " Mend it, or choose another file."
    message = _ADVICE_WITH_FLAG.sub(remedy, message)
    return message if ". " in message else message + remedy


def _rows(translator: Translator, unit: Unit, kind: str) -> list[Sentence]:
    """Cuts a page's paragraph into sentences, unless a pair of tags spans two. Other formats are segmented already."""
    whole = unit.line.rstrip()
    if kind == "html":
        sentences = sentences_of(translator, whole)
        if sum(len(parsed(source).mates) for source, _ in sentences) == len(parsed(whole).mates):
            return sentences
    return [Sentence(whole, "")]


def _written(unit: Unit, given: _Given, is_plural: bool) -> Result | None:
    """Writes a translation with its unit's codes, or returns None if its codes or placeholders are not the source's.

    It is held to the rules for an approved translation, which may number its placeholders and move them.
    """
    leading, trailing = outer_space(unit.line)
    text = leading + given.text.strip() + trailing

    def answer(texts: list[Segment]) -> list[Translation]:
        return [Translation(text, 0.0, 0.0, [], origin="memory", match=1.0, coded=each.read(text)) for each in texts]

    (result,) = translate_units([unit._replace(is_ambiguous=False)], answer)
    # A plural form may leave its number out, as in `one file`.
    spells_count = is_plural and given.origin != "model" and not re.search("[%{]", text)
    if "repaired" in result.translation.warnings or not (result.is_approved or spells_count):
        return None
    verdict = given.model_dump(exclude={"text", "is_approved"})
    is_approved = given.is_approved and (given.origin == "editor" or not unit.is_ambiguous)
    return Result(replace(result.translation, match=None, **verdict), result.written, is_approved)
