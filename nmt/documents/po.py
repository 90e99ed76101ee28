"""Translates PO and POT files: fills each empty `msgstr`, and gives its entry a comment and the flag `fuzzy`."""

import re
from collections.abc import Iterator
from itertools import pairwise

import polib
import regex

from nmt.config.schema import Languages
from nmt.corpus.catalogue import PLURAL_FORMS, Entry, counts_by_form, header_of, parse_po, unquoted, usual_plural_forms
from nmt.corpus.message_keys import refuse_keys
from nmt.corpus.pairs import check_direction
from nmt.corpus.plurals import PluralForm, named_forms, plural_sources
from nmt.documents.notes import notes_on, own_note
from nmt.documents.unit import Edit, Selection, Translate, Unit, edited, line_end, with_codes
from nmt.errors import UserError
from nmt.stages.segmentation import outer_space
from nmt.text.codes import Code
from nmt.text.files import TextFile
from nmt.text.layout import rewrapped
from nmt.text.lines import clean
from nmt.text.messages import MessageUsage

_LONE_APOSTROPHE = re.compile("(?<!')'(?!')")
_CONTROL = re.compile(r"((?<! ) *+\t[\t ]*|\x1b\[[\d;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f])")


def translate_po(file: TextFile, text: str, languages: Languages, translate: Translate, selection: Selection) -> str:
    """Returns the catalogue with its empty messages filled, and its header made fit for the target language."""
    entries, newline = list(parse_po(file, text)), line_end(text)
    header = header_of(entries)
    check_direction(file, None, header.get("Language"), languages)
    refuse_keys(file, [entry.singular for entry in entries if entry.singular])
    fields = _header_fields(header, languages[1], any(entry.plural is not None for entry in entries))
    plural_forms = (header | fields).get("Plural-Forms", "")
    if not (forms := named_forms(counts_by_form(plural_forms), languages[1])) and plural_forms:
        raise UserError(f"{file}: the Plural-Forms of its header are not valid. Mend or remove that line.")
    header_entry = next((entry for entry in entries if entry.is_header), None)
    edits = [_with_fields(header_entry, fields, newline)] if fields else []

    gaps = [(entry, units) for entry in entries if entry.singular and (units := _gaps(entry, forms, selection))]
    results = iter(translate([unit for _, units in gaps for unit in units.values()]))
    for entry, units in gaps:
        if not (new := {index: result for index in units if (result := next(results))}):
            continue
        strings, notes, old_notes = {}, [], _own_notes(entry)
        for index, result in new.items():
            written, label = result.written or units[index].written(units[index].parts), _label(entry, index)
            if result.translation.origin == "model":
                written = _escape(rewrapped(units[index].line, unquoted(f'"{written}"')))
            strings[index] = _wrapped(written, newline)
            notes += notes_on(result, written, label, _escape(_text(entry, index)), old_notes.get(label))
        is_approved = all(result.is_approved for result in new.values())
        kept = {_label(entry, index) for index in entry.forms.keys() - new.keys()}
        edits += _filled(entry, strings, newline), *_commented(entry, notes, kept, is_approved, newline)
        if not is_approved:
            edits += _as_fuzzy(entry, newline)
    return edited(text, edits)


def _text(entry: Entry, index: int) -> str:
    return entry.forms[index].text if index in entry.forms else ""


def _label(entry: Entry, index: int) -> str:
    return "" if entry.plural is None else f"form {index}; "


def _own_notes(entry: Entry) -> dict[str, re.Match[str]]:
    return {note["label"] or "": note for _, comment in entry.comments if (note := own_note(comment[1:]))}


def _commented(entry: Entry, notes: list[str], kept: set[str], is_approved: bool, newline: str) -> Iterator[Edit]:
    """Puts the notes after the translators' comments, and removes what they make untrue.

    They are translators' comments, as `msgmerge` keeps no others. `kept` has the labels of the forms that stay.
    """
    comments = [*entry.comments, (entry.start, "msgid")]
    place = next(start for start, comment in comments if comment[1:2].strip())
    for (start, comment), (end, _) in pairwise(comments):
        if (note := own_note(comment[1:])) and (note["label"] or "") not in kept:
            yield Edit(start, end, "")
        elif comment.startswith("#|") and any(_label(entry, i) not in kept and _text(entry, i) for i in entry.forms):
            if not all(map(own_note, notes)):  # a replaced draft is kept, and this is its source
                notes = [*notes, f"nmt: previous {comment[2:].strip()}"]
            yield Edit(start, end, "")
        elif is_approved and comment.startswith(("#,", "#=")) and "fuzzy" in comment:
            flags = re.sub(r"\bfuzzy\b,?", "", comment[2:]).strip(", \t")
            yield Edit(start, end, f"{comment[:2]} {flags}{newline}" if flags else "")
    notes = sorted(notes, key=lambda note: bool(own_note(note)))  # as the next run would order them
    yield Edit(place, place, "".join(f"# {note}{newline}" for note in notes))


def _filled(entry: Entry, strings: dict[int, str], newline: str) -> Edit:
    """Writes the forms in the order of their indexes, the only one that gettext takes."""
    lines = {}
    if any(form.text for form in entry.forms.values()):  # a template has two empty forms for any language
        lines = {index: form.key + form.string for index, form in entry.forms.items()}
    for index, string in strings.items():
        lines[index] = (entry.forms[index].key if index in entry.forms else f"msgstr[{index}] ") + string
    return Edit(entry.forms_start, entry.end, newline.join(lines[index] for index in sorted(lines)))


def _escape(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f]", lambda match: f"\\{ord(match[0]):03o}", polib.escape(text))


def _wrapped(escaped: str, newline: str) -> str:
    """Quotes a message as gettext does, with a line of the file for each line of the message."""
    lines = [line for line in regex.findall(r"(?:[^\\]++|\\[^n])*+(?:\\n)?", escaped) if line]
    return newline.join(f'"{line}"' for line in (lines if len(lines) == 1 else ["", *lines]))


def _header_fields(header: dict[str, str], language: str, has_plurals: bool) -> dict[str, str]:
    """Returns the header fields that must change for gettext to use the result, which is written as UTF-8."""
    fields = {} if header.get("Language") else {"Language": language.replace("-", "_")}
    if not re.search(r"(?i)charset=utf-?8", header.get("Content-Type", "")):
        fields["Content-Type"] = "text/plain; charset=UTF-8"
    if not PLURAL_FORMS.search(header.get("Plural-Forms", "")) and (has_plurals or "Plural-Forms" in header):
        fields["Plural-Forms"] = usual_plural_forms(header.get("Language") or language)
    return fields


def _with_fields(header_entry: Entry | None, fields: dict[str, str], newline: str) -> Edit:
    text = "".join(form.text for form in header_entry.forms.values()) if header_entry else ""
    for name, value in fields.items():
        text, count = re.subn(rf"(?m)^{name}:.*", f"{name}: {value}", text)
        if not count:
            text += f"{name}: {value}\n" if not text or text.endswith("\n") else f"\n{name}: {value}\n"
    string = _wrapped(_escape(text), newline)
    if header_entry:
        return Edit(header_entry.forms_start, header_entry.end, f"msgstr {string}")
    return Edit(0, 0, f'msgid ""{newline}msgstr {string}{newline * 2}')


def _gaps(entry: Entry, forms: list[PluralForm], selection: Selection) -> dict[int, Unit]:
    """Returns the unit for each form that is to be translated, by the form's index."""
    is_format_string = any(flag.endswith("-format") and not flag.startswith("no-") for flag in entry.flags)
    sources = [(entry.singular, "")] if entry.plural is None else plural_sources(entry.singular, entry.plural, forms)
    wanted = [index for index in range(len(sources)) if not _text(entry, index)]
    is_fuzzy = "fuzzy" in entry.flags
    if is_fuzzy and selection.replace_drafts:
        # Where some forms have our note, the others were there before we made the entry fuzzy.
        ours = [index for index in range(len(sources)) if _label(entry, index) in _own_notes(entry)]
        wanted = sorted({*wanted, *(ours or range(len(sources)))})
    if not selection.takes("empty" if wanted else "draft" if is_fuzzy else "finished"):
        return {}
    # Java reads a single apostrophe as the start of a quotation, in which an argument is no longer one.
    doubles = "java-format" in entry.flags and not _LONE_APOSTROPHE.search(entry.singular)
    escape = (lambda text: _escape(_LONE_APOSTROPHE.sub("''", text))) if doubles else _escape
    units = {}
    for index in wanted:
        source, category = sources[index]
        (leading, trailing), usage = outer_space(source), MessageUsage(clean(entry.context or ""), category)
        inner = with_codes(source[len(leading) : len(source) - len(trailing)], _CONTROL, _control)
        parts = [leading, *inner, trailing] if source.strip() else [source]
        units[index] = Unit(parts, escape, entry.start, is_format_string, len(wanted) < len(sources), usage)
    return units


def _control(characters: str, _: int) -> Code:
    """Returns the code for control characters. Tabs separate columns, which are translated each on its own."""
    if "\t" in characters:
        return Code(_escape(characters), characters, "point", boundary="block")
    return Code(_escape(characters), characters)


def _as_fuzzy(entry: Entry, newline: str) -> list[Edit]:
    """Puts the flag after `#,`, since older versions of gettext take `#=` for a comment."""
    flags = [(start, comment) for start, comment in entry.comments if comment.startswith("#,")]
    if any("fuzzy" in comment for _, comment in flags):
        return []
    if flags:
        return [Edit(flags[-1][0], flags[-1][0] + 2, "#, fuzzy,")]
    start = next((start for start, comment in entry.comments if comment.startswith("#|")), entry.start)
    return [Edit(start, start, f"#, fuzzy{newline}")]
