"""Groups lines as they arrive, so that a file is batched and a typed line is answered at once."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from queue import Empty, Queue
from threading import Thread

_PAUSE_SECONDS = 0.02


def chunks_of_lines(lines: Iterable[str], max_lines: int, max_characters: int = 1 << 21) -> Iterator[list[str]]:
    """Yields lists of consecutive lines. A list ends when it is full or the input pauses."""
    queue: Queue[str | Exception | None] = Queue(maxsize=256)  # None marks the end

    def feed() -> None:
        try:
            for line in lines:
                queue.put(line)
            queue.put(None)
        except Exception as error:  # raised again below, in the reader's thread
            queue.put(error)

    Thread(target=feed, daemon=True).start()
    while isinstance(item := queue.get(), str):
        chunk, characters = [item], len(item)
        with suppress(Empty):  # the input pauses
            while len(chunk) < max_lines and characters < max_characters:
                if not isinstance(item := queue.get(timeout=_PAUSE_SECONDS), str):
                    break
                chunk.append(item)
                characters += len(item)
        yield chunk
        if not isinstance(item, str):
            break
    if item is not None:
        raise item
