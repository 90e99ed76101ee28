"""Tries nmt on a CUDA GPU within 8 minutes, beside OpenNMT-py in fp16, and prints a report to paste.

Multi30k is downloaded, or read from NMT_DATA_DIR. OpenNMT-py is installed into an environment of its own.
"""

import argparse
import json
import os
import platform
import re
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path
from unittest.mock import patch

import torch
from benchmark_peer import PEER, REPORT_STEPS, SENTENCES, Bench
from measuring import CONFIGS, NMT, hardware, train_command, train_lines
from timed_parts import Failed, Part, Runner

import nmt

ROOT = CONFIGS.parent
RECIPE = CONFIGS / "multi30k-en-de.yaml"
STEPS = 600
LEAST_BLEU = 35  # a CPU reaches over 37
SPARE_SECONDS = 20  # for starting, and for stopping the last part


class Check:
    """Holds the parts of the check. Each returns its result in words, and later ones use earlier ones' models."""

    def __init__(self, runner: Runner, folder: Path, environment: Path, device: str) -> None:
        self.run, self.folder = runner.run, folder
        self.bench = Bench(folder, environment, "auto", device, runner.run)
        self.has_gpu, self.on_device = self.bench.has_gpu, self.bench.on_device
        self.steps, self.sentences = (STEPS, SENTENCES) if self.has_gpu else (2 * REPORT_STEPS, 20)
        self.bench.ours, self.bench.theirs = folder / "graphs-off", folder / f"peer_step_{self.steps}.pt"
        self.peer_precision = "fp16" if self.has_gpu else "fp32"
        self.speeds: dict[str, float] = {}

    def parts(self, seconds: float) -> list[Part]:
        """Returns the parts, with `seconds` shared among them. The tests come last, to get all time that is left."""
        shares = [
            ("The default recipe", 110, self.recipe),
            ("Decoding", 25, self.decoding),
            ("A resume", 30, self.resume),
            ("Training, CUDA graphs off", 40, partial(self.training, "off")),
            ("Training, CUDA graphs on", 40, partial(self.training, "on")),
            ("Installing the peer", 35, self.install_peer),
            ("Training beside the peer", 45, self.peer_training),
            ("Translating beside the peer", 45, self.peer_translating),
            ("The gpu tests", 90, self.tests),
        ]
        total = sum(share for _, share, _ in shares)
        return [Part(name, seconds * share / total, run) for name, share, run in shares]

    def recipe(self) -> str:
        run = self.folder / "recipe"
        settings = {"output_dir": run} | ({} if self.has_gpu else {"training.max_steps": self.steps})
        log = self.run(train_command(RECIPE, settings) + self.on_device).log
        device, lines, bleu = re.search(r"Device: (.*?)( \(fast paths.*)?$", log, re.M)[1], train_lines(run), _bleu(run)
        speed = statistics.median(line["tokens_per_second"] for line in lines)
        result = f"test BLEU {bleu:.2f} after {lines[-1]['step']:,} steps, {speed:,.0f} tokens/s on {device}"
        if self.has_gpu and bleu < LEAST_BLEU:
            raise Failed(f"{result}, but at least {LEAST_BLEU} BLEU is expected", log)
        return result

    def decoding(self) -> str:
        command, scores = [*NMT, "eval", "--model", self.folder / "recipe", "--json", *self.on_device], {}
        for precision in ("fp32", "fp16" if self.has_gpu else "auto"):
            log = self.run([*command, "--precision", precision]).log
            scores[precision] = json.loads(re.search(r"^\{.*", log, re.M)[0])["bleu"]
        result = "test BLEU " + ", ".join(f"{bleu:.2f} in {precision}" for precision, bleu in scores.items())
        if max(scores.values()) - min(scores.values()) > 0.5:
            raise Failed(f"{result}, which should agree")
        return result

    def resume(self) -> str:
        run, steps = self.folder / "resumed", self.steps // 2
        limits = {"max_steps": steps, "save_every": steps // 5, "log_every": steps // 5}
        command = train_command(CONFIGS / "synthetic.yaml", {"output_dir": run, "training": limits}) + self.on_device
        metrics = run / "metrics.jsonl"  # by its second line, a checkpoint of a trained model is whole
        self.run(command, kill_when=lambda: metrics.exists() and metrics.read_bytes().count(b"\n") >= 2)
        log = self.run(command).log
        if not (resumed := re.search(r"Resuming at step (\d+)", log)):
            raise Failed("the run did not resume from its checkpoint", log)
        last = train_lines(run)[-1]["step"]
        return f"killed, resumed from step {resumed[1]}, and ended at step {last} with test BLEU {_bleu(run):.2f}"

    def training(self, graphs: str) -> str:
        run = self.folder / f"graphs-{graphs}"
        with patch.dict(os.environ, NMT_CUDA_GRAPHS="1" if graphs == "on" else "0"):
            self.speeds[graphs], _ = self.bench.train_nmt({"output_dir": run}, self.steps)
        loss = train_lines(run)[-1]["loss"]
        return f"{self.speeds[graphs]:,.0f} tokens/s, loss {loss:.3f} after {self.steps} steps of the reference model"

    def install_peer(self) -> str:
        self.bench.install_peer()
        return f"{PEER} is there"

    def peer_training(self) -> str:
        self.bench.write_texts(self.sentences)
        speed, _ = self.bench.train_peer({"save_model": "peer"}, self.steps)
        ratios = ", ".join(f"{ours / speed:.2f} with graphs {graphs}" for graphs, ours in self.speeds.items())
        return f"OpenNMT-py {speed:,.0f} tokens/s in {self.peer_precision}; nmt's ratio is {ratios}"

    def peer_translating(self) -> str:
        theirs, _ = self.bench.translate_peer()
        result = f"{self.sentences:,} lines, whole process: OpenNMT-py {theirs:.1f} s in {self.peer_precision}"
        for precision in ("auto", self.peer_precision):
            ours, _ = self.bench.translate_nmt(precision)
            result += f"; nmt {ours:.1f} s in {precision}, ratio {theirs / ours:.2f}"
        return f"{result}. {self.bench.words_written()}"

    def tests(self) -> str:
        options = "--quiet", "--tb=short", "--numprocesses", min(4, os.cpu_count() or 1)
        log = self.run([sys.executable, "-m", "pytest", *options, "tests/fast/test_on_a_gpu.py"], cwd=ROOT).log
        return log.strip().splitlines()[-1]


def _bleu(run: Path) -> float:
    return json.loads((run / "test.scores.json").read_text())["bleu"]


def why_no_gpu() -> str | None:
    """Returns why PyTorch has no CUDA GPU here, if it has none."""
    if torch.version.cuda is None and torch.version.hip is None:
        return (
            f"this PyTorch ({torch.__version__}) is the CPU build, which cannot use a GPU. Replace it in "
            f"{sys.prefix} with a CUDA build from https://pytorch.org/get-started/locally/."
        )
    if not torch.cuda.is_available():
        return f"PyTorch {torch.__version__} is built for CUDA, but sees no GPU. `nvidia-smi` shows the driver."
    return None


def describe_card() -> str:
    """Names the card, with its memory, its compute capability and the versions of CUDA and cuDNN."""
    card = torch.cuda.get_device_properties(0)
    return (
        f"{card.name}, {card.total_memory / 2**30:.0f} GiB, compute capability {card.major}.{card.minor}, "
        f"CUDA {torch.version.cuda}, cuDNN {torch.backends.cudnn.version()}"
    )


def main() -> None:
    """Prints the report, and exits with status 1 if a part failed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda", help="cpu rehearses with a few steps")
    parser.add_argument("--minutes", type=float, default=8, help="for the whole check")
    parser.add_argument("--environment", type=Path, default=Path(".venv-bench"), help="of OpenNMT-py")
    parser.add_argument("--log", type=Path, default=Path("runs/gpu-check.log"), help="gets every command's output")
    options = parser.parse_args()
    if options.device == "cuda" and (reason := why_no_gpu()):
        parser.exit(2, f"error: {reason}\n")
    os.environ.update(NMT_CUDA_GRAPHS="0", PYTHONUNBUFFERED="1")
    card = describe_card() if options.device == "cuda" else "none. This rehearsal on the CPU says nothing about a GPU"
    print(f"GPU: {card}.\nCPU: {hardware()}")
    print(f"nmt {nmt.__version__}, torch {torch.__version__}, Python {platform.python_version()}, {platform.system()}")
    runner = Runner(options.log)
    with tempfile.TemporaryDirectory() as folder:
        check = Check(runner, Path(folder), options.environment.resolve(), options.device)
        parts = check.parts(60 * options.minutes - SPARE_SECONDS)
        for line in runner.report(parts):
            print(line, flush=True)
    print(f"{len(parts) - runner.failures} of {len(parts)} parts passed. All output is in {options.log}.")
    sys.exit(runner.failures > 0)


if __name__ == "__main__":
    main()
