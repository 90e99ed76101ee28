"""Tests the download of OPUS's corpora, against a stand-in for its API and its file store."""

import json
import logging
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest
from pydantic import ValidationError

from nmt.config.loading import load_settings
from nmt.config.schema import CorpusEntry, DataConfig
from nmt.corpus import opus
from nmt.corpus.entries import fingerprint, read_entry
from nmt.errors import RunError, UserError
from tests.corpus.support import zipped
from tests.support import sets, toy_pairs, write, write_pairs


class StandIn(HTTPServer):
    """Serves corpora as OPUS does. `mangle` changes each body after its length has been sent."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.rows, self.files, self.asked = f"http://127.0.0.1:{self.server_port}", [], {}, []
        self.mangle, self.sends_length = (lambda path, body: body), True

    def release(self, version, *pairs, name="Menus", lines=None):
        """Adds a release, which becomes the latest. Unless `lines` is given, a line names its tag and its release."""
        for row in self.rows:
            row["latest"] = "False" if row["corpus"] == name else row["latest"]
        for pair in pairs:
            path, (source, target) = f"/OPUS-{name}/{version}/moses/{pair}.txt.zip", pair.split("-")
            sides = {f"{name}.{pair}.{tag}": lines[tag] if lines else f"{tag} {version}\n" for tag in (source, target)}
            self.files[path] = zipped(sides | {f"{name}.{pair}.ids": "1\t1\n", "README": "About", "LICENSE": "Free"})
            row = {"corpus": name, "version": version, "source": source, "target": target, "latest": "True"}
            self.rows.append(row | {"preprocessing": "moses", "url": self.url + path})

    def stop(self):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, address = self.server, urlsplit(self.path)
        server.asked.append(address.path)
        query, body = dict(parse_qsl(address.query)), server.files.get(address.path)
        if address.path == "/opusapi/":
            rows = [row for row in server.rows if query.items() <= row.items()]
            names = sorted({row["corpus"] for row in server.rows})
            body = json.dumps({"corpora": names if "corpora" in query else rows}).encode()
        self.send_response(200 if body else 404)
        if body and server.sends_length:
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(server.mangle(address.path, body or b""))

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    stand_in = StandIn()
    threading.Thread(target=stand_in.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(opus, "API", f"{stand_in.url}/opusapi/")
    stand_in.release("v1", "de-en", "en-eo")
    stand_in.release("v2", "de-en", "de-en_GB", "en-pt", "en-pt_br", "de-pt", "en-zh_CN", "en-zh_TW")
    yield stand_in
    stand_in.stop()


def data_of(source="en", target="de", **keys):
    return DataConfig(source_lang=source, target_lang=target, train={"corpus": "opus", "name": "Menus", **keys})


def texts(*languages, **keys):
    data = data_of(*languages, **keys)
    return [pair[:2] for reading in read_entry(data.train[0], data) for pair in reading.pairs]


def cached():
    return {path: path.stat().st_mtime_ns for path in Path("corpora").rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("languages", "pair"),
    [
        (("en", "de"), ("en v2", "de v2")),
        (("de", "en"), ("de v2", "en v2")),
        (("en-GB", "deu"), ("en_GB v2", "de v2")),
        (("pt-BR", "en"), ("pt_br v2", "en v2")),
        (("en", "pt"), ("en v2", "pt v2")),
        (("de-AT", "pt_BR"), ("de v2", "pt v2")),
        (("en", "zh"), ("en v2", "zh_CN v2")),
        (("en", "zh-Hant"), ("en v2", "zh_TW v2")),
        (("en", "eo"), ("en v1", "eo v1")),
    ],
)
def test_the_closest_pair_of_the_latest_release_is_downloaded_once(server, languages, pair):
    assert texts(*languages) == [pair]
    before, server.asked = cached(), []
    assert texts(*languages) == [pair]
    assert texts(*languages[::-1]) == [pair[::-1]]
    assert (cached(), server.asked) == (before, [])


def test_an_entrys_own_languages_count_and_a_plain_code_on_disk_hides_no_regional_one(server):
    assert texts(target_lang="pt") == [("en v2", "pt v2")]
    assert texts(target_lang="pt-BR") == [("en v2", "pt_br v2")]


def test_no_other_download_changes_what_an_entry_reads(server):
    assert texts(version=1) == texts(version="v1") == [("en v1", "de v1")]
    assert texts() == texts(version="latest") == [("en v2", "de v2")]
    server.release("v10", "de-en")
    assert texts(version="v10") == [("en v10", "de v10")]
    assert texts() == [("en v2", "de v2")]
    plain, pinned = data_of(), data_of(version="v2")
    assert fingerprint(plain.train, plain) == fingerprint(pinned.train, pinned)


def test_a_zip_that_was_put_in_the_data_folder_needs_no_server(server):
    Path("corpora/opus/Menus/v7").mkdir(parents=True)
    content = {"Menus.de-pt_BR.de": "<html>Öffnen</html>\n", "Menus.de-pt_BR.pt_BR": "<html>Abrir</html>\n"}
    path = write("corpora/opus/Menus/v7/de-pt_BR.txt.zip", zipped(content))
    before = cached()
    assert texts("pt-br", "de") == [("<html>Abrir</html>", "<html>Öffnen</html>")]
    assert (cached(), server.asked) == (before, [])
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(UserError, match="Delete it"):
        texts("pt-br", "de")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"name": "menus"}, r"no corpus named menus\. Did you mean Menus\?"),
        ({"target_lang": "fi"}, r"no pairs of en and fi\. It pairs en with de, eo, pt, pt_br, zh_CN, zh_TW\."),
        ({"source_lang": "sv", "target_lang": "fi"}, "It has de-en, de-en_GB, de-pt, "),
        ({"version": "v3"}, r"no `version: v3` for en and de\. Choose from v2, v1\."),
    ],
)
def test_what_opus_lacks_is_named_with_what_it_has(server, keys, message):
    with pytest.raises(UserError, match=message):
        texts(**keys)
    assert not Path("corpora").exists()


@pytest.mark.parametrize("sends_length", [True, False])
def test_half_a_download_does_not_count(server, sends_length):
    server.sends_length, server.mangle = sends_length, lambda path, body: body[:300] if "zip" in path else body
    with pytest.raises(RunError, match="could not download Menus"):
        texts()
    assert not cached()
    server.mangle = lambda path, body: body
    assert texts() == [("en v2", "de v2")]


@pytest.mark.parametrize(("answer", "reason"), [(b"<html>Sign in", "not JSON"), (b"[1]", "not a list of corpora")])
def test_an_answer_of_another_kind_is_explained(server, answer, reason):
    server.sends_length, server.mangle = False, lambda path, body: answer
    with pytest.raises(RunError, match=reason):
        texts()


def test_a_missing_file_or_server_is_explained(server):
    server.files.clear()
    with pytest.raises(RunError, match="HTTP status 404"):
        texts()
    server.stop()
    with pytest.raises(RunError, match=r"connection failed\)\. Check the network.*Menus.VERSION.de-en\.txt\.zip"):
        texts()


def test_a_bar_shows_on_a_terminal_only(server, capsys, monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    texts(version="v1")
    assert "%|" not in capsys.readouterr().err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    texts()
    assert "de-en.txt.zip: " in capsys.readouterr().err


@pytest.mark.parametrize(
    "entry",
    [
        {"corpus": "opus"},
        {"corpus": "opus", "name": "Menus", "split": "train"},
        {"corpus": "opus", "name": "../Menus"},
        {"corpus": "multi30k", "split": "train", "version": "v1"},
    ],
)
def test_an_entry_with_the_wrong_keys_is_refused(entry):
    with pytest.raises(ValidationError):
        CorpusEntry(**entry)


@pytest.mark.slow
def test_a_run_resumes_on_its_own_release_only(server, cli, config):
    def release(version, pairs):
        sides = ("".join(f"{text}\n" for text in side) for side in zip(*pairs, strict=True))
        server.release(version, "de-en", name="Toys", lines=dict(zip(("en", "de"), sides, strict=True)))

    def train(steps, **keys):
        entry = json.dumps({"corpus": "opus", "name": "Toys", **keys})
        return "train", "--config", config, "--set", f"data.train={entry}", *sets({"training.max_steps": steps})

    release("v1", toy_pairs())
    cli(*train(2))
    release("v2", toy_pairs()[1:])
    cli(*train(3))
    Path("corpora").rename("lost")
    cli.refuses(*train(4), saying=["`data.train` has changed"])
    cli(*train(4, version="v1"))


def test_init_and_inspect_take_a_corpus_of_opus_as_background(server, cli):
    own, languages = write_pairs("own.tsv", toy_pairs()), ("--source-lang", "de", "--target-lang", "en")
    cli("init", "--train", own, *languages, "--background", "opus:Menus", "opus:Menus:v1")
    entries = [{"corpus": "opus", "name": "Menus"}, {"corpus": "opus", "name": "Menus", "version": "v1"}]
    assert load_settings(Path("config.yaml"))["data.background"] == entries
    server.stop()
    assert "opus Menus, de to en: 1" in cli("inspect", "--config", "config.yaml").out
