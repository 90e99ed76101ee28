"""Makes the files that take the place of a model's weights in an ONNX export."""

import onnx
from onnx.external_data_helper import set_external_data

from nmt.backends.onnx import graphs
from nmt.backends.pytorch.weights import load_model
from nmt.errors import UserError
from nmt.export.int8 import quantized
from nmt.export.tracing import trace
from nmt.folder.model import ModelFolder
from nmt.model.registry import BUILT_IN_SCORES
from nmt.model.seq2seq import Seq2Seq

_SMALL_BYTES, _ALIGNMENT = 1024, 64
_MOST_PARAMETERS = 400_000_000  # a graph is one protobuf message of at most 2 GB while it is made


def onnx_files(folder: ModelFolder) -> dict[str, bytes]:
    """Returns the content of each ONNX file by its name, or refuses a model that cannot be exported."""
    config = folder.config()
    if (score := config.model.attention.score) not in BUILT_IN_SCORES:
        raise UserError(f"the score `{score}` is a plug-in, which cannot be exported to ONNX. Use --format torch.")
    model = load_model(folder, config)
    if model.parameter_count() > _MOST_PARAMETERS:
        raise UserError(f"ONNX cannot hold a model of over {_MOST_PARAMETERS:,} parameters. Use --format torch.")
    return graph_files(model)


def graph_files(model: Seq2Seq) -> dict[str, bytes]:
    """Traces the network, and returns its graphs in fp32 and in int8, and the file of their arrays."""
    models: dict[str, onnx.ModelProto] = {}
    for part, graph in zip(graphs.PARTS, trace(model), strict=True):
        models |= {graphs.file_of(part, "fp32"): graph, graphs.file_of(part, "int8"): quantized(graph)}
    weights = _move_arrays_out(list(models.values()))
    return {name: each.SerializeToString() for name, each in models.items()} | {graphs.WEIGHTS: weights}


def _move_arrays_out(models: list[onnx.ModelProto]) -> bytes:
    """Returns the graphs' large arrays as one file's content, and leaves only offsets into it in the graphs."""
    content, offsets = bytearray(), dict[bytes, int]()
    for tensor in (each for model in models for each in model.graph.initializer):
        if len(data := tensor.raw_data) > _SMALL_BYTES:
            if data not in offsets:
                offsets[data] = len(content)
                content += data + bytes(-len(data) % _ALIGNMENT)
            set_external_data(tensor, graphs.WEIGHTS, offsets[data], len(data))
            tensor.ClearField("raw_data")
    return bytes(content)
