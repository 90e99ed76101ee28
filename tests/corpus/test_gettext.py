"""Tests gettext's catalogues as corpora and as documents: plural forms, flags, and all that `msgfmt` takes."""

import shutil
import subprocess
from pathlib import Path

import polib
import pytest

from nmt.config.schema import DataConfig
from nmt.corpus.entries import read_entry, read_named
from nmt.errors import UserError
from nmt.text.files import TextFile
from tests.corpus.support import texts
from tests.documents.support import HEADER, translated
from tests.support import write

ARABIC = "nplurals=6; plural=n==0 ? 0 : n==1 ? 1 : n==2 ? 2 : n%100>=3 && n%100<=10 ? 3 : n%100>=11 ? 4 : 5;"
RUSSIAN = "nplurals=3; plural=n%10==1 && n%100!=11 ? 0 : n%10>=2 && n%10<=4 && (n%100<10 || n%100>=20) ? 1 : 2;"
SLOVENIAN = "nplurals=4; plural=n%100==1 ? 1 : n%100==2 ? 2 : n%100==3 || n%100==4 ? 3 : 0;"
DOGS = 'msgid "%d dog"\nmsgid_plural "%d dogs"\n'


def header(language, plural_forms=""):
    fields = f"Language: {language}\\nContent-Type: text/plain; charset=UTF-8\\n"
    return f'msgid ""\nmsgstr "{fields}"\n' + (f'"Plural-Forms: {plural_forms}\\n"\n' if plural_forms else "")


def forms(*texts):
    return "".join(f'msgstr[{index}] "{text}"\n' for index, text in enumerate(texts))


def units(name, content, language="de"):
    data = DataConfig(source_lang="en", target_lang=language, train=[str(write(name, content))])
    return [pair for reading in read_entry(data.train[0], data) for pair in reading.units]


def pairs(name, content, language="de"):
    return [pair[:2] for pair in units(name, content, language) if not pair.left_out]


@pytest.mark.parametrize(
    ("language", "plural_forms", "categories", "singular"),
    [
        ("ar", ARABIC, ["zero", "one", "two", "few", "many", "other"], 1),
        ("ar", "", ["zero", "one", "two", "few", "many", "other"], 1),
        ("ar", "nplurals=INTEGER; plural=EXPRESSION;", ["zero", "one", "two", "few", "many", "other"], 1),
        ("ar", "", ["", ""], 0),
        ("ru", RUSSIAN, ["one", "few", "many"], 0),
        ("ru", RUSSIAN.replace("=3", "=4"), ["one", "few", "many", "other"], 0),
        ("sl", SLOVENIAN, ["other", "one", "two", "few"], 1),
        ("de", "nplurals=2; plural=n == 1;", ["", ""], 1),
        ("de", "nplurals=2; plural=n / 0;", ["", ""], 0),
    ],
)
def test_the_formula_gives_each_form_its_source_and_its_category(language, plural_forms, categories, singular):
    text = header(language, plural_forms) + DOGS + forms(*(f"form {index}" for index in range(len(categories))))
    expected = [(f"form {i}", "%d dog" if i == singular else "%d dogs", name) for i, name in enumerate(categories)]
    for name, content in (("a.po", text), ("a.mo", polib.pofile(text).to_binary())):
        read = units(name, content, language)
        assert sorted((pair.target, pair.source, pair.usage.category) for pair in read) == expected


def test_a_form_for_one_count_alone_is_named_by_that_count():
    formula = RUSSIAN.replace("=3; plural=", "=4; plural=n==1 ? 3 : ")
    text = header("ru", formula) + 'msgid "A dog"\nmsgid_plural "%d dogs"\n' + forms("a", "b", "c", "d")
    read = {pair.target: (pair.source, pair.usage.category) for pair in units("a.po", text, "ru")}
    assert read == {"a": ("%d dogs", "one"), "b": ("%d dogs", "few"), "c": ("%d dogs", "many"), "d": ("A dog", "=1")}


@pytest.mark.parametrize("plural_forms", ["nplurals=1; plural=0;", "nplurals=1; plural=n != 1;"])
def test_an_only_form_translates_both_sources(plural_forms):
    assert pairs("a.po", header("ja", plural_forms) + DOGS + forms("犬"), "ja") == [("%d dog", "犬"), ("%d dogs", "犬")]


def test_an_arabic_document_gets_the_singular_in_form_1():
    found = translated("a.po", header("ar", ARABIC) + DOGS + forms("", ""), languages=("en", "ar"))
    assert found.endswith(forms("%d Hunde", "%d Hund", *["%d Hunde"] * 4))


def test_forms_go_by_their_index():
    swapped = HEADER + DOGS + 'msgstr[1] "{1}"\nmsgstr[0] "{0}"\n'
    assert pairs("a.po", swapped.format("one", "many")) == [("%d dog", "one"), ("%d dogs", "many")]
    assert translated("a.po", swapped.format("", "")).endswith(DOGS + forms("%d Hund", "%d Hunde"))
    assert translated("a.po", swapped.format("", "many")).endswith(DOGS + forms("%d Hund", "many"))
    assert translated("a.po", HEADER + DOGS + 'msgstr[1] "many"\n').endswith(DOGS + forms("%d Hund", "many"))


def test_a_form_that_is_there_twice_is_refused():
    with pytest.raises(UserError, match=r"line 7: .* twice"):
        pairs("a.po", HEADER + DOGS + forms("a") * 2)


@pytest.mark.parametrize(
    "flags", ["#, fuzzy", "#= fuzzy", "#,fuzzy", "#= c-format\n#, fuzzy", "#, no-wrap\n#= a, fuzzy"]
)
def test_a_fuzzy_entry_is_counted_and_left_out(flags):
    text = f'{HEADER}{flags}\nmsgid "dog"\nmsgstr "Katze"\n\n{flags}\n#~ msgid "a"\n#~ msgstr "b"\n\n'
    found = units("a.po", text + '#= c-format\nmsgid "cat"\nmsgstr "Katze"\n')
    assert [(pair.source, pair.left_out) for pair in found] == [("dog", "unapproved"), ("cat", "")]


def test_a_format_flag_counts_after_an_equals_sign():
    entry = '#= lisp-format\n{}msgid "dog ~A"\nmsgstr "{}"\n'
    found = translated(
        "a.po", HEADER + entry.format("", ""), lambda text: text.replace("~A", "").replace("dog", "Hund")
    )
    assert found == HEADER + entry.format("#, fuzzy\n", "Hund ~A")


ODD = HEADER + '#note\n#|\nmsgid"a " "dog"\nmsgid_plural "dogs"\nmsgstr [ 0 ] "K\\xc3\\xb6ter" # mine\n'
ODD = ODD.replace(" # mine", '\nmsgstr[1] "K\\303"\n"\\266tern" # mine')


def test_spacing_comments_and_escapes_are_read_as_gettext_reads_them():
    expected = [("a dog", "Köter"), ("dogs", "Kötern")]
    assert pairs("a.po", ODD) == expected
    assert translated("a.po", ODD) == ODD
    if shutil.which("msgfmt"):
        subprocess.run(["msgfmt", "a.po", "-o", "a.mo"], check=True)
        assert pairs("a.mo", Path("a.mo").read_bytes()) == expected


@pytest.mark.parametrize(
    ("tag", "fitting", "other"),
    [("zh_CN", "zh-Hans", "zh-TW"), ("pt_PT", "pt", "pt-BR"), ("sr@latin", "sr-Latn", "sr-Cyrl")],
)
def test_the_language_header_counts_with_its_region_and_script(tag, fitting, other):
    text = header(tag) + 'msgid "dog"\nmsgstr "pas"\n'
    for name, content in (("a.po", text), ("a.mo", polib.pofile(text).to_binary())):
        assert pairs(name, content, fitting) == [("dog", "pas")]
        with pytest.raises(UserError, match=tag):
            pairs(name, content, other)
        with pytest.raises(UserError, match=tag):
            list(read_named(TextFile(Path(name)), ("en", other), "nfc"))
    assert translated("a.po", text, languages=("en", fitting)) == text
    with pytest.raises(UserError, match=tag):
        translated("a.po", text, languages=("en", other))


def test_plurals_and_contexts_give_pairs():
    entries = 'msgctxt "a"\nmsgid "file"\nmsgid_plural "files"\nmsgstr[0] "Datei"\nmsgstr[1] "Dateien"\n\n'
    entries += 'msgctxt "b"\nmsgid "file"\nmsgstr "Akte"\n'
    expected = [("file", "Datei"), ("files", "Dateien"), ("file", "Akte")]
    assert texts("a.po", entries) == texts("a.mo", polib.pofile(entries).to_binary()) == expected


@pytest.mark.skipif(not shutil.which("msgfmt"), reason="needs gettext")
def test_a_compiled_message_with_a_macro_is_read():
    entry = '#, c-format\nmsgctxt "a"\nmsgid "%<PRIu64> dog"\nmsgid_plural "%<PRIu64> dogs"\n'
    text = header("ru", RUSSIAN) + entry + forms("%<PRIu64> пёс", "%<PRIu64> пса", "%<PRIu64> псов")
    command = ["msgfmt", "--output-file=-", "-"]
    compiled = subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout
    from_mo, from_po = (
        [(*pair[:2], pair.usage) for pair in units(*each, "ru")] for each in (("a.mo", compiled), ("a.po", text))
    )
    assert from_mo == from_po
    assert len(from_mo) == 3
