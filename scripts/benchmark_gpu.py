"""Prints the speed of an update on a CUDA GPU, in each precision and without CUDA graphs.

All models train on Multi30k's batches and subwords. It is downloaded, or read from NMT_DATA_DIR.
"""

import argparse
import statistics
import tempfile
import time
from itertools import islice
from pathlib import Path

import torch
from measuring import CONFIGS, measure, train_command

from nmt.backends.pytorch.runtime import Runtime
from nmt.config.loading import load_settings
from nmt.config.resolving import resolve
from nmt.folder.run import RunFolder
from nmt.model.seq2seq import Seq2Seq
from nmt.training.cuda_graphs import CudaGraphUpdater
from nmt.training.distributed import ProcessGroup
from nmt.training.feed import batch_stream
from nmt.training.phases import training_set
from nmt.training.update import Updater

MODELS = ("multi30k-en-de", "multi30k-bahdanau-gru", "multi30k-transformer-tiny", "wmt-lstm", "wmt-transformer-base")
WAYS = {
    "fp32": ("fp32", CudaGraphUpdater),
    "bf16": ("bf16", CudaGraphUpdater),
    "fp16": ("fp16", CudaGraphUpdater),
    "bf16 without graphs": ("bf16", Updater),
}
WARM_UP_PASSES = 2  # a shape is recorded when it comes again


def tokens_per_second(folder: RunFolder, model: str, precision: str, kind: type[Updater], steps: int) -> float:
    """Returns the median speed of a few passes over the same batches, after warming up."""
    config = resolve(load_settings(CONFIGS / f"{model}.yaml", {"training.accumulate": 1}))
    runtime, tokenizers = Runtime.for_training("cuda", precision), folder.tokenizers(folder.config())
    network = Seq2Seq(config.model, *map(len, tokenizers), config.training.word_dropout).to(runtime.device)
    updater = kind(network, tokenizers, config, runtime, ProcessGroup())
    data = training_set(config, folder.prepared, tokenizers)
    stream = batch_stream(data, config.training, ProcessGroup(), runtime.device, 0, 0)
    updates, speeds = [batches.micro_batches for batches in islice(stream, steps)], []
    for _ in range(WARM_UP_PASSES + 3):
        started = time.perf_counter()
        outcomes = [updater.update(micro_batches, 1e-4) for micro_batches in updates]
        tokens = sum(outcome.tokens for outcome in outcomes if outcome.applied)
        torch.cuda.synchronize()
        speeds.append(tokens / (time.perf_counter() - started))
    return statistics.median(speeds[WARM_UP_PASSES:])


def main() -> None:
    """Prints a table of the speeds."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=12, help="in each pass")
    steps = parser.parse_args().steps
    if not torch.cuda.is_available():
        parser.error("PyTorch sees no CUDA GPU.")
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}: target tokens per second")
    print(f"| Model | {' | '.join(WAYS)} |\n|{' --- |' * (len(WAYS) + 1)}")
    with tempfile.TemporaryDirectory() as run:
        settings = {"output_dir": run, "training.max_steps": 1, "text.protect": False}
        measure(train_command(CONFIGS / "multi30k-en-de.yaml", settings))
        for model in MODELS:
            cells = []
            for way in WAYS.values():
                cells.append(f"{tokens_per_second(RunFolder(Path(run)), model, *way, steps):,.0f}")
                torch.cuda.empty_cache()
            print(f"| `{model}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
