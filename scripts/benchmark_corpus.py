"""Shows how preparation time and peak memory grow from 0.3 to 3 million pairs.

The corpora are made by joining two sentences of the synthetic corpus, so nearly every pair is distinct.
"""

import argparse
import tempfile
from pathlib import Path
from random import Random

from measuring import CONFIGS, hardware, measure, train_command, train_lines

from nmt.corpus import synthetic


def write_corpus(path: Path, pairs: int) -> None:
    """Writes a table of this many pairs, each made of two short synthetic sentences."""
    short = [pair for pair in synthetic.generate("train", ("en", "de")) if len(pair[0]) < 50]
    random = Random(1)
    with path.open("w", encoding="utf-8") as file:
        for _ in range(pairs):
            first, second = random.choices(short, k=2)
            file.write(f"{first[0]} {second[0]}\t{first[1]} {second[1]}\n")


def main() -> None:
    """Prints a table of the time to the first training step, and the peak memory, at both sizes."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, nargs=2, default=[300_000, 3_000_000])
    print(hardware())
    print("| Pairs | To the first step | Peak memory | To the first step, second start |\n| --- | --- | --- | --- |")
    results = []
    for pairs in parser.parse_args().pairs:
        with tempfile.TemporaryDirectory() as scratch:
            corpus, run = Path(scratch, "pairs.tsv"), Path(scratch, "run")
            write_corpus(corpus, pairs)
            settings = {
                "output_dir": run,
                "data": {"source_lang": "en", "target_lang": "de", "train": corpus},
                "training": {"max_steps": 20, "log_every": 1},
                "decoding.beam_size": 1,
            }
            command = [*train_command(CONFIGS / "synthetic.yaml", settings), "--restart"]
            peak, first = measure(command).peak_mb, train_lines(run)[0]["seconds"]
            if "is reused" not in measure(command).log:
                raise SystemExit("the second start prepared the data again")
            print(f"| {pairs:,} | {first:.1f} s | {peak:.0f} MB | {train_lines(run)[0]['seconds']:.1f} s |", flush=True)
            results.append((first, peak))
    (small_time, small_peak), (large_time, large_peak) = results
    print(f"| Ratio | {large_time / small_time:.1f} | {large_peak / small_peak:.2f} | |")


if __name__ == "__main__":
    main()
