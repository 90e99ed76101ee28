"""Text to text: split, sort, batch, search, and restore the order."""

from nmt.translator.decoding import Sampling
from nmt.translator.translation import Translation
from nmt.translator.translator import Translator

__all__ = ["Sampling", "Translation", "Translator"]
