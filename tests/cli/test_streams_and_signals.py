"""Closed streams, signals, damaged run folders, and odd names and text."""

import bz2
import gzip
import json
import lzma
import os
import shutil
import signal
import subprocess
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import nmt
from nmt.config.loading import load_settings
from nmt.folder.tensors import write_tensors
from nmt.metrics.scorer import Scorer
from nmt.sweep.table import Row, Run, as_text
from nmt.text.lines import clean
from tests.corpus.test_tables import tmx
from tests.support import NMT, contents, metrics, sets, start, toy_pairs, wait_for, write, write_pairs
from tests.text.test_reading import zipped


def test_training_goes_on_when_nobody_reads_its_log(config):
    with start("train", "--config", config, stderr=subprocess.STDOUT) as process:
        process.stdout.readline()
        process.stdout.close()
    assert (process.returncode, metrics("run")[-1]["step"]) == (0, 12)


@pytest.mark.parametrize(
    ("closing", "status", "shown"), [("2>&-", 0, "BLEU"), (">&-", 2, "is closed"), ("<&-", 0, "BLEU")]
)
def test_a_closed_stream_gives_a_message_or_does_no_harm(closing, status, shown):
    write("a.txt", "a b c d\n")
    command = ["sh", "-c", f'"$@" {closing}', "sh", *NMT, "eval", "--hypothesis", "a.txt", "--reference", "a.txt"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, shown in done.stdout + done.stderr, "Traceback" in done.stderr) == (status, True, False)


def test_sigterm_leaves_no_partial_output(trained):
    with start("translate", "--model", trained, "--output", "out.de") as process:
        wait_for(lambda: list(Path().glob(".out.de.*.partial")))
        process.send_signal(signal.SIGTERM)
        assert (process.wait(), b"Interrupted" in process.stderr.read()) == (130, True)
    assert not list(Path().glob("*out.de*"))


@pytest.mark.parametrize("place", ["nmt.training.setup.prepare", "nmt.training.run.run_test_sets"])
def test_an_interruption_outside_the_steps_says_how_to_resume(cli, config, monkeypatch, place):
    monkeypatch.setattr(place, lambda *_: signal.default_int_handler(signal.SIGTERM, None))
    result = cli.run("train", "--config", config)
    assert (result.status, "to resume" in result.err, list(Path().rglob("*.partial"))) == (130, True, [])


@pytest.mark.parametrize("unpack", [gzip, bz2, lzma, zipfile])
def test_output_is_packed_as_its_name_says(cli, trained, unpack):
    name = {gzip: "o.de.gz", bz2: "o.de.bz2", lzma: "o.de.xz", zipfile: "o.de.zip"}[unpack]
    cli("translate", "--model", trained, "four five.", "--output", name)
    found = zipfile.Path(name, "o.de").read_bytes() if unpack is zipfile else unpack.decompress(Path(name).read_bytes())
    assert found.decode() == "vier fünf.\n"


def test_a_config_that_is_cut_anywhere_is_refused_or_means_the_same(trained):
    shutil.copytree(trained, "run")
    whole = Path("run/config.yaml").read_text()
    for end in [place for place in range(len(whole) - len("seed: 1\n")) if whole[place - 1] == "\n" or place % 7 == 0]:
        write("run/config.yaml", whole[:end])
        with pytest.raises(nmt.UserError, match=r"config\.yaml"):
            nmt.Translator.load("run")


@pytest.mark.parametrize("options", [[], ["--restart"]])
def test_a_config_that_a_person_wrote_into_the_run_is_kept(cli, config, options):
    cli("train", "--config", config)
    cli("train", "--config", config, *options)
    assert not list(Path("run").glob("config.yours*"))
    own = write("run/config.yaml", "# mine\n" + config.read_text()).read_text()
    assert "config.yours.yaml" in cli("train", "--config", "run/config.yaml", *options).err
    assert Path("run/config.yours.yaml").read_text() == own


def test_data_inside_the_run_is_never_overwritten(cli, config):
    cli("train", "--config", config)
    files = {side: f"run/prepared/sample.{side}.txt" for side in ("source", "target")}
    before = contents("run")
    cli.refuses("train", "--config", config, "--restart", *sets({"data.train": files}), saying=["sample.source.txt"])
    assert contents("run") == before


def test_the_old_run_stays_until_the_new_one_has_taken_a_step(cli, config, monkeypatch):
    def run_out(*_):
        raise MemoryError

    cli("train", "--config", config)
    before = contents("run")
    monkeypatch.setattr("nmt.training.update.Updater.update", run_out)
    cli.refuses("train", "--config", config, "--restart", "--set", "data.seed=2", saying=["out of memory"], status=1)
    assert contents("run") == before


@pytest.mark.parametrize("damage", [Path.unlink, lambda file: os.truncate(file, 100)])
def test_lost_weights_are_made_again_from_the_checkpoint(cli, config, damage):
    cli("train", "--config", config)
    damage(Path("run/model.safetensors"))
    cli.refuses("eval", "--model", "run", saying=["model.safetensors", "nmt train"])
    assert "made again" in cli("train", "--config", config).err
    assert cli("eval", "--model", "run").out.startswith("BLEU")


@pytest.mark.parametrize("name", ["nmt.json", "tokenizer.model", "model.safetensors"])
def test_an_unreadable_file_is_not_called_damaged(cli, trained, monkeypatch, name):
    def read_bytes(file, read=Path.read_bytes):
        if file.name == name:
            raise PermissionError(13, "Permission denied")
        return read(file)

    monkeypatch.setattr(Path, "read_bytes", read_bytes)
    cli.refuses("eval", "--model", trained, saying=[name, "Permission denied"])


@pytest.mark.parametrize("unwritten", [[], ["config.yaml"]])
def test_a_run_in_its_first_seconds_has_no_model_yet(cli, trained, unwritten):
    shutil.copytree(trained, "run", ignore=shutil.ignore_patterns("model.safe*", "checkpoint*", *unwritten))
    cli.refuses("translate", "--model", "run", "one", saying=["no model yet"])


def test_an_empty_column_is_named(cli, config):
    write("pairs.tsv", "en\tde\n" + "".join(f"{source}\t\n" for source, _ in toy_pairs()))
    cli.refuses("train", "--config", config, saying=["target side (de) is empty"])


def test_a_name_may_start_with_a_tilde(cli, config):
    shutil.copy("pairs.tsv", "~x.tsv")
    cli("train", "--config", config, *sets({"data.train": "~x.tsv", "output_dir": "~xrun"}))
    assert Path("~xrun/model.safetensors").exists()
    cli.refuses("eval", "--model", "~xnone", saying=["~xnone"])


def test_a_character_that_sentencepiece_reserves_is_text(cli, config):
    write_pairs("pairs.tsv", [(f"▅ {source}", f"▅ {target}") for source, target in toy_pairs()])
    cli("train", "--config", config, "--set", "text.protect=false")
    assert nmt.Translator.load("run").translate_nbest(["▅ one."], 1)[0][0].warnings.count("unknown") == 0


ESCAPE = "\x1b[2J"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", f"en\tde\t{ESCAPE}a b\tx y\n" + "a b\tc d\te f\tg h\n" * 9),
        ("a.jsonl", json.dumps({ESCAPE: "a", "b": "c", "d": "e"})),
        ("a.zip", zipped({f"{ESCAPE}.tsv": "a\tb", "b.tsv": "a\tb"})),
        ("a.tmx", tmx([{"\x9b2J": "a"}])),
    ],
    ids=lambda each: each[:7],
)
def test_a_file_cannot_steer_the_terminal(cli, config, name, content):
    write(name, content)
    for changes in ({"data.train": name}, {f"data.{ESCAPE}": 1}):
        result = cli.run("inspect", "--config", config, *sets(changes))
        assert result.err
        assert not {"\x1b", "\x9b"} & set(result.out + result.err)


def test_a_bar_in_a_value_stays_in_its_cell():
    table = as_text(["key"], [Row({"key": "a|b\n\x1b"}, [Run(1, "run", 1, 1.0)], {})])
    assert table.splitlines()[2].startswith("| a\\|b \\x1b ")


@pytest.mark.parametrize(
    ("line", "language", "tokenizer"),
    [
        ("สุนัขวิ่งในสวน", "th", "char"),
        ("ឆ្កែរត់នៅក្នុងសួន", None, "char"),
        ("犬が公園を走る", "jp", "ja-mecab|char"),
        ("狗在公园里跑", "cmn", "zh"),
    ],
)
def test_the_tokeniser_follows_the_script(line, language, tokenizer):
    scores = Scorer([[line] * 2], language).scores([line] * 2)
    assert round(scores.bleu) == 100
    assert any(f"tok:{name}" in scores.signature for name in tokenizer.split("|"))


@pytest.mark.parametrize("text", ["gui\xadtar", "gui\u200btar", "\u200eguitar\u2060", "gui\u200ctar"])
def test_text_that_looks_the_same_is_the_same(text):
    assert clean(text) == "guitar"


@pytest.mark.parametrize("text", ["می\u200cروم", "क्\u200dष", "👨\u200d👩", "ไป\u200bมา"])
def test_joiners_that_a_script_needs_stay(text):
    assert clean(text) == text


def test_numbers_and_merges_as_people_write_them(config):
    tail = "max_steps: 1e5\n  <<: [{max_epochs: 5.5}, {max_epochs: 1, patience: 3}]"
    settings = load_settings(write(config, config.read_text().replace("max_steps: 12", tail)))
    assert [settings[f"training.{key}"] for key in ("max_steps", "max_epochs", "patience")] == [100_000, 5.5, 3]


def test_a_run_can_end_inside_an_epoch(cli, config):
    cli("train", "--config", config, *sets({"training.max_steps": None, "training.max_epochs": 1.5}))
    assert 1.5 <= metrics("run")[-1]["epoch"] < 1.75


@pytest.mark.parametrize("flag", ["--attention", "--alignment"])
def test_attention_has_a_stated_limit(cli, trained, flag):
    texts = "one.", "one two. " * 600
    cli.refuses("translate", "--model", trained, "--format", "jsonl", flag, *texts, saying=["line 2", "2,048 pieces"])


def test_tensors_are_saved_without_a_copy_and_as_the_library_reads_them():
    arrays = {"flag": np.array([True]), "step": np.array(3), "empty": np.zeros((0, 2)), "big": np.ones(2**21, "f4")}
    tracemalloc.start()
    write_tensors(Path("a.safetensors"), arrays)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < arrays["big"].nbytes / 10
    np.testing.assert_equal(safetensors.numpy.load_file("a.safetensors"), arrays)


@pytest.mark.parametrize(
    ("key", "reason", "count"), [("copies", "copy", 2), ("duplicates", "duplicate", 1), ("leaks", "leak", 1)]
)
def test_inspect_names_the_key_that_drops_what_it_counts(cli, config, key, reason, count):
    write_pairs(
        "pairs.tsv",
        [("OK", "OK"), ("Git", "Git"), ("a dog", "ein Hund"), ("a dog", "ein Hund"), ("a cat", "eine Katze")],
    )
    held = str(write_pairs("held.tsv", [("A cat", "Katze")]))
    arguments = "inspect", "--config", config, *sets({"data.valid": held, "data.test": held})
    assert f"data.drop_{key}" in cli(*arguments).out
    report = json.loads(cli(*arguments, "--set", f"data.drop_{key}=true", "--json").out)["train"]
    assert (report["pairs"], report["dropped"]) == (5 - count, {reason: count})
