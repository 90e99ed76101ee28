"""Kills a run with SIGKILL 20 times, every other time in the middle of a save, and compares it with an unbroken run."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from random import Random

from measuring import CONFIGS, measure, train_command, train_lines

from nmt import Translator
from nmt.folder.tensors import read_tensors

KILLS = 20
SETTINGS = {
    "model.hidden_size": 48,
    "training": {"max_steps": 600, "batch_tokens": 512, "save_every": 5, "log_every": 2, "validate_every": 100},
}


def kill_once(command: list[str], run: Path, delay: float, during_save: bool) -> bool:
    """Starts the run and kills it. Returns whether that left a half-written checkpoint."""

    def is_saving() -> bool:
        return any(run.glob(".checkpoint.safetensors.*.partial"))

    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("step "))
        time.sleep(delay)
        while during_save and not is_saving() and process.poll() is None:
            pass
        process.kill()
    if process.returncode != -9:
        sys.exit("the run ended before it was killed: raise max_steps")
    return is_saving()


def main() -> None:
    """Runs the comparison, and exits with status 1 if the two runs differ."""
    random = Random(1)
    with tempfile.TemporaryDirectory() as scratch:
        unbroken, broken = Path(scratch, "unbroken"), Path(scratch, "broken")
        commands = {
            run: train_command(CONFIGS / "synthetic.yaml", SETTINGS | {"output_dir": run}) for run in (unbroken, broken)
        }
        in_saves = 0
        for kill in range(KILLS):
            in_saves += kill_once(commands[broken], broken, random.uniform(0, 0.3), during_save=kill % 2 == 1)
            Translator.load(broken)
        for command in commands.values():
            measure(command)
        same = True
        for name in ("checkpoint.safetensors", "model.safetensors"):
            mine, theirs = (read_tensors(run / name, "")[0] for run in commands)
            same &= all((tensor == theirs[key]).all() for key, tensor in mine.items())
        mine, theirs = ([(line["step"], line["loss"]) for line in train_lines(run)] for run in commands)
    print(f"{KILLS} kills, {in_saves} during a save. Same weights: {same}. Same log: {mine == theirs}.")
    sys.exit(not (same and mine == theirs))


if __name__ == "__main__":
    main()
