"""Tests the built-in synthetic corpus, and the download of Multi30k."""

import functools
import gzip
import hashlib
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from nmt.corpus import multi30k, synthetic
from nmt.errors import RunError, UserError
from tests.support import write


@pytest.mark.slow
def test_the_synthetic_corpus_holds_its_test_sentences_out_and_inflects():
    train, test = (dict(synthetic.generate(split, ("en", "de"))) for split in ("train", "test"))
    assert not train.keys() & test.keys()
    assert len({word for sentence in train.values() for word in sentence.split()}) > 300
    german = " ".join(train.values())
    assert all(
        form in german for form in ("hilft dem ", "sieht den ", "den Kindern", "ein kleines Kind", "einer alten Frau")
    )
    assert not any(form in german for form in (" im großem ", "sieht dem ", "der kleiner ", "ein kleine "))
    assert all(
        target.split(",")[0].endswith((" schläft", " schlafen", "kann", "können", "muss", "müssen", "will", "wollen"))
        for source, target in train.items()
        if source.startswith("If") and " sleep" in source.split(",")[0]
    )


def test_multi30k_lists_every_language_and_explains_what_it_lacks():
    assert {name.split(".")[1] for name in multi30k.checksums()} == {"en", "de", "fr", "cs"}
    with pytest.raises(UserError, match="de, en, fr, but not cs"):
        multi30k.fetch("test_2017_flickr", "cs")
    with pytest.raises(UserError, match=r"no `split: dev`.*val"):
        multi30k.fetch("dev", "en")


@pytest.mark.slow
def test_a_named_corpus_is_downloaded_once_and_checked(monkeypatch, tmp_path):
    content = gzip.compress(b"A dog.\n")
    write("val.en.gz", content), write("val.de.gz", b"tampered")
    server = HTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(multi30k, "URL", f"http://127.0.0.1:{server.server_port}/")
    monkeypatch.setattr(
        multi30k, "checksums", lambda: dict.fromkeys(["val.en.gz", "val.de.gz"], hashlib.sha256(content).hexdigest())
    )
    path = multi30k.fetch("val", "en")
    with pytest.raises(RunError, match="could not download"):
        multi30k.fetch("val", "de")
    server.shutdown()
    server.server_close()
    assert multi30k.fetch("val", "en").read_bytes() == content
    path.write_bytes(b"damaged")
    with pytest.raises(UserError, match="SHA-256"):
        multi30k.fetch("val", "en")
