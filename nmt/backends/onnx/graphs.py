"""Names the files of an ONNX export, and the inputs and outputs of their graphs.

The encoder takes `source` [B, S]. It gives `memory.N`, which stay the same for a sentence, and `state.N` [B, K, ...],
which each hypothesis has its own of. With several heads, some have a row for each: B·H in the place of B.
A Transformer also has `past.N`, the keys and values that all hypotheses of a sentence have written.

The decoder takes those, `pieces` [B, K] and `position`. It gives `features` [B, K, D], `attention` [B, H, K, S] if
there is any, each `next.past.N` and each `next.state.N`.

The output layer takes `features` [N, D] and `count`. It gives `log_probs` [N, V or a little more], and as `best_pieces`
and `best_log_probs` [N, 1 + count] the end symbol and the likeliest tokens. It stands apart so that it can take a few
rows at a time, whose logits stay in the cache.
"""

PRECISIONS = ("fp32", "int8")
PARTS = ("encoder", "decoder", "output")
WEIGHTS = "weights.onnx_data"
"""This file holds the arrays of all graphs, each stored once."""

SOURCE, TOKENS, POSITION, COUNT = "source", "pieces", "position", "count"
FEATURES, ATTENTION = "features", "attention"
LOG_PROBS, BEST_TOKENS, BEST_LOG_PROBS = "log_probs", "best_pieces", "best_log_probs"
MEMORY, PAST, STATE, NEXT = "memory.", "past.", "state.", "next."


def file_of(part: str, precision: str) -> str:
    """Returns the file name of one of the `PARTS` in one of the `PRECISIONS`."""
    return f"{part}.onnx" if precision == "fp32" else f"{part}.{precision}.onnx"
