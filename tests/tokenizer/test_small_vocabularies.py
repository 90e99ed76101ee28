"""Tests that a vocabulary learnt from a few lines keeps text as it is, and can be trained with."""

import pytest

from nmt.config.schema import TokenizerConfig
from nmt.symbols import END
from nmt.tokenizer.learning import train_tokenizers
from tests.support import sets, write_pairs


@pytest.mark.parametrize("kind", ["bpe", "unigram", "char"])
def test_the_tokenizer_keeps_text_as_it_is(kind):
    texts = ["好，吗？", "½ ﬁn", "Quoi\u202f? Oui\xa0!", "a <unk> </s> <s> <pad> b"]
    tokenizer = train_tokenizers((texts, texts), TokenizerConfig(type=kind, vocab_size=8000)).target
    for text, ids in zip(texts, tokenizer.encode(texts), strict=True):
        assert min(ids[:-1]) > END == ids[-1]
        assert tokenizer.decode(ids) == text


@pytest.mark.parametrize("kind", ["bpe", "unigram", "char"])
@pytest.mark.parametrize(("size", "said"), [(8000, "Vocabulary: "), (20, "more characters than")])
@pytest.mark.slow
def test_ten_pairs_train_whatever_the_vocabulary_size(cli, config, kind, size, said):
    write_pairs("pairs.tsv", [(f"word {n}", "".join(chr(0x4E00 + 6 * n + i) for i in range(6))) for n in range(10)])
    settings = {"tokenizer": {"type": kind, "vocab_size": size}, "data.target_lang": "zh", "training.max_steps": 1}
    result = cli("train", "--config", config, *sets(settings))
    assert said in result.err
    assert "tok:zh" in result.out
