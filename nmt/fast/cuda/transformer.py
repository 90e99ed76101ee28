"""Runs the Transformer's attention in PyTorch's fused kernel, such as FlashAttention."""

import torch
from torch import Tensor, nn

from nmt.model.transformer import MultiHead


class FusedMultiHead(MultiHead):
    """Attends without storing the weights [B, H, T, S]."""

    def attend(
        self, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, causal: bool, bias: Tensor | None
    ) -> Tensor:
        """Returns softmax(Q·Kᵀ / √dₖ)·V as [B, H, T, D/H]."""
        dropout = self.dropout if self.training else 0.0
        if bias is not None:  # The kernel takes a bias in the place of the mask, and then cannot be causal itself.
            if causal:
                mask = torch.ones_like(bias[0], dtype=torch.bool).tril()
            bias = bias[None].to(queries.dtype)
            mask, causal = bias if mask is None else torch.where(mask, bias, -torch.inf), False
        return nn.functional.scaled_dot_product_attention(queries, keys, values, mask, dropout, causal)
