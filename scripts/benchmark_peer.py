"""Runs OpenNMT-py and nmt in turns, on the same subwords and the same network, and prints the ratios.

OpenNMT-py is installed into an environment of its own. Multi30k is downloaded, or read from NMT_DATA_DIR.
"""

import argparse
import os
import re
import site
import statistics
import sys
import sysconfig
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

import yaml
from measuring import CONFIGS, NMT, Finished, hardware, measure, spread, train_command, train_lines

from nmt.corpus import multi30k
from nmt.text.files import TextFile
from nmt.text.lines import read_lines
from nmt.tokenizer import Tokenizer

REFERENCE = CONFIGS / "multi30k-reference.yaml"
PEER_NEEDS = Path(__file__).with_name("peer-requirements.txt")
PEER = "OpenNMT-py==3.5.1"
PEER_REFERENCE = {
    "src_vocab": "vocab.txt",
    "data": {"corpus": {"path_src": "train.en", "path_tgt": "train.de"}},
    "share_vocab": True,
    "share_embeddings": True,
    "share_decoder_embeddings": True,
    "encoder_type": "brnn",
    "rnn_type": "LSTM",
    "layers": 2,
    "hidden_size": 256,
    "word_vec_size": 256,
    "global_attention": "general",
    "input_feed": 1,
    "dropout": [0.2],
    "label_smoothing": 0.1,
    "batch_type": "tokens",
    "batch_size": 1024,
    "normalization": "tokens",
    "bucket_size": 29000,
    "num_workers": 0,
    "optim": "adam",
    "learning_rate": 0.002,
    "max_grad_norm": 1,
    "seed": 1,
}
# For each network: its changes to the reference, as the peer and as nmt spell them.
NETWORKS = {
    "the reference model": ({}, {}),
    "without input feeding": ({"input_feed": 0}, {"model.attention.input_feeding": False}),
    "Bahdanau and GRUs": (
        {"rnn_type": "GRU", "global_attention": "mlp"},
        {"model.cell": "gru", "model.attention": {"type": "bahdanau"}},
    ),
    "a Transformer": (
        {"encoder_type": "transformer", "decoder_type": "transformer", "position_encoding": True, "layers": 3}
        | {"heads": 4, "transformer_ff": 1024, "attention_dropout": [0.0], "add_qkvbias": True, "add_ffnbias": True}
        | {"param_init": 0, "param_init_glorot": True},
        {"model": {"type": "transformer", "hidden_size": 256, "dropout": 0.2}},
    ),
}
PEER_ON_GPU = {"world_size": 1, "gpu_ranks": [0], "num_workers": 2, "model_dtype": "fp16"}
# Each library has its own switch. nmt's kernels have only the flags that its tests clear.
ONLY_AVX2 = {"ATEN_CPU_CAPABILITY": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}
NMT_WITH_ONLY_AVX2 = """
from nmt.cli.app import main
from nmt.kernels.binding import FLAGS
for name in FLAGS.keys() - {"has_avx2"}:
    FLAGS[name].value = False
main()
"""
EXACT = {"training.exact_gradient": True}
REPORT_STEPS = 20
SENTENCES = 5000
Result = tuple[float, float]  # the figure, and the peak memory in MB


def unspaced(subword: str) -> str:
    """Replaces the white space in a subword, such as a no-break space, since the peer would split there."""
    return re.sub(r"\s", "␣", subword)


class Bench:
    """Runs and times both programs in one folder."""

    def __init__(
        self, folder: Path, environment: Path, precision: str, device: str, run: Callable[..., Finished] = measure
    ) -> None:
        self.folder, self.environment, self.precision, self.run = folder, environment, precision, run
        self.bin, self.on_device, self.has_gpu = environment / "bin", ["--device", device], device == "cuda"
        folder.mkdir(parents=True, exist_ok=True)

    def install_peer(self) -> None:
        """Installs OpenNMT-py, unless it is there. Its environment sees this one's packages, and so the same torch."""
        if not (self.bin / "onmt_train").exists():
            self.run([sys.executable, "-m", "venv", self.environment])
            packages = Path(sysconfig.get_path("purelib", "venv", {"base": self.environment}))
            folders = [*site.getsitepackages(), *([site.getusersitepackages()] if site.ENABLE_USER_SITE else [])]
            (packages / "beside_nmt.pth").write_text("\n".join(folders))
            self.run([self.bin / "python", "-m", "pip", "install", "--quiet", "--requirement", PEER_NEEDS])
            self.run([self.bin / "python", "-m", "pip", "install", "--quiet", "--no-deps", PEER])

    def prepare(self, steps: int) -> None:
        """Trains a model of each to translate with, unless it is there."""
        self.ours, self.theirs = self.folder / f"nmt-{steps}", self.folder / f"peer_step_{steps}.pt"
        self.run(train_command(REFERENCE, {"output_dir": self.ours, "training.max_steps": steps}) + self.on_device)
        self.write_texts(SENTENCES)
        if not self.theirs.exists():
            self.train_peer({"save_model": "peer"}, steps)

    def write_texts(self, sentences: int) -> None:
        """Writes the corpus in nmt's subwords for the peer, and the sentences that both are to translate."""
        tokenizer = Tokenizer((self.ours / "tokenizer.model").read_bytes())
        counts: Counter[str] = Counter()
        for language in ("de", "en"):
            lines = list(read_lines(TextFile(multi30k.fetch("train", language))))
            subwords = [" ".join(map(unspaced, tokenizer.spell(line)[:-1])) for line in lines]
            counts.update(subword for line in subwords for subword in line.split(" "))
            self.write(f"train.{language}", subwords)
        self.write("input.txt", lines[:sentences])
        self.write("input.subwords", subwords[:sentences])
        self.write(
            "vocab.txt", [f"{subword}\t{counts[subword] + 1}" for subword in map(unspaced, tokenizer.pieces[4:])]
        )

    def write(self, name: str, lines: list[str]) -> None:
        """Writes lines to a file in the folder."""
        (self.folder / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")

    def run_peer(self, program: str, *arguments: object) -> Finished:
        """Runs one of OpenNMT-py's programs."""
        environment = os.environ | {"TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1"}
        return self.run([self.bin / program, *arguments], cwd=self.folder, env=environment)

    def train_peer(self, changes: dict, steps: int) -> Result:
        """Trains with OpenNMT-py, and returns the tokens per second and the peak memory."""
        options = {"save_model": "timed", "train_steps": steps, "report_every": REPORT_STEPS}
        options |= PEER_ON_GPU if self.has_gpu else {}
        (self.folder / "peer.yaml").write_text(yaml.safe_dump(PEER_REFERENCE | options | changes))
        finished = self.run_peer("onmt_train", "-config", "peer.yaml")
        speeds = [float(speed) for speed in re.findall(r"/\s*(\d+) tok/s", finished.log)]
        return statistics.harmonic_mean(speeds[1:]), finished.peak_mb  # the first report includes warming up

    def train_nmt(self, changes: dict, steps: int, precision: str | None = None) -> Result:
        """Trains with nmt, and returns the tokens per second and the peak memory."""
        run = changes.get("output_dir", self.folder / "timed")
        settings = {"output_dir": run, "training.max_steps": steps, "training.log_every": REPORT_STEPS}
        options = ["--restart", *self.on_device, "--precision", precision or self.precision]
        finished = self.run([*train_command(REFERENCE, settings | changes | {"decoding.beam_size": 1}), *options])
        return statistics.harmonic_mean(line["tokens_per_second"] for line in train_lines(run)[1:]), finished.peak_mb

    def translate_peer(self) -> Result:
        """Translates with OpenNMT-py, and returns the seconds and the peak memory."""
        files = ("-model", self.theirs, "-src", "input.subwords", "-output", "peer.out")
        place = ("-gpu", 0, "-batch_size", 256, "-precision", "fp16") if self.has_gpu else ("-batch_size", 64)
        return self.run_peer("onmt_translate", *files, *place, "-beam_size", 5, "-length_penalty", "avg")[:2]

    def translate_nmt(self, precision: str) -> Result:
        """Translates with nmt, and returns the seconds and the peak memory."""
        files = ("--model", self.ours, "--input", self.folder / "input.txt", "--output", self.folder / "nmt.out")
        return self.run([*NMT, "translate", *files, "--beam", 5, *self.on_device, "--precision", precision])[:2]

    def words_written(self) -> str:
        """Says how many words each wrote in its last translation, since the times compare only if those are alike."""
        theirs, mine = ((self.folder / name).read_text(encoding="utf-8") for name in ("peer.out", "nmt.out"))
        return f"Words written: OpenNMT-py {theirs.count('▁'):,}, nmt {len(mine.split()):,}"


def compare(peer: Callable[[], Result], ours: dict[str, Callable[[], Result]], rounds: int, is_time: bool) -> None:
    """Prints a row for each of `ours`. The ratio is the median of each round's own ratio."""
    turns = [[run() for run in (peer, *ours.values())] for _ in range(rounds)]
    theirs, *mine = ([list(column) for column in zip(*results, strict=True)] for results in zip(*turns, strict=True))

    for name, (figures, peaks) in zip(ours, mine, strict=True):
        ratios = [their / our if is_time else our / their for our, their in zip(figures, theirs[0], strict=True)]
        form = ".1f" if is_time else ",.0f"
        cells = [name, spread(theirs[0], form), spread(figures, form), spread(ratios, ".1f")]
        print(f"| {' | '.join(cells)} | {max(theirs[1]):,.0f} / {max(peaks):,.0f} |", flush=True)


def main() -> None:
    """Prints a table of the comparisons."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("runs/bench"))
    parser.add_argument("--environment", type=Path, default=Path(".venv-bench"))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--steps", type=int, default=60, help="of each timed training; a GPU needs several hundred")
    parser.add_argument("--model-steps", type=int, default=600, help="of the models that translate")
    parser.add_argument("--precision", default="auto", help="of nmt's training; OpenNMT-py has fp32, or fp16 on a GPU")
    parser.add_argument("--no-training", action="store_true", help="times translating only")
    parser.add_argument("--only-avx2", action="store_true", help="holds both to the instructions of most laptops")
    options = parser.parse_args()
    if options.only_avx2:
        if options.device != "cpu":
            parser.error("--only-avx2 is for the CPU")
        os.environ.update(ONLY_AVX2)
        NMT[1:] = "-c", NMT_WITH_ONLY_AVX2
        options.precision = "int16" if options.precision == "auto" else options.precision
    bench = Bench(options.folder.resolve(), options.environment.resolve(), options.precision, options.device)
    bench.install_peer()
    bench.prepare(options.model_steps)
    held = ", held to AVX2" if options.only_avx2 else ""
    print(f"{hardware()}{held}. Medians of {options.rounds} rounds, with the range.")
    print("| Measure | OpenNMT-py | nmt | Ratio | Peak MB, OpenNMT-py / nmt |\n| --- | --- | --- | --- | --- |")
    for name, (theirs, mine) in () if options.no_training else NETWORKS.items():
        train = partial(bench.train_nmt, steps=options.steps)
        ways = {f"Training {name}, tokens/s": partial(train, mine)}
        if not bench.has_gpu:
            ways["The same in fp32, with the exact gradient"] = partial(train, mine | EXACT, precision="fp32")
        compare(partial(bench.train_peer, theirs, options.steps), ways, options.rounds, is_time=False)
    precisions = ["auto", "fp16" if bench.has_gpu else "fp32"]
    ways = {f"Translating, `--precision {each}`, seconds": partial(bench.translate_nmt, each) for each in precisions}
    compare(bench.translate_peer, ways, options.rounds, is_time=True)
    print(bench.words_written())


if __name__ == "__main__":
    main()
