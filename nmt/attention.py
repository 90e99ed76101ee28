"""Offers the attention modules, for use on their own and for writing a score function."""

from nmt.model.attention import Attended, Attention, Memory, masked_softmax
from nmt.model.registry import register_score
from nmt.model.scores import Score
from nmt.model.stateful_scores import StatefulScore

__all__ = ["Attended", "Attention", "Memory", "Score", "StatefulScore", "masked_softmax", "register_score"]
