"""Sampling draws translations by the model's probabilities, and a seed repeats them."""

import json
import math
from collections import Counter

import numpy as np
import pytest

import nmt
from nmt.search.sampling import Sampler
from nmt.symbols import END
from nmt.translator.decoding import sample_all
from tests.support import (
    ARCHITECTURES,
    backend_of,
    first_candidates,
    forced_log_probs,
    random_sentences,
    tiny_model,
    toy_pairs,
    write,
)

TEXTS = [source for source, _ in toy_pairs(30)]
QUICK = "lstm-luong-last", "transformer-pre"


def drawn(backend, sources, sampler, max_length=9, batch_size=100):
    return sample_all(backend, sources, sampler, batch_size, np.full(len(sources), max_length), np.arange(len(sources)))


@pytest.mark.parametrize(
    "architecture", [pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in ARCHITECTURES]
)
def test_a_draw_has_its_forced_score_whatever_its_batch(architecture):
    backend, sources, sampler = backend_of(tiny_model(architecture)), random_sentences([5, 2, 4]), Sampler(3, 1.5, 12)
    found = drawn(backend, sources, sampler)
    for source, draws, alone in zip(sources, found, drawn(backend, sources, sampler, batch_size=1), strict=True):
        assert [each.tokens for each in draws] == [each.tokens for each in alone]
        forced = forced_log_probs(backend, [source] * 3, [[*each.tokens, END] for each in draws])
        assert [each.log_prob for each in draws] == pytest.approx(forced, abs=1e-4)


@pytest.mark.parametrize(("temperature", "top_k"), [(1, 12), (0.5, 12), (2, 3)])
def test_subwords_are_drawn_by_their_probabilities(temperature, top_k):
    backend, sources = backend_of(tiny_model("lstm-luong-last")), random_sentences([4])
    log_probs, pieces = (each[0, 0, 1:] for each in first_candidates(backend, sources, 12))
    odds = dict(zip(pieces.tolist()[:top_k], (math.exp(each / temperature) for each in log_probs), strict=False))
    counts = Counter(each.tokens[0] for each in drawn(backend, sources, Sampler(4000, temperature, top_k), 2)[0])
    assert counts.keys() <= odds.keys()
    for piece, own in odds.items():
        assert counts[piece] / 4000 == pytest.approx(own / sum(odds.values()), abs=0.025)


@pytest.mark.slow
def test_a_seed_repeats_the_draws_however_the_lines_are_grouped(cli, trained):
    options = "translate", "--model", trained, "--input", write("in", "\n".join(TEXTS)), "--sample", "--temperature", 2
    first, again, other = (
        cli(*options, *more).out for more in (["--seed", 1], ["--seed", 1, "--batch-size", 1], ["--seed", 2])
    )
    assert first == again != other
    assert nmt.Translator.load(trained).translate(TEXTS, sampling=nmt.Sampling(2, seed=1)) == first.splitlines()
    assert all(first.splitlines())


def test_a_repeated_line_gets_other_draws_and_keeps_its_spans(cli, trained):
    options = "--sample", "--temperature", 3, "--seed", 0, "--nbest", 4, "--format", "jsonl"
    rows = [
        json.loads(row)["translations"]
        for row in cli("translate", "--model", trained, *options, *["one %s two."] * 3).out.splitlines()
    ]
    texts = [each["text"] for row in rows for each in row]
    assert (len(texts), {text.count("%s") for text in texts}) == (12, {1})
    assert len(set(texts)) > 6


def test_the_likeliest_subword_alone_is_greedy(trained):
    translator = nmt.Translator.load(trained)
    assert translator.translate(TEXTS, sampling=nmt.Sampling(5, top_k=1)) == translator.translate(TEXTS, beam_size=1)


@pytest.mark.parametrize(
    ("flags", "saying"),
    [
        (["--seed", 1], "need --sample"),
        (["--sample", "--beam", 3], "no beam"),
        (["--sample", "--temperature", 0], "temperature"),
        (["--sample", "--temperature", "nan"], "temperature"),
        (["--sample", "--top-k", 0], "top-k"),
        (["--sample", "--seed", -1], "seed"),
    ],
)
def test_options_that_would_do_nothing_are_refused(cli, trained, flags, saying):
    cli.refuses("translate", "--model", trained, *flags, "one.", saying=[saying])
