"""The few next pieces that a search needs, out of the whole vocabulary."""

import torch
from torch import Tensor

from nmt.fast.int8 import Int8Products
from nmt.fast.products import Product
from nmt.kernels import binding
from nmt.kernels import logits as kernels
from nmt.kernels.int8 import PackedInt8
from nmt.model.seq2seq import Seq2Seq
from nmt.symbols import END

_GROUP = 32
_MOST_INSERTED = 100  # the kernel keeps its few best in order, which for many costs more than a selection


def best_tokens(logits: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Logits [N, V] give log-probabilities and ids: of the end symbol, then of the `count` likeliest pieces.

    The other special symbols are never offered.
    """
    count = min(count, logits.size(1) - END - 1)
    if binding.handles(logits) and count <= _MOST_INSERTED:
        return kernels.best_tokens(logits.contiguous(), count, END)
    log_probs = logits.log_softmax(-1, dtype=torch.promote_types(logits.dtype, torch.float32))
    places = _top_places(log_probs[:, END + 1 :], count) + END + 1
    tokens = torch.cat([torch.full_like(places[:, :1], END), places], dim=1)
    return log_probs.gather(1, tokens), tokens


def best_without_logits(method: Product, model: Seq2Seq, rows: Tensor, count: int) -> tuple[Tensor, Tensor] | None:
    """`best_pieces` straight from the features [N, D], where one kernel can do that."""
    if not isinstance(method, Int8Products) or count > _MOST_INSERTED:
        return None
    layer = method.prepared(model.output_weight, model.output_bias)
    if not isinstance(layer, PackedInt8):
        return None
    return layer.best_tokens(rows, min(count, layer.outputs - END - 1), END)


def _top_places(scores: Tensor, k: int) -> Tensor:
    """The k best lie in the k groups with the best maxima, and on a CPU a maximum costs far less than a selection."""
    groups = scores.size(1) // _GROUP
    if groups < 4 * k or not scores.is_cpu:
        return scores.topk(k).indices
    grouped = scores[:, : groups * _GROUP].unflatten(1, (_GROUP, groups))
    best_groups = grouped.amax(1).topk(k, sorted=False).indices
    members = (best_groups[:, :, None] + torch.arange(_GROUP) * groups).flatten(1)
    ungrouped = torch.arange(groups * _GROUP, scores.size(1)).expand(len(scores), -1)
    candidates = torch.cat([members, ungrouped], dim=1)
    return candidates.gather(1, scores.gather(1, candidates).topk(k).indices)
