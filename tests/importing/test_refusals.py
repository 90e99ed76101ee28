"""What cannot be imported is refused by name, and leaves nothing behind."""

import os
import subprocess
from pathlib import Path

import huggingface_hub
import pytest
import torch
from huggingface_hub import errors

from nmt.folder.model import ModelFolder
from tests.importing.support import edit_json, tiny_marian, tiny_t5
from tests.support import NMT, write

pytestmark = pytest.mark.slow


def refused(cli, *arguments, saying, status=2):
    cli.refuses("import", *arguments, "--output", "model", saying=saying, status=status)
    assert not list(Path().glob("*model*"))


@pytest.mark.parametrize(
    ("build", "file"),
    [
        (tiny_t5, "config.json"),
        (tiny_t5, "spiece.model"),
        (tiny_t5, "model.safetensors"),
        (tiny_marian, "vocab.json"),
        (tiny_marian, "target.spm"),
    ],
)
def test_a_file_that_is_cut_off_or_missing(build, file, cli):
    path = build("public") / file
    for content in (path.read_bytes()[:100], b""):
        path.write_bytes(content)
        refused(cli, "public", saying=[file, "damaged"])
    path.unlink()
    refused(cli, "public", saying=["has no", file])


@pytest.mark.parametrize(
    ("build", "change", "saying"),
    [
        (tiny_t5, {"model_type": "m2m_100"}, "m2m_100"),
        (tiny_t5, {"d_ff": 32}, "do not fit"),
        (tiny_t5, {"num_layers": 1}, "do not fit"),
        (tiny_t5, {"num_layers": 10**9}, "layers"),
        (tiny_t5, {"d_model": "wide"}, "d_model"),
        (tiny_t5, {"layer_norm_epsilon": 0.1}, "layer_norm_epsilon"),
        (tiny_t5, {"relative_attention_max_distance": 2}, "do not fit"),
        (tiny_t5, {"task_specific_params": None}, "--source-lang"),
        (tiny_marian, {"activation_function": "mish"}, "mish"),
        (tiny_marian, {"decoder_ffn_dim": 8}, "decoder_ffn_dim"),
        (tiny_marian, {"d_model": 8}, "do not fit"),
        (tiny_marian, {"d_model": 32}, "do not fit"),
        (tiny_marian, {"eos_token_id": 5000}, "do not fit"),
    ],
)
def test_a_config_that_we_cannot_follow(build, change, saying, cli):
    edit_json(build("public") / "config.json", **change)
    refused(cli, "public", saying=[saying])


class _MakesFolder:
    def __reduce__(self):
        return os.mkdir, ("ran",)


@pytest.mark.parametrize("is_zip", [True, False])
def test_a_pickle_that_holds_code_is_not_run(is_zip, cli):
    (tiny_marian("public") / "model.safetensors").unlink()
    torch.save({"weight": _MakesFolder()}, "public/pytorch_model.bin", _use_new_zipfile_serialization=is_zip)
    refused(cli, "public", saying=["pytorch_model.bin", "holds code"])
    assert not Path("ran").exists()


def test_languages_that_the_model_lacks_or_does_not_name(cli):
    refused(cli, tiny_marian("pair"), "--target-lang", "fr", saying=["is de, not fr"])
    refused(cli, "pair", "--target-lang", "d e", saying=["--target-lang"])
    tiny_marian("group", [">>deu<<", ">>nld<<"], ("en+fr", "gem"))
    refused(cli, "group", saying=["--source-lang"])
    refused(cli, "group", "--source-lang", "en", "--target-lang", "sv", saying=["sv", "deu, nld"])


def test_a_path_that_is_no_public_model(cli, trained):
    refused(cli, "./absent", saying=["./absent", "neither a folder"])
    refused(cli, write("weights.bin", "x"), saying=["not a folder"])
    refused(cli, trained, saying=["already"])


def test_an_occupied_output_is_left_alone(cli):
    Path("mine").mkdir()
    write("mine/notes.txt", "keep")
    cli.refuses("import", tiny_t5("public"), "--output", "mine", saying=["mine"])
    assert [path.name for path in Path("mine").iterdir()] == ["notes.txt"]


def test_offline_the_hub_s_cache_serves_or_else_the_message_says_why_not(tmp_path):
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "cache")}
    command = [*NMT, "import", "maker/tiny", "--output", "model"]
    failed = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (failed.returncode, "could not download maker/tiny" in failed.stderr) == (1, True)
    assert "Traceback" not in failed.stderr
    repository, revision = tmp_path / "cache/models--maker--tiny", "a" * 40
    tiny_marian(repository / "snapshots" / revision)
    (repository / "refs").mkdir()
    write(repository / "refs/main", revision)
    subprocess.run(command, env=environment, check=True)
    assert (
        str(ModelFolder("model").manifest().origin) == "maker/tiny (revision aaaaaaaaaaaa), whose licence is cc-by-4.0"
    )


def test_only_the_needed_files_are_fetched_from_one_revision_without_telemetry(cli, monkeypatch):
    snapshot, fetched = tiny_t5(Path("snapshots", "b" * 40)), []
    write(snapshot / "pytorch_model.bin", "the same weights again")
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "0")

    def download(name, file, revision, local_files_only):
        assert os.environ["HF_HUB_DISABLE_TELEMETRY"] == "1"
        assert revision == (snapshot.name if fetched else None)
        if not (snapshot / file).exists():
            raise errors.EntryNotFoundError(file)
        fetched.append(file)
        return str(snapshot / file)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    cli("import", "maker/tiny", "--output", "model")
    assert set(fetched) == {"config.json", "spiece.model", "model.safetensors", "README.md"}
    edit_json(snapshot / "config.json", model_type="bart")
    fetched.clear()
    cli.refuses("import", "maker/tiny", "--output", "other", saying=["bart"])
    assert set(fetched) == {"config.json"}
