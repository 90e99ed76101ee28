"""Things that must be equal for every architecture, on tiny random models in float64."""

import itertools

import pytest
import torch
from torch.testing import assert_close

from nmt.model import int8
from nmt.model.decoding import ModelDecoding
from nmt.runtime import Runtime
from nmt.search.beam import Search
from nmt.symbols import END
from nmt.training.loss import Objective
from nmt.translator.engine import Engine
from tests.support import ARCHITECTURES, batch_of, every_architecture, gradients, random_sentences, tiny_model

CPU = Runtime(torch.device("cpu"), "fp32")


@pytest.fixture
def pairs():
    return random_sentences([7, 2, 4, 1]), random_sentences([3, 6, 5, 2])


@every_architecture
def test_stepping_equals_teacher_forcing_in_values_and_gradients(architecture, pairs):
    model, batch = tiny_model(architecture), batch_of(*pairs)
    forced = model.log_probs(model(batch.source, batch.previous).features)
    state, steps = model.start(batch.source), []
    for piece in batch.previous.split(1, dim=1):
        features, state = model.step(piece, state)
        steps.append(features)
    stepped = model.log_probs(torch.cat(steps, dim=1))
    assert_close(stepped, forced)
    direction = torch.randn_like(forced)
    assert_close(gradients(model, (stepped * direction).sum()), gradients(model, (forced * direction).sum()))


@every_architecture
def test_a_pair_scores_the_same_alone_and_in_a_padded_batch(architecture, pairs):
    engine = Engine([tiny_model(architecture)], CPU)
    alone = [engine.log_probs([source], [target])[0] for source, target in zip(*pairs, strict=True)]
    assert engine.log_probs(*pairs) == pytest.approx(alone, abs=1e-9)


@every_architecture
def test_a_beam_is_the_same_alone_and_in_a_batch_and_its_score_is_the_forced_one(architecture, pairs):
    engine, search, sources = Engine([tiny_model(architecture)], CPU), Search(3, nbest=3, length_penalty=0.7), pairs[0]
    batched, alone = (engine.search(sources, search, size, length_ratio=1) for size in (4, 1))
    for source, found, found_alone in zip(sources, batched, alone, strict=True):
        assert [each.pieces for each in found] == [each.pieces for each in found_alone]
        forced = engine.log_probs([source] * 3, [[*each.pieces, END] for each in found])
        assert [each.log_prob for each in found] == pytest.approx(forced, rel=1e-5)
        assert [each.score for each in found] == pytest.approx([h.log_prob / (len(h.pieces) + 1) ** 0.7 for h in found])


def test_an_engine_follows_weights_that_training_changes(pairs):
    model = tiny_model("lstm-luong-last", dtype=torch.float32)
    engine = Engine([model], CPU)
    before = engine.log_probs(*pairs)
    with torch.no_grad():
        for weight in model.parameters():
            weight *= 1.5
    assert before != engine.log_probs(*pairs) == Engine([model], CPU).log_probs(*pairs)


@pytest.mark.skipif(not int8.is_native(), reason="int8 is not the default here")
@pytest.mark.parametrize("architecture", [name for name in ARCHITECTURES if "transformer" not in name])
def test_in_int8_a_beam_is_the_same_in_any_batch_and_its_score_is_the_forced_one(architecture):
    engine = Engine([tiny_model(architecture, dtype=torch.float32)], Runtime(torch.device("cpu"), "int8"))
    sources = random_sentences([19, 2, 4, 9])
    batched, alone = (engine.search(sources, Search(3), size, length_ratio=1) for size in (4, 1))
    assert [each[0].pieces for each in batched] == [each[0].pieces for each in alone]
    forced = engine.log_probs(sources, [[*each[0].pieces, END] for each in batched])
    assert [each[0].log_prob for each in batched] == pytest.approx(forced, rel=1e-5)


@every_architecture
@pytest.mark.parametrize("penalty", [0.0, 1.0])
def test_an_unpruned_beam_equals_brute_force(architecture, penalty):
    model, source = tiny_model(architecture, vocabulary=7), [4, 6, 5, END]
    every = [list(pieces) for length in (1, 2, 3) for pieces in itertools.product((4, 5, 6), repeat=length)]
    log_probs = Engine([model], CPU).log_probs([source] * len(every), [[*pieces, END] for pieces in every])
    ranked = sorted(zip(every, log_probs, strict=True), key=lambda each: -each[1] / (len(each[0]) + 1) ** penalty)
    with torch.no_grad():
        (found,) = Search(60, 5, penalty).run(ModelDecoding([model], torch.tensor([source])), torch.tensor([4]))
    assert [each.pieces for each in found] == [pieces for pieces, _ in ranked[:5]]


@every_architecture
@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
def test_every_parameter_gets_a_finite_gradient(architecture, precision, pairs):
    model = tiny_model(architecture, dtype=torch.float32).train()
    with Runtime(torch.device("cpu"), precision).autocast():
        loss = Objective(model, smoothing=0.1, consistency=1.0)(batch_of(*pairs))
    for name, gradient in gradients(model, loss).items():
        assert gradient.isfinite().all(), name
        assert gradient.any() or name.endswith("key.bias"), name  # a softmax ignores what all keys share


@pytest.mark.parametrize("architecture", ["lstm-luong-sum", "gru-bahdanau-last", "bahdanau-local-m", "transformer-pre"])
def test_no_tensor_is_made_on_another_device_than_the_inputs(architecture, pairs):
    model, batch = tiny_model(architecture, dtype=torch.float32).to("meta").train(), batch_of(*pairs).to("meta")
    assert model(batch.source, batch.previous).features.is_meta
    assert ModelDecoding([model], batch.source).step(batch.previous[:, :1], 3)[1].is_meta
