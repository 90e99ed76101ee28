"""Times nmt from text to text, with confidence and flags, beside CTranslate2 from tokens to tokens.

Both search in int8 with a beam of 5, on Multi30k's sentences, which are downloaded or read from NMT_DATA_DIR.

- `small`: CTranslate2 runs no RNN, so both of nmt's models stand beside one Transformer, with Transformer-Tiny's sizes
  and random weights. Each of its batches is held to the mean length that nmt wrote for those sentences.
- `opus`: both have OPUS-MT's sizes and random weights, and CTranslate2 is held in the same way. nmt has no shortlist
  here, since what one saves on random weights says nothing.
- `t5`: both run the real t5-small, and each writes what it likes.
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
import sentencepiece
from benchmark_export import without_shortlist
from benchmark_fine_tuning import T5, T5_PREFIX, write_random_marian
from huggingface_hub import hf_hub_download
from measuring import CONFIGS, hardware, measure, spread, train_command

from nmt import Translator
from nmt.config.schema import ModelConfig
from nmt.corpus import multi30k
from nmt.importing.folder import import_model
from nmt.search.beam import BeamSearch
from nmt.text.files import TextFile
from nmt.text.lines import read_lines
from nmt.translator.decoding import search_all
from nmt.translator.translator import DEFAULT_BATCH_SIZE

BEAM, PEER_BATCH = 5, 32
Runs = dict[str, Callable[[], list[int]]]  # by name, the peer's first. Each returns the lengths that it wrote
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
        return loaded_peer(folder)


def loaded_peer(folder: str | Path) -> ctranslate2.Translator:
    """Loads a CTranslate2 model with one worker for each core, which is its fastest way through a file."""
    cores = len(os.sched_getaffinity(0))
    return ctranslate2.Translator(str(folder), compute_type="int8", inter_threads=cores, intra_threads=1)


def peer_search(peer: ctranslate2.Translator, sources: list[list[int]], lengths: list[int]) -> list[int]:
    """Translates with CTranslate2, and holds each batch to the mean of its `lengths`. Returns the lengths written."""
    order = sorted(range(len(sources)), key=lambda index: -len(sources[index]))
    waiting = []
    for start in range(0, len(order), PEER_BATCH):
        batch = order[start : start + PEER_BATCH]
        steps = round(statistics.mean(lengths[index] for index in batch))
        tokens = [list(map(str, sources[index])) for index in batch]
        options = {"beam_size": BEAM, "min_decoding_length": steps, "max_decoding_length": steps}
        waiting += peer.translate_batch(tokens, asynchronous=True, **options)
    return [len(each.result().hypotheses[0]) for each in waiting]


def nmt_search(translator: Translator, sources: list[list[int]]) -> list[int]:
    """Searches with nmt from tokens to tokens, and returns each translation's length with its end symbol."""
    limits = np.array([2 * len(each) + 10 for each in sources])
    search = BeamSearch(BEAM, may_shortlist=translator._config.decoding.shortlist)
    results = search_all(translator._backend, sources, search, DEFAULT_BATCH_SIZE, limits)
    return [len(each[0].tokens) + 1 for each in results]


def nmt_translate(translator: Translator, lines: list[str]) -> list[int]:
    """Translates with nmt from text to text, and returns each translation's length with its end symbols."""
    return [len(best.pieces) for (best,) in translator.translate_nbest(lines, 1, beam_size=BEAM)]


def ways(name: str, translator: Translator, lines: list[str]) -> Runs:
    """Returns the ways in which one of nmt's models is timed."""
    runs = {name: partial(nmt_translate, translator, lines)}
    if translator._config.decoding.shortlist:
        runs[f"{name}, with no shortlist"] = partial(nmt_translate, without_shortlist(translator), lines)
    sources = translator._tokenizers.source.encode(lines)
    return runs | {f"{name}, from tokens to tokens": partial(nmt_search, translator, sources)}


def small(folder: Path, lines: list[str]) -> Runs:
    """Returns the peer's run and nmt's for the two small models, which are trained if they are not there."""
    for name, (config, settings) in MODELS.items():
        if not (run := folder / name).exists():
            measure(train_command(CONFIGS / config, settings | {"output_dir": run, "training.max_epochs": 3}))
    tiny, rnn = (Translator.load(folder / name, "cpu", "int8") for name in MODELS)
    sources = tiny._tokenizers.source.encode(lines)
    peer = random_peer(tiny._config.model, len(tiny._tokenizers.target))
    theirs = {"CTranslate2, Transformer-Tiny's sizes": partial(peer_search, peer, sources, nmt_search(tiny, sources))}
    return theirs | ways("Transformer-Tiny", tiny, lines) | ways("The default RNN", rnn, lines)


def opus(folder: Path, lines: list[str]) -> Runs:
    """Returns the runs for a model of OPUS-MT's sizes."""
    if not (model := folder / "opus").exists():
        with tempfile.TemporaryDirectory() as original:
            write_random_marian(Path(original), sentences("en") + sentences("de"))
            import_model(original, model, "en", "de")
    ours = without_shortlist(Translator.load(model, "cpu", "int8"))
    sources, peer = ours._tokenizers.source.encode(lines), random_peer(ours._config.model, len(ours._tokenizers.target))
    theirs = {"CTranslate2, OPUS-MT's sizes": partial(peer_search, peer, sources, nmt_translate(ours, lines))}
    return theirs | ways("OPUS-MT's sizes", ours, lines)


def t5(folder: Path, lines: list[str]) -> Runs:
    """Returns the runs for the real t5-small."""
    if not (model := folder / "t5").exists():
        import_model(T5, model, "en", "de")
    if not (converted := folder / "t5-ctranslate2").exists():
        ctranslate2.converters.TransformersConverter(T5).convert(str(converted), quantization="int8")
    subwords = sentencepiece.SentencePieceProcessor(hf_hub_download(T5, "spiece.model"))
    tokens = [[*subwords.encode(f"{T5_PREFIX} {line}", out_type=str), "</s>"] for line in lines]
    peer = partial(loaded_peer(converted).translate_batch, tokens, max_batch_size=PEER_BATCH, beam_size=BEAM)
    theirs = {"CTranslate2, t5-small": lambda: [len(each.hypotheses[0]) + 1 for each in peer()]}
    return theirs | ways("t5-small", Translator.load(model, "cpu", "int8"), lines)


def sentences(language: str) -> list[str]:
    """Returns one side of Multi30k's training set."""
    return list(read_lines(TextFile(multi30k.fetch("train", language))))


def seconds(run: Callable[[], object]) -> float:
    """Returns how long a call takes."""
    started = time.perf_counter()
    run()
    return time.perf_counter() - started


def main() -> None:
    """Prints a table of the times."""
    parts = {"small": (small, 2000), "opus": (opus, 128), "t5": (t5, 256)}  # with the number of sentences
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--folder", type=Path, default=Path("runs/bench"), help="its models are made once")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    options = parser.parse_args()
    print(f"{hardware()}, CTranslate2 {ctranslate2.__version__}. Medians of {options.rounds} rounds, with the range.")
    print("| | Sentences | Tokens written | Seconds | Speed against CTranslate2 |\n| --- | --- | --- | --- | --- |")
    for prepare, count in map(parts.get, options.only):
        runs = prepare(options.folder, sentences("en")[:count])
        written = [sum(run()) for run in runs.values()]  # This also warms both up.
        times = list(zip(*([seconds(run) for run in runs.values()] for _ in range(options.rounds)), strict=True))
        for name, tokens, own in zip(runs, written, times, strict=True):
            ratio = spread([theirs / ours for ours, theirs in zip(own, times[0], strict=True)], ".2f")
            cells = name, f"{count:,}", f"{tokens:,}", spread(own, ".2f"), "" if own is times[0] else ratio
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
