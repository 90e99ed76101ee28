"""Times nmt's beam search beside CTranslate2's, from tokens to tokens, in int8 with a beam of 5.

CTranslate2 runs no RNN, so both of nmt's models stand beside one Transformer, with Transformer-Tiny's sizes and random
weights. Each of its batches is held to the mean length that nmt wrote for those sentences.
Multi30k is downloaded, or read from NMT_DATA_DIR.
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import ctranslate2
import numpy as np
from measuring import CONFIGS, hardware, measure, spread, train_command

from nmt import Translator
from nmt.config.schema import ModelConfig
from nmt.corpus import multi30k
from nmt.search.beam import BeamSearch
from nmt.text.files import TextFile
from nmt.text.lines import read_lines
from nmt.translator.decoding import search_all
from nmt.translator.translator import DEFAULT_BATCH_SIZE

BEAM, PEER_BATCH = 5, 32
MODELS = {"tiny": ("multi30k-transformer-tiny.yaml", {}), "rnn": ("multi30k-en-de.yaml", {"model.hidden_size": 128})}


def random_peer(config: ModelConfig, vocabulary: int) -> ctranslate2.Translator:
    """Returns a CTranslate2 Transformer of the config's sizes, with random weights."""
    random, size = np.random.default_rng(0), config.hidden_size
    spec = ctranslate2.specs.TransformerSpec.from_config(
        (config.encoder_layers, config.decoder_layers), config.attention.heads
    )

    def fill(layer, outputs: int, inputs: int) -> None:
        layer.weight = random.normal(0, inputs**-0.5, (outputs, inputs)).astype(np.float32)
        layer.bias = np.zeros(outputs, np.float32)

    def fill_norm(norm) -> None:
        norm.gamma, norm.beta = np.ones(size, np.float32), np.zeros(size, np.float32)

    def fill_attention(attention, *joined: int) -> None:
        fill_norm(attention.layer_norm)
        for linear, matrices in zip(attention.linear, joined, strict=True):
            fill(linear, matrices * size, size)

    fill(spec.decoder.projection, vocabulary, size)
    spec.encoder.embeddings[0].weight = spec.decoder.embeddings.weight = spec.decoder.projection.weight
    for side in (spec.encoder, spec.decoder):
        fill_norm(side.layer_norm)
        for layer in side.layer:
            fill_attention(layer.self_attention, 3, 1)
            if side is spec.decoder:
                fill_attention(layer.attention, 1, 2, 1)
            fill_norm(layer.ffn.layer_norm)
            fill(layer.ffn.linear_0, config.feedforward_size, size)
            fill(layer.ffn.linear_1, size, config.feedforward_size)
    tokens = ["<blank>", "<unk>", "<s>", "</s>", *map(str, range(4, vocabulary))]
    spec.register_source_vocabulary(tokens)
    spec.register_target_vocabulary(tokens)
    spec.validate()
    spec.optimize(quantization="int8")
    with tempfile.TemporaryDirectory() as folder:
        spec.save(folder)
        return ctranslate2.Translator(
            folder, compute_type="int8", inter_threads=len(os.sched_getaffinity(0)), intra_threads=1
        )


def peer_search(peer: ctranslate2.Translator, sources: list[list[int]], lengths: list[int]) -> None:
    """Translates with CTranslate2, and holds each batch to the mean of its `lengths`."""
    order = sorted(range(len(sources)), key=lambda index: -len(sources[index]))
    waiting = []
    for start in range(0, len(order), PEER_BATCH):
        batch = order[start : start + PEER_BATCH]
        steps = round(statistics.mean(lengths[index] for index in batch))
        tokens = [list(map(str, sources[index])) for index in batch]
        options = {"beam_size": BEAM, "min_decoding_length": steps, "max_decoding_length": steps}
        waiting += peer.translate_batch(tokens, asynchronous=True, **options)
    for each in waiting:
        each.result()


def nmt_search(translator: Translator, sources: list[list[int]]) -> list[int]:
    """Translates with nmt, and returns each translation's length with its end symbol."""
    limits = np.array([2 * len(each) + 10 for each in sources])
    results = search_all(translator._backend, sources, BeamSearch(BEAM), DEFAULT_BATCH_SIZE, limits)
    return [len(each[0].tokens) + 1 for each in results]


def seconds(run: Callable[[], object]) -> float:
    """Returns how long a call takes."""
    started = time.perf_counter()
    run()
    return time.perf_counter() - started


def main() -> None:
    """Prints a table of the times."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("runs/bench"), help="its models are trained once")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--sentences", type=int, default=2000)
    options = parser.parse_args()
    lines = list(read_lines(TextFile(multi30k.fetch("train", "en"))))[: options.sentences]
    for name, (config, settings) in MODELS.items():
        if not (run := options.folder / name).exists():
            measure(train_command(CONFIGS / config, settings | {"output_dir": run, "training.max_epochs": 3}))
    tiny, rnn = (Translator.load(options.folder / name, "cpu", "int8") for name in MODELS)
    sources = tiny._tokenizers.source.encode(lines)
    peer = random_peer(tiny._config.model, len(tiny._tokenizers.target))
    theirs = partial(peer_search, peer, sources, nmt_search(tiny, sources))
    ours = {
        "Transformer-Tiny": partial(nmt_search, tiny, sources),
        "The default RNN": partial(nmt_search, rnn, rnn._tokenizers.source.encode(lines)),
        "Transformer-Tiny, from text to text": partial(tiny.translate, lines, beam_size=BEAM),
        "The default RNN, from text to text": partial(rnn.translate, lines, beam_size=BEAM),
    }
    _, *turns = ([seconds(run) for run in (theirs, *ours.values())] for _ in range(1 + options.rounds))
    peer_times, *nmt_times = zip(*turns, strict=True)
    print(f"{hardware()}. Medians of {options.rounds} rounds, with the range.")
    print(f"| {len(lines):,} sentences | Seconds | Speed against CTranslate2 |\n| --- | --- | --- |")
    print(f"| CTranslate2 {ctranslate2.__version__} | {spread(peer_times, '.2f')} | |")
    for name, times in zip(ours, nmt_times, strict=True):
        ratios = [peer_time / time_taken for time_taken, peer_time in zip(times, peer_times, strict=True)]
        print(f"| {name} | {spread(times, '.2f')} | {spread(ratios, '.1f')} |")


if __name__ == "__main__":
    main()
