"""Filtering, splitting, tokenising and batching."""

import functools
import gzip
import hashlib
import json
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt.backends.padding import joined
from nmt.config.schema import DataConfig, TokenizerConfig
from nmt.corpus import multi30k, synthetic
from nmt.corpus.splits import open_corpus
from nmt.errors import RunError, UserError
from nmt.folder.encoded import EncodedSide, write_encoded
from nmt.symbols import END
from nmt.tokenizer.learning import train_tokenizers
from nmt.training import preparation
from nmt.training.batches import plan_epoch
from nmt.training.subword_dropout import SubwordDropout
from tests.support import sets, toy_pairs, write, write_pairs


def data_config(**keys):
    return DataConfig(source_lang="en", target_lang="de", **keys)


def test_inspect_counts_drops_by_reason_and_never_drops_from_held_out_sets(cli, config):
    bad = [("only one side", ""), ("long " * 101, "lang " * 101), ("Hi", "sehr " * 30)]
    write_pairs("train.tsv", [("a", "b"), *bad, ("a", "b"), ("c", "d\tstray"), ("e", "f")])
    write_pairs("held.tsv", [("A", "b"), *bad])
    options = sets({"data.train": "train.tsv", "data.valid": "held.tsv", "data.test": ["held.tsv", "held.tsv"]})
    result = cli("inspect", "--config", config, *options, "--json")
    train, valid, test = json.loads(result.out).values()
    assert train["dropped"] == {"empty": 1, "too_long": 1, "length_ratio": 1, "extra_cells": 1}
    assert train["dropped_lines"] == {"empty": ["2"], "too_long": ["3"], "length_ratio": ["4"], "extra_cells": ["6"]}
    assert (train["pairs"], train["duplicates"], train["examples"]) == (3, 1, [["a", "b"], ["a", "b"], ["e", "f"]])
    assert (valid["pairs"], valid["dropped"], valid["lengths"]["source"]["p100"]) == (4, {}, 101)
    assert (test["pairs"], test["also_in_train"], test["also_in_valid"]) == (8, 2, 8)
    assert "2 of the 8 test sentences also occur in training" in result.err
    assert "dropped as too_long: 1, such as line 3" in cli("inspect", "--config", config, *options).out
    assert not Path("run").exists()


@pytest.mark.parametrize("command", ["init", "inspect", "train"])
def test_a_file_with_no_header_is_shown_with_its_languages_and_the_key_that_swaps_them(cli, config, command):
    arguments = ["new.yaml", "--train", "pairs.tsv", "--source-lang", "en", "--target-lang", "de"]
    log = cli(command, *(arguments if command == "init" else ["--config", config])).err
    source, target = toy_pairs()[0]
    assert all(part in log for part in (f"en: {source}", f"de: {target}", "columns: [2, 1]", "no header"))


def test_a_tab_in_a_plain_file_is_part_of_the_sentence():
    entry = {"source": str(write("a.en", "a\tb\n")), "target": str(write("a.de", "c\n"))}
    with open_corpus(data_config(train=entry, valid=entry, test=entry)) as corpus:
        assert list(corpus.training_pairs()) == [("a b", "c")]


def splits_of(pairs, **keys):
    with open_corpus(data_config(train=str(write_pairs("all.tsv", pairs)), **keys)) as corpus:
        return [list(corpus.training_pairs()), *map(corpus.held_out_pairs, ("valid", "test"))]


def test_the_split_is_seeded_and_keeps_a_sources_translations_together():
    pairs = [(f"{word} {n}", f"Satz {n} {k}") for k, word in enumerate(["line", "line", "Line"]) for n in range(100)]
    splits = splits_of(pairs)
    assert sorted(pair for split in splits for pair in split) == sorted(pairs)
    assert [len({source.lower() for source, _ in split}) for split in splits] == [90, 5, 5]
    assert splits == splits_of(pairs) != splits_of(pairs, seed=2)
    _, valid, test = splits_of(pairs, valid=str(write_pairs("valid.tsv", splits[1])))
    assert not {source for source, _ in valid} & {source for source, _ in test}


@pytest.mark.parametrize(
    ("pairs", "message"), [([("a", "b"), ("c", "d")], "too few"), ([("a", "b " * 200)], "1 too_long")]
)
def test_a_corpus_that_leaves_nothing_to_train_on(pairs, message):
    with pytest.raises(UserError, match=message):
        splits_of(pairs)


def test_a_large_corpus_trains_its_tokenizer_on_a_seeded_sample(monkeypatch):
    monkeypatch.setattr(preparation, "SAMPLE_PAIRS", 100)
    with open_corpus(data_config(train=str(write_pairs("a.tsv", toy_pairs(1000))))) as corpus:
        assert 70 < preparation.sample_rows(corpus, ("en", "de")).sum() < 130
        assert (preparation.sample_rows(corpus, ("en", "de")) == preparation.sample_rows(corpus, ("en", "de"))).all()


@pytest.mark.parametrize("kind", ["bpe", "unigram", "char"])
def test_the_tokenizer_keeps_text_as_it_is(kind):
    texts = ["好，吗？", "½ ﬁn", "Quoi\u202f? Oui\xa0!", "a <unk> </s> <s> <pad> b"]
    tokenizer = train_tokenizers((texts, texts), TokenizerConfig(type=kind, vocab_size=8000)).target
    for text, ids in zip(texts, tokenizer.encode(texts), strict=True):
        assert min(ids[:-1]) > END == ids[-1]
        assert tokenizer.decode(ids) == text


@pytest.mark.parametrize("kind", ["bpe", "unigram", "char"])
@pytest.mark.parametrize(("size", "said"), [(8000, "Vocabulary: "), (20, "more characters than")])
def test_ten_pairs_train_whatever_the_vocabulary_size(cli, config, kind, size, said):
    write_pairs("pairs.tsv", [(f"word {n}", "".join(chr(0x4E00 + 6 * n + i) for i in range(6))) for n in range(10)])
    settings = {"tokenizer": {"type": kind, "vocab_size": size}, "data.target_lang": "zh", "training.max_steps": 1}
    result = cli("train", "--config", config, *sets(settings))
    assert said in result.err
    assert "tok:zh" in result.out


def test_stored_ids_read_back(tmp_path):
    pairs = toy_pairs()
    tokenizers = train_tokenizers(tuple(zip(*pairs, strict=True)), TokenizerConfig(shared=False))
    write_encoded(pairs, len(pairs), tokenizers, tmp_path)
    taken = EncodedSide(tmp_path, "target", len(tokenizers.target)).take(np.array([399, 0, 7]))
    np.testing.assert_equal(taken, joined(tokenizers.target.encode([pairs[index][1] for index in (399, 0, 7)])))


def test_subword_dropout_spells_the_same_text_in_more_pieces():
    tokenizer = train_tokenizers(tuple(zip(*toy_pairs(), strict=True)), TokenizerConfig()).source
    texts = [source for source, _ in toy_pairs(30)]
    whole = joined(tokenizer.encode(texts))
    ids, lengths = SubwordDropout(tokenizer.pieces, 0.3)(*whole, np.random.default_rng(0))
    assert [tokenizer.decode(part) for part in np.split(ids, lengths.cumsum()[:-1])] == texts
    assert len(ids) > 1.2 * len(whole[0])


@given(st.lists(st.tuples(st.integers(1, 40), st.integers(1, 40)), min_size=1, max_size=200), st.integers(1, 300))
def test_a_plan_has_every_sentence_once_and_keeps_to_the_budget(lengths, budget):
    sources, targets = np.array(lengths).T
    plan = plan_epoch(sources, targets, budget, seed=1, epoch=0)
    assert sorted(np.concatenate(plan)) == list(range(len(lengths)))
    assert all(len(batch) == 1 or len(batch) * targets[batch].max() <= budget for batch in plan)


def test_a_plan_follows_the_seed_and_the_epoch():
    lengths = np.random.default_rng(0).integers(1, 20, 500)
    orders = [
        np.concatenate(plan_epoch(lengths, lengths, 100, *key)).tolist() for key in [(1, 0), (1, 0), (1, 1), (2, 0)]
    ]
    assert orders[0] == orders[1] != orders[2] != orders[3] != orders[0]


def test_the_synthetic_corpus_holds_its_test_sentences_out_and_inflects():
    train, test = (dict(synthetic.generate(split, ("en", "de"))) for split in ("train", "test"))
    assert not train.keys() & test.keys()
    assert len({word for sentence in train.values() for word in sentence.split()}) > 300
    german = " ".join(train.values())
    assert all(
        form in german for form in ("hilft dem ", "sieht den ", "den Kindern", "ein kleines Kind", "einer alten Frau")
    )
    assert not any(form in german for form in (" im großem ", "sieht dem ", "der kleiner ", "ein kleine "))
    assert all(
        target.split(",")[0].endswith((" schläft", " schlafen", "kann", "können", "muss", "müssen", "will", "wollen"))
        for source, target in train.items()
        if source.startswith("If") and " sleep" in source.split(",")[0]
    )


def test_multi30k_lists_every_language_and_explains_what_it_lacks():
    assert {name.split(".")[1] for name in multi30k.checksums()} == {"en", "de", "fr", "cs"}
    with pytest.raises(UserError, match="de, en, fr, but not cs"):
        multi30k.fetch("test_2017_flickr", "cs")
    with pytest.raises(UserError, match=r"no `split: dev`.*val"):
        multi30k.fetch("dev", "en")


def test_a_named_corpus_is_downloaded_once_and_checked(monkeypatch, tmp_path):
    content = gzip.compress(b"A dog.\n")
    write("val.en.gz", content), write("val.de.gz", b"tampered")
    server = HTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(multi30k, "URL", f"http://127.0.0.1:{server.server_port}/")
    monkeypatch.setattr(
        multi30k, "checksums", lambda: dict.fromkeys(["val.en.gz", "val.de.gz"], hashlib.sha256(content).hexdigest())
    )
    path = multi30k.fetch("val", "en")
    with pytest.raises(RunError, match="could not download"):
        multi30k.fetch("val", "de")
    server.shutdown()
    server.server_close()
    assert multi30k.fetch("val", "en").read_bytes() == content
    path.write_bytes(b"damaged")
    with pytest.raises(UserError, match="SHA-256"):
        multi30k.fetch("val", "en")
