"""Swaps a model's modules for faster equals. They keep the same weights under the same names."""

from typing import TypeVar

from torch import nn

from nmt.fast import attention, networks, recurrence, transformer
from nmt.fast.dropout import FastDropout
from nmt.fast.products import FastLinear
from nmt.model.attention import Attention
from nmt.model.bridge import Bridge
from nmt.model.decoder import BahdanauDecoder, LuongDecoder
from nmt.model.encoder import EncoderLayer
from nmt.model.recurrence import Recurrence
from nmt.model.registry import BUILT_IN_SCORES
from nmt.model.scores import Additive, Dot, General, ScaledDot, ScaledGeneral, Score
from nmt.model.seq2seq import Seq2Seq
from nmt.model.stateful_scores import Coverage
from nmt.model.transformer import MultiHead, TransformerDecoder
from nmt.model.windows import PredictiveWindow

Module = TypeVar("Module", bound=nn.Module)


_STAND_INS: dict[type[nn.Module], type[nn.Module]] = {
    nn.Linear: FastLinear,
    nn.Dropout: FastDropout,
    Seq2Seq: networks.FastSeq2Seq,
    EncoderLayer: networks.FastEncoderLayer,
    Recurrence: recurrence.FastRecurrence,
    LuongDecoder: networks.FastLuongDecoder,
    BahdanauDecoder: networks.FastBahdanauDecoder,
    Bridge: attention.FastBridge,
    Attention: attention.FastAttention,
    PredictiveWindow: attention.FastPredictiveWindow,
    Dot: attention.FastDot,
    ScaledDot: attention.FastScaledDot,
    General: attention.FastGeneral,
    ScaledGeneral: attention.FastScaledGeneral,
    Additive: attention.FastAdditive,
    MultiHead: transformer.FastMultiHead,
    TransformerDecoder: transformer.FastTransformerDecoder,
}


def accelerate(module: Module) -> Module:
    """Changes the module in place. A plug-in's score is left as it was written."""
    if isinstance(module, Score) and type(module) not in (*BUILT_IN_SCORES.values(), Coverage):
        return module
    for child in module.children():
        accelerate(child)
    # A stand-in only overrides methods, so the object and its weights can stay.
    module.__class__ = _STAND_INS.get(type(module), type(module))  # type: ignore[assignment]
    return module
