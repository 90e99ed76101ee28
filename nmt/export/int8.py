"""Rewrites a graph's matmuls with weight matrices in 8-bit integers.

ONNX Runtime's own quantiser gives a whole batch one scale, so a line's translation would depend on its neighbours.
Here each row has its own, as in PyTorch's fast path.
"""

from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper

_WEIGHT_RANGE = 63  # without VNNI, a sum of two products has to fit 16 bits
_RUNTIME = "com.microsoft"  # ONNX Runtime's own operators
_CONSTANTS = {
    "int8.last_axis": np.array([-1]),
    "int8.least": np.array(1e-12, np.float32),
    "int8.step": np.array(1 / 127, np.float32),
    "int8.one": np.array(1, np.float32),
    "int8.zero": np.array(128, np.uint8),
}


def quantized(model: onnx.ModelProto) -> onnx.ModelProto:
    """Returns a copy of the graph with int8 matmuls. The encoder's recurrent layers stay in fp32."""
    result = onnx.ModelProto()
    result.CopyFrom(model)
    graph, arrays = result.graph, {each.name: numpy_helper.to_array(each) for each in model.graph.initializer}
    for node in model.graph.node:  # folds the nodes that only transpose, copy or join weights
        if node.op_type in ("Transpose", "Identity") and node.input[0] in arrays:
            array = arrays[node.input[0]]
            arrays[node.output[0]] = array.transpose(node.attribute[0].ints) if node.attribute else array
        elif node.op_type == "Concat" and all(each in arrays for each in node.input):
            arrays[node.output[0]] = np.concatenate([arrays[each] for each in node.input], node.attribute[0].i)
    nodes = []
    for node in model.graph.node:
        matrix = arrays.get(node.input[1]) if node.op_type == "MatMul" else None
        if matrix is None or matrix.ndim != 2 or min(matrix.shape) == 1:
            nodes.append(node)
            continue
        scales = np.maximum(abs(matrix).max(0), 1e-12) / _WEIGHT_RANGE
        arrays[f"{node.output[0]}.matrix"] = np.round(matrix / scales).astype(np.int8)
        arrays[f"{node.output[0]}.scales"] = scales
        nodes += _int8_matmul(node.input[0], node.output[0])
    nodes = [node for node in nodes if node.output[0] not in arrays]
    used = {name for node in nodes for name in node.input}
    del graph.node[:], graph.initializer[:]
    graph.node.extend(nodes)
    result.opset_import.append(helper.make_opsetid(_RUNTIME, 1))
    graph.initializer.extend(
        numpy_helper.from_array(each, name) for name, each in (arrays | _CONSTANTS).items() if name in used
    )
    return result


def _int8_matmul(inputs: str, output: str) -> list[NodeProto]:
    """Returns the nodes that quantise each input row, multiply, and scale back. `.x` is short for `{output}.x`."""

    def node(kind: str, sources: list[str], name: str, **attributes: Any) -> NodeProto:
        full_names = [output + source if source.startswith(".") else source for source in sources]
        return helper.make_node(kind, full_names, [output + name], **attributes)

    operands = [".integers", ".matrix", "int8.one", ".scales", "int8.zero"]
    return [
        node("Abs", [inputs], ".sizes"),
        node("ReduceMax", [".sizes", "int8.last_axis"], ".largest"),
        node("Max", [".largest", "int8.least"], ".range"),
        node("Mul", [".range", "int8.step"], ".row_scales"),
        node("Div", [inputs, ".row_scales"], ".scaled"),
        node("QuantizeLinear", [".scaled", "int8.one", "int8.zero"], ".integers"),
        node("MatMulIntegerToFloat", operands, ".unscaled", domain=_RUNTIME),
        node("Mul", [".unscaled", ".row_scales"], ""),
    ]
