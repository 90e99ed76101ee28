"""Times the whole of `nmt train` on Multi30k, in another checkout and in this one, and scores the finished models.

Each run starts in an empty folder, so its time includes the imports, preparing the corpus and the test score. Give each
checkout the lowest limit with which it reaches the score. The validation set is translated afterwards, off the clock.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

from measuring import CONFIGS, NMT, hardware, measure, spread, train_command

from nmt.corpus import multi30k

STEPS, OTHER_STEPS = 800, 900  # With 50 fewer, this code and version 0.1.0 both missed BLEU 38.


def time_and_score(checkout: Path, run: Path, steps: int, validation: list) -> tuple[float, float]:
    """Returns the seconds that a checkout's training takes, and its model's BLEU as `nmt eval` gives it."""
    there = {"cwd": checkout, "env": os.environ | {"PYTHONPATH": str(checkout)}}
    measure([sys.executable, "-c", "from nmt.kernels.binding import library; assert library, 'no kernels'"], **there)
    settings = {"output_dir": run, "training.max_steps": steps}
    seconds = measure(train_command(CONFIGS / "multi30k-en-de.yaml", settings), **there).seconds
    printed = measure([*NMT, "eval", "--model", run, *validation, "--json"], **there).log
    return seconds, json.JSONDecoder().raw_decode(printed, printed.index("{"))[0]["bleu"]


def main() -> None:
    """Prints each checkout's seconds and validation BLEU, and the ratio of the times."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the other checkout, whose kernels must be built")
    parser.add_argument("--steps", type=int, default=STEPS, help="this checkout's limit")
    parser.add_argument("--other-steps", type=int, default=OTHER_STEPS, help="the other checkout's limit")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--bleu", type=float, default=38, help="the score to reach")
    options = parser.parse_args()
    source, reference = (multi30k.fetch("val", language).resolve() for language in ("en", "de"))
    validation = ["--source", source, "--reference", reference]
    checkouts = {
        "The other checkout": (options.other.resolve(), options.other_steps),
        "This checkout": (CONFIGS.parent, options.steps),
    }
    print(f"{hardware()}.", flush=True)
    times = []
    for title, (checkout, steps) in [*checkouts.items()] * options.rounds:
        with tempfile.TemporaryDirectory() as scratch:
            seconds, bleu = time_and_score(checkout, Path(scratch, "run"), steps, validation)
        times.append(seconds)
        verdict = "reaches" if bleu >= options.bleu else "MISSES"
        print(f"{title}: {steps} steps, {seconds:.1f} s, BLEU {bleu:.2f}, which {verdict} {options.bleu:g}", flush=True)
    ratios = [other / own for other, own in zip(times[::2], times[1::2], strict=True)]
    print(f"This checkout is {spread(ratios, '.2f')} times as fast.")


if __name__ == "__main__":
    main()
