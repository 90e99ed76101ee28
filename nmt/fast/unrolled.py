"""Teacher forcing for the decoders that must go step by step, as one operation.

Autograd would add up every weight's gradient at every step, and keep a record of each small operation.
Here a step's backward pass is written out, which takes under half the operations.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from nmt.fast.attention import FastAdditive, ProductScore
from nmt.fast.first_order import refuse_second_order
from nmt.fast.gates import can_fuse
from nmt.fast.products import without_autocast
from nmt.fast.step_attention import attention_for
from nmt.fast.step_parts import Dropout, Gradients, Layer, Linear, Squash
from nmt.fast.steppers import QueuedStepper, Stepper
from nmt.model.decoder import BahdanauDecoder, LuongDecoder, RnnState
from nmt.model.state import Decoded

Decoder = LuongDecoder | BahdanauDecoder
Stepped = tuple[Tensor, Tensor, Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]]
"""A step's result and what it carries on. From their gradients come the embedding's, and that of what it was handed."""


def suits(decoder: Decoder, embedded: Tensor) -> bool:
    attention, is_lstm = decoder.attention, decoder.stack.layers[0].recurrence.is_lstm
    is_plain = attention.heads == 1 and not (attention.window or attention.is_hard or attention.dropout.p)
    is_known = isinstance(attention.score, ProductScore | FastAdditive) and decoder.query.kind != "learned"
    return torch.is_grad_enabled() and is_plain and is_known and can_fuse(embedded, is_lstm)


def unroll(decoder: Decoder, embedded: Tensor, state: RnnState) -> Decoded:
    assert state.memory is not None
    with torch.no_grad(), without_autocast(embedded):
        steps = (_Luong if isinstance(decoder, LuongDecoder) else _Bahdanau)(decoder, state, embedded)
    given = embedded, state.carried, state.memory.keys, state.memory.values, *(cell.hidden for cell in state.cells)
    results, weights = _Unrolled.apply(steps, *given, *decoder.parameters())
    if isinstance(decoder, BahdanauDecoder):  # nothing of oₜ flows back into the loop
        results = decoder.read_out(*results.chunk(2, dim=2))
    return Decoded(results, weights)


class _Steps:
    def __init__(self, decoder: Decoder, state: RnnState, embedded: Tensor) -> None:
        assert state.memory is not None
        self.parameters, self.sums_layers = list(decoder.parameters()), decoder.query.kind == "sum"
        (batch, steps, _), dtype, score = embedded.shape, embedded.dtype, decoder.attention.score
        weights = (*decoder.stack.parameters(), *score.parameters(), decoder.combine.weight)
        self.stepper = stepper = QueuedStepper(steps, batch) if QueuedStepper.suits(weights, dtype) else Stepper()
        layers = zip(decoder.stack.layers, state.cells, strict=True)
        self.layers = [Layer(stepper, layer, first, steps, dtype) for layer, first in layers]
        self.attend = attention_for(stepper, state.memory, dtype, score)
        self.parts: list[Any] = [*self.layers, self.attend]

    def __call__(self, embedded: Tensor, carried: Tensor) -> Stepped:
        raise NotImplementedError

    def stack(self, inputs: Tensor, feed: Tensor | None) -> tuple[Tensor, Tensor, Callable[..., Any]]:
        """The top layer's output and the query. The top's gradient must include the query's."""
        query, backs, added = None, [], self.stepper.add
        for layer in self.layers:
            (inputs, layer_back), feed = layer(inputs, feed), None
            query = added(inputs, query if self.sums_layers else None)
            backs.append(layer_back)

        def back(gradient: Tensor, d_query: Tensor | None) -> tuple[Tensor, Tensor]:
            for layer_back in backs[:0:-1]:
                gradient = added(layer_back(gradient)[0], d_query if self.sums_layers else None)
            return backs[0](gradient)

        assert query is not None
        return inputs, query, back

    def gradients(self) -> Gradients:
        return {weight: gradient for part in self.parts for weight, gradient in part.gradients().items()}


class _Luong(_Steps):
    """With input feeding. A step's result is oₜ."""

    def __init__(self, decoder: Decoder, state: RnnState, embedded: Tensor) -> None:
        super().__init__(decoder, state, embedded)
        self.combine = Linear(self.stepper, decoder.combine.weight, None, embedded.dtype)
        self.squash = Squash(self.stepper, decoder.squash, embedded.dtype)
        self.dropout = Dropout(self.stepper, decoder.dropout, embedded.transpose(0, 1).shape, embedded)
        self.parts += [self.combine, self.squash]

    def __call__(self, embedded: Tensor, carried: Tensor) -> Stepped:
        top, query, stack_back = self.stack(embedded, carried)
        context, attend_back = self.attend(query)
        combined, combine_back = self.combine(self.stepper.join(top, context))
        (squashed, squash_back), drop = self.squash(combined), self.dropout.next()

        def back(gradient: Tensor, d_carried: Tensor) -> tuple[Tensor, Tensor]:
            d_joined = combine_back(squash_back(drop(self.stepper.add(gradient, d_carried))))
            d_top, d_context = self.stepper.split(d_joined, d_joined.size(1) // 2)
            if not self.sums_layers:
                return stack_back(attend_back(d_context, d_top), None)
            d_query = attend_back(d_context, None)
            return stack_back(self.stepper.add(d_top, d_query), d_query)

        output = drop(squashed)
        return output, output, back


class _Bahdanau(_Steps):
    """A step's result is [hₜ; cₜ]."""

    def __call__(self, embedded: Tensor, carried: Tensor) -> Stepped:
        context, attend_back = self.attend(carried)
        top, query, stack_back = self.stack(embedded, context)

        def back(gradient: Tensor, d_query: Tensor) -> tuple[Tensor, Tensor]:
            d_top, d_context = self.stepper.split(gradient, gradient.size(1) // 2)
            d_embedded, d_feed = stack_back(self.stepper.add(d_top, d_query), d_query)
            return d_embedded, attend_back(self.stepper.add(d_context, d_feed), None)

        return self.stepper.join(top, context), query, back


class _Unrolled(torch.autograd.Function):
    """`steps` already holds the rest of the arguments, which are here to receive their gradients."""

    @staticmethod
    def forward(ctx: Any, steps: _Steps, embedded: Tensor, carried: Tensor, *_: Tensor) -> tuple[Tensor, Tensor]:
        ctx.steps, ctx.backs, results, stepper = steps, [], [], steps.stepper
        with without_autocast(embedded):
            ctx.carry = carry = stepper.carry(carried[:, 0].to(embedded.dtype))
            for token in stepper.slices(embedded.transpose(0, 1)):
                result, carried, back = steps(token, carry.value)
                carry.hand_on(carried)
                results.append(result)
                ctx.backs.append(back)
            stepper.finish()
            ctx.mark_non_differentiable(weights := torch.cat(steps.attend.weights, dim=1)[:, None])
            return stepper.by_sentence(results), weights

    @staticmethod
    def backward(ctx: Any, d_results: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        refuse_second_order()
        steps, stepper, d_embedded = ctx.steps, ctx.steps.stepper, []
        d_carry = stepper.carry(torch.zeros_like(ctx.carry.last), backwards=True)
        for layer in steps.layers:
            layer.start_backward()
        with without_autocast(d_results):
            for back, gradient in zip(ctx.backs[::-1], stepper.slices(d_results.transpose(0, 1))[::-1], strict=True):
                d_token, d_carried = back(gradient, d_carry.value)
                d_carry.hand_on(d_carried)
                d_embedded.append(d_token)
            stepper.finish(backwards=True)
            d_memory = steps.attend.keys_gradient(), steps.attend.values_gradient().mT
            d_given = stepper.by_sentence(d_embedded[::-1]), d_carry.last[:, None], *d_memory
            d_first = (layer.d_hidden.last[:, None] for layer in steps.layers)
            return None, *d_given, *d_first, *map(steps.gradients().get, steps.parameters)
