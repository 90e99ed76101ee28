"""The server takes corrections from those who may send them, uses them at once, and loses none."""

import errno
import json
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlencode

import pytest

from tests.server.serving import relabelled, serving
from tests.support import toy_pairs, write

FILE = Path("corrections.jsonl")
SCRIPT = Path(__file__).parents[2] / "scripts" / "benchmark_server.py"


def suggested(server, path="/suggest", key="", **headers):
    """Sends a correction as a form on a page would, and returns the code of the refusal, if any."""
    body = urlencode({"q": "six.", "s": "Sechs!", "source": "en", "target": "de", "api_key": key})
    answer = server.send("POST", path, body, Content_Type="application/x-www-form-urlencoded", **headers)
    assert answer.status == (403 if "code" in answer.content else 200)
    return answer.content.get("code")


def test_a_correction_is_used_at_once_outlives_the_server_and_can_be_withdrawn(exported):
    models = exported, relabelled(exported, "en", "fr")
    with serving(*models, corrections=FILE) as server:
        assert server.send("GET", "/frontend/settings").content["suggestions"]
        for source, target in [("six.", "Erst so."), ("six.", "Sechs!"), ("one\ntwo.", "Eins, zwei.")]:
            assert server.post("/suggest", q=source, s=target)[:2] == (200, {"success": True})
            assert json.loads(FILE.read_text().splitlines()[-1])["de"] == target
            assert server.post(q=source).content["translatedText"] == target
    with serving(*models, corrections=FILE) as server:
        assert [server.post(q="six.", target=to).content["translatedText"] for to in ("de", "fr")] == [
            "Sechs!",
            "sechs.",
        ]
        assert [server.post("/withdraw", q="six.").content["withdrawn"] for _ in range(2)] == [True, False]
        assert server.post(q="six.").content["translatedText"] == "sechs."
    assert "six" not in FILE.read_text()


def test_without_a_file_nothing_is_taken(exported):
    with serving(exported) as server:
        assert {suggested(server, path) for path in ("/suggest", "/withdraw")} == {"no_corrections"}
        settings = server.send("GET", "/frontend/settings").content
    assert settings == {"charLimit": 5000, "keyRequired": False, "suggestions": False}


def test_a_bad_correction_is_told_why(exported):
    with serving(exported, corrections=FILE) as server:
        for fields, saying in [
            ({"q": "six."}, "`s`"),
            ({"q": "six.", "s": " "}, "blank"),
            ({"q": ["six."], "s": "a"}, "`q`"),
            ({"q": "six.", "s": "a" * 5001}, "5,000"),
            ({"q": "six.", "s": "a", "target": "fr"}, "en to de"),
        ]:
            answer = server.post("/suggest", **fields)
            assert (answer.status, saying in answer.content["error"]) == (400, True), answer.content
        assert server.send("GET", "/suggest?q=six.&s=a&target=de").status == 405
    assert not FILE.read_text()


@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EIO])
def test_a_pair_that_the_disk_refuses_is_neither_acknowledged_nor_used(exported, monkeypatch, number):
    def fail(_):
        raise OSError(number, "refused")

    with serving(exported, corrections=FILE) as server:
        monkeypatch.setattr("os.fsync", fail)
        answer = server.post("/suggest", q="six.", s="Sechs!")
        assert (answer.status, answer.content["code"], FILE.name in answer.content["error"]) == (
            507,
            "not_stored",
            False,
        )
        assert server.post(q="six.").content["translatedText"] == "sechs."


OTHER_SITES = [
    {"Origin": "https://example.org"},
    {"Origin": "null"},
    {"Origin": "null", "Sec_Fetch_Site": "same-origin"},
    {"Origin": "http://127.0.0.1:1"},
    {"Origin": "https://example.org", "Host": "mt.example.org"},
    {"Origin": "https://example.org:8443", "Host": "example.org"},
    {"Referer": "https://example.org/form.html"},
    {"Sec_Fetch_Site": "cross-site"},
    {"Sec_Fetch_Site": "same-site"},
]
PROXIES = [
    {"Origin": "https://mt.example.org", "Host": "mt.example.org", "X_Forwarded_Proto": "https"},
    {"Origin": "https://mt.example.org", "Host": "mt.example.org:443"},
    {"Origin": "https://mt.example.org", "X_Forwarded_Host": "mt.example.org"},
    {"Origin": "https://mt.example.org:8443", "Sec_Fetch_Site": "same-origin"},
]


@pytest.mark.parametrize("origins", [["*"], ["https://example.org", "https://mt.example.org"]])
@pytest.mark.parametrize("key", [None, "sesame"])
def test_another_sites_page_never_writes(exported, origins, key):
    with serving(exported, corrections=FILE, origins=origins, api_key=key) as server:
        for path in ("/suggest", "/withdraw"):
            assert {suggested(server, path, key or "", **headers) for headers in OTHER_SITES} == {"other_site"}
        assert not FILE.read_text()
        assert not suggested(server, key=key or "", Origin=server.url.rstrip("/"), Referer=server.url)


def test_a_caller_from_elsewhere_needs_a_key(exported):
    elsewhere = [
        *PROXIES,
        {"X_Forwarded_For": "192.0.2.1"},
        {"Origin": "http://example.org:81", "Host": "example.org:81"},
    ]
    with serving(exported, corrections=FILE, origins=["*"]) as server:
        assert {suggested(server, **headers) for headers in elsewhere} == {"key_needed"}
        assert not server.send("GET", "/frontend/settings", X_Forwarded_For="192.0.2.1").content["suggestions"]
    with serving(exported, corrections=FILE, origins=["*"], api_key="sesame") as server:
        assert suggested(server) == suggested(server, "/withdraw") == "wrong_key"
        assert not FILE.read_text()
        assert {suggested(server, key="sesame", **headers) for headers in elsewhere} == {None}


@pytest.mark.slow
def test_mixed_requests_across_a_kill_lose_no_pair_and_cross_no_answer(exported):
    sentences = write("sentences.txt", "".join(f"{source}\n" for source, _ in toy_pairs(40, 9)))
    command = [sys.executable, SCRIPT, exported, sentences, "--requests", "240", "--rounds", "0"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "Lost: 0 of 24 pairs. Back: 0 of 6 withdrawn." in result.stdout
