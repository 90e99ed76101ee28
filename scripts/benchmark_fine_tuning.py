"""Fine-tunes public models with transformers and with nmt in turns, on the same batches, and prints the ratios.

The models are t5-small, and one of OPUS-MT's sizes with random weights. nmt takes the defaults of `nmt train` for
Multi30k's first pairs, and transformers the same optimizer, clipping and dropout. Only whole updates are timed.
Multi30k is downloaded, or read from NMT_DATA_DIR.
"""

import argparse
import io
import json
import multiprocessing
import os
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any

import sentencepiece
import torch
from measuring import hardware, spread

from nmt.backends.pytorch.runtime import Runtime
from nmt.config.loading import load_settings
from nmt.corpus import multi30k
from nmt.fast.cpu.allocator import keeping_large_blocks
from nmt.folder.run import RunFolder
from nmt.importing.folder import import_model
from nmt.kernels import binding
from nmt.symbols import PAD, tagged_language
from nmt.text.files import TextFile
from nmt.text.lines import read_lines
from nmt.tokenizer.model_proto import NORMAL, ModelProto
from nmt.training.cuda_graphs import build_updater
from nmt.training.distributed import ProcessGroup
from nmt.training.feed import MicroBatch, batch_stream
from nmt.training.phases import training_set
from nmt.training.setup import initial_model, set_up

T5, T5_PREFIX = "google-t5/t5-small", "translate English to German:"
MARIAN_TOKENS = 58_101
ONLY_AVX2 = {"ATEN_CPU_CAPABILITY": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}
LEARNING_RATE = 1e-4
WARM_UP = 2  # These updates are not timed, since each trainer takes its memory from the system in them.
Update = Callable[[list[MicroBatch]], float]  # It returns the loss per target token.
worker: dict[str, Any] = {}  # Each trainer has a process of its own, so that its peak memory is its own.


def write_random_marian(folder: Path, lines: list[str]) -> None:
    """Writes a model of OPUS-MT's sizes. Its subwords are learnt from the lines, and unused ones fill up the rest."""
    import transformers

    learnt = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines), model_writer=learnt, vocab_size=8000, hard_vocab_limit=False, minloglevel=2
    )
    subwords = ModelProto.FromString(learnt.getvalue())
    for number in range(MARIAN_TOKENS - len(subwords.pieces)):
        subwords.pieces.add(piece=f"▁unused{number}", type=NORMAL, score=-30.0)
    tokens = ["</s>", "<unk>", *(entry.piece for entry in subwords.pieces[3:]), "<pad>"]
    sizes = {"vocab_size": MARIAN_TOKENS, "d_model": 512, "activation_function": "swish", "scale_embedding": True}
    for stack in ("encoder", "decoder"):
        sizes |= {f"{stack}_layers": 6, f"{stack}_attention_heads": 8, f"{stack}_ffn_dim": 2048}
    torch.manual_seed(0)
    transformers.MarianMTModel(transformers.MarianConfig(**sizes)).save_pretrained(folder)
    for name in ("source.spm", "target.spm"):
        (folder / name).write_bytes(subwords.SerializeToString())
    (folder / "vocab.json").write_text(json.dumps({token: row for row, token in enumerate(tokens)}))


def prepare(original: str, folder: Path, pairs: int, updates: int) -> list[list[MicroBatch]]:
    """Imports a model and sets up its run as `nmt train` does. Returns the batches of the first updates."""
    folder.mkdir(parents=True, exist_ok=True)
    sides = [list(islice(read_lines(TextFile(multi30k.fetch("train", code))), pairs)) for code in ("en", "de")]
    if not (folder / "imported").exists():
        if original != T5:
            write_random_marian(Path(original), sides[0] + sides[1])
        import_model(original, folder / "imported", "en", "de")
    (folder / "pairs.jsonl").write_text(
        "".join(json.dumps({"en": source, "de": target}) + "\n" for source, target in zip(*sides, strict=True))
    )
    data = {"source_lang": "en", "target_lang": "de", "train": str(folder / "pairs.jsonl")}
    given = {"output_dir": str(folder / "run"), "data": data, "training": {"init_from": str(folder / "imported")}}
    run, runtime = RunFolder(folder / "run"), Runtime.for_training("cpu", "auto")
    with run.claimed():
        config = set_up(run, load_settings(given, None), True, runtime, 1)
    training_pairs = training_set(config, run.prepared, run.tokenizers(config))
    stream = batch_stream(training_pairs, config.training, ProcessGroup(), runtime.device, 0, 0)
    return [update.micro_batches for update in islice(stream, updates)]


def nmt_update(run: RunFolder, precision: str) -> Update:
    """Returns the update that `nmt train` makes."""
    config, runtime = run.config(), Runtime.for_training("cpu", precision)
    tokenizers = run.tokenizers(config)
    model = initial_model(config, tokenizers, resuming=False).train()
    updater = build_updater(model, tokenizers, config, runtime, ProcessGroup())
    worker["contexts"] = ExitStack()
    worker["contexts"].enter_context(keeping_large_blocks(model))

    def update(micro_batches: list[MicroBatch]) -> float:
        outcome = updater.update(micro_batches, LEARNING_RATE)
        assert outcome.applied
        return outcome.loss / outcome.tokens

    return update


def transformers_update(run: RunFolder, original: str, autocast: bool) -> Update:
    """Returns the update that transformers' `Trainer` makes, with dropout in the places where nmt has it."""
    import transformers

    transformers.logging.disable_progress_bar()
    config = run.config()
    dropout = {"dropout_rate" if original == T5 else "dropout": config.model.dropout}
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(original, dtype=torch.float32, **dropout).train()
    for name, module in model.named_modules():
        if name.endswith("Attention"):
            module.dropout = 0.0
        elif name.endswith("DenseReluDense.dropout"):
            module.p = 0.0
    optimizer = torch.optim.AdamW(model.parameters(), LEARNING_RATE, (0.9, 0.98), weight_decay=0.0, fused=True)
    source_rows, target_rows = (original_rows(original, side.pieces) for side in run.tokenizers(config))

    def update(micro_batches: list[MicroBatch]) -> float:
        ((batch, _, _),) = micro_batches
        labels = torch.full_like(batch.previous, -100)
        labels.view(-1)[batch.real] = target_rows[batch.labels]
        with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
            loss = model(input_ids=source_rows[batch.source], attention_mask=batch.source != PAD, labels=labels).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), config.training.clip_norm)
        optimizer.step()
        optimizer.zero_grad()
        return loss.item()

    return update


def original_rows(original: str, pieces: list[str]) -> torch.Tensor:
    """Returns the id that the public model has for each of nmt's tokens. One that it lacks is its unknown token."""
    import transformers

    if original == T5:
        tokenizer = transformers.AutoTokenizer.from_pretrained(original)
        tags = [piece for piece in pieces if tagged_language(piece)]
        rows = tokenizer.get_vocab() | dict(zip(tags, tokenizer(T5_PREFIX).input_ids, strict=False))
    else:
        rows = json.loads(Path(original, "vocab.json").read_text())
    return torch.tensor([rows.get(piece, rows["<unk>"]) for piece in pieces])


def start_trainer(only_avx2: bool, build: Callable[..., Update], *arguments: Any) -> None:
    """Builds this process's trainer."""
    for name in binding.FLAGS.keys() - {"has_avx2"} if only_avx2 else ():
        binding.FLAGS[name].value = False
    worker["update"] = build(*arguments)


def train(updates: list[list[MicroBatch]]) -> tuple[float, float, float]:
    """Makes the updates. Returns the target tokens a second, the mean loss, and the process's peak memory in MB."""
    started = time.perf_counter()
    losses = [worker["update"](micro_batches) for micro_batches in updates]
    seconds = time.perf_counter() - started
    tokens = sum(len(part.batch.labels) for micro_batches in updates for part in micro_batches)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return tokens / seconds, sum(losses) / len(losses), peak


def compare(name: str, original: str, folder: Path, options: argparse.Namespace) -> None:
    """Prints a model's rows of the table."""
    run, steps = RunFolder(folder / "run"), options.steps
    trainers = {"nmt": (nmt_update, run, "int16" if options.only_avx2 else "auto")}
    trainers["transformers"] = transformers_update, run, original, False
    if binding.has_bf16() and not options.only_avx2:  # Elsewhere PyTorch emulates bf16, which is slower than fp32.
        trainers["transformers, bf16 autocast"] = transformers_update, run, original, True
    with ExitStack() as stack:
        processes = {trainer: stack.enter_context(new_process()) for trainer in trainers}
        with new_process() as process:
            count = WARM_UP + options.rounds * steps
            updates = process.submit(prepare, original, folder, options.pairs, count).result()
        for started in [processes[each].submit(start_trainer, options.only_avx2, *trainers[each]) for each in trainers]:
            started.result()
        for process in processes.values():
            process.submit(train, updates[:WARM_UP]).result()
        rounds = [
            [process.submit(train, updates[start : start + steps]).result() for process in processes.values()]
            for start in range(WARM_UP, count, steps)
        ]
    ours = [results[0][0] for results in rounds]
    for trainer, results in zip(trainers, zip(*rounds, strict=True), strict=True):
        speeds, losses, peaks = zip(*results, strict=True)
        ratio = "" if trainer == "nmt" else spread([a / b for a, b in zip(ours, speeds, strict=True)], ".1f")
        cells = [name, trainer, spread(speeds, ",.0f"), ratio, f"{max(peaks):,.0f}", f"{sum(losses) / len(losses):.2f}"]
        print(f"| {' | '.join(cells)} |", flush=True)


def new_process() -> ProcessPoolExecutor:
    """Returns a process that starts from nothing, and reads the environment anew."""
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def main() -> None:
    """Prints a table of the comparisons."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("runs/bench-fine-tuning"))
    parser.add_argument("--models", nargs="+", choices=["t5-small", "opus-mt"], default=["t5-small", "opus-mt"])
    parser.add_argument("--pairs", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=1, help="in each round")
    parser.add_argument("--only-avx2", action="store_true", help="holds both to the instructions of most laptops")
    options = parser.parse_args()
    if options.only_avx2:
        os.environ.update(ONLY_AVX2)
    held = ", held to AVX2" if options.only_avx2 else ""
    print(f"{hardware()}{held}. Medians of {options.rounds} rounds of {options.steps} updates, with the range.")
    print("| Model | Trainer | Target tokens/s | nmt's ratio | Peak MB | Mean loss |\n" + "| --- " * 6 + "|")
    for model in options.models:
        folder = options.folder.resolve() / model
        if model == "t5-small":
            compare(model, T5, folder, options)
        else:
            compare("OPUS-MT's sizes", str(folder / "original"), folder, options)


if __name__ == "__main__":
    main()
