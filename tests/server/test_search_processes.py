"""Copies of the server's process search as it does, are not missed if they die, and never outlive it."""

import json
import os
import re
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from nmt import Translator
from tests.server.serving import Client
from tests.support import start, toy_pairs, wait_for, write

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the copies")]


def stat(process):
    """Returns a process's state and its parent, or nothing once it has ended."""
    try:
        fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None
    return None if fields[0] == "Z" else (fields[0], int(fields[1]))


def test_copies_answer_as_the_server_does_and_end_with_it(exported):
    texts = [source for source, _ in toy_pairs(30, 4)] + ["two <b>six</b> 12."]
    prefixes = ["drei ", "", "zw"] * 10 + [""]
    memory = write("memory.jsonl", json.dumps({"en": texts[0] + " one.", "de": "Eins!"}) + "\n")
    expected = Translator.load(exported, memory=memory).translate(texts, prefixes=prefixes)
    options = "--model", exported, "--memory", memory, "--port", 0
    with start("serve", *options, text=True, env=os.environ | {"OMP_NUM_THREADS": "2"}) as process:
        try:
            server = Client(int(next(filter(None, (re.search(r":(\d+)/", line) for line in process.stderr)))[1]))
            numbers = [folder.name for folder in Path("/proc").glob("[0-9]*")]
            copies = [int(each) for each in numbers if (found := stat(each)) and found[1] == process.pid]
            assert len(copies) == 2

            def translate(text, prefix):
                return server.post(q=text, prefix=prefix).content["translatedText"]

            # An unfinished request keeps the server busy.
            with socket.create_connection(("127.0.0.1", server.port)) as other, ThreadPoolExecutor(8) as pool:
                other.sendall(b"POST /translate HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n")
                assert list(pool.map(translate, texts, prefixes)) == expected
                assert all("syscw: 0\n" not in Path(f"/proc/{each}/io").read_text() for each in copies)
                os.kill(copies[0], signal.SIGKILL)
                assert list(pool.map(translate, texts, prefixes)) == expected
        finally:
            process.kill()
    wait_for(lambda: not any(map(stat, copies)))
