"""Tests the way from pairs to token ids: the tokenizer's sample, the stored ids and subword dropout."""

import numpy as np

from nmt.backends.padding import joined
from nmt.config.schema import DataConfig, TokenizerConfig
from nmt.corpus.splits import open_corpus
from nmt.folder.encoded import EncodedSide, write_encoded
from nmt.tokenizer.learning import train_tokenizers
from nmt.training import preparation
from nmt.training.subword_dropout import SubwordDropout
from tests.support import toy_pairs, write_pairs


def test_a_large_corpus_trains_its_tokenizer_on_a_seeded_sample(monkeypatch):
    monkeypatch.setattr(preparation, "SAMPLE_PAIRS", 100)
    with open_corpus(
        DataConfig(source_lang="en", target_lang="de", train=str(write_pairs("a.tsv", toy_pairs(1000))))
    ) as corpus:
        assert 70 < preparation.sample_rows(corpus, ("en", "de")).sum() < 130
        assert (preparation.sample_rows(corpus, ("en", "de")) == preparation.sample_rows(corpus, ("en", "de"))).all()


def test_stored_ids_read_back(tmp_path):
    pairs = toy_pairs()
    tokenizers = train_tokenizers(tuple(zip(*pairs, strict=True)), TokenizerConfig(shared=False))
    write_encoded(pairs, len(pairs), tokenizers, tmp_path)
    taken = EncodedSide(tmp_path, "target", len(tokenizers.target)).take(np.array([399, 0, 7]))
    np.testing.assert_equal(taken, joined(tokenizers.target.encode([pairs[index][1] for index in (399, 0, 7)])))


def test_subword_dropout_spells_the_same_text_in_more_subwords():
    tokenizer = train_tokenizers(tuple(zip(*toy_pairs(), strict=True)), TokenizerConfig()).source
    texts = [source for source, _ in toy_pairs(30)]
    whole = joined(tokenizer.encode(texts))
    ids, lengths = SubwordDropout(tokenizer.pieces, 0.3)(*whole, np.random.default_rng(0))
    assert [tokenizer.decode(part) for part in np.split(ids, lengths.cumsum()[:-1])] == texts
    assert len(ids) > 1.2 * len(whole[0])
