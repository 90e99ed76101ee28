"""An export is whole or absent, names nobody, and notices the files of another model."""

import errno
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import nmt
from nmt.folder.tensors import read_tensors
from nmt.text.words import hashed, stem_hash
from tests.folder.test_stored_formats import FORMATS
from tests.support import FRENCH, contents, in_words, on_call, throw, toy_pairs, write_config, write_pairs

NAMED = [("one Zebulon ZEBU Zebulon Zebulon ZEBU ZEBU.", "eins Zebulon Zebulon."), ("two quokka.", "zwei Kurzschwanz.")]
RARE = ["Zebulon", "ZEBU", "quokka", "Quokka", "Kurzschwanz"]


def confirmed(folder, words):
    """Those that show as text, or by the hash of their spelling or of their stem."""
    files = [Path(folder) / f"{name}.safetensors" for name in ("habits", "counterparts")]
    arrays = [each for file in files for each in read_tensors(file, "")[0].values() if each.itemsize >= 4]
    hashes = {number for each in arrays if each.dtype.kind == "u" for number in each.view(np.uint32).tolist()}
    text = b"".join(contents(folder).values()).lower()
    return [word for word in words if {hashed(word), stem_hash(word)} & hashes or word.lower()[:5].encode() in text]


@pytest.fixture(scope="module")
def named(tmp_path_factory):
    folder = tmp_path_factory.mktemp("named")
    config = write_config(folder)
    sets = {f"data.{split}": str(write_pairs(folder / f"{split}.tsv", toy_pairs(9))) for split in ("valid", "test")}
    write_pairs(folder / "pairs.tsv", toy_pairs() + NAMED * 2)
    nmt.train(config, sets, device="cpu")
    return folder / "run"


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["torch", "onnx"])
def test_nothing_in_an_export_confirms_a_word_of_a_single_pair(cli, named, kind):
    cli("export", "--model", named, "--output", "shared", "--format", kind)
    assert confirmed(named, RARE) == RARE
    assert confirmed("shared", [*RARE, "three", "sechs"]) == ["three", "sechs"]
    assert "Zebulon" in cli("translate", "--model", "shared", "two Zebulon.").out


@pytest.mark.slow
def test_a_childs_export_confirms_neither_its_own_rare_words_nor_its_parents(cli, named):
    data = {"source_lang": "en", "target_lang": "de", "train": str(write_pairs("new.tsv", [("Mirabel.", "Mirabel.")]))}
    nmt.train({"output_dir": "child", "data": data, "training": {"init_from": str(named), "max_steps": 1}})
    cli("export", "--model", "child", "--output", "shared")
    assert confirmed("shared", [*RARE, "Mirabel", "three"]) == ["three"]


@pytest.mark.parametrize("has_prepared", [True, False])
def test_the_export_of_an_earlier_formats_run_keeps_its_common_words(cli, has_prepared):
    shutil.copytree(FORMATS / "3/coverage/run", "run", ignore=lambda *_: [] if has_prepared else ["prepared"])
    cli("export", "--model", "run", "--output", "shared")
    assert hashed("three") in read_tensors(Path("shared/habits.safetensors"), "")[0]["words"]


@pytest.mark.parametrize(("failure", "status"), [(OSError(errno.ENOSPC, "full"), 1), (KeyboardInterrupt(), 130)])
@pytest.mark.parametrize("call", [1, 3, 5])
def test_a_failed_export_leaves_nothing_and_can_be_run_again(cli, trained, monkeypatch, failure, status, call):
    with monkeypatch.context() as patch:
        on_call(patch, os, "fsync", [call], throw(failure))
        assert cli.run("export", "--model", trained, "--output", "shared").status == status
    assert list(Path().iterdir()) == []
    cli("export", "--model", trained, "--output", "shared")
    assert cli("translate", "--model", "shared", "two one.").out == "zwei eins.\n"


@pytest.fixture(scope="module")
def other(tmp_path_factory):
    folder = tmp_path_factory.mktemp("other")
    config = write_config(folder)
    write_pairs(folder / "pairs.tsv", in_words(FRENCH, toy_pairs()))
    nmt.train(config, device="cpu")
    return folder / "run"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["tokenizer.model", "habits.safetensors", "counterparts.safetensors"])
@pytest.mark.parametrize("kind", ["run", "torch", "onnx"])
def test_another_models_file_does_not_fit(cli, trained, exported, other, kind, name):
    if kind == "torch":
        cli("export", "--model", trained, "--output", "mixed")
    else:
        shutil.copytree(exported if kind == "onnx" else trained, "mixed")
    shutil.copy(other / name, "mixed")
    cli.refuses("translate", "--model", "mixed", "one.", saying=[name, "does not fit"])


@pytest.mark.slow
def test_an_earlier_formats_export_notices_another_tokenizer(cli, other):
    shutil.copytree(FORMATS / "3/coverage/onnx-with-output-graph", "mixed")
    shutil.copy(other / "tokenizer.model", "mixed")
    cli.refuses("translate", "--model", "mixed", "one.", saying=["does not fit"])
