"""Gives the tests a toy corpus, tiny models, and ways to run the command line."""

import json
import subprocess
import sys
import time
from pathlib import Path
from random import Random
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest
import torch
import yaml

from nmt.backends.padding import joined
from nmt.backends.pytorch.backend import TorchBackend
from nmt.backends.pytorch.batch import make_batch
from nmt.backends.pytorch.runtime import Runtime
from nmt.backends.pytorch.weights import as_tensors
from nmt.cli.app import app
from nmt.config.resolving import resolve
from nmt.fast.plan import accelerate, make_plan
from nmt.folder.tensors import read_tensors
from nmt.kernels import binding
from nmt.model.seq2seq import Seq2Seq
from nmt.symbols import END, START
from nmt.tokenizer import Tokenizers
from nmt.training.distributed import ProcessGroup
from nmt.training.feed import MicroBatch
from nmt.training.update import Updater
from nmt.translator.decoding import search_all

ROOT = Path(__file__).parents[1]
NMT = [sys.executable, "-m", "nmt"]
needs_kernels = pytest.mark.skipif(binding.library is None, reason="the kernels were not built")
NUMBERS = {"one": "eins", "two": "zwei", "three": "drei", "four": "vier", "five": "fünf", "six": "sechs"}
FRENCH, RUSSIAN = "un deux trois quatre cinq sis", "один два три четыре пять шесть"
LEARNS = {
    "model.hidden_size": 32,
    "training.learning_rate": 0.02,
    "training.validate_every": 500,
    "training.save_every": 500,
}
"""With these settings, a few hundred steps are enough to learn the toy corpus."""
REQUIRED = {"output_dir": "run", "data.source_lang": "en", "data.target_lang": "de", "data.train": "pairs.tsv"}


def toy_pairs(count=400, seed=0):
    random = Random(seed)
    sentences = [random.choices(list(NUMBERS), k=random.randint(1, 5)) for _ in range(count)]
    return [(" ".join(words) + ".", " ".join(map(NUMBERS.get, words)) + ".") for words in sentences]


def in_words(words, pairs):
    """Returns the pairs, with these six words in the place of the German ones."""
    table = dict(zip(NUMBERS.values(), words.split(), strict=True))
    return [(source, " ".join(map(table.get, target[:-1].split())) + ".") for source, target in pairs]


def write(name, content):
    path = Path(name)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def write_pairs(name, pairs):
    return write(name, "".join(f"{source}\t{target}\n" for source, target in pairs))


def write_config(folder):
    tree = {
        "output_dir": str(folder / "run"),
        "data": {
            "source_lang": "en",
            "target_lang": "de",
            "train": str(write_pairs(folder / "pairs.tsv", toy_pairs())),
        },
        "model": {"hidden_size": 16, "encoder_layers": 1, "decoder_layers": 2, "dropout": 0.05},
        "training": {
            "max_steps": 12,
            "batch_tokens": 256,
            "word_dropout": 0.02,
            "precision": "fp32",
            "validate_every": 6,
            "save_every": 4,
            "log_every": 3,
        },
    }
    return write(folder / "config.yaml", yaml.safe_dump(tree))


def sets(settings):
    return [part for key, value in settings.items() for part in ("--set", f"{key}={json.dumps(value)}")]


def metrics(run, event=None):
    lines = [json.loads(line) for line in (Path(run) / "metrics.jsonl").read_text().splitlines()]
    return [line for line in lines if event in (None, line["event"])]


def checkpoint(run):
    arrays, note = read_tensors(Path(run) / "checkpoint.safetensors", "")
    return as_tensors(arrays), note


def assert_same_run(run, other):
    """Asserts the same last weights, optimizer state, best weights and log, bit for bit."""
    for name in ("checkpoint.safetensors", "model.safetensors"):
        mine, theirs = (as_tensors(read_tensors(Path(each) / name, "")[0]) for each in (run, other))
        torch.testing.assert_close(mine, theirs, rtol=0, atol=0)
    mine, theirs = ([(line["event"], line["step"], line["loss"]) for line in metrics(each)] for each in (run, other))
    assert mine == theirs


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file() and "lock" not in path.name}


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)


class Killed(BaseException):
    """Stands for kill -9: nothing catches it, and nothing is saved."""


def on_call(patch, owner, name, calls, action):
    """Runs `action` on the result of some calls of a function, counted from 1."""
    original, count = getattr(owner, name), iter(range(1, 10**6))

    def wrapped(*arguments, **options):
        result = original(*arguments, **options)
        return action(result) if next(count) in calls else result

    patch.setattr(owner, name, wrapped)


def throw(error):
    def action(_):
        raise error

    return action


def has_logged(run, lines=1):
    file = Path(run) / "metrics.jsonl"
    return file.exists() and file.read_text().count("\n") >= lines


def start(*arguments, **options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*NMT, *map(str, arguments)], **pipes | options)


class Result(NamedTuple):
    status: int
    out: str
    err: str


class Cli:
    """Runs `nmt` in this process. A traceback would fail the test."""

    def __init__(self, capfd, caplog):
        self.capfd, self.caplog = capfd, caplog

    def run(self, *arguments):
        self.capfd.readouterr()
        self.caplog.clear()
        with pytest.raises(SystemExit) as stop:
            app(list(map(str, arguments)), prog_name="nmt")
        out, err = self.capfd.readouterr()
        return Result(stop.value.code, out, self.caplog.text + err)

    def __call__(self, *arguments):
        result = self.run(*arguments)
        assert result.status == 0, result.err
        return result

    def refuses(self, *arguments, saying, status=2):
        result = self.run(*arguments)
        assert result.status == status, result.err
        message = result.err[result.err.index("error: ") :]
        assert all(str(part) in message for part in saying), message
        return result


def _model(**settings):
    return {f"model.{key.replace('__', '.')}": value for key, value in settings.items()}


ARCHITECTURES = {
    f"{cell}-{kind}-{query}": _model(cell=cell, attention__type=kind, attention__query=query)
    for cell in ("lstm", "gru")
    for kind in ("luong", "bahdanau")
    for query in ("last", "sum")
} | {
    "input-feeding": _model(attention__input_feeding=True, attention__score="general", residual=False),
    "gru-feeding-concat": _model(
        cell="gru", attention__input_feeding=True, attention__score="concat", attention__size=5
    ),
    "luong-additive": _model(attention__score="additive", bridge="mean", tie_embeddings="none"),
    "bahdanau-dot": _model(attention__type="bahdanau", attention__score="dot", bridge="zero"),
    "uneven": _model(
        embedding_size=6, encoder_layers=3, decoder_layers=1, bidirectional=False, tie_embeddings="target"
    ),
    "none": _model(attention__type="none"),
    "none-gru-pooling": _model(attention__type="none", cell="gru", bridge="attention"),
    "local-m": _model(attention__window="local_m", attention__window_size=1),
    "local-p": _model(attention__window="local_p", attention__window_size=2),
    "bahdanau-local-m": _model(attention__type="bahdanau", attention__window="local_m", attention__window_size=1),
    "bahdanau-local-p-heads": _model(attention__type="bahdanau", attention__window="local_p", attention__heads=2),
    "hard": _model(attention__selection="hard"),
    "heads": _model(attention__heads=4, attention__dropout=0.1),
    "learned": _model(attention__query="learned", bridge="attention"),
    "coverage": _model(attention__coverage=True),
    "bahdanau-coverage": _model(attention__type="bahdanau", attention__coverage=True, attention__size=5),
    "feeding-general-coverage": _model(
        attention__input_feeding=True, attention__score="general", attention__coverage=True
    ),
    "location": _model(attention__score="location", attention__window="local_m", attention__window_size=2),
    "bahdanau-location": _model(attention__type="bahdanau", cell="gru", attention__score="location"),
    "location-coverage-heads": _model(attention__score="location", attention__coverage=True, attention__heads=2),
    "transformer-pre": _model(type="transformer", attention__heads=2),
    "transformer-post": _model(type="transformer", norm="post", attention__dropout=0.1),
    "transformer-swish": _model(type="transformer", norm="post", activation="swish", tie_embeddings="target"),
    "transformer-relative": _model(
        type="transformer",
        positions="relative",
        max_distance=3,
        norm_type="rms",
        activation="gelu_tanh",
        gated_feedforward=True,
        tie_embeddings="inputs",
        attention__heads=3,
        attention__head_size=4,
    ),
}
STEPPING = {
    f"{cell}-{order}-{query}-{score}": {"model.cell": cell, "model.attention.query": query, "model.residual": residual}
    | {"model.attention.score": score, f"model.attention.{key}": value}
    for order, key, value in [("feeding", "input_feeding", True), ("bahdanau", "type", "bahdanau")]
    for cell, query, score, residual in [
        ("lstm", "last", "scaled_general", True),
        ("lstm", "last", "additive", True),
        ("gru", "last", "additive", True),
        ("gru", "sum", "dot", True),
        ("lstm", "sum", "additive", False),
    ]
}
every_architecture = pytest.mark.parametrize("architecture", ARCHITECTURES)


def tiny_config(settings):
    return resolve(REQUIRED | {"model.hidden_size": 8, "model.decoder_layers": 2} | settings)


def tiny_model(settings, vocabulary=12, dtype=torch.float64):
    """Returns a plain model whose random weights are large enough for every part to show in the output."""
    settings = ARCHITECTURES[settings] if isinstance(settings, str) else settings
    torch.manual_seed(0)
    model = Seq2Seq(tiny_config(settings).model, vocabulary, vocabulary)
    for parameter in model.parameters():
        parameter.data += 0.3 * torch.randn_like(parameter)
    return model.to(dtype).eval()


def optimised(model, precision="fp32", training=True, planned_for="cpu"):
    """Returns the model's optimised copy. A plan for `cuda` also runs on a CPU's tensors."""
    return accelerate(model, make_plan(model, torch.device(planned_for), precision, training))


def fast_model(settings, vocabulary=12, dtype=torch.float64, **options):
    return optimised(tiny_model(settings, vocabulary, dtype), **options)


def backend_of(*models, precision="fp32"):
    return TorchBackend(models, Runtime(torch.device("cpu"), precision))


def forced_log_probs(backend, sources, targets):
    return [each.sum() for each in backend.log_probs(sources, targets)]


def first_candidates(backend, sources, count, wanted=None):
    decoding = backend.start(sources)
    decoding.step(np.full((len(sources), 1), START))
    return decoding.candidates(count, wanted)


def searched(backend, sources, search, batch_size=100):
    return search_all(backend, sources, search, batch_size, np.array([2 * len(each) + 10 for each in sources]))


def random_sentences(lengths, vocabulary=12):
    return [[*torch.randint(END + 1, vocabulary, (length - 1,)).tolist(), END] for length in lengths]


def batch_of(sources, targets):
    return make_batch(joined(sources), joined(targets))


def gradients(module, loss):
    names, parameters = zip(*module.named_parameters(), strict=True)
    return dict(zip(names, torch.autograd.grad(loss, parameters), strict=True))


def updater_for(architecture="lstm-luong-last", runtime=None, kind=Updater):
    runtime, tokenizer = runtime or Runtime(torch.device("cpu"), "fp32"), SimpleNamespace(pieces=list("abcdefghijkl"))
    model = tiny_model(architecture, dtype=torch.float32).to(runtime.device)
    return kind(model, Tokenizers(tokenizer, tokenizer), tiny_config({}), runtime, ProcessGroup())


def assert_same_updates(plain, other, tolerance):
    """Compares updates on batches of two shapes, with other tokens, lengths, masks and learning rates each time."""
    for updater in (plain, other):
        updater.model.train()
        updater.scaler = torch.amp.GradScaler(updater.runtime.device.type, 64.0, enabled=updater.scaler.is_enabled())
    for step in range(1, 5):
        micro_batches = [
            MicroBatch(batch_of(random_sentences([7, step, 4]), random_sentences([step, 6, 5])), step, True),
            MicroBatch(batch_of(random_sentences([3, 2]), random_sentences([5, 5 - step])), 10 + step, True),
        ]
        other.model.load_state_dict(plain.model.state_dict())  # so that rounding does not add up
        before, found = _flat(plain.parameters), []
        for updater in (plain, other):
            outcome = updater.update(micro_batches, 0.01 * step)
            assert outcome.applied
            found.append((outcome, _flat(each.grad for each in updater.parameters), _flat(updater.parameters) - before))
        (outcome, gradient, change), (other_outcome, other_gradient, other_change) = found
        assert other_outcome == pytest.approx(outcome, rel=tolerance)
        assert (other_gradient - gradient).norm() < tolerance * gradient.norm()
        # Adam makes a whole step of a gradient that is mere rounding.
        assert float(other_change @ gradient) == pytest.approx(float(change @ gradient), rel=tolerance)


def _flat(tensors):
    return torch.cat([each.detach().flatten() for each in tensors]).cpu()
