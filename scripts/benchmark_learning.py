"""Measures what learning from corrections gains and costs.

It goes through a file of pairs in order, as a translator would: it translates each source, and then learns the
reference. Then it times adding a pair to a large file of corrections, beside translating one sentence.
"""

import argparse
import json
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmark_lookup import joined
from measuring import hardware
from sacrebleu import corpus_bleu, corpus_chrf

from nmt.corpus.entries import read_named
from nmt.text.files import TextFile
from nmt.translator import Translator

TIMED = 100


def gain(model: Path, pairs: list[tuple[str, str]]) -> None:
    """Prints the scores without learning and with it."""
    translator = Translator.load(model).without_held_out()
    sources, references = map(list, zip(*pairs, strict=True))
    results = {"Not learning": translator.translate(sources), "Learning": []}
    for source, reference in pairs:
        results["Learning"] += translator.translate([source])
        translator.learn(source, reference)
    for name, texts in results.items():
        chrf, bleu = (score(texts, [references]).score for score in (corpus_chrf, corpus_bleu))
        print(f"{name}: chrF {chrf:.2f} and BLEU {bleu:.2f} on {len(pairs)} pairs")


def milliseconds(action: Callable[..., object], arguments: list[tuple]) -> float:
    """Returns the median time of a call."""
    times = []
    for each in arguments:
        started = time.perf_counter()
        action(*each)
        times.append(1000 * (time.perf_counter() - started))
    return statistics.median(times)


def cost(model: Path, pairs: list[tuple[str, str]], size: int) -> None:
    """Prints the times of a translation and of a correction, with a file of made-up corrections of this size."""
    translator, timed = Translator.load(model), pairs[:: max(1, len(pairs) // TIMED)]
    lines = [([source],) for source, _ in timed]
    print(f"Translating a line, with no corrections: {milliseconds(translator.translate, lines):.1f} ms")
    sides = (joined([text.split() for text in side], size) for side in zip(*pairs, strict=True))
    languages = translator.source_lang, translator.target_lang
    records = (
        dict(zip(languages, (f"{source} {number}", f"{target} {number}"), strict=True))
        for number, (source, target) in enumerate(zip(*sides, strict=True))
    )
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "corrections.jsonl")
        file.write_text("".join(json.dumps(record) + "\n" for record in records))
        started = time.perf_counter()
        translator = Translator.load(model, corrections=file)
        print(f"Loading the model with {size:,} corrections: {time.perf_counter() - started:.1f} s")
        print(f"Translating a line: {milliseconds(translator.translate, lines):.1f} ms")
        print(f"Adding a pair, to the disk too: {milliseconds(translator.learn, timed):.1f} ms")
        print(
            f"Replacing a pair: {milliseconds(translator.learn, [(source, 'other') for source, _ in timed[:3]]):.0f} ms"
        )


def main() -> None:
    """Runs the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("pairs", type=Path, help="a file in any corpus format, such as a program's catalogue")
    parser.add_argument("--size", type=int, default=100_000)
    parser.add_argument("--only", choices=["gain", "cost"])
    options = parser.parse_args()
    languages = Translator.load(options.model).direction.languages
    pairs = [pair[:2] for pair in read_named(TextFile(options.pairs), languages) if pair.source and pair.target]
    print(hardware())
    if options.only != "cost":
        gain(options.model, pairs)
    if options.only != "gain":
        cost(options.model, pairs, options.size)


if __name__ == "__main__":
    main()
