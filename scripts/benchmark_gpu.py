"""On a machine with CUDA: runs the `gpu` tests, then prints training speed in fp32, bf16 and fp16.

It trains on the synthetic corpus, so it needs no download.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
import yaml
from measuring import CONFIGS, measure, train_command, train_lines

MODELS = ("multi30k-en-de.yaml", "wmt-lstm.yaml", "wmt-transformer-base.yaml")


def tokens_per_second(config: Path, precision: str, device: str, steps: int) -> float:
    tree = yaml.safe_load(config.read_text())
    with tempfile.TemporaryDirectory() as run:
        batch_tokens = tree["training"].get("batch_tokens", 2048)
        training = {
            "max_steps": steps,
            "log_every": max(1, steps // 5),
            "batch_tokens": batch_tokens,
            "precision": precision,
        }
        settings = {"output_dir": run, "model": tree.get("model"), "training": training, "decoding.beam_size": 1}
        measure([*train_command(CONFIGS / "synthetic.yaml", settings), "--device", device])
        return statistics.median(line["tokens_per_second"] for line in train_lines(Path(run)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=100)
    steps = parser.parse_args().steps
    if not torch.cuda.is_available():
        sys.exit("PyTorch sees no CUDA GPU.")
    tests = subprocess.run([sys.executable, "-m", "pytest", "--quiet", "-m", "gpu"], cwd=CONFIGS.parent)
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}: target tokens per second")
    print("| Model of | fp32 | bf16 | fp16 |\n| --- | --- | --- | --- |")
    for name in MODELS:
        speeds = (tokens_per_second(CONFIGS / name, precision, "cuda", steps) for precision in ("fp32", "bf16", "fp16"))
        print(f"| {name} | " + " | ".join(f"{speed:,.0f}" for speed in speeds) + " |", flush=True)
    sys.exit(tests.returncode)


if __name__ == "__main__":
    main()
