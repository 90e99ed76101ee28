"""The files of an ONNX export, and what their inputs and outputs are called.

The encoder takes `source` [B, S]. It gives `memory.N`, which stay the same for a sentence, and `state.N` [B, K, ...],
which each hypothesis has its own of. With several heads, some have a row for each: B·H in the place of B.

The decoder takes those, `pieces` [B, K], `position` and `count`. It gives `log_probs` [B, K, V], the `count`
`best_pieces`, `attention` [B, H, K, S] if there is any, and each `next.state.N`.
"""

from typing import Literal

Precision = Literal["fp32", "int8"]
PRECISIONS: tuple[Precision, ...] = ("fp32", "int8")
WEIGHTS = "weights.onnx_data"
"""All graphs' arrays, each stored once."""

SOURCE, PIECES, POSITION, COUNT = "source", "pieces", "position", "count"
LOG_PROBS, BEST_PIECES, ATTENTION = "log_probs", "best_pieces", "attention"
MEMORY, STATE, NEXT = "memory.", "state.", "next."


def file_of(part: Literal["encoder", "decoder"], precision: Precision) -> str:
    return f"{part}.onnx" if precision == "fp32" else f"{part}.{precision}.onnx"
