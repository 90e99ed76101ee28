"""Translates the lines of all waiting requests together. A lone request never waits for others."""

from collections import defaultdict
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue
from typing import NamedTuple

from nmt.translator import Translation, Translator


class SearchOptions(NamedTuple):
    """What the lines of one batch must share."""

    translator: Translator
    nbest: int = 1
    is_rated: bool = False


class _Job(NamedTuple):
    search: SearchOptions
    lines: list[str]
    answer: "Future[list[list[Translation]]]"


class Batcher:
    def __init__(self) -> None:
        self._waiting: SimpleQueue[_Job] = SimpleQueue()
        self._worker = ThreadPoolExecutor(1, "nmt-batcher")

    def translate(self, search: SearchOptions, lines: list[str]) -> list[list[Translation]]:
        """Blocks until the lines are translated. Any thread may call it."""
        self._waiting.put(job := _Job(search, lines, Future()))
        self._worker.submit(self._take_all)
        return job.answer.result()

    def close(self) -> None:
        self._worker.shutdown()

    def _take_all(self) -> None:
        """Whatever has come in while the last batch ran."""
        batches = defaultdict(list)
        for _ in range(self._waiting.qsize()):
            job = self._waiting.get()
            batches[job.search].append(job)
        for jobs in batches.values():
            self._run(jobs)

    def _run(self, jobs: list[_Job]) -> None:
        translator, nbest, is_rated = jobs[0].search
        try:
            found = iter(
                translator.translate_nbest([line for job in jobs for line in job.lines], nbest, confidence=is_rated)
            )
        except Exception as error:
            if len(jobs) == 1:
                jobs[0].answer.set_exception(error)
                return
            for job in jobs:  # so that only the request at fault fails
                self._run([job])
        else:
            for job in jobs:
                job.answer.set_result([next(found) for _ in job.lines])
