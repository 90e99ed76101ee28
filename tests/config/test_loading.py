"""A config file and `--set` are read as people mean them, and each mistake is named with its place."""

from pathlib import Path

import pytest

from nmt.config.loading import load_settings, parse_overrides
from nmt.config.resolving import resolve
from nmt.errors import UserError
from tests.support import ROOT, sets, write

BASE = "output_dir: run\ndata:\n  source_lang: en\n  target_lang: no\n  train: pairs.tsv\n"


def load(text, *assignments):
    return resolve(load_settings(write("c.yaml", text), parse_overrides(assignments)))


@pytest.mark.parametrize("save", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-16")])
def test_values_mean_what_people_mean(save):
    config = load(
        save(
            BASE + "model: {cell: GRU, residual: no}\ntraining:\n  learning_rate: 1e-3\n  init_from: null\ndecoding:\n"
        )
    )
    assert (config.training.learning_rate, config.data.target_lang) == (0.001, "no")
    assert (config.model.cell, config.model.residual) == ("gru", False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BASE + "model:\n  dropuot: 0.3\n", r"line 7: unknown key `model.dropuot`. Did you mean `model.dropout`"),
        (BASE + "training:\n  dropout: 0.3\n", "line 7: .* Did you mean `model.dropout`"),
        (BASE + "  valid: {path: a, colums: [1, 2]}\n", "line 6: .* Did you mean `data.valid.columns`"),
        (BASE + "seed: 1\nseed: 2\n", r"line 7: `seed` is given twice \(first on line 6\)"),
        (BASE + "model:\n\tcell: gru\n", "line 7: .*tab"),
        (BASE + "model: {cell: rnn}\n", "line 6: `model.cell` is 'rnn', but it should be 'lstm' or 'gru'"),
        (BASE + "model: {dropout: 1.5}\n", "`model.dropout` is '1.5'"),
        (BASE + "training: {learning_rate: nan}\n", "learning_rate"),
        (BASE + "training: {max_steps: true}\n", "max_steps"),
        (BASE + "model: lstm\n", "`model` must hold"),
        (BASE + "  valid: {source: a}\n", "line 6: `data.valid`: .*target: FILE"),
        (BASE + "  valid: {path: a, columns: [0, 1]}\n", "numbered from 1"),
        (BASE + "  encoding: klingon\n", "unknown encoding"),
        (BASE + '  valid: "C:\\data\\x.tsv"\n', "single quotes"),
        (BASE + "seed: !!python/object/apply:os.getpid []\n", "tags are not read"),
        (BASE + "seed: &a [*a]\n", "refers to itself"),
        ("a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40)), "expands"),
        (BASE + "# padding\n" * 110_000, "limit of 1 MB"),
        ("output_dir: run\n", "required key `data` is missing"),
        ("just words\n", "no `key: value`"),
    ],
    ids=lambda value: value[-30:],
)
def test_mistakes_are_named_with_their_line(text, message):
    with pytest.raises(UserError, match=message):
        load(text)


def test_set_replaces_whatever_is_at_the_key():
    config = load(
        BASE + "model:\n  attention: {score: dot, heads: 2}\n",
        "model.attention={type: bahdanau}",
        "data.train.columns=[2, 1]",
        "data.valid=[a.tsv, {source: b, target: c}]",
        "data.valid.1.target=d",
    )
    assert (config.model.attention.score, config.model.attention.heads) == ("additive", 1)
    assert (config.data.train[0].path, config.data.train[0].columns, config.data.valid[1].target) == (
        "pairs.tsv",
        (2, 1),
        "d",
    )


@pytest.mark.parametrize(
    ("assignment", "message"),
    [("seed", "KEY=VALUE"), ("modle.cell=gru", "--set modle.cell: .*`model`"), ("seed=[", "--set seed")],
)
def test_mistakes_in_set(assignment, message):
    with pytest.raises(UserError, match=message):
        load(BASE, assignment)


@pytest.mark.parametrize(
    "settings",
    [
        {"model.attention.type": "bahdanau", "model.attention.input_feeding": True},
        {"model.attention.type": "none", "model.attention.score": "dot"},
        {"model.attention.type": "none", "model.bridge": "zero"},
        {"model.attention.score": "dot", "model.attention.size": 8},
        {"model.attention.window": "global", "model.attention.window_size": 3},
        {"model.attention.selection": "hard", "model.attention.dropout": 0.1},
        {"model.attention.heads": 3, "model.hidden_size": 64},
        {"model.bidirectional": True, "model.hidden_size": 63},
        {"model.type": "transformer", "model.cell": "gru"},
        {"model.type": "transformer", "model.attention.window": "local_p"},
        {"model.type": "rnn", "model.feedforward_size": 64},
        {"model.tie_embeddings": "all", "tokenizer.shared": False},
        {"tokenizer.type": "char", "training.subword_dropout": 0.1},
    ],
    ids=str,
)
def test_settings_that_cannot_combine_are_refused_before_any_work(cli, settings):
    cli.refuses("train", "--config", write("c.yaml", BASE), *sets(settings), saying=list(settings))
    assert not Path("run").exists()


@pytest.mark.parametrize("path", sorted((ROOT / "configs").glob("*.yaml")), ids=lambda path: path.name)
def test_every_shipped_config_loads(path):
    assert resolve(load_settings(path)).output_dir.startswith("runs/")
