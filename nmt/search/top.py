"""A top-k that is cheap on a CPU."""

import torch
from torch import Tensor

_GROUP = 32


def top_k(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Equals `scores.topk(k)` for scores [B, N].

    The k best lie in the k groups with the best maxima, and a maximum costs far less than a selection.
    """
    groups = scores.size(1) // _GROUP
    if groups < 4 * k or not scores.is_cpu:
        return scores.topk(k)
    grouped = scores[:, : groups * _GROUP].unflatten(1, (_GROUP, groups))
    best_groups = grouped.amax(1).topk(k, sorted=False).indices
    members = (best_groups[:, :, None] + torch.arange(_GROUP) * groups).flatten(1)
    ungrouped = torch.arange(groups * _GROUP, scores.size(1)).expand(len(scores), -1)
    candidates = torch.cat([members, ungrouped], dim=1)
    values, places = scores.gather(1, candidates).topk(k)
    return values, candidates.gather(1, places)
