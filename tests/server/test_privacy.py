"""Nothing is left in the home folder, and stored pairs go only to those who may see them."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from starlette.requests import Request

from nmt import Translator
from nmt.server.callers import is_from_this_machine
from nmt.symbols import MATCH
from nmt.translator.attention_map import AttentionMap
from tests.server.serving import serving
from tests.support import start, write


@pytest.mark.slow
def test_training_exporting_and_translating_leave_nothing_at_home(config):
    home = Path("home").resolve()
    home.mkdir()
    # ONNX Runtime keeps quiet by itself where it sees a build server, so little of the environment is handed on.
    kept = ("PATH", "PYTHONPATH", "OMP_NUM_THREADS", "SYSTEMROOT", "TMPDIR", "LD_LIBRARY_PATH")
    environment = {name: os.environ[name] for name in kept if name in os.environ}
    environment |= dict.fromkeys(["HOME", "USERPROFILE", "LOCALAPPDATA"], str(home))
    environment |= {f"XDG_{kind}_HOME": str(home / kind) for kind in ("CACHE", "CONFIG", "DATA", "STATE")}
    for command in (
        ["train", "--config", config],
        ["export", "--model", "run", "--format", "onnx", "--output", "onnx"],
        ["translate", "--model", "onnx", "one two."],
    ):
        with start(*command, env=environment) as process:
            _, err = process.communicate(timeout=300)
        assert process.returncode == 0, err
    assert list(home.rglob("*")) == []


def explained(server, key=None, **headers):
    body = json.dumps({"q": "four four one.", "target": "de", "api_key": key})
    return server.send("POST", "/explain", body, Content_Type="application/json", **headers).content["lines"][0]


STRANGERS = [
    {"Host": "example.org"},
    {"Origin": "https://example.org"},
    {"Origin": "null"},
    {"X_Forwarded_For": "127.0.0.1"},
    {"Forwarded": "for=192.0.2.1"},
    {"X_Real_IP": "192.0.2.1"},
    {"Via": "1.1 proxy"},
]


@pytest.mark.slow
def test_matches_go_to_this_machine_or_to_a_holder_of_the_key(exported):
    memory = write("memory.tsv", "four four two.\tGeheim!\n")
    with serving(exported, memories=[memory], origins=["*"]) as server:
        for headers in ({}, {"Origin": server.url.rstrip("/")}):
            assert explained(server, **headers)["matches"][0]["target"] == "Geheim!"
        for headers in STRANGERS:
            line = explained(server, **headers)
            assert (line["matches"], bool(line["text"]), bool(line["attention"])) == ([], True, True)
    with serving(exported, memories=[memory], origins=["*"], api_key="sesame") as server:
        assert all(explained(server, "sesame", **headers)["matches"] for headers in STRANGERS)


def test_a_map_names_no_word_of_the_match_that_the_network_read(exported, monkeypatch):
    def with_a_match(self, texts, translations):
        source = ["▁four", "▁fo", "ur", "▁one", ".", MATCH, "▁Geheim", "!", "</s>"]
        weights = np.array([[[0, 0.1, 0.2, 0, 0, 0, 0.7, 0, 0], [0, 0.3, 0, 0.2, 0, 0, 0.5, 0, 0], [0] * 8 + [1]]])
        return [AttentionMap(source, ["▁vi", "er", "</s>"], weights)]

    monkeypatch.setattr(Translator, "attention_maps", with_a_match)
    with serving(exported) as server:
        assert server.post("/editor/attention", q="Four four one.", s="Vier").content == {
            "source": ["Four", "four", "one", "."],
            "target": ["Vier"],
            "weights": [[0, 0.3, 0.1, 0]],
        }


@pytest.mark.parametrize(
    ("client", "host", "version", "is_own"),
    [
        ("127.0.0.1", "localhost:5000", "1.1", True),
        ("::1", "[::1]:5000", "1.1", True),
        ("127.0.0.1", "0.0.0.0:5000", "1.1", True),
        ("192.0.2.1", "localhost:5000", "1.1", False),
        ("127.0.0.1", "localhost.example.org", "1.1", False),
        ("127.0.0.1", "127.0.0.1:5000", "1.0", False),
    ],
)
def test_who_counts_as_this_machine(client, host, version, is_own):
    scope = {"type": "http", "client": (client, 1), "http_version": version, "headers": [(b"host", host.encode())]}
    assert is_from_this_machine(Request(scope)) == is_own
