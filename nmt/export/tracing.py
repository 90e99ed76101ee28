"""Records the plain model's parts as ONNX graphs, so that no network is written twice."""

import io
import warnings
from dataclasses import replace
from typing import Any

import onnx
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map_only

from nmt.backends.onnx import graphs
from nmt.export.shared_cache import SharedCacheDecoder
from nmt.model.seq2seq import Seq2Seq
from nmt.model.transformer import TransformerDecoder
from nmt.symbols import END, PAD

OPSET = 18
# These are the fields of a decoder's state, by the prefix that `graphs` gives their tensors.
_FIELDS = {
    graphs.MEMORY: ("memory", "sources", "mask"),
    graphs.PAST: ("past",),
    graphs.STATE: ("cells", "carried", "score", "is_own"),
}


def trace(model: Seq2Seq) -> tuple[onnx.ModelProto, ...]:
    """Returns a graph for each of `graphs.PARTS`."""
    # No two sizes are alike or 1, so that none is taken for a constant.
    source = torch.tensor([[END] * 7, [END] * 6 + [PAD]])
    tokens = torch.full((2, 3), END)
    decoder: Any = model.decoder
    if isinstance(decoder, TransformerDecoder):
        decoder = SharedCacheDecoder(decoder)
    with torch.no_grad():
        state = decoder.start(model.encode(source)).reorder(torch.zeros_like(tokens))
        decoded, state = decoder.step(model.embed(tokens, model.target_embedding), state)
        inputs = {graphs.TOKENS: tokens, graphs.POSITION: torch.tensor(1)} | _tensors(state)
        outputs = [graphs.FEATURES] if decoded.weights is None else [graphs.FEATURES, graphs.ATTENTION]
        outputs += [graphs.NEXT + name for name in _changing(state)]
        return (
            _graph(_Start(model, decoder), {graphs.SOURCE: source}, list(_tensors(state))),
            _graph(_Step(model, decoder, state), inputs, outputs),
            _graph(
                _Output(model),
                {graphs.FEATURES: decoded.features.flatten(0, 1), graphs.COUNT: torch.tensor(2)},
                [graphs.LOG_PROBS, graphs.BEST_LOG_PROBS, graphs.BEST_TOKENS],
            ),
        )


class _Start(nn.Module):
    """Wraps the encoder, and flattens the decoder's first state into tensors."""

    def __init__(self, model: Seq2Seq, decoder: Any) -> None:
        super().__init__()
        self.model, self.decoder = model, decoder

    def forward(self, source: Tensor) -> tuple[Tensor, ...]:
        return tuple(_tensors(self.decoder.start(self.model.encode(source))).values())


class _Step(nn.Module):
    """Wraps one decoder step, with its state going in and out as flat tensors."""

    def __init__(self, model: Seq2Seq, decoder: Any, example: Any) -> None:
        super().__init__()
        self.model, self.decoder, self.example = model, decoder, example

    def forward(self, tokens: Tensor, position: Tensor, *tensors: Tensor) -> tuple[Tensor, ...]:
        given, model = iter(tensors), self.model
        fields = tree_map_only(Tensor, lambda _: next(given), _fields(self.example, *_FIELDS))
        state = replace(self.example, position=position, **fields)
        decoded, state = self.decoder.step(model.embed(tokens, model.target_embedding), state)
        weights = [] if decoded.weights is None else [decoded.weights]
        return decoded.features, *weights, *_changing(state).values()


class _Output(nn.Module):
    """Wraps the output layer, and picks the likeliest tokens.

    The vocabulary is cut into groups. The k best tokens lie in the k groups with the largest maxima, and a maximum
    costs far less than a top-k.
    """

    GROUP = 32

    def __init__(self, model: Seq2Seq) -> None:
        super().__init__()
        self.weight, (vocabulary, size) = model.output_weight, model.output_weight.shape
        spare, self.groups = -vocabulary % self.GROUP, -(-vocabulary // self.GROUP)
        self.filling = nn.Parameter(torch.zeros(spare, size))
        self.bias = nn.Parameter(nn.functional.pad(model.output_bias, (0, spare), value=-1e30))

    def forward(self, features: Tensor, count: Any) -> tuple[Tensor, ...]:
        weight = torch.cat([self.weight, self.filling]) if len(self.filling) else self.weight
        log_probs = (features @ weight.T + self.bias).log_softmax(-1)
        tops = log_probs.view(-1, self.GROUP, self.groups).amax(1)
        best_groups = tops.topk(count.clamp(max=self.groups), sorted=False).indices
        candidates = (best_groups[:, :, None] + torch.arange(self.GROUP) * self.groups).flatten(1)
        best = candidates.gather(1, log_probs.gather(1, candidates).topk(count).indices)
        best = torch.cat([torch.full_like(best[:, :1], END), best], dim=1)
        return log_probs, log_probs.gather(1, best), best


def _fields(state: Any, *prefixes: str) -> dict[str, Any]:
    return {name: getattr(state, name) for prefix in prefixes for name in _FIELDS[prefix] if hasattr(state, name)}


def _tensors(state: Any) -> dict[str, Tensor]:
    """Returns a state's tensors by their names in the graphs."""
    return {
        f"{prefix}{number}": tensor
        for prefix in _FIELDS
        for number, tensor in enumerate(each for each in tree_leaves(_fields(state, prefix)) if torch.is_tensor(each))
    }


def _changing(state: Any) -> dict[str, Tensor]:
    return {name: each for name, each in _tensors(state).items() if not name.startswith(graphs.MEMORY)}


def _graph(module: nn.Module, inputs: dict[str, Tensor], outputs: list[str]) -> onnx.ModelProto:
    """Traces a module with the TorchScript exporter. On torch 2.8, the newer one fails on a decoder's step."""
    file, examples = io.BytesIO(), tuple(each.clone() for each in inputs.values())
    shaped = inputs | dict(zip(outputs, module(*examples), strict=True))
    torch.onnx.register_custom_op_symbolic("aten::mT", _swap_last_axes, OPSET)
    try:
        with warnings.catch_warnings(action="ignore"):  # of the model's checks on shapes, which a trace leaves out
            torch.onnx.export(
                module.eval(),
                examples,
                file,  # type: ignore[arg-type]
                input_names=list(inputs),
                output_names=outputs,
                dynamic_axes={name: {n: f"{name}.{n}" for n in range(each.dim())} for name, each in shaped.items()},
                opset_version=OPSET,
                dynamo=False,
                do_constant_folding=False,  # it would store a tied table twice
            )
    finally:
        torch.onnx.unregister_custom_op_symbolic("aten::mT", OPSET)
    return onnx.load_from_string(file.getvalue())


def _swap_last_axes(graph: Any, tensor: Any) -> Any:
    rank = tensor.type().dim()
    return graph.op("Transpose", tensor, perm_i=[*range(rank - 2), rank - 1, rank - 2])
