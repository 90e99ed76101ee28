"""A plug-in score trains and translates like a built-in one, and a wrong one is refused with the reason."""

import json
import re
import sys
from pathlib import Path

import pytest
import torch

from nmt.attention import Attention, Score, register_score
from nmt.errors import UserError
from nmt.model import registry
from nmt.search.beam import BeamSearch
from nmt.symbols import END
from tests.support import (
    ROOT,
    backend_of,
    checkpoint,
    forced_log_probs,
    random_sentences,
    searched,
    sets,
    tiny_model,
    write,
)

EXAMPLE, COVERAGE = (
    re.search(rf"```python\n(# {name}\.py.*?)```", (ROOT / "docs/attention.md").read_text(), re.DOTALL)[1]
    for name in ("cosine", "my_coverage")
)
HEADER = "import torch\nfrom nmt.attention import *\n@register_score('mine')\n"
ON_SELF = """class Mine(Score):
    def __init__(self, *sizes):
        super().__init__(*sizes)
        self.w = torch.nn.Parameter(torch.zeros(()))
    def prepare(self, keys):
        self.covered = keys.new_zeros(len(keys), 1, keys.size(1))
        return keys / 4
    def forward(self, query, keys):
        scores = query @ keys.mT + self.w * self.covered
        self.covered = self.covered + scores.softmax(-1).sum(1, keepdim=True)
        return scores
"""
OWN_STATE = """class Mine(StatefulScore):
    def start(self, keys, mask):
        return {"context": torch.zeros_like(keys[:, :1]), "more": (mask.to(keys.dtype), 0)}
    def forward(self, query, keys, state):
        return (query - state["context"]) @ keys.mT / 4 + state["more"][0] / (1 + state["more"][1])
    def advance(self, state, weights, query, keys):
        return {"context": weights @ keys, "more": (state["more"][0] - weights, state["more"][1] + 1)}
"""
ORDERS = pytest.mark.parametrize("order", [{"type": "luong"}, {"input_feeding": True}, {"type": "bahdanau"}], ids=str)


@pytest.fixture(autouse=True)
def fresh_registry(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("cosine", None)


@pytest.mark.slow
@pytest.mark.parametrize(("plugin", "order"), [("cosine", "luong"), ("cosine.py", "bahdanau")])
def test_the_documented_example_trains_and_translates(cli, config, plugin, order):
    write("cosine.py", EXAMPLE)
    cli("train", "--config", config, "--plugin", plugin, "--set", f"model.attention={{type: {order}, score: cosine}}")
    assert cli("translate", "--model", "run", "one.").out.strip()
    registry._registered.clear()
    cli.refuses("translate", "--model", "run", "one.", saying=["cosine", "--plugin"])


def test_an_installed_packages_entry_point_needs_no_flag(tmp_path):
    write("cosine.py", re.sub(r"@register_score.*\n", "", EXAMPLE))
    Path("scores-1.0.dist-info").mkdir()
    write("scores-1.0.dist-info/METADATA", "Name: scores\nVersion: 1.0\n")
    write("scores-1.0.dist-info/entry_points.txt", "[nmt.scores]\nangle = cosine:Cosine\n")
    sys.path.append(str(tmp_path))
    assert type(Attention(4, 4, "angle").score).__name__ == "Cosine"


def test_a_missing_plug_in_an_unknown_name_and_a_built_in_name_are_refused(cli, config):
    cli.refuses("train", "--config", config, "--plugin", "absent", saying=["--plugin absent"])
    cli.refuses("train", "--config", config, "--set", "model.attention.score=dott", saying=["dott", "scaled_dot"])
    assert not Path("run").exists()
    for name in ("dot", "location"):
        with pytest.raises(UserError, match="built in"):
            register_score(name)(Score)


@pytest.mark.slow
def test_a_score_may_hold_tensors_that_are_not_weights(cli, config):
    write("cosine.py", EXAMPLE.replace("torch.nn.Parameter(torch.tensor(10.0))", "torch.full((1, 1), 10.0)"))
    assert "BLEU" in cli("train", "--config", config, "--plugin", "cosine", "--set", "model.attention.score=cosine").out


def train_with(source, config, score="mine", **attention):
    return (
        "train",
        "--config",
        config,
        "--plugin",
        write("mine.py", source),
        *sets({"model.attention": {"score": score} | attention}),
    )


@pytest.mark.slow
@ORDERS
def test_the_documented_coverage_is_short_trains_and_does_not_depend_on_the_batch(cli, config, order):
    assert len(COVERAGE.splitlines()) < 30
    assert "warning: this score" not in cli(*train_with(COVERAGE, config, "my_coverage", **order)).err
    options = "translate", "--model", "run", "--format", "jsonl", "one.", "two six five one.", "three four."
    batched, alone = (
        [
            json.loads(line)["translations"][0]["log_prob"]
            for line in cli(*options, "--batch-size", size).out.splitlines()
        ]
        for size in (3, 1)
    )
    assert batched == pytest.approx(alone, abs=1e-3)


@pytest.mark.slow
def test_a_plug_ins_loss_changes_what_is_learnt(cli, config):
    weights = []
    for source in (COVERAGE, COVERAGE.replace("0.1 *", "0 *"), COVERAGE[: COVERAGE.index("    def loss")]):
        cli(*train_with(source, config, "my_coverage"), "--restart", "--set", "training.max_steps=3")
        weights.append(checkpoint("run")[0]["model/decoder.attention.score.v.weight"])
    assert not torch.allclose(weights[0], weights[1], atol=1e-5)
    torch.testing.assert_close(weights[1], weights[2])


@ORDERS
@pytest.mark.parametrize("heads", [1, 2])
def test_a_state_of_several_parts_follows_its_hypothesis(order, heads):
    exec(HEADER + OWN_STATE, {})
    settings = {f"model.attention.{key}": value for key, value in (order | {"score": "mine", "heads": heads}).items()}
    backend, sources = backend_of(tiny_model(settings)), random_sentences([7, 2, 4])
    for source, found in zip(sources, searched(backend, sources, BeamSearch(3, nbest=3)), strict=True):
        forced = forced_log_probs(backend, [source] * 3, [[*each.tokens, END] for each in found])
        assert [each.log_prob for each in found] == pytest.approx(forced, rel=1e-5)


@ORDERS
def test_state_on_self_is_refused_before_training(cli, config, order):
    cli.refuses(*train_with(HEADER + ON_SELF, config, **order), saying=["`mine`", "self.covered", "StatefulScore"])
    assert not Path("run").exists()


@pytest.mark.parametrize(
    ("base", "body", "saying"),
    [
        ("Score", "def forward(self, q, k): return (q @ k.mT).cumsum(1) / 9", "step by step"),
        ("Score", "def forward(self, q, k): return q @ k.mT / 9 + torch.rand(k.size(1))", "two results"),
        ("Score", "def forward(self, q, k): return (q @ k.mT).log()", "not finite"),
        ("StatefulScore", "def forward(self, q, k, past): return q @ k.mT / 9 + past.sqrt()", "not finite"),
        ("Score", "def forward(self, q, k): return (q - self.training * q.mean(1, True)) @ k.mT / 9", "later target"),
        ("StatefulScore", "def forward(self, q, k, past): return (q * k).sum(-1)[:, None]", "mine.py, line 5"),
        ("Score", "def forward(self, q, k): return q @ k", "mine.py, line 5"),
        ("Score", "def forward(self, q, k, past): return q @ k.mT", "StatefulScore"),
        ("StatefulScore", "def forward(self, q, k, past): return past[:, 0]", "`forward` returns"),
        ("StatefulScore", "def start(self, k, mask): return k.sum(1)", "`start` returns"),
        (
            "StatefulScore",
            "def forward(self, q, k, past): return past\n    def loss(self, s, w): return w.sum()",
            "`loss`",
        ),
        ("StatefulScore", "def forward(self, q, k, past): return q @ k.mT / 9 + past.sum(1, True)", "in a search"),
    ],
)
@pytest.mark.slow
def test_a_wrong_score_is_refused_with_the_reason(cli, config, base, body, saying):
    cli.refuses(*train_with(f"{HEADER}class Mine({base}):\n    {body}\n", config), saying=[saying])


@pytest.mark.slow
def test_a_score_that_only_notes_things_or_sees_the_padding_still_trains(cli, config):
    body = "def forward(self, q, k):\n        self.last = (q @ k.mT).softmax(-1)\n        return 9 * self.last\n"
    assert "depends on the padding" in cli(*train_with(f"{HEADER}class Mine(Score):\n    {body}", config)).err


@pytest.mark.slow
def test_a_misnamed_method_and_a_loss_on_padding_are_pointed_out(cli, config):
    source = COVERAGE.replace("def advance", "def update").replace("torch.minimum(coverage, weights)", "(1 - weights)")
    log = cli(*train_with(source, config, "my_coverage"), "--set", "training.max_steps=1").err
    assert all(part in log for part in ("has no `advance`", "loss counts the padding"))


@pytest.mark.slow
def test_an_old_run_with_a_plug_in_named_location_says_how_to_rename_it(cli, config):
    cli(*train_with(EXAMPLE, config, "cosine"))
    translation, files = cli("translate", "--model", "run", "one.").out, [Path("run/config.yaml"), Path("run/nmt.json")]
    for file in files:
        old = file.read_text().replace("cosine", "location")
        file.write_text(re.sub(r'"format_version": \d+', '"format_version": 3', old))
    for command in (("translate", "--model", "run", "one."), ("train", "--config", config)):
        cli.refuses(*command, saying=["plug-in score named `location`", "config.yaml", "nmt.json"])

    for file in files:
        file.write_text(file.read_text().replace("location", "my_location"))
    resume = train_with(EXAMPLE.replace('"cosine"', '"my_location"'), config, "my_location")
    assert cli("translate", "--model", "run", "--plugin", "mine.py", "one.").out == translation
    assert "Resuming at step 12" in cli(*resume, "--set", "training.max_steps=13").err


def test_built_in_coverage_is_not_put_round_a_plug_in(cli, config):
    cli.refuses(*train_with(EXAMPLE, config, "cosine", coverage=True), saying=["coverage", "built-in"])
