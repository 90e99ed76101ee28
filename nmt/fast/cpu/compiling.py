"""Writes a model down as the three programs of a `Network`, which C++ then runs in int8.

The functions here follow the modules of `model/` line by line, without their dropout.
"""

from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor, float32, nn

from nmt.fast.modules import DOT_SCORES
from nmt.kernels.network import Network
from nmt.kernels.program import Program, Store, Value
from nmt.model import scores
from nmt.model.decoder import BahdanauDecoder, LuongDecoder, SummaryDecoder
from nmt.model.seq2seq import Seq2Seq
from nmt.model.transformer import GatedFeedForward, RelativePositions, RmsNorm, TransformerDecoder

Pack = Callable[[Tensor, Tensor | None], Any]
"""This returns a matrix and its bias as a `PackedInt8`."""
_ACTIVATIONS = {nn.ReLU: "relu", nn.SiLU: "swish", nn.Tanh: "tanh", nn.GELU: "gelu"}


def can_compile(model: Seq2Seq) -> bool:
    """Says whether a program has every operation of this plain model."""
    decoder: Any = model.decoder
    if model.output_weight.dtype != float32:
        return False
    if isinstance(decoder, TransformerDecoder | SummaryDecoder):
        return True
    attention = decoder.attention
    is_soft_and_global = attention.heads == 1 and not (attention.window or attention.is_hard)
    return is_soft_and_global and type(attention.score) in (*DOT_SCORES, scores.Additive)


def compiled(model: Seq2Seq, pack: Pack) -> Network:
    """Returns the network of a model that `can_compile` allows."""
    stores: list[Store] = []

    def new_store(width: int) -> Store:
        stores.append(Store(len(stores), width))
        return stores[-1]

    encoder, bridge, step = programs = [_Writer(new_store, pack) for _ in range(3)]
    table = model.target_embedding if model.source_embedding is None else model.source_embedding
    if isinstance(model.decoder, TransformerDecoder):
        features = _transformer(model, table, encoder, step)
    else:
        features = _rnn(model, table, encoder, bridge, step)
    stored = step.store(features)
    return Network(programs, len(stores), stored, pack(model.output_weight, model.output_bias), len(table))


class _Writer(Program):
    """Adds to a program the instructions of PyTorch's simple modules."""

    def __init__(self, new_store: Callable[[int], Store], pack: Pack) -> None:
        super().__init__(new_store)
        self.pack = pack

    def __call__(self, module: Any, x: Value) -> Value:
        if isinstance(module, nn.Linear):
            return self.linear(x, self.pack(module.weight, module.bias))
        if isinstance(module, nn.LayerNorm):
            return self.norm(x, module.weight, module.bias, module.eps)
        if isinstance(module, RmsNorm):
            return self.norm(x, module.weight, None, module.EPSILON)
        if isinstance(module, GatedFeedForward):
            gate, value = self(module.gate, x), self(module.value, x)
            return self(module.output, self.multiply(self(module.activation, gate), value))
        if isinstance(module, nn.Sequential | nn.Identity):
            for child in module.children():
                x = self(child, x)
            return x
        is_approximate = getattr(module, "approximate", None) == "tanh"
        return self.activate(x, "gelu_tanh" if is_approximate else _ACTIVATIONS[type(module)])

    def embedded(self, table: Tensor, with_sinusoids: bool = False) -> Value:
        return self.embed(table, table.size(1) ** 0.5, with_sinusoids)


def _transformer(model: Any, source_table: Tensor, encoder: _Writer, step: _Writer) -> Value:
    x, bias = _positioned(encoder, source_table, model.encoder.positions)
    scratch = [encoder.new_store(model.encoder.layers[0].attention.key.out_features) for _ in range(2)]
    for layer in model.encoder.layers:
        x = _attention_block(encoder, x, layer.attention, layer.around_attention, into=scratch, distance_bias=bias)
        x = _feed_forward_block(encoder, x, layer)
    states = encoder(model.encoder.norm, x)

    x, bias = _positioned(step, model.target_embedding, model.decoder.positions)
    for layer in model.decoder.layers:
        source = _keys_and_values(encoder, layer.source_attention, states)
        x = _attention_block(
            step, x, layer.self_attention, layer.around_self_attention, over_past=True, distance_bias=bias
        )
        x = _attention_block(step, x, layer.source_attention, layer.around_source_attention, source)
        x = _feed_forward_block(step, x, layer)
    return step(model.decoder.norm, x)


def _positioned(write: _Writer, table: Tensor, positions: nn.Module) -> tuple[Value, Tensor | None]:
    bias = positions.distance_bias if isinstance(positions, RelativePositions) else None
    return write.embedded(table, with_sinusoids=bias is None), bias


def _keys_and_values(write: _Writer, attention: Any, x: Value, into: Sequence[Store] = ()) -> tuple[Store, Store]:
    keys, values = into or (None, None)
    return write.store(write(attention.key, x), keys), write.store(write(attention.value, x), values)


def _attention_block(
    write: _Writer,
    x: Value,
    attention: Any,
    around: Any,
    source: tuple[Store, Store] | None = None,
    into: Sequence[Store] = (),
    **options: Any,
) -> Value:
    def block(x: Value) -> Value:
        memory, query = source or _keys_and_values(write, attention, x, into), write(attention.query, x)
        scale = (query.width / attention.heads) ** -0.5
        return write(attention.output, write.attend(query, *memory, heads=attention.heads, scale=scale, **options))

    return _residual(write, x, around, block)


def _feed_forward_block(write: _Writer, x: Value, layer: Any) -> Value:
    return _residual(write, x, layer.around_feed_forward, lambda x: write(layer.feed_forward, x))


def _residual(write: _Writer, x: Value, around: Any, block: Callable[[Value], Value]) -> Value:
    if around.norm_first:
        return write.add(x, block(write(around.norm, x)))
    return write(around.norm, write.add(x, block(x)))


def _rnn(model: Any, source_table: Tensor, encoder: _Writer, bridge: _Writer, step: _Writer) -> Value:
    decoder, states = model.decoder, encoder.embedded(source_table)
    for layer in model.encoder.layers:
        directions = [(each, each is layer.leftward) for each in (layer.rightward, layer.leftward) if each]
        halves = [_scan(encoder, recurrence, states, is_leftward) for recurrence, is_leftward in directions]
        states = _connect(encoder, layer.connection, states, _joined(encoder, *halves))
    values = encoder.store(states)
    summary = _summary(decoder.bridge, encoder, bridge, states, values, halves)
    hidden = _first_hidden(decoder.bridge, bridge, summary)

    def read_out(top: Value, context: Value) -> Value:
        return step(decoder.squash, step(decoder.combine, step.join(top, context)))

    def run_stack(feed: Value | None) -> list[Value]:
        return _stack(decoder.stack, bridge, step, hidden, step.embedded(model.target_embedding), feed)

    if isinstance(decoder, SummaryDecoder):
        context = step.recall(carried := bridge.store(summary))
        step.store(context, carried)
        return read_out(run_stack(context)[-1], context)
    attend = _attention(decoder.attention.score, encoder, step, states, values)
    if isinstance(decoder, BahdanauDecoder):
        context = attend(step.recall(carried := bridge.store(_query(decoder.query, bridge, hidden))))
        layers = run_stack(context)
        step.store(_query(decoder.query, step, layers), carried)
        return read_out(layers[-1], context)
    assert isinstance(decoder, LuongDecoder)
    fed = bridge.store(bridge.constant(0, decoder.combine.out_features)) if decoder.input_feeding else None
    layers = run_stack(step.recall(fed) if fed else None)
    output = read_out(layers[-1], attend(_query(decoder.query, step, layers)))
    if fed:
        step.store(output, fed)
    return output


def _scan(write: _Writer, recurrence: Any, x: Value, is_leftward: bool) -> Value:
    rnn = recurrence.rnn
    from_input = write.linear(x, write.pack(rnn.weight_ih_l0, rnn.bias_ih_l0))
    return write.scan(from_input, write.pack(rnn.weight_hh_l0, rnn.bias_hh_l0), recurrence.is_lstm, is_leftward)


def _joined(write: _Writer, first: Value, second: Value | None = None) -> Value:
    return write.join(first, second) if second else first


def _connect(write: _Writer, connection: Any, x: Value, hidden: Value) -> Value:
    return write(connection.norm, write.add(x, hidden) if connection.adds_input else hidden)


def _summary(
    module: Any, encoder: _Writer, bridge: _Writer, states: Value, values: Store, halves: list[Value]
) -> Value:
    if module.kind == "zero":
        return bridge.constant(0, states.width)
    if module.kind == "final":  # The rightward half ends at the last position, and the leftward half at the first.
        return _joined(bridge, *(bridge.pick(encoder.store(half), is_last=half is halves[0]) for half in halves))
    # Pooling is attention whose keys are the scores themselves.
    pooling_scores = encoder(module.scorer, states) if module.kind == "attention" else encoder.constant(0, 1)
    return bridge.attend(bridge.constant(1, 1), encoder.store(pooling_scores), values)


def _first_hidden(module: Any, write: _Writer, summary: Value) -> list[Value]:
    if module.kind == "zero":
        return [summary] * module.layers
    chunks = zip(*(each.chunk(module.layers) for each in module.projection.parameters()), strict=True)
    return [write.activate(write.linear(summary, write.pack(*chunk)), "tanh") for chunk in chunks]


def _stack(stack: Any, bridge: _Writer, step: _Writer, first: list[Value], x: Value, feed: Value | None) -> list[Value]:
    outputs = []
    for layer, first_hidden in zip(stack.layers, first, strict=True):
        rnn, hiddens = layer.recurrence.rnn, bridge.store(first_hidden)
        from_input = step.linear(_joined(step, x, feed), step.pack(rnn.weight_ih_l0, rnn.bias_ih_l0))
        from_state = step.linear(hidden := step.recall(hiddens), step.pack(rnn.weight_hh_l0, rnn.bias_hh_l0))
        if layer.recurrence.is_lstm:
            cells = bridge.store(bridge.constant(0, hidden.width))
            hidden, cell = step.lstm_gates(from_input, from_state, step.recall(cells))
            step.store(cell, cells)
        else:
            hidden = step.gru_gates(from_input, from_state, hidden)
        step.store(hidden, hiddens)
        x, feed = _connect(step, layer.connection, x, hidden), None
        outputs.append(x)
    return outputs


def _query(module: Any, write: _Writer, layers: list[Value]) -> Value:
    if module.kind == "last":
        return layers[-1]
    if module.kind == "learned":
        weighted = zip(module.layer_weights().tolist(), layers, strict=True)
        layers = [write.multiply(write.constant(weight, layer.width), layer) for weight, layer in weighted]
    total, *others = layers
    for layer in others:
        total = write.add(total, layer)
    return total


def _attention(score: Any, encoder: _Writer, step: _Writer, states: Value, values: Store) -> Callable[[Value], Value]:
    keys = values if isinstance(score, scores.Dot) else encoder.store(encoder(score.key_projection, states))
    if isinstance(score, scores.Additive):
        return lambda query: step.attend(step(score.query_projection, query), keys, values, v=score.v)
    scale = score.query_size**-0.5 if isinstance(score, scores.ScaledDot | scores.ScaledGeneral) else 1.0
    return lambda query: step.attend(query, keys, values, scale=scale)
