"""PO and POT: fills each empty `msgstr`, and flags its entry as fuzzy."""

import re

import polib
import regex

from nmt.corpus.catalogue import PLURAL_FORMS, Entry, counts_by_form, header_of, parse_po, usual_plural_forms
from nmt.corpus.message_keys import refuse_keys
from nmt.corpus.pairs import check_direction
from nmt.documents.translating import fixed_spans
from nmt.documents.unit import Code, Edit, Translate, Unit, edited, line_end, with_codes
from nmt.errors import UserError
from nmt.text.files import TextFile

_CONTROL = re.compile(r"((?<! ) *+\t[\t ]*|\x1b\[[\d;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f])")


def translate_po(file: TextFile, text: str, languages: tuple[str, str], translate: Translate) -> str:
    entries, newline = list(parse_po(file, text)), line_end(text)
    header = header_of(entries)
    check_direction(file, None, header.get("Language"), languages)
    refuse_keys(file, [entry.singular for entry in entries if entry.singular])
    fields = _header_fields(header, languages[1], any(entry.plural is not None for entry in entries))
    plural_forms = (header | fields).get("Plural-Forms", "")
    if not (forms := counts_by_form(plural_forms)) and plural_forms:
        raise UserError(f"{file}: the Plural-Forms of its header are not valid. Mend or remove that line.")
    heading = next((entry for entry in entries if entry.is_header), None)
    edits = [_with_fields(heading, fields, newline)] if fields else []

    gaps = [(entry, units) for entry in entries if entry.singular and (units := _gaps(entry, forms))]
    found = iter(translate([unit for _, units in gaps for unit in units.values()]))
    for entry, units in gaps:
        strings = {index: _wrapped(next(found) or unit.written(unit.parts), newline) for index, unit in units.items()}
        edits += _filled(entry, strings, newline), *_as_fuzzy(entry, newline)
    return edited(text, edits)


def _filled(entry: Entry, strings: dict[int, str], newline: str) -> Edit:
    """Writes the forms in the order of their indexes, the only one that gettext takes."""
    lines = {}
    if any(form.text for form in entry.forms.values()):  # a template has two empty forms for any language
        lines = {index: form.key + form.string for index, form in entry.forms.items()}
    for index, string in strings.items():
        lines[index] = (entry.forms[index].key if index in entry.forms else f"msgstr[{index}] ") + string
    return Edit(entry.forms_start, entry.end, newline.join(lines[index] for index in sorted(lines)))


def _escape(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f]", lambda found: f"\\{ord(found[0]):03o}", polib.escape(text))


def _wrapped(escaped: str, newline: str) -> str:
    """As gettext writes it, with a line of the file for each line of the message."""
    lines = [line for line in regex.findall(r"(?:[^\\]++|\\[^n])*+(?:\\n)?", escaped) if line]
    return newline.join(f'"{line}"' for line in ([""] * (len(lines) != 1) + lines))


def _header_fields(header: dict[str, str], language: str, has_plurals: bool) -> dict[str, str]:
    """What must change for gettext to use the result, which is written as UTF-8."""
    fields = {} if header.get("Language") else {"Language": language.replace("-", "_")}
    if not re.search(r"(?i)charset=utf-?8", header.get("Content-Type", "")):
        fields["Content-Type"] = "text/plain; charset=UTF-8"
    if not PLURAL_FORMS.search(header.get("Plural-Forms", "")) and (has_plurals or "Plural-Forms" in header):
        fields["Plural-Forms"] = usual_plural_forms(header.get("Language") or language)
    return fields


def _with_fields(heading: Entry | None, fields: dict[str, str], newline: str) -> Edit:
    text = "".join(form.text for form in heading.forms.values()) if heading else ""
    for name, value in fields.items():
        text, count = re.subn(rf"(?m)^{name}:.*", f"{name}: {value}", text)
        text = text if count else (text.removesuffix("\n") + "\n" if text else "") + f"{name}: {value}\n"
    string = _wrapped(_escape(text), newline)
    if heading:
        return Edit(heading.forms_start, heading.end, f"msgstr {string}")
    return Edit(0, 0, f'msgid ""{newline}msgstr {string}{newline * 2}')


def _gaps(entry: Entry, forms: list[list[int]]) -> dict[int, Unit]:
    """What to translate for each form that is empty."""
    is_format_string = any(flag.endswith("-format") and not flag.startswith("no-") for flag in entry.flags)
    sources = [singular := entry.singular]
    if (plural := entry.plural) is not None:
        own, theirs = ([span.text for span in fixed_spans(text, is_format_string)] for text in (singular, plural))
        # Where the form for 1 serves 21 too, it has to show the count.
        sources = [
            singular
            if 1 in counts and len(forms) > 1 and own == theirs[: len(own) if counts == [1] else None]
            else plural
            for counts in forms
        ]
    return {
        index: Unit(with_codes(source, _CONTROL, _control), _escape, entry.start, is_format_string)
        for index, source in enumerate(sources)
        if index not in entry.forms or not entry.forms[index].text
    }


def _control(characters: str, number: int) -> Code:
    """Tabs part columns, which are translated each on its own."""
    return Code(_escape(characters), "<hr>" if "\t" in characters else f'<x id="{number}"/>')


def _as_fuzzy(entry: Entry, newline: str) -> list[Edit]:
    """Puts the flag after `#,`, since older versions of gettext take `#=` for a comment."""
    flags = [(start, comment) for start, comment in entry.comments if comment.startswith("#,")]
    if any("fuzzy" in comment for _, comment in flags):
        return []
    if flags:
        return [Edit(flags[-1][0], flags[-1][0] + 2, "#, fuzzy,")]
    start = next((start for start, comment in entry.comments if comment.startswith("#|")), entry.start)
    return [Edit(start, start, f"#, fuzzy{newline}")]
