"""Translates the lines of waiting requests together. A lone request never waits for others.

Short requests and long ones have a lane each, so that someone who types does not wait for someone else's document. A
long request goes through its lane a slice at a time. So several take turns, and one whose client has gone stops.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from threading import Event, Lock
from typing import NamedTuple

from nmt.stages.stage import Segment
from nmt.translator import Translation, Translator

_SHORT_REQUEST, _BATCH = 1000, 4000  # characters


class SearchOptions(NamedTuple):
    """Holds the options that all the lines of one batch must share."""

    translator: Translator
    nbest: int = 1
    confidence: bool = False


class Line(NamedTuple):
    """Holds a text to translate, and the start that its translation must have."""

    text: str | Segment
    prefix: str = ""

    @property
    def size(self) -> int:
        """Returns the line's length in characters, with its line end."""
        return len(self.text if isinstance(self.text, str) else self.text.text) + len(self.prefix) + 1


@dataclass(eq=False)
class _Job:
    search: SearchOptions
    lines: Sequence[Line]
    is_abandoned: Event
    answer: "Future[list[list[Translation]]]" = field(default_factory=Future)

    def __post_init__(self) -> None:
        self.size = sum(line.size for line in self.lines)


class Batcher:
    """Collects lines from many threads, and translates so many batches of short requests at once."""

    def __init__(self, short_batches: int = 1) -> None:
        self._short, self._long = _Lane(short_batches), _Lane(1)

    def translate(self, search: SearchOptions, lines: Sequence[Line], is_abandoned: Event) -> list[list[Translation]]:
        """Returns each line's n-best list, and blocks until that is ready. Any thread may call it.

        Once `is_abandoned` is set, no further slice is begun, and this raises `CancelledError`.
        """
        lane = self._short if sum(line.size for line in lines) <= _SHORT_REQUEST else self._long
        return [nbest for part in _slices(lines) for nbest in lane.translate(_Job(search, part, is_abandoned))]

    def close(self) -> None:
        """Finishes the waiting jobs, and ends the workers."""
        self._short.workers.shutdown()
        self._long.workers.shutdown()


class _Lane:
    """Translates jobs in the order of their arrival."""

    def __init__(self, workers: int) -> None:
        self.workers, self.waiting, self._lock = ThreadPoolExecutor(workers, "nmt-batcher"), deque[_Job](), Lock()

    def translate(self, job: _Job) -> list[list[Translation]]:
        with self._lock:
            self.waiting.append(job)
        self.workers.submit(lambda: _run(self._next_batch()))
        return job.answer.result()

    def _next_batch(self) -> list[_Job]:
        """Takes the oldest job that is still wanted, with as many others of the same options as fit a batch."""
        batch, room = list[_Job](), _BATCH
        with self._lock:
            for job in list(self.waiting):
                if job.is_abandoned.is_set():
                    job.answer.set_exception(CancelledError())
                elif not batch or (job.search == batch[0].search and job.size <= room):
                    batch.append(job)
                    room -= job.size
                else:
                    continue
                self.waiting.remove(job)
        return batch


def _run(jobs: list[_Job]) -> None:
    if not jobs:  # An earlier batch has taken them along.
        return
    translator, nbest, confidence = jobs[0].search
    texts, prefixes = zip(*(line for job in jobs for line in job.lines), strict=True)
    try:
        nbest_lists = iter(translator.translate_nbest(texts, nbest, confidence=confidence, prefixes=prefixes))
    except Exception as error:
        if len(jobs) == 1:
            jobs[0].answer.set_exception(error)
            return
        for job in jobs:  # Each is tried alone, so that only the request at fault fails.
            _run([job])
    else:
        for job in jobs:
            job.answer.set_result([next(nbest_lists) for _ in job.lines])


def _slices(lines: Sequence[Line]) -> Iterator[list[Line]]:
    """Yields runs of lines that fit a batch. A longer line is a run of its own."""
    run, size = list[Line](), 0
    for line in lines:
        if run and size + line.size > _BATCH:
            yield run
            run, size = [], 0
        run.append(line)
        size += line.size
    if run:
        yield run
