"""Checks `nmt serve`'s answers to mixed requests across a kill, and compares its throughput for 16 clients and one."""

import argparse
import json
import random
import re
import statistics
import string
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from urllib.parse import urlencode

from nmt import Translator

CLIENTS = 16
BAD_BODIES = ['{"q": 5}', "{", "q=%FF", "q=" + "a" * 30_000, '{"q": "a", "target": "qaa"}', '{"q": "\\ud800"}']
KINDS = 8


class Server:
    """Runs `nmt serve`. A request that a kill cuts off is sent again to the next process, as a client would do."""

    def __init__(self, *options: str | Path) -> None:
        self.command = [sys.executable, "-m", "nmt", "serve", "--port", "0", *options]
        self.restarting, self.cut_off = Lock(), list[str]()
        self._start()

    def _start(self) -> None:
        self.process = subprocess.Popen(self.command, stderr=subprocess.PIPE, text=True)
        self.port = int(next(filter(None, (re.search(r"http://.*:(\d+)", line) for line in self.process.stderr)))[1])

    def kill_and_restart(self) -> None:
        """Ends the process as `kill -9` does, and starts another."""
        with self.restarting:
            self.kill()
            self._start()

    def kill(self) -> None:
        """Ends the process at once."""
        self.process.kill()
        self.process.communicate()

    def send(self, path: str, body: str | dict | None = None) -> tuple[int, dict]:
        """Sends one request on a new connection, and returns the status and the JSON of its answer."""
        body = json.dumps(body) if isinstance(body, dict) else body
        headers = {"Content-Type": "application/json"} if body and body.startswith("{") else {}
        with self.restarting:
            process, connection = self.process, HTTPConnection("127.0.0.1", self.port)
        try:
            connection.request("POST" if body else "GET", path, body, headers)
            response = connection.getresponse()
            return response.status, json.loads(response.read())
        except (OSError, HTTPException):
            with self.restarting:
                if process is self.process:
                    raise
            self.cut_off.append(path)
            return self.send(path, body)
        finally:
            connection.close()

    def megabytes(self) -> str:
        """Returns the resident memory of the process, on Linux."""
        status = Path(f"/proc/{self.process.pid}/status")
        return str(int(re.search(r"VmRSS:\s*(\d+)", status.read_text())[1]) // 1024) if status.exists() else "?"


class Mixture:
    """Sends requests of every kind, and remembers which corrections the server has acknowledged."""

    def __init__(self, server: Server, languages: dict[str, str], pairs: list[tuple[str, str]]) -> None:
        self.server, self.languages, self.pairs = server, languages, pairs
        self.acknowledged: dict[str, str] = {}
        self.withdrawn: dict[str, str] = {}

    def request(self, number: int) -> str:
        """Sends the kind of request that its number chooses, and returns a word for the outcome."""
        (turn, kind), send = divmod(number, KINDS), self.server.send
        source, expected = self.pairs[turn % len(self.pairs)]
        fields = self.languages | {"q": source}
        match kind:
            case 0:
                status, _ = send("/translate", BAD_BODIES[turn % len(BAD_BODIES)])
                return "refused" if 400 <= status < 500 else f"FAILED with {status}"
            case 1:
                query = urlencode({"q": source, "langpair": "|".join(self.languages.values())})
                found = (send(f"/translate?{query}")[1]["responseData"] or {}).get("translatedText")
            case 2:
                found = send("/translate", urlencode(fields))[1].get("translatedText")
            case 3:
                found = send("/explain", fields)[1].get("translatedText")
            case 4:
                found = send("/translate", fields | {"q": ["", source]})[1].get("translatedText")
                expected = ["", expected]
            case 5:
                codes = dict(zip(("srcLangCode", "trgLangCode"), self.languages.values(), strict=True))
                found = send("/MtRestService/TranslateJson?" + urlencode(codes | {"input": source}))[1].get(
                    "translation"
                )
            case 6:
                expected = expected[: len(expected) // 2]
                found = send("/translate", fields | {"prefix": expected})[1].get("translatedText", "")[: len(expected)]
            case _:
                return self._correct(turn)
        return "right" if found == expected else "WRONG"

    def _correct(self, turn: int) -> str:
        """Stores a pair that is like no other text. Every fifth is then replaced, and every fifth withdrawn."""
        letters = random.Random(turn)
        source, *targets = (
            " ".join("".join(letters.choices(string.ascii_lowercase, k=7)) for _ in "abc") for _ in "abc"
        )
        for target in targets[: 1 + (turn % 5 == 1)]:
            if self.server.send("/suggest", self.languages | {"q": source, "s": target}) != (200, {"success": True}):
                return "FAILED to store"
            if self.translations([source]) != [target]:
                return "WRONG after a correction"
        if turn % 5 != 2:
            self.acknowledged[source] = target
        elif self.server.send("/withdraw", self.languages | {"q": source})[0] == 200:
            self.withdrawn[source] = target
        else:
            return "FAILED to withdraw"
        return "corrected"

    def translations(self, sources: list[str]) -> list[str]:
        """Returns the server's translations."""
        return self.server.send("/translate", self.languages | {"q": sources})[1]["translatedText"]

    def count_returned(self, pairs: dict[str, str]) -> int:
        """Counts the pairs whose target the server gives for their source."""
        return sum(map(str.__eq__, self.translations(list(pairs)), pairs.values()))


def check_mixture(mixture: Mixture, requests: int) -> bool:
    """Sends the requests, kills the server in their middle and at their end, and returns whether all went right."""
    server, outcomes = mixture.server, Counter[str]()
    with ThreadPoolExecutor(CLIENTS) as pool:
        for outcome in pool.map(mixture.request, range(requests)):
            outcomes[outcome] += 1
            if outcomes.total() in (requests // 10, requests // 2, requests):
                print(f"{outcomes.total():,} requests: {dict(outcomes)}, {server.megabytes()} MB", flush=True)
            if outcomes.total() in (requests // 2, requests):
                server.kill_and_restart()
    lost = len(mixture.acknowledged) - mixture.count_returned(mixture.acknowledged)
    back = mixture.count_returned(mixture.withdrawn)
    print(f"The kill cut off {len(server.cut_off)} requests, which were sent again.")
    print(f"Lost: {lost} of {len(mixture.acknowledged):,} pairs. Back: {back} of {len(mixture.withdrawn):,} withdrawn.")
    return not lost and not back and set(outcomes) <= {"right", "refused", "corrected"}


def sentences_per_second(server: Server, clients: int, bodies: list[dict]) -> float:
    """Measures the throughput with this many clients at once."""
    started = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        statuses = {status for status, _ in pool.map(lambda body: server.send("/translate", body), bodies)}
    assert statuses == {200}, statuses
    return len(bodies) / (time.perf_counter() - started)


def compare_throughput(server: Server, bodies: list[dict], rounds: int) -> None:
    """Prints the medians of several rounds, after one to warm up."""
    sentences_per_second(server, CLIENTS, bodies)
    speeds = [[sentences_per_second(server, clients, bodies) for clients in (1, CLIENTS)] for _ in range(rounds)]
    one, many = map(statistics.median, zip(*speeds, strict=True))
    ratios = sorted(together / alone for alone, together in speeds)
    print(f"Sentences a second: {one:.0f} for one client, {many:.0f} for {CLIENTS}")
    print(f"That is {statistics.median(ratios):.1f} times as many ({ratios[0]:.1f} to {ratios[-1]:.1f}).")


def main() -> None:
    """Starts a server, measures its throughput, and checks its answers. The status is 1 if any was wrong."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a model folder with one direction")
    parser.add_argument("sentences", type=Path, help="a text file in its source language")
    parser.add_argument("--requests", type=int, default=10_000, help="mixed requests; 0 leaves that check out")
    parser.add_argument("--rounds", type=int, default=3, help="rounds of timing; 0 leaves it out")
    arguments = parser.parse_args()
    sources = [line.strip() for line in arguments.sentences.read_text(encoding="utf-8").splitlines()[:300]]
    translator = Translator.load(arguments.model)
    languages = {"source": translator.source_lang, "target": translator.target_lang}
    with TemporaryDirectory() as folder:
        server = Server("--model", arguments.model, "--corrections", Path(folder, "corrections.jsonl"))
        try:
            if arguments.rounds:
                compare_throughput(server, [languages | {"q": source} for source in sources], arguments.rounds)
            if arguments.requests:
                pairs = list(zip(sources, translator.translate(sources), strict=True))
                sys.exit(0 if check_mixture(Mixture(server, languages, pairs), arguments.requests) else 1)
        finally:
            server.kill()


if __name__ == "__main__":
    main()
