"""Times a command and describes the machine, for all the benchmarks."""

import json
import os
import platform
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

NMT = [sys.executable, "-m", "nmt"]
CONFIGS = Path(__file__).resolve().parents[1] / "configs"


class Finished(NamedTuple):
    """Holds a finished command's wall time, peak memory and output."""

    seconds: float
    peak_mb: float
    log: str


def measure(command: list, **options) -> Finished:
    """Runs a command and measures it. If it fails, the benchmark ends with its output."""
    started = time.perf_counter()
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options
    ) as process:
        log = process.stdout.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{log}")
    return Finished(time.perf_counter() - started, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3), log)


def spread(figures: Sequence[float], form: str) -> str:
    """Formats the median and the range of some figures, each with the format specification `form`."""
    return f"{statistics.median(figures):{form}} ({min(figures):{form}} to {max(figures):{form}})"


def train_command(config: Path, settings: dict) -> list[str]:
    """Returns the `nmt train` command for a config, with each setting as a `--set`."""
    sets = [part for key, value in settings.items() for part in ("--set", f"{key}={json.dumps(value, default=str)}")]
    return [*NMT, "train", "--config", str(config), *sets]


def train_lines(run: Path) -> list[dict]:
    """Returns the `train` events of a run's metrics.jsonl."""
    lines = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    return [line for line in lines if line["event"] == "train"]


def hardware() -> str:
    """Describes the CPU: its cores, its name, and the instruction sets that the fast paths use."""
    cpuinfo = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    name = re.search(r"model name\s*: (.*)", cpuinfo)
    features = [flag for flag in ("avx2", "avx512_vnni", "avx512_bf16", "amx_bf16") if f" {flag}" in cpuinfo]
    kind = re.search(r"cpu family\s*: (\d+)\nmodel\s*: (\d+)", cpuinfo)  # a virtual machine may give no fuller name
    details = [f"family {kind[1]}, model {kind[2]}"] if kind else []
    return f"{os.cpu_count()} cores of {name[1] if name else platform.machine()} ({', '.join(details + features)})"
