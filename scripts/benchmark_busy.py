"""Trains the default recipe on idle cores and beside one busy process, with the default threads and with one.

Multi30k is downloaded, or read from NMT_DATA_DIR.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import CONFIGS, hardware, measure, spread, train_command, train_lines

REPORT_STEPS = 10
# The same program, with OpenMP's threads left to spin.
SPINNING = (
    "import contextlib, nmt.fast.cpu.contention as c, nmt.cli.app as a;"
    "c.handling_cpu_contention = contextlib.nullcontext; a.main()"
)


def tokens_per_second(command: list[str], run: Path, **environment: str) -> float:
    """Runs a training command, and returns its speed after the first report."""
    measure([*command, "--restart", "--device", "cpu"], env=os.environ | environment)
    return statistics.harmonic_mean(line["tokens_per_second"] for line in train_lines(run)[1:])


def main() -> None:
    """Prints the two ratios of speed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", type=Path, default=CONFIGS / "multi30k-en-de.yaml")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=40)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        run, idle, busy = Path(folder), [], []
        settings = {"output_dir": run, "training.max_steps": options.steps, "training.log_every": REPORT_STEPS}
        command = train_command(options.config, settings | {"decoding.beam_size": 1, "text.protect": False})
        spinning = [sys.executable, "-c", SPINNING, *command[3:]]
        for _ in range(options.rounds):
            idle.append(tokens_per_second(command, run) / tokens_per_second(spinning, run))
            with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as other:
                try:
                    busy.append(tokens_per_second(command, run) / tokens_per_second(command, run, OMP_NUM_THREADS="1"))
                finally:
                    other.kill()
    print(f"{hardware()}. Medians of {options.rounds} rounds, with the range.")
    print(f"Idle, against threads that always spin: {spread(idle, '.2f')}")
    print(f"Beside a busy process, against one thread there: {spread(busy, '.2f')}")


if __name__ == "__main__":
    main()
