"""Tests what must be equal for every architecture, on tiny random models, mostly in float64."""

import itertools

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from nmt.backends.pytorch.runtime import Runtime
from nmt.fast.best_tokens import best_tokens
from nmt.search.beam import BeamSearch
from nmt.symbols import END
from nmt.training.loss import Objective, plain_loss
from tests.fast.support import needs_avx2
from tests.support import (
    backend_of,
    batch_of,
    every_architecture,
    fast_model,
    forced_log_probs,
    gradients,
    optimised,
    random_sentences,
    searched,
    tiny_model,
)


@pytest.fixture
def pairs():
    return random_sentences([7, 2, 4, 1]), random_sentences([3, 6, 5, 2])


@every_architecture
@pytest.mark.parametrize("build", [tiny_model, fast_model])
def test_stepping_equals_teacher_forcing_in_values_and_gradients(architecture, build, pairs):
    model, batch = build(architecture), batch_of(*pairs)
    forced = model.log_probs(model(batch.source, batch.previous).features)
    state, steps = model.start(batch.source), []
    for token in batch.previous.split(1, dim=1):
        features, state = model.step(token, state)
        steps.append(features)
    stepped = model.log_probs(torch.cat(steps, dim=1))
    assert_close(stepped, forced)
    direction = torch.randn_like(forced)
    assert_close(gradients(model, (stepped * direction).sum()), gradients(model, (forced * direction).sum()))


@every_architecture
def test_a_pair_scores_the_same_alone_and_in_a_padded_batch(architecture, pairs):
    backend = backend_of(tiny_model(architecture))
    alone = [forced_log_probs(backend, [source], [target])[0] for source, target in zip(*pairs, strict=True)]
    assert forced_log_probs(backend, *pairs) == pytest.approx(alone, abs=1e-9)


@every_architecture
def test_a_beam_is_the_same_alone_and_in_a_batch_and_its_score_is_the_forced_one(architecture, pairs):
    backend, search, sources = (
        backend_of(tiny_model(architecture)),
        BeamSearch(3, nbest=3, length_penalty=0.7),
        pairs[0],
    )
    batched, alone = (searched(backend, sources, search, size) for size in (4, 1))
    for source, found, found_alone in zip(sources, batched, alone, strict=True):
        assert [each.tokens for each in found] == [each.tokens for each in found_alone]
        forced = forced_log_probs(backend, [source] * 3, [[*each.tokens, END] for each in found])
        assert [each.log_prob for each in found] == pytest.approx(forced, rel=1e-5)
        assert [each.score for each in found] == pytest.approx([h.log_prob / (len(h.tokens) + 1) ** 0.7 for h in found])


@needs_avx2
@every_architecture
def test_in_int8_a_beam_is_the_same_in_any_batch_and_its_score_is_the_forced_one(architecture):
    backend = backend_of(tiny_model(architecture, dtype=torch.float32), precision="int8")
    sources = random_sentences([19, 2, 4, 9])
    batched, alone = (searched(backend, sources, BeamSearch(3), size) for size in (4, 1))
    assert [each[0].tokens for each in batched] == [each[0].tokens for each in alone]
    forced = forced_log_probs(backend, sources, [[*each[0].tokens, END] for each in batched])
    assert [each[0].log_prob for each in batched] == pytest.approx(forced, rel=1e-5)


@every_architecture
@pytest.mark.parametrize("penalty", [0.0, 1.0, 1.5, 3.0])
@pytest.mark.slow
def test_an_unpruned_beam_equals_brute_force(architecture, penalty):
    backend, source = backend_of(tiny_model(architecture, vocabulary=6)), [4, 5, 5, END]
    every = [list(tokens) for length in range(1, 9) for tokens in itertools.product((4, 5), repeat=length)]
    log_probs = forced_log_probs(backend, [source] * len(every), [[*tokens, END] for tokens in every])
    scores = sorted(
        (each / (len(tokens) + 1) ** penalty for tokens, each in zip(every, log_probs, strict=True)), reverse=True
    )
    for nbest in (1, 5):
        (found,) = BeamSearch(600, nbest, penalty).run(backend.start([source]), np.array([9]))
        assert [each.score for each in found] == pytest.approx(scores[:nbest], rel=1e-6)


@every_architecture
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-10), (torch.float32, 1e-4)])
def test_the_fast_model_equals_the_plain_one_in_values_and_gradients(
    architecture, dtype, tolerance, pairs, two_threads
):
    plain, fast = tiny_model(architecture), fast_model(architecture, dtype=dtype)
    assert list(fast.state_dict()) == list(plain.state_dict())
    assert not any(type(module) is torch.nn.Linear for module in fast.modules())
    batch = batch_of(*(side * 5 for side in pairs))
    forced = plain(batch.source, batch.previous)
    features = forced.features.flatten(0, 1)[None, batch.real]
    expected = plain_loss(features, plain.output_weight, plain.output_bias, batch.labels, 0.1, 0.0)
    expected = expected + (0 if forced.loss is None else forced.loss.flatten()[batch.real].sum())
    found = Objective(fast, 0.1, 0.0)(batch)
    assert found.item() == pytest.approx(expected.item(), rel=tolerance)
    mine, theirs = (
        torch.cat([g.flatten() for g in gradients(*each).values()]) for each in ((fast, found), (plain, expected))
    )
    assert (mine - theirs).norm() < tolerance * theirs.norm()
    decoded = sum(forced_log_probs(backend_of(tiny_model(architecture, dtype=dtype)), *pairs)) * 5
    assert decoded == pytest.approx(
        plain.log_probs(features[0]).gather(1, batch.labels[:, None]).sum().item(), rel=tolerance
    )


@every_architecture
@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
def test_every_parameter_gets_a_finite_gradient(architecture, precision, pairs):
    model = fast_model(architecture, dtype=torch.float32, precision=precision).train()
    with Runtime(torch.device("cpu"), precision).autocast():
        loss = Objective(model, smoothing=0.1, consistency=1.0)(batch_of(*pairs))
    for name, gradient in gradients(model, loss).items():
        assert gradient.isfinite().all(), name
        assert gradient.any() or name.endswith("key.bias"), name  # a softmax ignores what all keys share


@pytest.mark.parametrize(
    "architecture",
    ["lstm-luong-sum", "gru-bahdanau-last", "bahdanau-local-m", "location-coverage-heads", "transformer-pre"],
)
@pytest.mark.parametrize("is_fast", [False, True])
@pytest.mark.slow
def test_no_tensor_is_made_on_another_device_than_the_inputs(architecture, is_fast, pairs):
    model = tiny_model(architecture, dtype=torch.float32).to("meta").train()
    batch = batch_of(*pairs).to(torch.device("meta"))
    if is_fast:
        model = optimised(model, planned_for="meta")
    assert model(batch.source, batch.previous).features.is_meta
    features, _ = model.step(batch.previous[:, :1], model.start(batch.source))
    assert best_tokens(model.logits(features[:, 0]), 3)[1].is_meta
