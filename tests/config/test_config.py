import itertools
import json
import runpy
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from nmt.config.defaults import CorpusProfile
from nmt.config.loading import load_settings, parse_overrides
from nmt.config.resolving import applicable_settings, resolve
from nmt.errors import UserError
from tests.support import ARCHITECTURES, REQUIRED, ROOT, every_architecture, sets, toy_pairs, write, write_pairs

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


@pytest.mark.parametrize(
    ("settings", "key", "expected"),
    [
        ({"model.attention.type": "bahdanau"}, "model.attention.score", "additive"),
        ({"model.attention.size": 8}, "model.attention.score", "additive"),
        ({"model.attention.window_size": 3}, "model.attention.window", "local_p"),
        ({"tokenizer.shared": False}, "model.tie_embeddings", "target"),
        ({"model.hidden_size": 50}, "model.embedding_size", 50),
        ({"model.attention.heads": 7}, "model.hidden_size", 168),
        ({"model.type": "transformer", "model.embedding_size": 30}, "model.attention.heads", 2),
        ({"training.max_steps": 5}, "training.max_epochs", None),
        ({"model.attention.type": "none"}, "model.attention.score", None),
        ({}, "model.feedforward_size", None),
    ],
)
def test_defaults_follow_the_given_keys(settings, key, expected):
    assert applicable_settings(resolve(REQUIRED | settings)).get(key) == expected


@pytest.mark.parametrize(
    ("limit", "weight"),
    [({}, 1), ({"max_epochs": 3}, 0), ({"max_minutes": 2}, 0), ({"max_minutes": 10}, 1), ({"max_steps": 500}, 0)],
)
def test_the_consistency_loss_is_on_when_the_limit_leaves_room_for_it(limit, weight):
    given = REQUIRED | {f"training.{key}": value for key, value in limit.items()}
    assert resolve(given).training.consistency_weight == weight
    assert resolve(given | {"model.dropout": 0}).training.consistency_weight == 0


def test_sizes_follow_the_corpus():
    small, large = (resolve(REQUIRED, CorpusProfile(pairs, 12 * pairs, 90)) for pairs in (1000, 3_000_000))
    assert small.model.hidden_size < large.model.hidden_size
    assert small.tokenizer.vocab_size < large.tokenizer.vocab_size
    assert resolve(REQUIRED, CorpusProfile(1000, 12_000, 3000)).tokenizer.vocab_size > 3000


@pytest.mark.parametrize("words", [5_000, 250_000, 350_000, 20_000_000])
def test_the_vocabulary_follows_neither_the_time_nor_the_hardware(words):
    sizes = {
        resolve(REQUIRED | limit, CorpusProfile(words // 12, words, 90, speed)).tokenizer.vocab_size
        for limit in ({}, {"training.max_minutes": 0.1}, {"training.max_minutes": 600}, {"training.max_steps": 5})
        for speed in (0.3, 10)
    }
    assert len(sizes) == 1


def test_every_default_in_the_json_schema_is_the_real_one():
    sections = json.loads((ROOT / "docs/config.schema.json").read_text())["$defs"]
    for given, words in itertools.product([*ARCHITECTURES.values(), {"tokenizer.shared": False}], [900, 10**8]):
        config = resolve(REQUIRED | given, CorpusProfile(words // 12, words, 90))
        for section in (config.tokenizer, config.model, config.model.attention, config.training, config.decoding):
            for key, stated in sections[type(section).__name__]["properties"].items():
                if "default" in stated and not any(name.endswith(f".{key}") for name in given):
                    assert getattr(section, key) == stated["default"], key


@every_architecture
def test_a_saved_config_is_itself_a_valid_one(architecture):
    saved = applicable_settings(resolve(REQUIRED | ARCHITECTURES[architecture]))
    assert applicable_settings(resolve(saved, CorpusProfile(10, 10, 10))) == saved


@pytest.mark.parametrize("path", sorted((ROOT / "configs").glob("*.yaml")), ids=lambda path: path.name)
def test_every_shipped_config_loads(path):
    assert resolve(load_settings(path)).output_dir.startswith("runs/")


def test_the_reference_page_and_the_json_schema_are_current():
    is_pinned = f"pydantic=={version('pydantic')}" in (ROOT / "constraints.txt").read_text().split()
    for path, text in runpy.run_path(str(ROOT / "scripts/config_reference.py"))["generated"]().items():
        if is_pinned or path.suffix != ".json":  # other versions of pydantic spell the same schema otherwise
            assert path.read_text() == text, "run scripts/config_reference.py"


@pytest.mark.parametrize(
    ("arguments", "train"),
    [
        ([], [{"corpus": "synthetic", "split": "train"}]),
        (["--source", "a.no", "--target", "a.de"], [{"source": "a.no", "target": "a.de"}]),
        (
            ["--train", "x, y: z.tsv", "b.tsv", "--source-lang", "no", "--target-lang", "de"],
            [{"path": "x, y: z.tsv"}, {"path": "b.tsv"}],
        ),
        (
            ["--train", "b.tsv", "--columns", "2,1", "--source-lang", "de", "--target-lang", "en"],
            [{"path": "b.tsv", "columns": [2, 1]}],
        ),
    ],
)
def test_init_writes_a_config_that_loads_and_never_overwrites_one(cli, arguments, train):
    for name in ("a.no", "a.de", "x, y: z.tsv", "b.tsv"):
        write_pairs(name, toy_pairs())
    cli("init", *arguments)
    written = Path("config.yaml").read_text()
    assert applicable_settings(resolve(load_settings(Path("config.yaml"))))["data.train"] == train
    cli.refuses("init", *arguments, saying=["config.yaml already exists"])
    assert Path("config.yaml").read_text() == written


def test_init_explains_what_is_missing(cli):
    cli.refuses("init", "--train", write_pairs("a.tsv", toy_pairs()), saying=["--source-lang"])
    cli.refuses("init", "--source", "a.en", saying=["--target"])
    cli.refuses("init", "--source", "a.en", "--target", "a.de", saying=["a.en does not exist"])
    cli.refuses(
        "init", "--train", "a.tsv", "typo.tsv", "--source-lang", "en", "--target-lang", "de", saying=["typo.tsv"]
    )
    assert [path.name for path in Path().iterdir()] == ["a.tsv"]


def test_help_and_version_do_not_load_torch():
    code = "import sys, nmt.cli.app; sys.exit('torch' in sys.modules or 'pydantic' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
    assert subprocess.check_output([sys.executable, "-m", "nmt", "--version"]).startswith(b"nmt 0.")
