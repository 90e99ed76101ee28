"""Times this checkout beside another one, in turns, on Multi30k. Both translate with the other's model."""

import argparse
import statistics
import tempfile
from itertools import islice
from pathlib import Path

from measuring import CONFIGS, NMT, hardware, measure, train_command, train_lines

from nmt.corpus import multi30k
from nmt.text.files import TextFile
from nmt.text.lines import read_lines

NETWORKS = {
    "The default RNN": {},
    "Bahdanau and GRUs": {"model.cell": "gru", "model.attention.type": "bahdanau"},
    "The Transformer": {"model.type": "transformer"},
}


def train(checkout: Path, run: Path, changes: dict, steps: int) -> float:
    """Trains with a checkout, and returns the seconds per target token. `python -m` takes the package from there."""
    settings = {"output_dir": run, "training": {"max_steps": steps, "log_every": 10}} | changes
    measure([*train_command(CONFIGS / "multi30k-en-de.yaml", settings), "--restart"], cwd=checkout)
    return statistics.mean(1 / line["tokens_per_second"] for line in train_lines(run)[1:])


def main() -> None:
    """Prints the ratios of time for each network."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the other checkout")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=50, help="of each timed training")
    parser.add_argument(
        "--models", type=Path, nargs=3, help="trained models of the three networks, to save making them"
    )
    options = parser.parse_args()
    checkouts = options.other.resolve(), CONFIGS.parent
    print(f"{hardware()}. This checkout's time over the other's: the median of {options.rounds} rounds, and the range.")
    with tempfile.TemporaryDirectory() as scratch:
        text = Path(scratch, "input.txt")
        text.write_text("\n".join(islice(read_lines(TextFile(multi30k.fetch("train", "en"))), 2000)), encoding="utf-8")
        for index, (name, changes) in enumerate(NETWORKS.items()):
            model = options.models[index].resolve() if options.models else Path(scratch, f"model-{index}")
            if not options.models:
                train(checkouts[0], model, changes, 400)
            ratios = {"training": [], "translating": []}
            for _ in range(options.rounds):
                theirs, ours = (
                    train(checkout, Path(scratch, f"run-{i}"), changes, options.steps)
                    for i, checkout in enumerate(checkouts)
                )
                ratios["training"].append(ours / theirs)
                command = [*NMT, "translate", "--model", model, "--input", text]
                theirs, ours = (measure(command, cwd=checkout).seconds for checkout in checkouts)
                ratios["translating"].append(ours / theirs)
            for task, values in ratios.items():
                print(
                    f"{name}, {task}: {statistics.median(values):.2f} ({min(values):.2f} to {max(values):.2f})",
                    flush=True,
                )


if __name__ == "__main__":
    main()
