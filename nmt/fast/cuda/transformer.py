"""Runs the Transformer's attention in PyTorch's fused kernel, such as FlashAttention."""

from torch import Tensor, nn

from nmt.model.transformer import MultiHead


class FusedMultiHead(MultiHead):
    """Attends without storing the weights [B, H, T, S]."""

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, causal: bool) -> Tensor:
        """Returns softmax(Q·Kᵀ / √dₖ)·V as [B, H, T, D/H]."""
        dropout = self.dropout if self.training else 0.0
        return nn.functional.scaled_dot_product_attention(queries, keys, values, mask, dropout, causal)
