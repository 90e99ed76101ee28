"""These tests check what a program's messages have besides their words, with a dictionary in place of the network."""

import re
import shutil
import subprocess

import polib
import pytest

import nmt
from nmt import Translation
from nmt.documents.document import translate_document
from nmt.folder.run import RunFolder
from nmt.stages.glossary import Glossary
from nmt.stages.messages import Choices, keep_access_key, keep_columns
from nmt.stages.protection.formatting import Casing
from nmt.stages.stage import Draft, Segment
from nmt.stages.stage import through as through_stages
from nmt.text.codes import ANCHOR
from nmt.text.files import TextFile
from nmt.text.layout import rewrapped
from nmt.text.messages import MessageUsage, label_key, with_access_key, with_usage, without_access_keys
from nmt.translator.resources import read_memory
from tests.stages.support import assert_linear, loaded, through
from tests.support import write, write_config

HEADER = 'msgid ""\nmsgstr "Language: ru\\nContent-Type: text/plain; charset=UTF-8\\n"\n'
HEADER += '"Plural-Forms: nplurals=3; plural=n%10==1 && n%100!=11 ? 0 : n%10>=2 && n%10<=4 && (n%100<10 || n%100>=20) ? 1 : 2;\\n"\n\n'  # noqa: E501
NOUNS = {"file": "файл", "table": "стол", "report": "отчёт", "layer": "слой-тест", "ticket": "билет", "user": "клиент"}
VERBS = {"Found": "Найдено:", "Removed": "Удалено:", "Copied": "Скопировано:", "Skipped": "Пропущено:"}
ENDINGS = {"one": "", "few": "а", "many": "ов", "other": "ов"}


def entry(singular, plural=None, forms=("",), context=None, flags=""):
    lines = [f"#, {flags}"] if flags else []
    texts = {"msgctxt": context, "msgid": singular, "msgid_plural": plural}
    texts |= {f"msgstr[{index}]": form for index, form in enumerate(forms)} if plural else {"msgstr": forms[0]}
    return "\n".join(
        [*lines, *(f'{key} "{polib.escape(text)}"' for key, text in texts.items() if text is not None), "\n"]
    )


def catalogue():
    entries = [
        entry(f"{verb} %d {noun}", f"{verb} %d {noun}s", [f"{done} %d {stem}{end}" for end in ("", "а", "ов")])
        for verb, done in VERBS.items()
        for noun, stem in NOUNS.items()
    ]
    entries += [entry("\tA row\tleft\n", "\t%d rows\tleft\n", [f"\t%d ряд{end}\tещё\n" for end in ("", "а", "ов")])]
    entries += [entry("Open", None, ["Открыть"], "verb"), entry("Open", None, ["Открыто"], "state")]
    entries += [
        entry(f"The {noun} {n}", None, [f"Этот {stem} {n}"], "title") for noun, stem in NOUNS.items() for n in "XYZ"
    ]
    entries += [entry(f"no {noun} {n}", None, [f"без {stem}а {n}"]) for noun, stem in NOUNS.items() for n in "XYZ"]
    entries += [entry("Show _hidden files", None, ["Показать _скрытые файлы"]), entry("E_xit", None, ["В_ыход"])]
    return HEADER + "".join(entries)


@pytest.fixture(scope="module")
def russian(tmp_path_factory):
    folder = tmp_path_factory.mktemp("messages")
    data = {"data.train": str(write(folder / "ru.po", catalogue())), "data.target_lang": "ru", "data.memory": True}
    nmt.train(write_config(folder), data | {"training.max_steps": 1, "data.min_pairs_to_split": 1000}, device="cpu")
    return folder


def inflecting(segment):
    """Translates the nouns, each with the ending of the segment's category."""
    ending = ENDINGS.get(segment.usage.category, "")
    return re.sub(rf"({'|'.join(NOUNS)})s?", lambda noun: NOUNS[noun[1]] + ending, segment.text)


def finished(passage, network=inflecting):
    return passage.finish([Draft(network(part), -1.0, ("piece",)) for part in passage.parts])


def filled(pipeline, text, network=inflecting, name="a.po"):
    """Translates a document, and returns its text."""

    def translation(segment):
        draft = finished(pipeline.enter(segment), network)
        origin = "model" if draft.pieces else "memory"
        return Translation(str(draft), 0, 0, [], 1, list(draft.warnings), origin, draft.match, coded=draft)

    kind = "po" if name.endswith("po") else "xliff"
    file, languages = TextFile(write(name, text)), pipeline.direction.languages
    return translate_document(file, kind, languages, lambda texts: list(map(translation, texts))).content.decode()


def check_with_gettext(text):
    if shutil.which("msgfmt"):
        command = ["msgfmt", "--check-format", "--use-fuzzy", "--output-file=a.mo", write("checked.po", text)]
        assert subprocess.run(command, capture_output=True, text=True, check=False).stderr == ""


# Plural forms and contexts


@pytest.mark.slow
def test_every_approved_entry_returns_whole_and_needs_no_review(russian):
    empty = re.sub(r'(?m)^(msgstr\S*) "(?!Language).*', r'\1 ""', catalogue())
    found, approved = polib.pofile(filled(loaded(russian), empty)), polib.pofile(catalogue())
    assert [(each.msgstr, each.msgstr_plural) for each in found] == [(e.msgstr, e.msgstr_plural) for e in approved]
    assert not found.fuzzy_entries()


@pytest.mark.slow
def test_a_pair_from_another_context_is_a_draft(russian):
    (found,) = polib.pofile(filled(loaded(russian), HEADER + entry("Open", context="door")))
    assert (found.msgstr, found.fuzzy) == ("Открыто", True)


@pytest.mark.slow
def test_a_memory_file_tells_forms_and_contexts_apart_for_any_model(folder):
    text = HEADER.replace("ru", "de") + entry("%d dog", "%d dogs", ["%d a", "%d b", "%d c"])
    text += entry("dog", None, ["Tier"], "noun") + entry("dog", None, ["folgen"], "verb") + entry("dog", None, ["Hund"])
    pipeline = loaded(folder, memories=[read_memory(write("de.po", text), ("en", "de"), "nfc", None)])
    asked = [with_usage("dog", MessageUsage(context)) for context in ("noun", "verb", "", "other")]
    drafts = [through(pipeline, each) for each in asked]
    assert [(each.text, each.match) for each in drafts] == [("Tier", 1), ("folgen", 1), ("Hund", 1), ("Hund", 0.99)]


@pytest.mark.slow
def test_the_network_reads_the_category_and_a_match_in_that_form(russian):
    tokenizer = RunFolder(russian / "run").prepared.tokenizers().into("ru").source
    for category in ("few", "many"):
        (part,) = loaded(russian).enter(with_usage("Found %d big files", MessageUsage("unknown", category))).parts
        pieces = tokenizer.spell(part.network_text)
        assert pieces[0] == pieces[pieces.index("⓵") + 1] == f"<plural:{category}>"
        assert len(tokenizer.encode([part.network_text])[0]) == len(pieces)
        assert part.match.target == f"Найдено: ⓵ файл{ENDINGS[category]}"
    assert tokenizer.spell(with_usage("file", MessageUsage("title"))) == ["<context:title>", *tokenizer.spell("file")]
    assert tokenizer.id_of("<context:verb>") is None


@pytest.mark.slow
def test_training_and_validation_know_the_categories(russian):
    prepared = RunFolder(russian / "run").prepared
    few = prepared.tokenizers().source.id_of("<plural:few>")
    assert few.to_bytes(2, "little") in (prepared.path / "source.ids").read_bytes()
    rows = zip(*prepared.held_out("valid"), strict=True)
    forms = {source.usage.category: target for source, target in rows if source == "Found %d files"}
    assert forms == {"few": "Найдено: %d файла", "many": "Найдено: %d файлов"}


@pytest.mark.slow
def test_a_new_entry_gets_each_form(russian):
    text = filled(loaded(russian), HEADER + entry("A ticket", "%d tickets", ["", ""], flags="c-format"))
    assert list(polib.pofile(text)[0].msgstr_plural.values()) == ["%d билет", "%d билета", "%d билетов"]
    check_with_gettext(text)


@pytest.mark.slow
@pytest.mark.parametrize(("count", "ending"), [(3, "а"), (12, "ов"), (22, "а")])
def test_a_number_in_a_plain_line_picks_the_approved_form(russian, count, ending):
    assert finished(loaded(russian).enter(f"Copied {count} files")).text == f"Скопировано: {count} файл{ending}"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("category", "written", "mended"),
    [
        ("few", "Вот ⓵ файлов", "Вот %d файла"),
        ("many", "Вот ⓵ стола тут", "Вот %d столов тут"),
        ("few", "Вот ⓵ заводов", "Вот %d завода"),
        ("few", "Файлов: ⓵, файлов", "Файлов: %d, файлов"),
        ("", "Вот ⓵ файлов", "Вот %d файлов"),
    ],
)
def test_the_words_after_a_count_take_the_forms_that_approved_messages_have(russian, category, written, mended):
    passage = loaded(russian).enter(with_usage("The user of %d files", MessageUsage(category=category)))
    assert finished(passage, lambda _: written).text == mended


@pytest.mark.slow
def test_a_catalogue_keeps_the_indentation_of_its_help(russian):
    source = "  KEY     the file and the table and\n          the user\n"
    (found,) = polib.pofile(filled(loaded(russian), HEADER + entry(source)))
    assert found.msgstr == "  KEY     the файл and the стол and\n          the клиент\n"


# Choices


def chosen(text, language="ru", network=inflecting):
    def with_codes(segment):
        text = network(segment)
        places = (anchor.start() for anchor in re.finditer(ANCHOR, text))
        return Draft(text, marks=tuple(mark._replace(offset=next(places)) for mark in segment.marks))

    passage = through_stages([Choices(language)], Segment(text))
    return str(passage.finish(list(map(with_codes, passage.parts))))


@pytest.mark.parametrize(
    ("language", "source", "target"),
    [
        (
            "ru",
            "user: {n, plural, =0 {no files} one {a file} other {# files}}.",
            "клиент: {n, plural, =0 {no файлов} one {# файл} few {# файла} many {# файлов} other {# файлов}}.",
        ),
        (
            "ru",
            "{file,plural,offset:1\n one{{file} file}\n other{{file} files}\n}",
            "{file,plural,offset:1\n one{{file} файл}\n few{{file} файла}\n many{{file} файлов}"
            "\n other{{file} файлов}\n}",
        ),
        ("ja", "{n, plural, one {# file} other {# files}}", "{n, plural, other {# файл}}"),
        ("de", "{n, plural, =1 {a file} other {# files}}", "{n, plural, =1 {a файл} other {# файл}}"),
        (
            "de",
            "{n, selectordinal, one {#. file} two {#. file} other {#. file}}",
            "{n, selectordinal, other {#. файл}}",
        ),
        (
            "cs",
            "{user, select, user {user #1} other {{n, plural, other {# files}}}}",
            "{user, select, user {клиент #1} other {{n, plural, one {# файл} few {# файла} many {# файлов} "
            "other {# файлов}}}}",
        ),
        (
            "ru",
            "user {0}: {1,choice,0#no files|1#a file|1<{1,number,integer} files '|'}",
            "клиент {0}: {1,choice,0#no файл|1#a файл|1<{1,number,integer} файл '|'}",
        ),
    ],
)
def test_a_choice_gets_the_forms_of_the_target_language_and_keeps_its_syntax(language, source, target):
    assert chosen(source, language) == target


def test_what_the_network_writes_never_becomes_syntax():
    def network(segment):
        return segment.text.replace("the ", "l'").replace("x", "}|#")

    assert chosen("the {n, plural, other {the # x}}", "ja", network) == "l''{n, plural, other {l''# |}}"
    assert chosen("the {0,choice,0#the x|0<the {0}}", "fr", network) == "l''{0,choice,0#l''|0<l''''{0}}"


@pytest.mark.parametrize("text", ["{n, plural, one {a file}", "{n, plural, file}", "{0,choice,file}"])
def test_a_broken_choice_is_none(text):
    assert Choices("ru")(Segment(text)) is None


def test_many_choices_and_deep_ones_take_linear_time():
    assert_linear(lambda size: chosen("{n, plural, other {a " * size + "}}" * size))
    assert_linear(lambda size: chosen("{n, select, other {a file}} {n, plural, " * size))


@pytest.mark.slow
@pytest.mark.parametrize("network", [inflecting, lambda _: "l'x { y | z", lambda segment: segment.text[::-1] * 2])
def test_a_java_message_stays_valid_with_any_network(russian, network):
    sources = "Found {0} and {1,choice,0#no files|1#one file|1<{1,number} files}.", "Found {0} files"
    text = filled(loaded(russian), HEADER + "".join(entry(each, flags="java-format") for each in sources), network)
    assert re.search(r"\{1,choice,0#[^|{}]*\|1#[^|{}]*\|1<[^|{}]*\{1,number\}[^|{}]*\}", polib.pofile(text)[0].msgstr)
    assert not re.search("(?<!')'(?!')", "".join(each.msgstr for each in polib.pofile(text)))
    check_with_gettext(text)


@pytest.mark.slow
def test_each_new_branch_has_the_documents_codes(russian):
    code = '<x id="INTERPOLATION"/>'
    unit = f"<trans-unit><source>{{VAR, plural, one {{{code} ticket}} other {{{code} tickets}}}}</source></trans-unit>"
    text = f'<xliff version="1.2"><file source-language="en"><body>{unit}</body></file></xliff>'
    branches = " ".join(f"{name} {{{code} билет{ending}}}" for name, ending in ENDINGS.items())
    assert f">{{VAR, plural, {branches}}}</target>" in filled(loaded(russian), text, name="a.xlf")


def test_a_memory_of_icu_messages_has_each_branch_with_its_category():
    row = "See {n, plural, one {# row} other {# rows}}\tСм. {n, plural, one {# ряд} few {# ряда} other {# рядов}}\n"
    pairs = list(read_memory(write("a.tsv", f"en\tru\n{row}"), ("en", "ru"), "nfc", None).pairs())
    assert pairs[:2] == [tuple(row.strip().split("\t")), ("See {n}", "См. {n}")]
    found = [(source, source.usage.category, target) for source, target in pairs[2:]]
    assert found == [("%d row", "one", "%d ряд"), ("%d rows", "few", "%d ряда"), ("%d rows", "other", "%d рядов")]


# Columns and wrapping


def laid_out(text):
    passage = through_stages([keep_columns], Segment(text))
    drafts = [Draft("").holding(part.with_text(part.text.replace("file", "Dokument"))) for part in passage.parts]
    return str(passage.finish(drafts))


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("  -f,  --file=FILE    read a file, FILE\n", "  -f,  --file=FILE    read a Dokument, FILE\n"),
        ("-o <file>, --out <file>  the file", "-o <file>, --out <file>  the Dokument"),
        ("      --keep-every-file=N keep a file", "      --keep-every-file=N keep a Dokument"),
        (
            "  -a    add a file to\n          each file, or\n          to none\n",
            "  -a    add a Dokument\n          to each\n          Dokument, or\n          to none\n",
        ),
        ("  --file[=WHEN]\n      a file", "  --file[=WHEN]\n      a Dokument"),
        (
            "A file:\n  file   a file\n  list   all\n\nNo file.",
            "A Dokument:\n  file   a Dokument\n  list   all\n\nNo Dokument.",
        ),
        ("Last file:      %s\nSize:           %d", "Last Dokument:  %s\nSize:           %d"),
        ("  --file   ", "  --file   "),
    ],
)
def test_help_keeps_its_options_its_columns_and_its_wrapping(source, target):
    assert laid_out(source) == target


@pytest.mark.parametrize(
    "text", ["A  dog   runs.", "It runs.  It rests.", "--force needs a name.  Give one.", "- Yes.  - No."]
)
def test_prose_with_extra_spaces_has_no_columns(text):
    assert keep_columns(Segment(text)) is None


def test_a_long_help_text_takes_linear_time():
    assert_linear(lambda size: laid_out("  -a    a file or\n        a file\n" * size))


def test_a_translation_is_wrapped_where_its_source_was():
    assert (
        rewrapped("one two three\n  four five\n", "eins zwei drei {a, b} fünf\n")
        == "eins zwei\n  drei {a, b}\n  fünf\n"
    )
    assert rewrapped("one\ntwo", "eins und mehr\nzwei") == "eins und mehr\nzwei"


@pytest.mark.slow
def test_a_catalogue_keeps_a_paragraphs_width(russian):
    source = "Found the file and the table and the report and the ticket of the\nuser and the file of the table.\n"
    (found,) = polib.pofile(filled(loaded(russian), HEADER + entry(source)))
    assert [len(line) <= 65 for line in found.msgstr.splitlines()] == [True, True]


# Access keys and the first letter


KNOWN = {"exit", "size", "hidden", "max", "file", "name", "filename", "ok", "rock", "roll", "password", "pass", "word"}


def is_known(word):
    return word.lower() in KNOWN


@pytest.mark.parametrize(
    "label",
    ["E_xit", "Si_ze:", "Show _hidden files", "Open &directory", "~Open", "Pass_word", "_OK", "Cut && &paste", "Zo_om"],
)
def test_a_label_has_an_access_key(label):
    assert label_key(label, is_known)


@pytest.mark.parametrize(
    "text",
    [
        *("Set max_size", "Bad file_name", "Max_size", "KP_Delete", "Call _exit()", "It calls _exit.", "Use '_exit'"),
        *("Very _hidden_ files", "R&D", "B&Bs", "rock&roll", "a &amp; b", "See http://a.org/?x&size", "Go to ~name/x"),
    ],
)
def test_a_name_or_a_sign_is_no_access_key(text):
    assert not label_key(text, is_known)


@pytest.mark.parametrize(
    ("translation", "expected"),
    [
        ("Alles schließen", "Alles _schließen"),
        ("%s Hilfe", "%s _Hilfe"),
        ("Ра_змер:", "_Размер:"),
        ("大小...", "大小(_S)..."),
    ],
)
def test_a_translation_gets_one_access_key(translation, expected):
    assert with_access_key(translation, "_", "s") == expected


def test_training_pairs_lose_their_access_keys_and_keep_their_names():
    assert without_access_keys("E_xit", "_Beenden") == ("Exit", "Beenden")
    assert without_access_keys("&Open...", "打开(&O)...") == ("Open...", "打开...")
    assert without_access_keys("Set max_size", "max_size setzen") == ("Set max_size", "max_size setzen")


@pytest.mark.slow
def test_a_label_is_looked_up_and_translated_without_its_key(russian):
    pipeline = loaded(russian)
    assert [finished(pipeline.enter(label)).text for label in ("Exit", "&Exit", "The ti_cket")] == [
        "Выход",
        "&Выход",
        "_The билет",
    ]
    assert finished(pipeline.enter("&Exit")).match < 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("label", "read", "written", "expected"),
    [
        ("&Save && exit", "Save & exit", "Sichern und beenden", "&Sichern und beenden"),
        ("Save && &exit", "Save & exit", "Sichern & enden", "Sichern && &enden"),
        ("&Save && exit &amp;", "Save & exit &amp;", "Sichern & enden &amp;", "&Sichern && enden &amp;"),
        ("_Save && exit", "Save && exit", "Sichern && enden", "_Sichern && enden"),
    ],
)
def test_the_network_reads_a_labels_doubled_ampersand_as_one(russian, label, read, written, expected):
    passage = keep_access_key(loaded(russian).span_finder.statistics, Segment(label))
    assert [part.text for part in passage.parts] == [read]
    assert passage.finish([Draft(written)]).text == expected


@pytest.mark.slow
def test_the_first_letter_keeps_its_case_where_the_corpus_does(russian, pipeline):
    def first(stages, source, target):
        return through(stages, source, lambda _: target).text

    assert first(loaded(russian), "The ticket", "билет") == "Билет"
    assert first(loaded(russian), "no ticket", "Без билета") == "без билета"
    assert first(loaded(russian), "no ticket", "США") == "США"
    assert first(loaded(russian), "The file", "file") == "file"
    assert first(pipeline, "the dog", "Hund").startswith("Hund")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ("no fox", "Reineke fehlt", "Reineke fehlt"),
        ("no fox", "Reinekes fehlen", "Reinekes fehlen"),
        ("no fox", "Kein Reineke", "kein Reineke"),
        ("no file of Anna", "Annas Datei fehlt", "Annas Datei fehlt"),
    ],
)
def test_a_term_or_a_name_keeps_its_capital_at_the_start(russian, source, target, expected):
    casing = Casing(loaded(russian).span_finder.statistics, "de", Glossary([("fox", "Reineke")]))
    assert casing(Segment(source)).finish([Draft(target, pieces=("x",))]).text == expected
