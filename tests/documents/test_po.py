"""Tests the translation of PO and POT files."""

import re
import shutil
import subprocess

import polib
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt.errors import UserError
from tests.documents.support import HEADER, TEXTS, copying, translated, without_markup
from tests.support import write

TEMPLATE = '#, fuzzy\nmsgid ""\nmsgstr ""\n"Language: \\n"\n"Content-Type: text/plain; charset=CHARSET\\n"\n'
TEMPLATE += '"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\\n"\n\n'
PLURAL = '#, c-format\nmsgid "One dog"\nmsgid_plural "%d dogs"\nmsgstr[0] ""\nmsgstr[1] ""\n'
PO_CASES = {
    'msgid "dog"\nmsgstr ""\n': '#, fuzzy\nmsgid "dog"\nmsgstr "Hund"\n',
    '# a\n#: a.c:1\n#, c-format\nmsgctxt "dog"\nmsgid ""\n" %s "\n"dog\\n"\nmsgstr ""': (
        '# a\n#: a.c:1\n#, fuzzy, c-format\nmsgctxt "dog"\nmsgid ""\n" %s "\n"dog\\n"\nmsgstr " %s Hund\\n"'
    ),
    '#| msgid "a"\nmsgid "\\"dog\\"\\n\\\\ runs"\nmsgstr ""\n': (
        '#, fuzzy\n#| msgid "a"\nmsgid "\\"dog\\"\\n\\\\ runs"\nmsgstr ""\n"\\"Hund\\"\\n"\n"\\\\ rennt"\n'
    ),
    'msgid "\\033[1m dog\\a"\nmsgstr ""\n': '#, fuzzy\nmsgid "\\033[1m dog\\a"\nmsgstr "\\033[1m Hund\\007"\n',
    '#, fuzzy\n#~ msgid "a"\n#~ msgstr ""\n\nmsgid "%s"\nmsgstr ""\n': (
        '#, fuzzy\n#~ msgid "a"\n#~ msgstr ""\n\n#, fuzzy\nmsgid "%s"\nmsgstr "%s"\n'
    ),
    'msgid "dog \\303\\251:\\t%s"\nmsgstr ""': '#, fuzzy\nmsgid "dog \\303\\251:\\t%s"\nmsgstr "Hund é:\\t%s"',
    PLURAL: '#, fuzzy, c-format\nmsgid "One dog"\nmsgid_plural "%d dogs"\nmsgstr[0] "Ein Hund"\nmsgstr[1] "%d Hunde"\n',
    'msgid "dog"\nmsgid_plural "dogs"\nmsgstr[0] "Köter"\nmsgstr[1] ""\n': (
        '#, fuzzy\nmsgid "dog"\nmsgid_plural "dogs"\nmsgstr[0] "Köter"\nmsgstr[1] "Hunde"\n'
    ),
    'msgid   "dog"\nmsgstr "Köter"\n\n#, fuzzy\nmsgid "runs"\nmsgstr "läuft"\n': None,
}


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("before", "after"), PO_CASES.items())
def test_only_the_text_changes(before, after, newline):
    before, after = ((HEADER + text).replace("\n", newline) for text in (before, after or before))
    assert translated("a.po", before) == after


def test_a_catalogue_of_message_keys_is_refused():
    with pytest.raises(UserError, match="message keys"):
        translated("a.pot", "".join(f'msgid "pet.{name}"\nmsgstr ""\n\n' for name in ("dog", "cat", "fish")))


@pytest.mark.parametrize(
    ("language", "forms"), [("de", ["Ein Hund", "%d Hunde"]), ("ru", ["%d Hunde"] * 3), ("ja", ["%d Hunde"])]
)
def test_a_template_gets_the_header_and_the_plural_forms_of_its_language(language, forms):
    catalogue = polib.pofile(translated("a.pot", TEMPLATE + PLURAL, languages=("en", language)))
    assert list(catalogue[0].msgstr_plural.values()) == forms
    assert catalogue.metadata["Plural-Forms"].startswith(f"nplurals={len(forms)};")
    assert (catalogue.metadata["Language"], catalogue.encoding) == (language, "UTF-8")


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("msgfmt"), reason="gettext is not installed")
@pytest.mark.parametrize(
    "model", [without_markup, lambda text: f"100% {{ {text}\n", lambda text: " ".join(text.split()[::-1])]
)
def test_msgfmt_accepts_what_even_a_bad_model_writes(model):
    messages = ["%s runs %d\\n", "\\n% d dog 50%%", "dog http://%s/a %'lu"]
    entries = "".join(f'#, c-format\nmsgid "{message}"\nmsgstr ""\n\n' for message in messages)
    entries += '#, python-brace-format\nmsgid "{a} dog {{}}"\nmsgstr ""\n\n'
    write("de.po", translated("a.pot", TEMPLATE + entries + PLURAL, model))
    subprocess.run(["msgfmt", "--check-format", "--use-fuzzy", "de.po"], check=True)
    assert all(entry.fuzzy and (entry.msgstr or entry.msgstr_plural[1]) for entry in polib.pofile("de.po"))


def test_an_approved_translation_may_number_its_placeholders():
    entry = '#, c-format\nmsgid "%s dog %d"\nmsgstr ""\n'
    assert '"%2$d Hund %1$s"' in translated("a.po", HEADER + entry, lambda _: "%2$d Hund %1$s", origin=("memory", 1.0))


@copying
@pytest.mark.slow
@given(
    messages=st.lists(
        st.tuples(TEXTS, st.sampled_from(["", "\n", "\t"]), TEXTS).map("".join).filter(bool), max_size=4, unique=True
    )
)
def test_a_copied_catalogue_gains_only_flags_and_messages_that_equal_their_ids(model, undo, messages):
    entries = "".join(
        f'#. c\n#, c-format\nmsgctxt "x"\nmsgid "{polib.escape(each)}"\nmsgstr ""\n\n' for each in messages
    )
    found = undo(translated("a.po", HEADER + entries, model))
    assert [entry.msgstr for entry in polib.pofile(found)] == messages
    assert (
        re.sub(r'(?<=")\nmsgstr (".*"\n)+', '\nmsgstr ""\n', found.removeprefix(HEADER)).replace("fuzzy, ", "")
        == entries
    )
