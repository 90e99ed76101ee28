"""Compares a run that has `data.memory: true` with the way that a CAT tool works.

Such a tool offers the nearest match if it is similar enough, and else a plain model's translation. Both runs must have
the same data. The threshold is the best one on the very set that is scored, which favours the CAT tool.

It first prints how much longer the run takes with its memory than without, and given no plain run it stops there.
"""

import argparse
import time
from collections import Counter
from pathlib import Path

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein
from sacrebleu import corpus_bleu, corpus_chrf, sentence_chrf

from nmt import Translator
from nmt.corpus.splits import open_corpus
from nmt.folder.run import RunFolder
from nmt.text.lines import tidy
from nmt.text.spans import find_spans

WARM_UP, TURNS = 50, 4


def ranks(values: list[float]) -> np.ndarray:
    """Returns each value's rank. Equal values share their mean rank."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[places]


def placeholders(text: str) -> Counter:
    """Counts the placeholders of a text."""
    return Counter(span.text for span in find_spans(text) if span.kind == "placeholder")


def print_cost(model: str, sources: list[str]) -> None:
    """Times the model with its memory and without, in turns, on lines that have no exact match.

    Each of the two sees a line only once, and goes first every other time. The first lines only warm them up.
    """
    with_memory, without = Translator.load(model).without_held_out(), Translator.load(model)
    without._pipeline._stored_memory = None
    without._pipeline._use_memories([])
    layers = with_memory.memory.layers
    lines = [line for line in dict.fromkeys(sources) if not any(layer.written_as(tidy(line)) for layer in layers)]
    warm_up, lines = lines[:WARM_UP], lines[WARM_UP:]
    seconds = dict.fromkeys((with_memory, without), 0.0)
    for translator in seconds:
        translator.translate_nbest(warm_up, 1)
    for turn in range(TURNS):
        for translator in reversed(seconds) if turn % 2 else seconds:
            start = time.perf_counter()
            translator.translate_nbest(lines[turn::TURNS], 1)
            seconds[translator] += time.perf_counter() - start
    slow, fast = (1000 * each / len(lines) for each in seconds.values())
    print(
        f"{len(lines)} lines: {slow:.2f} ms each with the memory and {fast:.2f} without, a ratio of {slow / fast:.2f}"
    )


def main() -> None:
    """Runs the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", help="trained with `data.memory: true`")
    parser.add_argument("plain", nargs="?", help="trained without")
    parser.add_argument("--lines", type=Path, help="sources to time in the place of the split's; an export needs them")
    parser.add_argument("--split", choices=("valid", "test"), default="valid")
    parser.add_argument("--show", type=int, default=0, help="translations to print")
    options = parser.parse_args()
    folder = RunFolder(options.run)
    timed = options.lines.read_text().splitlines() if options.lines else folder.prepared.held_out(options.split)[0]
    print_cost(options.run, timed)
    if not options.plain:
        return
    sources, references = folder.prepared.held_out(options.split)
    with open_corpus(folder.config().data) as corpus:
        approved, written = dict(corpus.training_pairs()), dict(corpus.approved_pairs(corpus.directions.offered[0]))
    translator = Translator.load(options.run).without_held_out()
    translations = [each[0] for each in translator.translate_nbest(sources, 1)]
    ours, plain = [each.text for each in translations], Translator.load(options.plain).translate(sources)
    matches = [process.extractOne(each, list(approved), scorer=Levenshtein.normalized_similarity) for each in sources]

    def mixed(percent: int) -> list[str]:
        pairs = zip(matches, plain, strict=True)
        return [approved[match[0]] if 100 * match[1] >= percent else other for match, other in pairs]

    best = max(range(0, 101, 5), key=lambda percent: corpus_bleu(mixed(percent), [references]).score)
    rows = {
        "The source, copied": sources,
        "The nearest match": mixed(0),
        "The plain model": plain,
        f"The match from {best}% up, else the plain model": mixed(best),
        "The model with its memory": ours,
    }
    print(f"| {len(sources)} {options.split} segments | BLEU | chrF |\n| --- | --- | --- |")
    for title, lines in rows.items():
        bleu, chrf = (metric(lines, [references]).score for metric in (corpus_bleu, corpus_chrf))
        print(f"| {title} | {bleu:.1f} | {chrf:.1f} |")
    kept = [placeholders(a) == placeholders(b) for a, b in zip(sources, ours, strict=True) if placeholders(a)]
    print(f"Placeholders kept in {sum(kept)} of {len(kept)} segments")
    back = sum(map(str.__eq__, Translator.load(options.run).translate(written), written.values()))
    print(f"{back:,} of {len(written):,} distinct segments came back as approved")
    chrfs = [sentence_chrf(line, [reference]).score for line, reference in zip(ours, references, strict=True)]
    correlation = np.corrcoef(ranks([each.confidence for each in translations]), ranks(chrfs))[0, 1]
    print(f"Confidence against chrF, Spearman: {correlation:.2f}")
    for source, reference, each in list(zip(sources, references, translations, strict=True))[: options.show]:
        print(f"\n{source}\n{reference}\n{each.text}")
        print(f"  match {each.match or 0:.2f}, confidence {each.confidence:.2f} {each.warnings}")


if __name__ == "__main__":
    main()
