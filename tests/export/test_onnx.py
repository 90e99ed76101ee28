"""An ONNX export equals the model that it was made from."""

import json
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

import nmt
from nmt.backends.onnx.backend import OnnxBackend
from nmt.backends.onnx.network import Network
from nmt.export.files import graph_files
from nmt.search.beam import BeamSearch
from tests.support import (
    ROOT,
    backend_of,
    every_architecture,
    first_candidates,
    random_sentences,
    searched,
    tiny_model,
    toy_pairs,
    write,
)

pytestmark = pytest.mark.slow

TEXTS = [source for source, _ in toy_pairs(30, 5)] + ["", "two <b>five</b> 1374. SIX ONE.", "one " * 40]


@every_architecture
def test_every_architecture_searches_scores_and_attends_as_in_torch(architecture, tmp_path):
    model = tiny_model(architecture, dtype=torch.float32)
    for name, content in graph_files(model).items():
        write(name, content)
    plain, exported, rounded = (
        backend_of(model),
        *(OnnxBackend([Network(tmp_path, each, 12)], most_sentences=3) for each in ("fp32", "int8")),
    )
    pairs = random_sentences([13, 2, 4, 1]), random_sentences([3, 9, 5, 1])
    for size in (1, 4):
        expected, found = (searched(each, pairs[0], BeamSearch(4, nbest=2), size) for each in (plain, exported))
        assert [[each.tokens for each in own] for own in found] == [[each.tokens for each in own] for own in expected]
    for measure in ["log_probs", "attention"][: 1 if architecture.startswith("none") else 2]:
        for mine, theirs in zip(getattr(exported, measure)(*pairs), getattr(plain, measure)(*pairs), strict=True):
            np.testing.assert_allclose(mine, theirs, atol=1e-4)
    errors = abs(np.concatenate(rounded.log_probs(*pairs)) - np.concatenate(plain.log_probs(*pairs)))
    assert 0 < np.median(errors) < 0.1


@pytest.mark.parametrize(("vocabulary", "count"), [(64, 70), (1001, 5), (1001, 100)])
def test_the_best_pieces_are_those_of_torch_in_a_vocabulary_of_many_groups(vocabulary, count, tmp_path):
    model, sources = tiny_model("none", vocabulary, torch.float32), random_sentences([3] * 200)
    for name, content in graph_files(model).items():
        write(name, content)
    backends = backend_of(model), OnnxBackend([Network(tmp_path, "fp32", vocabulary)])
    expected, found = (first_candidates(each, sources, count) for each in backends)
    np.testing.assert_allclose(found[0], expected[0], atol=1e-4)
    assert (found[1] == expected[1]).mean() > 0.999  # but for ties


def printed(cli, *arguments):
    return [json.loads(line) for line in cli(*arguments).out.splitlines()]


def test_the_commands_give_what_the_torch_folder_gives(cli, trained, exported):
    files = "--source", write("a", "one two.\n\nsix.\n"), "--target", write("b", "eins zwei.\nvier.\n\n")
    results = []
    for model in (trained, exported):
        options = "--model", model, "--precision", "fp32"
        rows = printed(cli, "translate", *options, "--format", "jsonl", "--alignment", *TEXTS)
        best = [row["translations"][0] for row in rows]
        scores = [row["log_prob"] for row in printed(cli, "score", *options, *files, "--attention") + best]
        drawn = cli("translate", *options, "--sample", "--seed", 3, *TEXTS).out
        evaluated = printed(cli, "eval", *options, *files[:2], "--reference", "b", "--json")[0]["chrf"]
        results.append(
            (scores, [(each["text"], each["alignment"], each["warnings"]) for each in best], drawn, evaluated)
        )
    assert results[1][0] == pytest.approx(results[0][0], abs=1e-3)
    assert results[1][1:] == results[0][1:]


def test_int8_is_the_default_and_does_not_depend_on_the_batch(exported):
    auto, int8, fp32 = (nmt.Translator.load(exported, precision=each) for each in ("auto", "int8", "fp32"))
    assert auto.score(["one."], ["zwei."]) == int8.score(["one."], ["zwei."]) != fp32.score(["one."], ["zwei."])
    assert auto.translate(TEXTS) == auto.translate(TEXTS, batch_size=1)
    assert auto.translate(TEXTS[:30]) == fp32.translate(TEXTS[:30])


def test_an_ensemble_of_one_export_twice_equals_it(exported, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    alone, twice = (nmt.Translator.load([exported] * count).translate_nbest(TEXTS, 2, batch_size=8) for count in (1, 2))
    assert [each.text for own in twice for each in own] == [each.text for own in alone for each in own]
    assert [own[0].log_prob for own in twice] == pytest.approx([own[0].log_prob for own in alone], abs=1e-4)


def test_the_graphs_are_valid_and_hold_no_local_path(exported):
    for file in exported.glob("*.onnx"):
        onnx.checker.check_model(file)
    assert not [
        file
        for file in exported.iterdir()
        if any(str(each).encode() in file.read_bytes() for each in (ROOT, exported.parent))
    ]


def test_with_only_the_translators_packages_it_translates_and_says_what_training_needs(exported, config):
    own, whole = (
        set(tomllib.loads((ROOT / each / "pyproject.toml").read_text())["project"]["dependencies"])
        for each in ("translator", "")
    )
    assert own < whole
    lacking = [each.partition(">")[0] for each in whole - own]
    assert "torch" in lacking
    code = f"import sys; sys.modules.update(dict.fromkeys({lacking}))\n"
    code += "import nmt.server.running, nmt.cli.app; nmt.cli.app.main()"

    def run(*arguments):
        return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)

    assert run("translate", "--model", exported, "six.").stdout == "sechs.\n"
    refused = run("train", "--config", config)
    assert (refused.returncode, "nmt-trainer" in refused.stderr) == (2, True)


def test_what_cannot_be_done_is_refused_by_name(cli, config, trained, exported):
    translate = "translate", "six.", "--model"
    cli.refuses(*translate, exported, "--precision", "bf16", saying=["bf16", "int8"])
    cli.refuses(*translate, exported, "--device", "cuda", saying=["CPU only"])
    cli.refuses(*translate, trained, "--model", exported, saying=["ensemble", "ONNX"])
    cli.refuses("export", "--model", exported, "--output", "again", saying=["ONNX export"])
    cli.refuses("train", "--config", config, "--set", f"training.init_from={exported}", saying=["ONNX export"])
    shutil.copytree(exported, "run")
    cli.refuses("train", "--config", config, "--restart", saying=["ONNX export"])
    write("run/weights.onnx_data", Path("run/weights.onnx_data").read_bytes()[:-9])
    cli.refuses(*translate, "run", saying=["weights.onnx_data", "damaged"])
    shutil.copytree(trained, "plugged")
    write("plugged/config.yaml", Path("plugged/config.yaml").read_text().replace("scaled_general", "cosine"))
    cli.refuses(
        "export", "--model", "plugged", "--output", "out", "--format", "onnx", saying=["`cosine`", "cannot be exported"]
    )
    assert not Path("out").exists()
