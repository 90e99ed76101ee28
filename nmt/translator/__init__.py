"""Translates and scores text with a trained model. Start reading at `Translator.translate_nbest`."""

from nmt.translator.decoding import Sampling
from nmt.translator.translator import Translation, Translator

__all__ = ["Sampling", "Translation", "Translator"]
