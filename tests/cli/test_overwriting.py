"""No command loses a file's content: not one that it reads, and not an earlier result."""

import gzip
import os
import shutil
import sys
import tempfile
from contextlib import chdir, contextmanager, suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nmt import atomic
from tests.corpus.support import zipped
from tests.support import Killed, contents, sets, start, toy_pairs, wait_for, write, write_config, write_pairs

POT = 'msgid ""\nmsgstr "Content-Type: text/plain; charset=UTF-8\\n"\n\nmsgid "six."\nmsgstr ""\n'
XLIFF_1 = (
    '<xliff version="1.2"><file source-language="en" target-language="de"><body>'
    '<trans-unit id="a"><source>six.</source></trans-unit></body></file></xliff>'
)
XLIFF_2 = (
    '<xliff version="2.0" xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="en" trgLang="de"><file id="f">'
    '<unit id="a"><segment><source>six.</source></segment></unit></file></xliff>'
)
TMX = '<tmx><body><tu><tuv lang="en"><seg>one.</seg></tuv><tuv lang="de"><seg>Eins!</seg></tuv></tu></body></tmx>'


@pytest.fixture
def translate(cli, trained):
    return lambda *arguments: cli("translate", "--model", trained, *arguments)


@pytest.fixture
def refused(cli, trained, monkeypatch):
    """Checks that `translate` refuses and changes nothing, and unless `late` that it loads no model for that."""

    def check(*arguments, saying, late=False):
        before = contents(".")
        with monkeypatch.context() as patch:
            if not late:
                patch.delattr("nmt.cli.options.load_translator")
            cli.refuses("translate", "--model", trained, *arguments, saying=[saying, "--overwrite"])
        assert contents(".") == before

    return check


@contextmanager
def standard_input(path):
    with Path(path).open() as file, pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "stdin", file)
        yield


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "template", "edits", "late"),
    [
        ("po", POT, {"#, fuzzy\n": ""}, False),
        ("po", POT, {"sechs": "Sechs"}, True),
        ("po", POT, {"#, fuzzy": "# Ask the author.\n#, fuzzy"}, True),
        ("po", POT, {"#, fuzzy\n": '#~ msgid "old"\n#~ msgstr "alt"\n\n#, fuzzy\n'}, False),
        ("po", POT, {'sechs."': "Sechs"}, True),
        ("xlf", XLIFF_1, {"needs-review-translation": "final"}, False),
        ("xlf", XLIFF_1, {"<trans-unit": '<trans-unit approved="yes"'}, True),
        ("xlf", XLIFF_1, {"</xliff>": ""}, False),
        ("xlf", XLIFF_2, {' subState="nmt:needs-review"': ""}, False),
        ("xlf", XLIFF_2, {"sechs": "Sechs"}, True),
    ],
    ids=range(10),
)
def test_a_second_run_never_loses_a_review(translate, refused, name, template, edits, late):
    output = Path(f"de.{name}")
    command = ("--input", write(f"messages.{name}", template), "--output", output)
    translate(*command)
    first = output.read_text()
    translate(*command)
    ((old, new),) = edits.items()
    assert old in first
    output.write_text(first.replace(old, new))
    refused(*command, saying=output, late=late)
    translate(*command, "--overwrite")
    assert output.read_text() == first


def test_a_catalogue_is_filled_in_place_and_may_be_its_own_memory(translate):
    catalogue = write("de.po", POT + '\nmsgid "one."\nmsgstr "Eins!"\n\n# Ask.\nmsgid "two."\nmsgstr ""\n')
    translate("--input", catalogue, "--memory", catalogue, "--output", "./de.po")
    assert ('"sechs."' in catalogue.read_text(), '"Eins!"' in catalogue.read_text()) == (True, True)


@pytest.mark.parametrize(
    ("name", "content", "saying"),
    [
        ("de.po", POT, "PO catalogue"),
        ("de.po.gz", gzip.compress(POT.encode()), "PO catalogue"),
        ("memory", TMX, "TMX"),
        ("de.xlf", XLIFF_1.encode("utf-16"), "XLIFF"),
        ("pairs.jsonl", '{"en": "one.", "de": "eins."}\n', "JSON"),
        ("pairs.txt", "one two.\teins zwei.\nsix.\tsechs.\n", "table"),
        ("all.zip", zipped({"all": "a", "README": "b"}), "archive"),
    ],
    ids=range(7),
)
def test_lines_or_a_page_replace_no_other_kind_of_file(refused, name, content, saying):
    write(name, content)
    refused("six.", "--output", name, saying=saying)
    refused("six.", "--format", "jsonl", "--output", name, saying=saying)
    refused("--input", write("a.html", "<p>six.</p>"), "--output", name, saying=saying)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "output", "options"),
    [
        ("book.en", "book.de", []),
        ("book.en", "book.de.zip", []),
        ("book.en", "book.tsv", ["--nbest", 2]),
        ("book.en", "book.jsonl", ["--format", "jsonl"]),
        ("a.html", "b.html", []),
        ("a.html", "b.html", ["--lines"]),
    ],
)
def test_an_ordinary_command_can_be_run_again(translate, source, output, options):
    results = []
    for text in ("six.\none two.\n", "five.\n"):
        write(source, f"<p>{text}</p>" if "html" in source else text)
        translate("--input", source, "--output", output, *options)
        results.append(Path(output).read_bytes())
    assert results[0] != results[1]


def test_a_read_only_file_and_a_swapped_original_are_kept(refused, translate):
    refused("--input", write("book.de", "sechs.\n"), "--output", write("book.en", "six.\n"), saying="Swap")
    Path("book.de").chmod(0o444)
    refused("one.", "--output", "book.de", saying="read-only")
    translate("one.", "--output", "book.de", "--overwrite")
    assert Path("book.de").read_text() == "eins.\n"


@pytest.mark.parametrize("text", ["", "\n \n"])
def test_no_text_on_standard_input_leaves_the_output_alone(refused, text):
    with standard_input(write("nothing", text)):
        refused("--output", write("good.de", "gut.\n"), saying="--input")


@pytest.mark.slow
def test_any_models_files_are_kept_but_not_a_result_beside_them(refused, translate, trained):
    shutil.copytree(trained, "other")
    for file in contents("other"):
        refused("six.", "--output", file, saying="a model")
    for text in ("six.", "one."):
        translate(text, "--output", "other/out.de")
    assert Path("other/out.de").read_text() == "eins.\n"


def test_a_sweep_does_not_replace_its_own_corpus(cli, config):
    Path("run").mkdir()
    data = sets({"data.train": str(write_pairs("run/sweep.csv", toy_pairs()))})
    cli.refuses("sweep", "--config", config, *data, "--vary", "model.cell=gru", saying=["sweep.csv", "data"])
    assert list(Path("run").iterdir()) == [Path("run/sweep.csv")]


@pytest.mark.slow
def test_kill_9_leaves_the_earlier_output_whole(trained):
    with start("translate", "--model", trained, "--output", write("out.de", "gut.\n"), bufsize=0) as process:
        process.stdin.write(b"six.\n")
        wait_for(lambda: any(file.stat().st_size for file in Path().glob(".out.de.*")))
        process.kill()
    assert Path("out.de").read_text() == "gut.\n"


MODEL = ["model/nmt.json", "model/config.yaml", "model/model.safetensors", "model/tokenizer.model"]
TRANSLATE = "translate --model model --beam 1 --output {}"
FEW_STEPS = "--config config.yaml --set training.max_steps=2"
COMMANDS = {
    f"{TRANSLATE} --input book.en --memory memory.tmx --glossary terms.tsv": ["book.en", "memory.tmx", "terms.tsv"],
    f"{TRANSLATE} --input page.html --plugin plug.py": ["page.html", "plug.py"],
    f"{TRANSLATE} --input folder --plugin own_scores": ["folder/a.tsv", "own_scores.py"],
    f"{TRANSLATE} --input packed.zip --memory folder": ["packed.zip", "folder/a.tsv"],
    TRANSLATE: ["book.en"],
    "plot length model --source book.en --reference text.svg --output {}": ["book.en", "text.svg"],
    "plot attention --model model six. --output {}": [],
    "plot training model --output {}": ["model/metrics.jsonl"],
    "init {} --train pairs.tsv --source-lang en --target-lang de": ["pairs.tsv"],
    "export --model model --output {}": [],
    f"train {FEW_STEPS} --set output_dir={{}} --set training.init_from=model": ["pairs.tsv", "config.yaml"],
    f"train {FEW_STEPS} --restart --set output_dir={{}} --set training.init_from=model": ["pairs.tsv", "config.yaml"],
}
"""Each with what it reads besides the model."""
SPELLINGS = ["plain", "absolute", "round about", "symbolic link", "hard link", "linked folder", "its folder"]


def lay_out(trained):
    shutil.copytree(trained, "model")
    Path("folder").mkdir()
    write_pairs("folder/a.tsv", toy_pairs(5))
    write_pairs("pairs.tsv", toy_pairs())
    write("config.yaml", "output_dir: run\ndata: {source_lang: en, target_lang: de, train: pairs.tsv}\n")
    texts = {"book.en": "six.\n", "text.svg": "sechs.\n", "page.html": "<p>six.</p>", "memory.tmx": TMX}
    texts |= {"terms.tsv": "six\tsechs\n", "plug.py": "pass\n", "own_scores.py": "pass\n"}
    for name, content in (texts | {"packed.zip": zipped({"packed": "six.\n"})}).items():
        write(name, content)


def spelt(name, how):
    if how == "symbolic link":
        Path("link.svg").symlink_to(name)
    elif how == "hard link":
        os.link(name, "link.svg")
    elif how == "linked folder":
        Path("here").symlink_to(".")
    others = {"plain": name, "absolute": Path(name).absolute(), "round about": f"absent/../{name}"}
    return (others | {"linked folder": f"here/{name}", "its folder": Path(name).parent}).get(how, "link.svg")


@pytest.mark.slow
@settings(max_examples=150)
@given(st.sampled_from(list(COMMANDS)), st.sampled_from(SPELLINGS), st.data())
def test_no_command_replaces_a_file_that_it_reads(cli, trained, command, how, data):
    reads = COMMANDS[command] + MODEL
    name = data.draw(st.sampled_from(reads))
    with tempfile.TemporaryDirectory(dir=Path.cwd()) as folder, chdir(folder):
        lay_out(trained)
        before = {each: Path(each).read_bytes() for each in reads}
        with standard_input("book.en"):
            cli.run(*command.format(spelt(name, how)).split())
        assert {each: Path(each).exists() and Path(each).read_bytes() for each in reads} == before


RERUNS = {
    "translate --model model --input book.en --output out.de.gz": "out.de.gz",
    "translate --model model --input page.html --output out.html": "out.html",
    "plot training model --output out.svg": "out.svg",
    "init out.yaml": "out.yaml",
    "export --model model --output out": "out",
}


@pytest.mark.slow
@pytest.mark.parametrize("command", RERUNS)
@settings(max_examples=6)
@given(
    fault=st.sampled_from([OSError(28, "No space left on device"), KeyboardInterrupt(), Killed()]),
    saves=st.integers(0, 4),
)
def test_a_command_that_fails_leaves_its_output_as_it_was_and_can_be_run_again(cli, trained, command, fault, saves):
    output, left = Path(RERUNS[command]), iter(range(saves if "export" in command else 0, -99, -1))

    def fsync(_):
        if next(left) == 0:
            raise fault

    with tempfile.TemporaryDirectory(dir=Path.cwd()) as folder, chdir(folder):
        lay_out(trained)
        if not command.startswith(("export", "init")):
            write(output, "earlier\n")
        before = contents(".")
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(atomic.os, "fsync", fsync)
            with suppress(Killed):
                assert cli.run(*command.split()).status in (1, 130)
        assert contents(".") == before
        cli(*command.split())
        assert contents(".") != before


@pytest.mark.slow
@settings(max_examples=4)
@given(st.sampled_from([OSError(28, "No space left on device"), Killed()]), st.integers(0, 4))
def test_training_that_fails_while_it_saves_leaves_a_model_that_translates(cli, fault, saves):
    left = iter(range(saves, -99, -1))

    def fsync(_):
        if next(left) == 0:
            raise fault

    with tempfile.TemporaryDirectory(dir=Path.cwd()) as folder, chdir(folder):
        command = ("train", "--config", write_config(Path.cwd()))
        cli(*command, "--set", "training.max_steps=2")
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(atomic.os, "fsync", fsync)
            with suppress(Killed):
                assert cli.run(*command).status == 1
        assert len(cli("translate", "--model", "run", "six.").out.splitlines()) == 1
