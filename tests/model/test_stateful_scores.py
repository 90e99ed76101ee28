"""Coverage and location-aware attention, against their papers' formulas written out."""

import pytest
import torch
from torch.testing import assert_close

import nmt
from nmt.attention import Attention
from nmt.config.resolving import resolve
from nmt.errors import UserError
from tests.support import REQUIRED, metrics

LENGTHS = torch.tensor([9, 4])


def attended(**options):
    attention = Attention(6, 5, size=4, **options).double()
    for parameter in attention.parameters():
        parameter.data.normal_()
    query, keys = torch.randn(2, 5, 6).double(), torch.randn(2, 9, 5).double()
    return attention, query, keys, attention.over_target(query, attention.prepare(keys, LENGTHS))


def additive(score, query, keys, shift):
    return (score.query_projection.weight @ query + keys @ score.key_projection.weight.T + shift).tanh() @ score.v


def test_coverage_and_its_loss():
    attention, query, keys, found = attended(score="additive", coverage=True)
    for row, length in enumerate(LENGTHS):
        covered = torch.zeros(length).double()
        for step in range(5):
            shift = torch.outer(covered, attention.score.w)
            weights = additive(attention.score.score, query[row, step], keys[row, :length], shift).softmax(0)
            assert_close(found.weights[row, 0, step, :length], weights)
            assert_close(found.loss[row, step], torch.minimum(weights, covered).sum())
            covered = covered + weights


def test_location_convolves_the_last_weights():
    attention, query, keys, found = attended(score="location")
    score = attention.score
    assert found.loss is None
    for row, length in enumerate(LENGTHS):
        weights = torch.zeros(length).double()
        for step in range(5):
            features = torch.conv1d(weights[None], score.filters.weight[:, None], padding="same").T
            weights = additive(score.additive, query[row, step], keys[row, :length], score.feature_projection(features))
            assert_close(found.weights[row, 0, step, :length], weights := weights.softmax(0))


def test_the_module_on_its_own_steps_with_a_state():
    attention, query, keys, whole = attended(score="location", coverage=True)
    memory = attention.prepare(keys, LENGTHS)
    state = attention.start(memory)
    for position in range(5):
        context, _, state, _ = attention.step(query[:, position, None], memory, state, position)
    assert_close(context, whole.context[:, -1:])
    assert_close(attention(query, keys, valid=LENGTHS[:, None].expand(2, 5))[0], whole.context)
    with pytest.raises(ValueError, match="has a state"):
        attention.attend(query, memory, position=2)


def test_the_config_follows_coverage():
    assert resolve(REQUIRED | {"model.attention.coverage": True}).model.attention.score == "additive"
    for given in ({"training.coverage_weight": 1}, {"model.type": "transformer", "model.attention.coverage": True}):
        with pytest.raises(UserError, match="does not apply"):
            resolve(REQUIRED | given)


@pytest.mark.slow
def test_the_coverage_loss_counts_by_its_weight_in_training_only(config):
    losses = []
    for weight in (0, 1, 2):
        settings = {"model.attention.coverage": True, "training.coverage_weight": weight, "training.max_steps": 1}
        nmt.train(config, settings | {"training.learning_rate": 1e-9}, restart=True)
        losses.append([metrics("run", event)[0]["loss"] for event in ("train", "valid")])
    (none, valid), (once, _), (twice, valid_too) = losses
    assert 0.1 < once - none < 1
    assert twice - once == pytest.approx(once - none, abs=1e-4)
    assert valid == pytest.approx(valid_too, abs=1e-4)
