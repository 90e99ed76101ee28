"""Tests that even the rarest character of a corpus is in the vocabulary."""

import pytest

from nmt.config.schema import TokenizerConfig
from nmt.tokenizer.learning import train_tokenizers


@pytest.mark.slow
def test_a_character_that_occurs_once_in_forty_million_has_a_subword():
    texts = ["abc def " * 500] * 10_000, ["ж ⓵", "ю ▅"]
    tokenizer = train_tokenizers(texts, TokenizerConfig(vocab_size=30), reserved="⓵").source
    assert all(map(tokenizer.id_of, "жю⓵▅"))
