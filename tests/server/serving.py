"""Runs a real server in a thread, on a free port of this machine."""

import json
import threading
from contextlib import contextmanager
from http.client import HTTPConnection
from typing import NamedTuple

from nmt.server.models import Models
from nmt.server.rules import Rules
from nmt.server.running import listen, server_for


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


@contextmanager
def serving(*paths, glossaries=(), memories=(), **rules):
    models = Models(paths, glossaries, memories, None)
    with listen("127.0.0.1", 0) as listener:
        server = server_for(models, Rules(**{"max_characters": 5000, "max_queue": 32} | rules), listener)
        thread = threading.Thread(target=server.run, args=[[listener]])
        client = Client(listener.getsockname()[1])
        thread.start()
        try:
            yield client
        finally:
            server.should_exit = True
            thread.join()
