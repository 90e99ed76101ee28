"""The commands and the code of docs/tutorial.md work as they are printed, on a toy corpus."""

import re
import shlex
import sys
from pathlib import Path

import pytest
import yaml

from nmt.model import registry
from tests.support import ROOT, toy_pairs, write, write_pairs

PAGE = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r"^```(\w*)\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)
SETUP = ["make install", "source .venv/bin/activate", "pip install notebook", "jupyter notebook"]
PNG = b"\x89PNG"


@pytest.fixture
def toy_config():
    """Writes the tutorial's own config where the page expects it, with a toy corpus and a few steps."""
    config = yaml.safe_load((ROOT / "configs/tutorial.yaml").read_text())
    for seed, (split, count) in enumerate({"train": 200, "valid": 10, "test": 10}.items()):
        config["data"][split] = str(write_pairs(f"{split}.tsv", toy_pairs(count, seed)))
    config["model"]["hidden_size"] = 16
    config["training"] |= {"max_steps": 5, "batch_tokens": 256}
    Path("configs").mkdir()
    write("configs/tutorial.yaml", yaml.safe_dump(config))


@pytest.fixture
def no_plugins(monkeypatch):
    """Keeps the tutorial's plug-in from outliving the test."""
    monkeypatch.setattr(registry, "_registered", {})
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("distance", None)


@pytest.mark.slow
@pytest.mark.usefixtures("toy_config", "no_plugins")
def test_following_the_page_gives_the_promised_models_and_pictures(cli, capfd):
    printed, notebook = [], {}
    for language, code in BLOCKS:
        if language == "sh":
            for program, *arguments in (shlex.split(line) for line in code.splitlines() if line not in SETUP):
                assert program == "nmt"
                registry._registered.clear()  # A student's commands are separate processes, and each needs --plugin.
                sys.modules.pop("distance", None)
                result = cli(*arguments)
                assert result.out.strip() or arguments[:2] == ["plot", "length"]
                printed.append(result.out + result.err)
        elif file := re.match(r"# (\w+\.py)\n", code):
            write(file[1], code)
        elif language == "python":
            exec(code, notebook)
        else:
            assert language == "text", "a block is commands, code, or what they print"

    runs = {path.parent.name: path.parent for path in Path("runs").glob("*/model.safetensors")}
    configs = {name: yaml.safe_load((run / "config.yaml").read_text()) for name, run in runs.items()}
    attention = {name: config["model"]["attention"] for name, config in configs.items()}
    assert {name: (keys["type"], keys.get("score"), keys.get("query")) for name, keys in attention.items()} == {
        "none": ("none", None, None),
        "bahdanau": ("bahdanau", "additive", "last"),
        "luong": ("luong", "scaled_general", "last"),
        "sum": ("luong", "scaled_general", "sum"),
        "distance": ("luong", "distance", "last"),
    }
    for name in ("length", "bahdanau", "luong", "order", "sum", "distance"):
        assert Path(f"runs/{name}.png").read_bytes().startswith(PNG)
    for words in ("no attention", "valid BLEU", "Test: BLEU", "The nearest match", "p = ", "luong distance attention"):
        assert words in PAGE
        assert words in "".join(printed)

    assert notebook["attention"]._repr_png_().startswith(PNG)
    assert len(capfd.readouterr().out.splitlines()) == len(notebook["attention"].target_pieces)


def test_the_files_that_the_page_links_to_exist():
    links = re.findall(r"\]\(([^)#]+)", PAGE)
    assert links
    assert [link for link in links if not (ROOT / "docs" / link).exists()] == []
