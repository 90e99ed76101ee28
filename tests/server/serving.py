"""Runs a real server in a thread, on a free port of this machine."""

import json
import shutil
import threading
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple

from nmt.server.models import Models
from nmt.server.rules import Rules
from nmt.server.running import listen, server_for
from tests.support import write


class Answer(NamedTuple):
    status: int
    content: object
    headers: dict


class Client(NamedTuple):
    port: int

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/"

    def send(self, method, path, body=None, **headers):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request(method, path, body, {name.replace("_", "-"): value for name, value in headers.items()})
            response = connection.getresponse()
            return Answer(response.status, json.loads(response.read()), response.headers)
        finally:
            connection.close()

    def post(self, path="/translate", **fields):
        body = json.dumps({"source": "en", "target": "de"} | fields)
        return self.send("POST", path, body, Content_Type="application/json")


def relabelled(exported, source, target):
    """A copy that claims other languages."""
    folder = Path(shutil.copytree(exported, f"{source}-{target}"))
    manifest = json.loads((folder / "nmt.json").read_text())
    manifest["directions"][0] |= {"source_lang": source, "target_lang": target}
    write(folder / "nmt.json", json.dumps(manifest))
    return folder


@contextmanager
def serving(*paths, glossaries=(), memories=(), corrections=None, port=0, **rules):
    models = Models(paths, glossaries, memories, None, corrections)
    with listen("127.0.0.1", port) as listener:
        server = server_for(models, Rules(**{"max_characters": 5000, "max_queue": 32} | rules), listener)
        thread = threading.Thread(target=server.run, args=[[listener]])
        client = Client(listener.getsockname()[1])
        thread.start()
        try:
            yield client
        finally:
            server.should_exit = True
            thread.join()
