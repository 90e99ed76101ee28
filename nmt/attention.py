"""The attention modules, for use on their own and for writing a score function."""

from nmt.model.attention.layer import Attention, Memory
from nmt.model.attention.masking import masked_softmax
from nmt.model.attention.registry import register_score
from nmt.model.attention.scores import Score

__all__ = ["Attention", "Memory", "Score", "masked_softmax", "register_score"]
