"""The files of an ONNX export, and what their inputs and outputs are called.

The encoder takes `source` [B, S]. It gives `memory.N`, which stay the same for a sentence, and `state.N` [B, K, ...],
which each hypothesis has its own of. With several heads, some have a row for each: B·H in the place of B.

The decoder takes those, `pieces` [B, K] and `position`. It gives `features` [B, K, D], `attention` [B, H, K, S] if
there is any, and each `next.state.N`.

The output layer takes `features` [N, D] and `count`. It gives `log_probs` [N, V or a little more], and as `best_pieces`
and `best_log_probs` [N, 1 + count] the end symbol and the likeliest pieces. It stands apart so that it can take a few
rows at a time, whose logits stay in the cache. An export may also lack it: its decoder then gives `log_probs` itself.
"""

from typing import Literal

Precision = Literal["fp32", "int8"]
PRECISIONS: tuple[Precision, ...] = ("fp32", "int8")
PARTS = ("encoder", "decoder", "output")
WEIGHTS = "weights.onnx_data"
"""All graphs' arrays, each stored once."""

SOURCE, TOKENS, POSITION, COUNT = "source", "pieces", "position", "count"
FEATURES, ATTENTION = "features", "attention"
LOG_PROBS, BEST_TOKENS, BEST_LOG_PROBS = "log_probs", "best_pieces", "best_log_probs"
MEMORY, STATE, NEXT = "memory.", "state.", "next."


def file_of(part: str, precision: Precision) -> str:
    return f"{part}.onnx" if precision == "fp32" else f"{part}.{precision}.onnx"
