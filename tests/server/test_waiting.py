"""Requests share batches, nobody waits for a long or an abandoned one, and a silent client is let go."""

import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from nmt import Translator
from nmt.server import answering, batcher, connection
from tests.server.serving import serving
from tests.support import toy_pairs, wait_for

LONG = "two six.\n" * 550


@pytest.fixture
def held(monkeypatch):
    """Records each batch, and holds it back until `go` is set, unless it is only `five.`."""
    state = SimpleNamespace(batches=[], go=threading.Event(), batcher=None)
    translate = Translator.translate_nbest

    def translate_later(self, texts, *arguments, **options):
        state.batches.append(list(texts))
        assert list(texts) == ["five."] or state.go.wait(60)
        if "secret" in texts:
            raise ValueError(texts)
        return translate(self, texts, *arguments, **options)

    def recorded_batcher(short_batches):
        state.batcher = batcher.Batcher(short_batches)
        return state.batcher

    monkeypatch.setattr(Translator, "translate_nbest", translate_later)
    monkeypatch.setattr(answering, "Batcher", recorded_batcher)
    return state


def test_waiting_requests_are_one_batch_and_a_failure_is_its_own(exported, held, caplog):
    texts = [source for source, _ in toy_pairs(6, 3)] + ["secret"]
    with serving(exported) as server, ThreadPoolExecutor(8) as pool:
        answers = [pool.submit(server.post, q=texts[0])]
        wait_for(lambda: held.batches)
        answers += [pool.submit(server.post, q=text) for text in texts[1:]]
        completed = pool.submit(server.post, q="two six.", prefix="drei ")
        wait_for(lambda: len(held.batcher._short.waiting) == 7)
        held.go.set()
        found = [each.result().content.get("translatedText") for each in answers]
        assert completed.result().content["translatedText"].startswith("drei ")
    assert list(map(len, held.batches[:2])) == [1, 7]
    assert found == [*Translator.load(exported).translate(texts[:-1]), None]
    assert "ValueError" in caplog.text
    assert "secret" not in caplog.text.replace('if "secret" in', "")


def test_a_full_queue_is_waited_for_before_a_refusal(exported, held, monkeypatch):
    with serving(exported, max_queue=1) as server, ThreadPoolExecutor(2) as pool:
        first = pool.submit(server.post, q="one.")
        wait_for(lambda: held.batches)
        with monkeypatch.context() as patch:
            patch.setattr(answering, "_SECONDS_FOR_A_PLACE", 0.01)
            refused = server.post(q="six.")
        second = pool.submit(server.post, q="six.")
        assert server.send("GET", "/languages").status == 200
        held.go.set()
        assert (first.result().status, second.result().status) == (200, 200)
    assert (refused.status, refused.content["code"], refused.headers["Retry-After"]) == (429, "busy", "1")


@pytest.mark.parametrize("text", [LONG, LONG.replace("\n", " ")], ids=["lines", "one line"])
def test_a_short_request_passes_long_ones_and_abandoned_work_is_dropped(exported, held, text):
    body = json.dumps({"q": text, "target": "de"})
    head = (
        f"POST /translate HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    )
    with serving(exported) as server:
        clients = [socket.create_connection(("127.0.0.1", server.port)) for _ in range(3)]
        for client in clients:
            client.sendall(f"{head}\r\n\r\n{body}".encode())
            wait_for(lambda: held.batches)
        waiting = held.batcher._long.waiting
        wait_for(lambda: len(waiting) == 2)
        assert server.post(q="five.").content == {"translatedText": "fünf."}
        for client in clients:
            client.close()
        wait_for(lambda: all(job.is_abandoned.is_set() for job in waiting))
        held.go.set()
    assert held.batches[1:] == [["five."]]


def test_a_long_text_comes_back_in_order(exported):
    lines = [source for source, _ in toy_pairs(400, 5)]
    with serving(exported, max_characters=20_000) as server:
        found = server.post(q="\n".join(lines)).content["translatedText"]
    assert found.split("\n") == Translator.load(exported).translate(lines)


@pytest.mark.parametrize("sent", [b"", b"GET /tra", b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\nGET /hea"])
def test_a_silent_client_is_let_go(exported, monkeypatch, sent):
    monkeypatch.setattr(connection, "_SECONDS_TO_ASK", 0.2)
    with serving(exported) as server, socket.create_connection(("127.0.0.1", server.port), timeout=4) as client:
        client.sendall(sent)
        assert client.makefile("rb").read().count(b"200 OK") == sent.count(b"health")


def test_a_slow_answer_outlasts_that_deadline_and_is_sent_without_delay(exported, held, monkeypatch):
    options, look = [], connection.Connection._close_if_idle

    def look_and_go(self):
        options.append(self.transport.get_extra_info("socket").getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY))
        look(self)
        held.go.set()

    monkeypatch.setattr(connection, "_SECONDS_TO_ASK", 0.3)
    monkeypatch.setattr(connection.Connection, "_close_if_idle", look_and_go)
    with serving(exported) as server:
        assert server.post(q="six.").content == {"translatedText": "sechs."}
    assert options[0]
