"""Translates the lines of all waiting requests together. A lone request never waits for others."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any, NamedTuple

from nmt.stages.stage import Segment
from nmt.translator import Translation, Translator


class SearchOptions(NamedTuple):
    """Holds the options that all the lines of one batch must share."""

    translator: Translator
    nbest: int = 1
    confidence: bool = False


class _Job(NamedTuple):
    search: SearchOptions
    lines: Sequence[str | Segment]
    prefixes: Sequence[str]
    answer: "Future[list[list[Translation]]]"


class Batcher:
    """Collects lines from many threads, and translates them in one worker thread."""

    def __init__(self) -> None:
        self._waiting: SimpleQueue[_Job] = SimpleQueue()
        self._worker = ThreadPoolExecutor(1, "nmt-batcher")

    def translate(
        self, search: SearchOptions, lines: Sequence[str | Segment], prefixes: Sequence[str] | None = None
    ) -> list[list[Translation]]:
        """Returns each line's n-best list, and blocks until that is ready. Any thread may call it."""
        self._waiting.put(job := _Job(search, lines, prefixes or [""] * len(lines), Future()))
        self._worker.submit(self._run_waiting_jobs)
        return job.answer.result()

    def close(self) -> None:
        """Finishes the waiting jobs, and ends the worker."""
        self._worker.shutdown()

    def _run_waiting_jobs(self) -> None:
        """Translates whatever has come in while the last batch ran."""
        batches = defaultdict(list)
        for _ in range(self._waiting.qsize()):
            job = self._waiting.get()
            batches[job.search].append(job)
        for jobs in batches.values():
            self._run(jobs)

    def _run(self, jobs: list[_Job]) -> None:
        translator, nbest, confidence = jobs[0].search
        lines = [line for job in jobs for line in job.lines]
        prefixes = [prefix for job in jobs for prefix in job.prefixes]
        options: dict[str, Any] = {"prefixes": prefixes} if any(prefixes) else {}
        try:
            nbest_lists = iter(translator.translate_nbest(lines, nbest, confidence=confidence, **options))
        except Exception as error:
            if len(jobs) == 1:
                jobs[0].answer.set_exception(error)
                return
            for job in jobs:  # Each is tried alone, so that only the request at fault fails.
                self._run([job])
        else:
            for job in jobs:
                job.answer.set_result([next(nbest_lists) for _ in job.lines])
