"""Records the plain model's parts as ONNX graphs, so that no network is written twice."""

import io
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import onnx
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map_only

from nmt.backends.onnx import graphs
from nmt.model.seq2seq import Seq2Seq
from nmt.model.transformer import TransformerState
from nmt.symbols import END, PAD

OPSET = 18
# These fields of a decoder's state stay the same for a sentence, and these differ between its hypotheses.
_BY_SENTENCE, _BY_HYPOTHESIS = ("memory", "sources", "mask"), ("cells", "carried", "score", "caches")


def trace(model: Seq2Seq) -> tuple[onnx.ModelProto, ...]:
    """Returns a graph for each of `graphs.PARTS`."""
    # No two sizes are alike or 1, so that none is taken for a constant.
    source = torch.tensor([[END] * 7, [END] * 6 + [PAD]])
    tokens = torch.full((2, 3), END)
    with torch.no_grad():
        features, state = model.step(tokens, model.start(source).reorder(torch.zeros_like(tokens)))
        memory, states = _tensors(state, _BY_SENTENCE), _tensors(state, _BY_HYPOTHESIS)
        memory_inputs = {f"{graphs.MEMORY}{n}": each for n, each in enumerate(memory)}
        state_inputs = {f"{graphs.STATE}{n}": each for n, each in enumerate(states)}
        inputs = {graphs.TOKENS: tokens, graphs.POSITION: torch.tensor(1)} | memory_inputs | state_inputs
        outputs = [graphs.FEATURES, graphs.ATTENTION] if memory else [graphs.FEATURES]
        return (
            _graph(_Start(model), {graphs.SOURCE: source}, [*memory_inputs, *state_inputs]),
            _graph(_Step(model, state), inputs, [*outputs, *(graphs.NEXT + name for name in state_inputs)]),
            _graph(
                _Output(model),
                {graphs.FEATURES: features.flatten(0, 1), graphs.COUNT: torch.tensor(2)},
                [graphs.LOG_PROBS, graphs.BEST_LOG_PROBS, graphs.BEST_TOKENS],
            ),
        )


class _Start(nn.Module):
    """Wraps the encoder, and flattens the decoder's first state into tensors."""

    def __init__(self, model: Seq2Seq) -> None:
        super().__init__()
        self.model = model

    def forward(self, source: Tensor) -> tuple[Tensor, ...]:
        state = self.model.start(source)
        return *_tensors(state, _BY_SENTENCE), *_tensors(state, _BY_HYPOTHESIS)


class _Step(nn.Module):
    """Wraps one decoder step, with its state going in and out as flat tensors."""

    def __init__(self, model: Seq2Seq, example: Any) -> None:
        super().__init__()
        self.model, self.example = model, example

    def forward(self, tokens: Tensor, position: Tensor, *tensors: Tensor) -> tuple[Tensor, ...]:
        given, model = iter(tensors), self.model
        fields = tree_map_only(Tensor, lambda _: next(given), _fields(self.example, (*_BY_SENTENCE, *_BY_HYPOTHESIS)))
        state = replace(self.example, position=position, **fields)
        options = {"with_weights": True} if isinstance(state, TransformerState) else {}
        decoded, state = model.decoder.step(model.embed(tokens, model.target_embedding), state, **options)
        weights = [] if decoded.weights is None else [decoded.weights]
        return decoded.features, *weights, *_tensors(state, _BY_HYPOTHESIS)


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


def _fields(state: Any, names: Sequence[str]) -> dict[str, Any]:
    return {name: getattr(state, name) for name in names if hasattr(state, name)}


def _tensors(state: Any, names: Sequence[str]) -> list[Tensor]:
    return [each for each in tree_leaves(_fields(state, names)) if isinstance(each, Tensor)]


def _graph(module: nn.Module, inputs: dict[str, Tensor], outputs: list[str]) -> onnx.ModelProto:
    """Traces a module with the TorchScript exporter. The newer one is far slower, and needs another package."""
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
