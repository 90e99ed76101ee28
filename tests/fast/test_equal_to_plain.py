"""Each fast path equals its plain version, in values and in gradients."""

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import nmt
from nmt.config.schema import ModelConfig
from nmt.fast import attention, int8, loss, products
from nmt.fast.best_tokens import best_tokens, best_without_logits
from nmt.fast.deferred import deferring_gradients
from nmt.fast.dropout import FastDropout
from nmt.fast.gates import fast_gru_gates, fast_lstm_gates
from nmt.fast.int8 import Int8Products
from nmt.fast.networks import FastEncoderLayer
from nmt.fast.products import direct_product
from nmt.fast.recurrence import FastRecurrence
from nmt.fast.reused import PackedProducts, add_gradients, reused_product
from nmt.kernels import binding
from nmt.kernels.int8 import has_int8
from nmt.kernels.layers import attend_to_places
from nmt.kernels.logits import GROUPS
from nmt.model import registry
from nmt.model.encoder import mirrored
from nmt.model.scores import Dot, additive_scores
from nmt.model.transformer import weigh
from nmt.symbols import END
from nmt.training.loss import Objective, plain_loss
from nmt.training.optimizer import Muon
from tests.support import (
    ARCHITECTURES,
    batch_of,
    fast_model,
    gradients,
    metrics,
    needs_kernels,
    random_sentences,
    tiny_model,
)


@pytest.fixture(autouse=True, params=["one thread", "two threads"])
def each_thread_count(request):
    if request.param == "two threads":
        request.getfixturevalue("two_threads")


LACKING = {
    "this CPU": set(),
    "no AMX": {"use_amx"},
    "plain AVX-512": {"use_amx", "has_bf16", "has_vnni"},
    "only AVX2": {"use_amx", "has_bf16", "has_vnni", "use_avx512"},
}


@pytest.fixture(params=LACKING)
def each_cpu(request, monkeypatch):
    for name in binding.FLAGS.keys() & LACKING[request.param]:
        monkeypatch.setattr(binding.FLAGS[name], "value", False)


def leaves(*shapes):
    return [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in shapes]


def assert_same_function(fast, plain, inputs):
    assert_close(fast, plain)
    direction = torch.randn_like(plain)
    assert_close(torch.autograd.grad(fast, inputs, direction), torch.autograd.grad(plain, inputs, direction))


@pytest.mark.parametrize("cell", ["lstm", "gru"])
@pytest.mark.parametrize("way", ["whole", "steps"])
def test_a_recurrence_equals_pytorchs_own(cell, way):
    recurrence = FastRecurrence(cell, 5, 4).double()
    inputs, first = leaves((3, 6, 5), (3, 1, 4))
    if way == "whole":
        fast = recurrence(inputs, first)
    else:
        states = [recurrence.start(first)]
        for step in inputs.split(1, dim=1):
            states.append(recurrence.step(step, states[-1]))
        fast = torch.cat([state.hidden for state in states[1:]], dim=1)
    hidden = first.transpose(0, 1)
    plain, _ = recurrence.rnn(inputs, (hidden, torch.zeros_like(hidden)) if cell == "lstm" else hidden)
    assert_same_function(fast, plain, [inputs, first, *recurrence.parameters()])


KERNELS = {
    "lstm": (lambda *tensors: torch.cat(fast_lstm_gates(*tensors), -1), [(11, 2, 148), (11, 2, 148), (11, 2, 37)]),
    "gru": (fast_gru_gates, [(11, 2, 111), (11, 2, 111), (11, 2, 37)]),
    "additive": (attention.lean_additive_scores, [(11, 3, 37), (11, 5, 37), (37,)]),
}


@needs_kernels
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 1e-2)])
@pytest.mark.parametrize("scale", [1, 100])
def test_a_native_kernel_equals_its_twin_in_float64(kernel, dtype, tolerance, scale):
    function, shapes = KERNELS[kernel]
    # Transposed and back, so that they are not contiguous.
    inputs = [
        (scale * torch.randn(shape[::-1])).to(dtype).permute(*range(len(shape))[::-1]).requires_grad_()
        for shape in shapes
    ]
    fast, plain = function(*inputs), function(*(each.double() for each in inputs))
    direction = torch.randn(fast.shape).to(dtype)
    found, expected = ([each, *torch.autograd.grad(each, inputs, direction.to(each.dtype))] for each in (fast, plain))
    for mine, theirs in zip(found, expected, strict=True):
        assert (mine.double() - theirs).norm() <= tolerance * theirs.norm()
    with torch.no_grad():
        assert function(*inputs).equal(fast)


@needs_kernels
@pytest.mark.parametrize("kernel", KERNELS)
def test_a_native_kernel_hands_nan_on(kernel):
    function, shapes = KERNELS[kernel]
    inputs = [torch.randn(shape).bfloat16() for shape in shapes]
    inputs[0][0, 0, 0] = torch.nan
    assert function(*inputs)[0, 0, 0].isnan()


@needs_kernels
@pytest.mark.parametrize("rows", [1, 8, 13, 27, 230])
@pytest.mark.parametrize(("width", "outputs"), [(72, 37), (70, 61), (71, 64)])
def test_native_int8_equals_its_twin(each_cpu, monkeypatch, rows, width, outputs):
    inputs, layer = torch.randn(rows, 1, width), nn.Linear(width, outputs)
    inputs[0], layer.weight.data[0] = 1, 0.1  # the largest sum there can be
    with torch.no_grad():
        fast = Int8Products()(inputs, layer.weight, layer.bias)
        monkeypatch.setattr(binding, "library", None)
        assert_close(fast, Int8Products()(inputs, layer.weight, layer.bias))


@pytest.mark.parametrize("architecture", ["gru-bahdanau-sum", "input-feeding"])
@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_training_needs_no_kernels(config, monkeypatch, architecture, precision):
    monkeypatch.setattr(binding, "library", None)
    nmt.train(config, ARCHITECTURES[architecture] | {"training.precision": precision}, device="cpu")
    first, last = metrics("run", "valid")
    assert last["loss"] < first["loss"]


def test_reversal_stays_within_each_sentence():
    (states,), lengths = leaves((2, 4, 3)), torch.tensor([4, 2])
    plain = torch.stack([states[0, [3, 2, 1, 0]], states[1, [1, 0, 2, 3]]])
    assert_same_function(FastEncoderLayer.reverse(None, states, mirrored(lengths, 4)), plain, [states])


@pytest.mark.parametrize("chunk", [1, 150, 10**6])
@pytest.mark.parametrize("queries", [1, 5])
def test_chunked_additive_scores(chunk, queries, monkeypatch):
    monkeypatch.setattr(attention, "_CHUNK", chunk)
    inputs = leaves((3, queries, 4), (3, 6, 4), (4,))
    assert_same_function(attention.lean_additive_scores(*inputs), additive_scores(*inputs), inputs)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_additive_scores_keep_no_tensor_of_queries_by_keys_by_width(dtype):
    inputs, saved = [each.to(dtype) for each in leaves((2, 30, 16), (2, 40, 16), (16,))], []
    with torch.autograd.graph.saved_tensors_hooks(lambda tensor: saved.append(tensor.numel()), lambda _: None):
        attention.lean_additive_scores(*inputs)
    assert max(saved) == 2 * 40 * 16


@pytest.mark.parametrize(("passes", "consistency"), [(1, 0.0), (2, 0.7)])
@pytest.mark.parametrize("tokens", [3, 301])
@pytest.mark.parametrize("smoothing", [0.0, 0.1])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-10), (torch.float32, 1e-5)])
def test_the_fused_loss(each_cpu, passes, consistency, tokens, smoothing, dtype, tolerance, monkeypatch):
    monkeypatch.setattr(products, "_CPU_CHUNK", 1)
    inputs = [each.to(dtype) for each in leaves((passes, tokens, 5), (37, 5), (37,))]
    arguments = (*inputs, torch.randint(37, (tokens,)), smoothing, consistency)
    fused, plain = loss.FusedLoss.apply(*arguments), plain_loss(*arguments)
    assert_close(fused, plain, rtol=tolerance, atol=0)
    for mine, theirs in zip(*(torch.autograd.grad(3 * each, inputs) for each in (fused, plain)), strict=True):
        assert (mine - theirs).norm() < tolerance * theirs.norm()


def loss_inputs(passes, tokens=70, vocabulary=301):
    inputs = [each.float() for each in leaves((passes, tokens, 6), (vocabulary, 6), (vocabulary,))]
    return inputs, torch.randint(vocabulary, (tokens,))


@needs_kernels
@pytest.mark.parametrize(("passes", "consistency"), [(1, 0.0), (2, 0.7)])
def test_a_sampled_gradient_equals_its_twin(passes, consistency, monkeypatch):
    monkeypatch.setattr(products, "_CPU_CHUNK", 1)
    (features, weight, bias), labels = loss_inputs(passes)
    logits, size = nn.functional.linear(features, weight, bias).double(), len(weight)
    plain = plain_loss(logits, torch.eye(size).double(), torch.zeros(size).double(), labels, 0.1, consistency)
    (exact,) = torch.autograd.grad(plain, logits)
    torch.manual_seed(1)
    points = torch.rand(len(labels), passes, 1, GROUPS).transpose(0, 1)
    kept = exact * nn.functional.one_hot(labels, size)
    groups = nn.functional.pad(exact - kept, (0, -size % GROUPS)).unflatten(2, (-1, GROUPS))
    ends, totals = groups.abs().cumsum(2), groups.abs().sum(2, keepdim=True)
    is_drawn = (ends - groups.abs() <= points * totals) & (points * totals < ends)
    drawn = kept + (is_drawn * groups.sign() * totals).flatten(2)[..., :size]
    torch.manual_seed(1)
    fast = loss.FusedLoss.apply(features, weight, bias, labels, 0.1, consistency, True)
    assert_close(fast, plain.float())
    inputs = [features, weight, bias]
    for mine, theirs in zip(torch.autograd.grad(fast, inputs), torch.autograd.grad(logits, inputs, drawn), strict=True):
        assert (mine - theirs).norm() < 1e-4 * theirs.norm()


@needs_kernels
@pytest.mark.parametrize("precision", [torch.float32, torch.bfloat16])
def test_sampled_gradients_average_to_the_exact_one(precision):
    inputs, labels = loss_inputs(2, tokens=5)

    def gradient(sampled):
        with torch.autocast("cpu", torch.bfloat16, enabled=precision == torch.bfloat16):
            value = loss.FusedLoss.apply(*inputs, labels, 0.1, 1.0, sampled)
        return torch.cat([each.flatten() for each in torch.autograd.grad(value, inputs)])

    exact, estimates = gradient(False), torch.stack([gradient(True) for _ in range(300)])
    one, mean = ((each - exact).norm() / exact.norm() for each in (estimates[0], estimates.mean(0)))
    assert mean < one / 5 < 0.2 / 5


@needs_kernels
@pytest.mark.parametrize("sampled", [False, True])
def test_the_loss_hands_pytorch_few_shapes(sampled, monkeypatch):
    monkeypatch.setattr(binding, "FLAGS", {})
    seen, linear = set(), nn.functional.linear
    monkeypatch.setattr(nn.functional, "linear", lambda rows, *others: seen.add(len(rows)) or linear(rows, *others))
    for tokens in range(130, 140):
        inputs, labels = loss_inputs(1, tokens)
        with torch.autocast("cpu", torch.bfloat16):
            loss.FusedLoss.apply(*inputs, labels, 0.1, 0.0, sampled)
    assert seen == {192}


@needs_kernels
@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_a_sampled_gradient_hands_nan_on(value):
    inputs, labels = loss_inputs(1)
    inputs[0][0, 3, 0] = value
    found = loss.FusedLoss.apply(*inputs, labels, 0.1, 0.0, True)
    assert not found.isfinite()
    assert torch.autograd.grad(found, inputs)[0][0, 3].isnan().all()


def test_the_plain_loss_is_cross_entropy_and_its_extra_gradient_is_the_passes_difference():
    (features,), labels = leaves((2, 4, 6)), torch.tensor([0, 5, 2, 2])
    identity = (torch.eye(6).double(), torch.zeros(6).double())
    without, with_term = (plain_loss(features, *identity, labels, 0.1, weight) for weight in (0, 3))
    expected = nn.functional.cross_entropy(
        features.flatten(0, 1), labels.repeat(2), label_smoothing=0.1, reduction="sum"
    )
    assert_close(with_term, expected / 2)
    probs = features.softmax(-1)
    assert_close(torch.autograd.grad(with_term - without, features)[0], 3 * (probs - probs.flip(0)) / 2)


@pytest.mark.parametrize("width", [16, 4000, 4007])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_the_best_pieces_are_the_end_symbol_and_the_top_k(width, dtype):
    scores = torch.randn(5, width, dtype=dtype)
    scores[0, -1], scores[1, :12], scores[2, :END] = 9, 5 + torch.arange(12), 9
    expected = torch.cat([torch.full((5, 1), END), scores[:, END + 1 :].topk(10).indices + END + 1], dim=1)
    assert_close(best_tokens(scores, 10), (scores.log_softmax(1).gather(1, expected), expected))


@pytest.mark.skipif(not has_int8(), reason="the kernel needs AVX2")
@pytest.mark.parametrize(("rows", "vocabulary", "count"), [(1, 9, 10), (5, 256, 6), (37, 1001, 1), (300, 700, 40)])
def test_the_best_pieces_need_no_logits(each_cpu, rows, vocabulary, count):
    model, method, features = fast_model("none", vocabulary, torch.float32), Int8Products(), 5 * torch.randn(rows, 8)
    with torch.no_grad(), products.using(method):
        model.output_weight[-2:], model.output_bias[-2:] = 0, 30  # a tie
        log_probs = model.log_probs(features)
        values, pieces = best_without_logits(method, model, features, count)
    best = log_probs[:, END + 1 :].argsort(descending=True, stable=True)[:, :count] + END + 1
    assert pieces.tolist() == [[END, *each] for each in best.tolist()]
    assert_close(values, log_probs.gather(1, pieces))


@needs_kernels
@pytest.mark.parametrize("size", [3, 8, 32, 75])
@pytest.mark.parametrize("lists", [1, 5])
def test_attention_to_places_is_attention_with_a_mask(size, lists):
    queries, (keys, values) = 3 * torch.randn(4, 5, 2 * size), torch.randn(2, 40, 2 * size)
    places = torch.stack([torch.randperm(45)[:21] - 3 for _ in range(4 * lists)]).view(4, lists, 21)
    mask = (places[..., None] == torch.arange(40)).any(2)[:, None]
    heads = [each.double().unflatten(-1, (2, size)).transpose(-3, -2) for each in (queries, keys, values)]
    plain = (weigh(*heads[:2], mask) @ heads[2]).transpose(1, 2).flatten(2)
    assert_close(attend_to_places(queries, keys, values, places.int(), 2), plain.float())


@pytest.mark.parametrize("architecture", ["transformer-pre", "transformer-post"])
def test_a_transformer_that_moves_only_places_equals_the_plain_one(architecture):
    source, found = batch_of(*[random_sentences([5, 2, 3])] * 2).source, []
    for build in (tiny_model, fast_model):
        model, sentences, features = build(architecture, dtype=torch.float32), 3, []
        with torch.no_grad():
            state = model.start(source).reorder(torch.zeros(3, 4, dtype=torch.long))
            for step in range(20):
                own, state = model.step(torch.randint(12, (sentences, 4)), state)
                features.append(own)
                if step == 4:
                    state, sentences = state.keep(torch.tensor([0, 2])), 2
                state = state.reorder(torch.randint(4, (sentences, 4)))
        found.append(features)
    assert_close(*found, atol=1e-4, rtol=0)


@pytest.mark.parametrize("is_transposed", [False, True])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_each_sentences_own_product(is_transposed, dtype):
    inputs, matrix = torch.randn(11, 3, 37).to(dtype), torch.randn(11, 5, 37).to(dtype)
    with torch.no_grad():
        found = direct_product(inputs, matrix.mT.contiguous().mT if is_transposed else matrix)
    assert_close(found, (inputs.double() @ matrix.double().mT).to(dtype))


@pytest.mark.parametrize("rows", [0, 1, 12, 601])
@pytest.mark.parametrize("shape", [(64, 32), (70, 50), (5, 3), (1, 1)])
def test_a_matrixs_gradient_in_bf16(each_cpu, rows, shape):
    d_outputs, inputs = (torch.randn(rows, size).bfloat16() for size in shape)
    d_matrix, d_bias = torch.ones(shape), torch.ones(shape[0])
    add_gradients(d_matrix, d_bias, d_outputs, inputs)
    assert_close(d_matrix, 1 + d_outputs.float().T @ inputs.float(), rtol=0.01, atol=0.05)
    assert_close(d_bias, 1 + d_outputs.float().sum(0), rtol=0.01, atol=0.05)


@pytest.mark.parametrize("cell", ["lstm", "gru"])
@pytest.mark.parametrize(("batch", "size"), [(1, 2), (35, 38), (4, 5)])
@pytest.mark.parametrize(("precision", "tolerance"), [(torch.bfloat16, 0.03), (torch.float32, 1e-5)])
def test_a_whole_sequence_is_near_that_in_float64(each_cpu, cell, batch, size, precision, tolerance):
    recurrence, found = FastRecurrence(cell, 6, size), []
    inputs, first, direction = torch.randn(batch, 7, 6), torch.randn(batch, 1, size), torch.randn(batch, 7, size)
    for dtype in (torch.float32, torch.float64):
        given = [each.to(dtype).requires_grad_() for each in (inputs, first)]
        with torch.autocast("cpu", torch.bfloat16, enabled=(dtype, precision) == (torch.float32, torch.bfloat16)):
            outputs = recurrence.to(dtype)(*given)
        found.append([outputs, *torch.autograd.grad((outputs * direction).sum(), [*given, *recurrence.parameters()])])
    for mine, theirs in zip(*found, strict=True):
        assert (mine - theirs).norm() < tolerance * theirs.norm()


@needs_kernels
@pytest.mark.parametrize("way", ["whole", "steps"])
def test_a_gate_that_is_nearly_open_keeps_its_gradient_in_bf16(way):
    if way == "whole" and not binding.has_bf16():
        pytest.skip("PyTorch's own LSTM stands in")
    recurrence, found = FastRecurrence("lstm", 6, 16), []
    forget = slice(16, 32)
    recurrence.rnn.bias_ih_l0.data[forget] = 7  # its sigmoid is 1 in bf16
    inputs, first, direction = torch.randn(9, 5, 6), torch.randn(9, 1, 16), torch.randn(9, 16)
    for dtype in (torch.float32, torch.float64):
        with torch.autocast("cpu", torch.bfloat16, enabled=dtype == torch.float32):
            if way == "whole":
                last = recurrence.to(dtype)(inputs.to(dtype), first.to(dtype))[:, -1]
            else:
                state = recurrence.to(dtype).start(first.to(dtype))
                for step in inputs.to(dtype).split(1, dim=1):
                    state = recurrence.step(step, state)
                last = state.hidden[:, 0]
        found.append(torch.autograd.grad((last * direction).sum(), recurrence.rnn.bias_ih_l0)[0][forget])
    assert (found[0] - found[1]).norm() < 0.05 * found[1].norm()


@pytest.mark.parametrize("rows", [1, 13, 200])
def test_products_without_gradients(each_cpu, rows):
    inputs, layer = torch.randn(rows, 2, 64), nn.Linear(64, 30)
    with torch.no_grad():
        assert_close(direct_product(inputs, layer.weight, layer.bias), layer(inputs))
        assert_close(PackedProducts()(inputs, layer.weight, layer.bias), layer(inputs))
        quantized = Int8Products()(inputs, layer.weight, layer.bias)
        assert_close(quantized, layer(inputs), atol=0.03, rtol=0)
        assert_close(Int8Products()(inputs[:1], layer.weight, layer.bias), quantized[:1])


@pytest.mark.parametrize("shape", [(1, 7), (2, 7), (7, 1), (4, 1), (1, 1)])
@pytest.mark.parametrize("rows", [1, 5])
def test_int8_with_thin_matrices(shape, rows):
    inputs, layer = torch.randn(rows, 1, shape[0]), nn.Linear(*shape)
    with torch.no_grad():
        assert_close(Int8Products()(inputs, layer.weight, layer.bias), layer(inputs), atol=0.05, rtol=0)


def test_int8_is_not_the_default_where_it_would_depend_on_the_batch(monkeypatch):
    monkeypatch.setitem(registry._registered, "a-plug-in", type("PlugIn", (Dot,), {}))
    assert int8.is_default_for(ModelConfig()) == int8.is_default_for(ModelConfig(type="transformer")) == has_int8()
    assert not int8.is_default_for(ModelConfig(attention={"score": "a-plug-in"}))


@pytest.mark.parametrize("first_pass", ["inputs", "all"])
def test_a_second_backward_pass_gives_deferred_gradients_once(first_pass):
    inputs, matrix = leaves((3, 4), (4, 4))
    with deferring_gradients():
        deferred = products.product(products.product(inputs, matrix), matrix).sum()
    torch.autograd.grad(deferred, [inputs] if first_pass == "inputs" else [inputs, matrix], retain_graph=True)
    assert_same_function(deferred, (inputs @ matrix.T @ matrix.T).sum(), [matrix])


@needs_kernels
@pytest.mark.parametrize("kernel", KERNELS)
def test_a_native_kernel_refuses_second_derivatives(kernel):
    function, shapes = KERNELS[kernel]
    inputs = [torch.randn(shape, requires_grad=True) for shape in shapes]
    with pytest.raises(RuntimeError, match="first derivatives only"):
        torch.autograd.grad(function(*inputs).sum(), inputs, create_graph=True)


def test_the_fused_loss_refuses_a_second_backward_pass():
    inputs, labels = loss_inputs(1)
    value = loss.FusedLoss.apply(*inputs, labels, 0.1, 0.0)
    value.backward(retain_graph=True)
    with pytest.raises(RuntimeError, match="one backward pass"):
        value.backward()


@pytest.mark.parametrize("rows", [1, 2, 8, 12, 15, 47, 301])
@pytest.mark.parametrize("shape", [(64, 32), (70, 6), (5, 3), (27, 1)])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_a_reused_matrix(each_cpu, rows, shape, dtype):
    matrix, bias = torch.randn(shape).bfloat16().float(), torch.randn(shape[0]).bfloat16().float()
    for operands in ((matrix, bias), (matrix.T, None)):
        inputs = torch.randn(rows, 1, operands[0].size(1)).to(dtype)
        expected = nn.functional.linear(inputs.float(), *operands).to(dtype)
        assert_close(reused_product(*operands, dtype)(inputs), expected)


@pytest.mark.parametrize("architecture", ["gru-bahdanau-sum", "input-feeding", "lstm-luong-last"])
@pytest.mark.parametrize(("precision", "tolerance"), [(torch.bfloat16, 0.05), (torch.float32, 1e-5)])
def test_a_models_gradient_is_near_that_in_float64(each_cpu, architecture, precision, tolerance):
    batch, found = batch_of(random_sentences([7, 2, 4] * 5), random_sentences([3, 6, 5] * 5)), []
    for dtype in (torch.float32, torch.float64):
        model = fast_model(architecture, dtype=dtype)
        with torch.autocast("cpu", torch.bfloat16, enabled=(dtype, precision) == (torch.float32, torch.bfloat16)):
            value = Objective(model, 0.1, 0.0)(batch)
        found.append(torch.cat([each.flatten() for each in gradients(model, value).values()]))
    assert (found[0] - found[1]).norm() < tolerance * found[1].norm()


def test_dropout_drops_its_share_keeps_the_mean_and_follows_the_seed():
    ones, dropout = torch.ones(301, 333), FastDropout(0.3)
    torch.manual_seed(1)
    dropped = dropout(ones)
    assert (dropped == 0).float().mean() == pytest.approx(0.3, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.01)
    assert not dropout(ones).equal(dropped)
    torch.manual_seed(1)
    assert dropout(ones).equal(dropped)
    inputs = torch.ones(9, 40).T.requires_grad_()
    outputs = dropout(inputs)
    assert torch.autograd.grad(outputs.sum(), inputs)[0].equal(outputs)
    assert dropout.eval()(ones).equal(ones)
    assert not FastDropout(1.0)(ones).any()


@pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="torch 2.8 has none")
@pytest.mark.parametrize("shape", [(24, 8), (8, 24)])
def test_muon_follows_pytorchs_own(shape):
    mine, theirs = nn.Parameter(torch.zeros(shape)), nn.Parameter(torch.zeros(shape))
    optimizers = [
        Muon([mine], 0.1, torch.float32),
        torch.optim.Muon([theirs], lr=0.1, weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
    ]
    optimizers[0].param_groups[0]["lr"] = 0.1
    for _ in range(3):
        mine.grad = torch.randn(shape)
        theirs.grad = mine.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    assert (mine - theirs).norm() < 0.03 * theirs.norm()  # PyTorch's rounds to bf16
