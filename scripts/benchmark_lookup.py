"""Times a memory's index at two sizes. Each segment joins the halves of two Multi30k sentences, so many are alike."""

import argparse
import time
import tracemalloc
from collections.abc import Iterator
from random import Random

from measuring import hardware
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from nmt.corpus import multi30k
from nmt.stages.memory_index import MemoryIndex
from nmt.text.files import TextFile
from nmt.text.lines import read_lines

QUERIES, CHECKED = 1000, 100


def joined(sentences: list[list[str]], count: int) -> Iterator[str]:
    """Yields sentences that are made of the halves of two others."""
    random = Random(1)
    for _ in range(count):
        first, second = random.sample(sentences, 2)
        yield " ".join(first[: len(first) // 2] + second[len(second) // 2 :])


def edited(text: str, random: Random) -> str:
    """Replaces one word of the text."""
    words = text.split()
    words[random.randrange(len(words))] = "something"
    return " ".join(words)


def main() -> None:
    """Runs the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 1_000_000])
    parser.add_argument("--peak", action="store_true", help="traces memory while building, which slows it")
    options = parser.parse_args()
    sentences = [line.split() for line in read_lines(TextFile(multi30k.fetch("train", "en")))]
    print(
        f"{hardware()}\n| Pairs | Building, s | MB | Exact, ms | Nearest, ms | Full scan, ms | As near as the scan's |"
    )
    for size in options.sizes:
        sources, random = list(joined(sentences, size)), Random(2)
        if options.peak:
            tracemalloc.start()
        started = time.perf_counter()
        index = MemoryIndex.of((source, source) for source in sources)
        cells = [
            f"{size:,}",
            f"{time.perf_counter() - started:.1f}",
            f"{sum(each.nbytes for each in vars(index).values()) / 1e6:.0f}",
        ]
        if options.peak:
            cells[-1] += f" ({tracemalloc.get_traced_memory()[1] / 1e6:.0f} while building)"
            tracemalloc.stop()
        known = random.sample(sources, QUERIES)
        near = [edited(each, random) for each in known]

        def scan(text: str, sources: list[str] = sources) -> float:
            return process.extractOne(text, sources, scorer=Levenshtein.normalized_similarity)[1]

        results = []
        for look_up, texts in ((index.written_as, known), (index.nearest, near), (scan, near[:CHECKED])):
            started = time.perf_counter()
            results.append(list(map(look_up, texts)))
            cells.append(f"{1000 * (time.perf_counter() - started) / len(texts):.2f}")
        agreed = sum(match.similarity >= best - 1e-9 for match, best in zip(*results[1:], strict=False))
        print(f"| {' | '.join(cells)} | {agreed} of {CHECKED} |")


if __name__ == "__main__":
    main()
