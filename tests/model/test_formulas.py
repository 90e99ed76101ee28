"""Each mechanism against its formula, worked out with loops in NumPy's float64."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from nmt.attention import Attention, masked_softmax
from nmt.model.transformer import sinusoids
from nmt.symbols import START
from tests.support import batch_of, random_sentences, tiny_model

LENGTHS = [7, 3, 1]


def weights_of(module):
    return {name: tensor.numpy() for name, tensor in module.state_dict().items()}


def softmax(scores):
    exponentials = np.exp(np.array(scores) - max(scores))
    return exponentials / exponentials.sum()


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def layer_norm(x, w, name):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5) * w[f"{name}.weight"] + w[
        f"{name}.bias"
    ]


def affine(x, w, name):
    return x @ w[f"{name}.weight"].T + w.get(f"{name}.bias", 0)


def attended(attention, key_size=6):
    """For each sentence and query: its position, the query, the real keys, and the module's context and weights."""
    query, keys = torch.randn(3, 9, 6).double(), torch.randn(3, 7, key_size).double()
    with torch.no_grad():
        context, weights = attention.double().eval()(query, keys, valid=torch.tensor(LENGTHS))
    for b, length in enumerate(LENGTHS):
        assert not weights[b, :, :, length:].any()
        for t in range(9):
            yield (
                t,
                query[b, t].numpy(),
                keys[b, :length].numpy(),
                context[b, t].numpy(),
                weights[b, :, t, :length].numpy(),
            )


SCORES = {
    "dot": lambda q, k, w: q @ k,
    "scaled_dot": lambda q, k, w: q @ k / np.sqrt(6),
    "general": lambda q, k, w: q @ w["key_projection.weight"] @ k,
    "scaled_general": lambda q, k, w: q @ w["key_projection.weight"] @ k / np.sqrt(6),
    "additive": lambda q, k, w: w["v"] @ np.tanh(w["query_projection.weight"] @ q + w["key_projection.weight"] @ k),
    "concat": lambda q, k, w: (
        w["v"] @ np.tanh(np.hstack([w["query_projection.weight"], w["key_projection.weight"]]) @ np.hstack([q, k]))
    ),
}


@pytest.mark.parametrize("score", SCORES)
def test_scores(score):
    key_size = 6 if "dot" in score else 4
    attention = Attention(6, key_size, score, size=5)
    for _, query, keys, context, weights in attended(attention, key_size):
        expected = softmax([SCORES[score](query, key, weights_of(attention.score)) for key in keys])
        assert_allclose(weights[0], expected)
        assert_allclose(context, expected @ keys)


def test_local_m():
    for t, query, keys, _, weights in attended(Attention(6, 6, "dot", window="local_m", window_size=2)):
        centre = min(t, len(keys) - 1)
        assert_allclose(
            weights[0], softmax([query @ key if abs(s - centre) <= 2 else -np.inf for s, key in enumerate(keys)])
        )


def test_local_p():
    attention = Attention(6, 6, "dot", window="local_p", window_size=1)
    for _, query, keys, context, weights in attended(attention):
        w = weights_of(attention.window.predictor)
        centre = (len(keys) - 1) * sigmoid(w["2.weight"][0] @ np.tanh(w["0.weight"] @ query))
        inside = softmax([query @ key if abs(s - centre) <= 1 else -np.inf for s, key in enumerate(keys)])
        expected = inside * np.exp(-((np.arange(len(keys)) - centre) ** 2) / (2 * 0.5**2))
        assert expected.any()
        assert_allclose(weights[0], expected)
        assert_allclose(context, expected @ keys)


def test_hard_attention_decodes_with_the_most_likely_position():
    for _, query, keys, context, weights in attended(Attention(6, 6, "dot", selection="hard")):
        best = np.argmax(keys @ query)
        assert_allclose(weights[0], np.eye(len(keys))[best])
        assert_allclose(context, keys[best])


def test_hard_attention_trains_on_samples_with_the_soft_gradient():
    keys, query = torch.eye(4)[None].double(), torch.tensor([0.0, 1, 2, 9]).double().requires_grad_()
    _, weights = Attention(4, 4, "dot", selection="hard").train()(
        query.expand(1, 5000, 4), keys, valid=torch.tensor([3])
    )
    probs = softmax([0, 1, 2])
    assert set(weights.unique().tolist()) == {0, 1}
    assert_allclose(weights[0, 0].mean(0).detach(), [*probs, 0], atol=0.02)
    weights[0, 0, 0, 1].backward()
    assert_allclose(query.grad, [*(probs[1] * (np.eye(3)[1] - probs)), 0])


def test_multi_head():
    attention = Attention(6, 4, "scaled_dot", heads=2)
    for _, query, keys, context, weights in attended(attention, key_size=4):
        w, contexts = weights_of(attention), []
        for head, rows in enumerate([slice(0, 3), slice(3, 6)]):
            q, k, v = (
                affine(query, w, "to_queries")[rows],
                affine(keys, w, "to_keys")[:, rows],
                affine(keys, w, "to_values")[:, rows],
            )
            assert_allclose(weights[head], softmax(k @ q / np.sqrt(3)))
            contexts.append(weights[head] @ v)
        assert_allclose(context, affine(np.hstack(contexts), w, "to_context"))


def test_equal_keys_average_the_valid_values():
    values = torch.arange(40.0).view(1, 10, 4).repeat(2, 1, 1)
    context, _ = Attention(20, 2, "additive", size=8)(
        torch.randn(2, 1, 20), torch.ones(2, 10, 2), values, torch.tensor([2, 6])
    )
    assert_allclose(context.detach()[:, 0], [[2, 3, 4, 5], [10, 11, 12, 13]], rtol=1e-5)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_masked_softmax_takes_lengths_per_query_and_gives_an_empty_row_zeros(dtype):
    scores = torch.zeros(2, 2, 4, dtype=dtype, requires_grad=True)
    weights = masked_softmax(scores, torch.tensor([[1, 2], [0, 4]]))
    assert weights.tolist() == [[[1, 0, 0, 0], [0.5, 0.5, 0, 0]], [[0, 0, 0, 0], [0.25] * 4]]
    assert torch.autograd.grad(weights[..., 0].sum(), scores)[0].isfinite().all()


@pytest.mark.parametrize(
    "options", [{}, {"selection": "hard"}, {"window": "local_p"}, {"window": "local_m"}, {"heads": 2}]
)
def test_a_query_with_no_valid_position_gets_a_zero_context(options):
    context, weights = Attention(4, 6, **options)(
        torch.randn(1, 2, 4), torch.randn(1, 3, 6), valid=torch.tensor([[0, 2]])
    )
    assert context.any(-1).tolist() == [[False, True]]
    assert not weights[:, :, 0].any()


@pytest.mark.slow
def test_dropout_on_the_weights_acts_in_training_only():
    attention, inputs = Attention(4, 4, dropout=0.5), (torch.randn(2, 3, 4), torch.randn(2, 5, 4))
    context, weights = attention.eval()(*inputs)
    torch.testing.assert_close(context, weights[:, 0] @ inputs[1])
    assert not attention.train()(*inputs)[0].allclose(context)


@pytest.mark.parametrize("score", ["dot", "general"])
def test_a_summed_query_equals_summing_each_layers_scores(score):
    decoder = tiny_model({"model.attention.query": "sum", "model.attention.score": score}).decoder
    layers, memory = list(torch.randn(2, 3, 4, 8).double()), decoder.attention.prepare(torch.randn(3, 5, 8).double())
    summed_scores = sum(decoder.attention.score(layer, memory.keys) for layer in layers)
    torch.testing.assert_close(
        decoder.attention.attend(decoder.query(layers), memory)[1][:, 0], summed_scores.softmax(-1)
    )


@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_the_encoder_and_its_final_state_equal_a_packed_bidirectional_rnn(cell):
    encoder = tiny_model({"model.cell": cell, "model.residual": False}).encoder
    packed = (torch.nn.LSTM if cell == "lstm" else torch.nn.GRU)(8, 4, 2, batch_first=True, bidirectional=True).double()
    packed.load_state_dict(
        {
            name.replace("l0", f"l{depth}") + suffix: tensor
            for depth, layer in enumerate(encoder.layers)
            for suffix, direction in (("", layer.rightward), ("_reverse", layer.leftward))
            for name, tensor in direction.rnn.state_dict().items()
        }
    )
    inputs, mask = torch.randn(3, 7, 8).double(), torch.arange(7) < torch.tensor(LENGTHS)[:, None]
    states, last = packed(pack_padded_sequence(inputs, LENGTHS, batch_first=True))
    hidden = last[0] if cell == "lstm" else last  # ordered by layer, then by direction
    encoded = encoder(inputs, mask)
    torch.testing.assert_close(encoded.states[mask], pad_packed_sequence(states, batch_first=True)[0][mask])
    torch.testing.assert_close(encoded.final, torch.cat([hidden[2], hidden[3]], dim=1))


def gru(x, h, w, name):
    xr, xz, xn = np.split(w[f"{name}.weight_ih_l0"] @ x + w[f"{name}.bias_ih_l0"], 3)
    hr, hz, hn = np.split(w[f"{name}.weight_hh_l0"] @ h + w[f"{name}.bias_hh_l0"], 3)
    return sigmoid(xz + hz) * h + (1 - sigmoid(xz + hz)) * np.tanh(xn + sigmoid(xr + hr) * hn)


@pytest.mark.parametrize("bridge", ["final", "mean", "attention"])
@pytest.mark.parametrize(
    ("kind", "query", "feeding"),
    [
        ("none", None, False),
        ("luong", "last", False),
        ("luong", "learned", True),
        ("bahdanau", "sum", False),
        ("bahdanau", "last", False),
    ],
)
def test_decoders_bridges_and_queries(kind, query, feeding, bridge):
    attention = {"type": kind, "input_feeding": feeding} | ({"query": query, "score": "dot"} if query else {})
    settings = {f"model.attention.{key}": value for key, value in attention.items()}
    model = tiny_model(settings | {"model.cell": "gru", "model.residual": False, "model.bridge": bridge})
    batch = batch_of(random_sentences([6, 4]), random_sentences([2, 5]))
    with torch.no_grad():
        encoded, features = model.encode(batch.source), model(batch.source, batch.previous).features
    w, keys = weights_of(model.decoder), encoded.states[1, :4].numpy()

    summary = encoded.final[1].numpy() if bridge == "final" else keys.mean(0)
    if bridge == "attention":
        summary = softmax(affine(np.tanh(affine(keys, w, "bridge.scorer.0")), w, "bridge.scorer.2")[:, 0]) @ keys
    low, top = np.split(np.tanh(affine(summary, w, "bridge.projection")), 2)
    mix = softmax(w["query.logits"]) if query == "learned" else [query == "sum", 1]
    context, output = summary, np.zeros(8)
    for t, piece in enumerate(batch.previous[1]):
        if kind == "bahdanau":
            context = softmax(keys @ (mix[0] * low + mix[1] * top)) @ keys
        feed = context if kind != "luong" else output if feeding else []
        embedded = weights_of(model)["target_embedding"][piece] * np.sqrt(8)
        low = gru(np.hstack([embedded, feed]), low, w, "stack.layers.0.recurrence.rnn")
        top = gru(low, top, w, "stack.layers.1.recurrence.rnn")
        if kind == "luong":
            context = softmax(keys @ (mix[0] * low + mix[1] * top)) @ keys
        output = np.tanh(affine(np.hstack([top, context]), w, "combine"))
        assert_allclose(features[1, t], output)


def positions(count, size):
    return np.array(
        [[(np.cos if j % 2 else np.sin)(p / 10000 ** (2 * (j // 2) / size)) for j in range(size)] for p in range(count)]
    )


def test_positions():
    assert_allclose(sinusoids(3, 40, 7, torch.device("cpu")), positions(43, 7)[3:], atol=1e-5)


@pytest.mark.parametrize("norm", ["pre", "post"])
def test_transformer(norm):
    model = tiny_model(
        {"model.type": "transformer", "model.norm": norm, "model.attention.heads": 2, "model.encoder_layers": 2}
    )
    w, (source, target) = weights_of(model), random_sentences([5, 4])

    def attend(x, memory, name, causal=False):
        q, k, v = (
            np.split(affine(each, w, f"{name}.{part}"), 2, 1)
            for each, part in ((x, "query"), (memory, "key"), (memory, "value"))
        )
        seen = [t + 1 if causal else len(memory) for t in range(len(x))]
        rows = [np.hstack([softmax(k[h][:n] @ q[h][t] / 2) @ v[h][:n] for h in (0, 1)]) for t, n in enumerate(seen)]
        return affine(np.array(rows), w, f"{name}.output")

    def block(x, layer, part, memory=None):
        name, norm_name = f"{layer}.{part}", f"{layer}.around_{part}.norm"
        y = layer_norm(x, w, norm_name) if norm == "pre" else x
        if part == "feed_forward":
            change = affine(np.maximum(0, affine(y, w, f"{name}.0")), w, f"{name}.2")
        else:
            change = attend(y, y if memory is None else memory, name, causal=part == "self_attention")
        return x + change if norm == "pre" else layer_norm(x + change, w, norm_name)

    def run(side, pieces, parts):
        x = w["target_embedding"][pieces] * np.sqrt(8) + positions(len(pieces), 8)
        for depth in (0, 1):
            for part, memory in parts:
                x = block(x, f"{side}.layers.{depth}", part, memory)
        return layer_norm(x, w, f"{side}.norm") if norm == "pre" else x

    encoded = run("encoder", source, [("attention", None), ("feed_forward", None)])
    expected = run(
        "decoder",
        [START, *target[:-1]],
        [("self_attention", None), ("source_attention", encoded), ("feed_forward", None)],
    )
    batch = batch_of([source], [target])
    assert_allclose(model(batch.source, batch.previous).features[0].detach(), expected, atol=1e-5)


@pytest.mark.parametrize("shape", [(4, 20), (3, 1, 20)])
def test_a_query_of_the_wrong_shape_is_refused(shape):
    with pytest.raises(ValueError, match=r"\[B, Q, D\]"):
        Attention(20, 2, "additive", size=8)(torch.randn(shape), torch.randn(4, 10, 2))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("score", ["dot", "general", "additive"])
def test_attention_can_be_traced_and_mapped(score):
    attention, (query, keys) = Attention(8, 8, score), torch.randn(2, 2, 3, 4, 8)
    with torch.no_grad():
        expected = attention(query[1], keys[1])[0]
        torch.testing.assert_close(torch.jit.trace(attention, (query[0], keys[0]))(query[1], keys[1])[0], expected)
        torch.testing.assert_close(torch.vmap(attention)(query, keys)[0][1], expected)


@pytest.mark.slow
def test_additive_attention_has_the_right_second_derivatives():
    attention, inputs = Attention(3, 3, "additive"), torch.randn(2, 2, 3, 3)

    def hessian(dtype):
        query, keys = inputs.to(dtype)
        return torch.autograd.functional.hessian(lambda each: attention.to(dtype)(each, keys)[0].sum(), query)

    torch.testing.assert_close(hessian(torch.float32).double(), hessian(torch.float64), atol=1e-5, rtol=0)
    assert torch.autograd.gradgradcheck(attention, [each.double().requires_grad_() for each in inputs])


def test_dropping_every_weight_gives_a_zero_context():
    context, _ = Attention(4, 4, dropout=1.0)(torch.randn(2, 3, 4), torch.randn(2, 5, 4))
    assert not context.any()


@pytest.mark.parametrize("dtype", [torch.int64, torch.uint8, torch.float32])
@pytest.mark.parametrize("shape", [(2, 4), (2, 1, 4), (2, 3, 4)])
def test_a_mask_of_zeros_and_ones_is_a_mask(dtype, shape):
    mask, attention, inputs = torch.rand(shape) < 0.6, Attention(4, 4), (torch.randn(2, 3, 4), torch.randn(2, 4, 4))
    torch.testing.assert_close(attention(*inputs, valid=mask.to(dtype)), attention(*inputs, valid=mask))
    scores = torch.randn(2, 3, 4)
    torch.testing.assert_close(masked_softmax(scores, mask.to(dtype)), masked_softmax(scores, mask))


@pytest.mark.parametrize("options", [{}, {"heads": 2}, {"coverage": True}])
@pytest.mark.parametrize("valid", [[[1, 1]], [[1.0, 0.0]]])
def test_numbers_that_fit_both_a_mask_and_lengths_are_refused(valid, options):
    attention, states, valid = Attention(4, 4, **options), torch.randn(1, 2, 4), torch.tensor(valid)
    for call in (
        lambda: attention(states, states, valid=valid),
        lambda: attention.attend(states, attention.prepare(states, valid)),
        lambda: masked_softmax(torch.randn(1, 2, 2), valid),
    ):
        with pytest.raises(ValueError, match="Pass booleans"):
            call()
    for clear in (torch.arange(2) < torch.tensor([[1, 1]])[..., None], torch.tensor([[1, 2]])):
        assert attention(states, states, valid=clear)[1][0, 0, 0].tolist() == [1, 0]


@pytest.mark.parametrize("score", ["dot", "general", "additive"])
def test_meta_keys_for_a_real_query_are_refused(score):
    with torch.no_grad(), pytest.raises(ValueError, match="meta"):
        Attention(4, 4, score)(torch.randn(2, 3, 4), torch.randn(2, 5, 4, device="meta"))
