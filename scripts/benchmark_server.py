"""Checks `nmt serve`'s answers to mixed requests, and compares its throughput for 16 clients and for one."""

import argparse
import json
import re
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode

from nmt import Translator

CLIENTS = 16
BAD_BODIES = ['{"q": 5}', "{", "q=%FF", "q=" + "a" * 30_000, '{"q": "a", "target": "qaa"}', '{"q": "\\ud800"}']


def send(port: int, method: str, path: str, body: str | None = None) -> tuple[int, dict]:
    """Sends one request to the server, and returns the status and the JSON of its answer."""
    connection = HTTPConnection("127.0.0.1", port)
    connection.request(method, path, body)
    response = connection.getresponse()
    answer = response.status, json.loads(response.read())
    connection.close()
    return answer


def mixed_request(port: int, number: int, languages: dict[str, str], source: str, expected: str) -> str:
    """Sends one of five kinds of request, chosen by its number, and returns a word for the outcome."""
    fields, kind = languages | {"q": source}, number % 5
    if kind == 0:
        status, _ = send(port, "POST", "/translate", BAD_BODIES[number // 5 % len(BAD_BODIES)])
        return "refused" if 400 <= status < 500 else f"FAILED with {status}"
    if kind == 1:
        query = urlencode({"q": source, "langpair": "|".join(languages.values())})
        status, answer = send(port, "GET", f"/translate?{query}")
        answer = answer["responseData"]
    elif kind == 2:
        status, answer = send(port, "POST", "/translate", urlencode(fields))
    elif kind == 3:
        status, answer = send(port, "POST", "/explain", json.dumps(fields))
    else:
        status, answer = send(port, "POST", "/translate", json.dumps(fields | {"q": ["", source]}))
    if status != 200:
        return f"FAILED with {status}"
    return "right" if answer["translatedText"] in (expected, ["", expected]) else "WRONG"


def sentences_per_second(port: int, clients: int, bodies: list[str]) -> float:
    """Measures the throughput with this many clients at once."""
    started = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        statuses = {status for status, _ in pool.map(lambda body: send(port, "POST", "/translate", body), bodies)}
    assert statuses == {200}, statuses
    return len(bodies) / (time.perf_counter() - started)


def megabytes(process: int) -> int:
    """Returns the resident memory of a process, on Linux."""
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[1]) // 1024


def main() -> None:
    """Starts a server, checks its answers, and measures its throughput."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a model folder with one direction")
    parser.add_argument("sentences", type=Path, help="a text file in its source language")
    parser.add_argument("--requests", type=int, default=10_000)
    arguments = parser.parse_args()
    sources = [line.strip() for line in arguments.sentences.read_text(encoding="utf-8").splitlines()[:300]]
    translator = Translator.load(arguments.model)
    pairs = list(zip(sources, translator.translate(sources), strict=True))
    languages = {"source": translator.source_lang, "target": translator.target_lang}

    command = [sys.executable, "-m", "nmt", "serve", "--model", arguments.model, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            port = int(next(filter(None, (re.search(r"http://.*:(\d+)", line) for line in server.stderr)))[1])

            def request(number: int) -> str:
                return mixed_request(port, number, languages, *pairs[number // 5 % len(pairs)])

            outcomes = Counter[str]()
            with ThreadPoolExecutor(CLIENTS) as pool:
                for start in range(0, arguments.requests, 2000):
                    outcomes.update(pool.map(request, range(start, min(start + 2000, arguments.requests))))
                    print(f"{outcomes.total():,} requests: {dict(outcomes)}, {megabytes(server.pid)} MB", flush=True)
            bodies = [json.dumps(languages | {"q": source}) for source in sources]
            one, many = (sentences_per_second(port, clients, bodies) for clients in (1, CLIENTS))
            print(f"Sentences a second: {one:.0f} for one client, {many:.0f} for {CLIENTS}; {many / one:.1f} times")
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
