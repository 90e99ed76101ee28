"""`nmt export` writes a folder that translates the same and holds nothing private."""

import shutil

import pytest

import nmt
from tests.support import contents, toy_pairs

SOURCES = [source for source, _ in toy_pairs(20, seed=3)]


@pytest.fixture(scope="module")
def translator(trained):
    return nmt.Translator.load(trained, device="cpu")


@pytest.mark.slow
def test_an_export_holds_the_model_and_nothing_private(cli, trained, translator):
    cli("export", "--model", trained, "--output", "shared")
    files = contents(shutil.move("shared", "moved"))
    assert {path.name for path in files} == {
        "nmt.json",
        "config.yaml",
        "tokenizer.model",
        "model.safetensors",
        "habits.safetensors",
        "counterparts.safetensors",
    }
    assert not any(secret in content for content in files.values() for secret in (bytes(trained.parent), b"pairs.tsv"))
    assert nmt.Translator.load("moved", "cpu").translate(SOURCES) == translator.translate(SOURCES)
    cli.refuses("export", "--model", trained, "--output", "moved", saying=["already exists"])
    cli.refuses("eval", "--model", "moved", saying=["no test set", "--source"])
