"""Turns text into token ids and back, with SentencePiece. Its word for a token is a piece."""

from nmt.tokenizer.tokenizer import WORD_START, Tokenizer, Tokenizers

__all__ = ["WORD_START", "Tokenizer", "Tokenizers"]
