"""Corpora of single words and of spaced symbols, and the tokenizer's settings."""

import json
import unicodedata
from pathlib import Path
from random import Random

import pytest
import yaml

import nmt
from nmt.config.defaults import CorpusProfile
from nmt.config.resolving import resolve
from nmt.config.schema import TokenizerConfig
from nmt.corpus.kinds import kinds_of
from nmt.folder.run import RunFolder
from nmt.tokenizer.learning import train_tokenizers
from tests.support import LEARNS, REQUIRED, RUSSIAN, in_words, metrics, sets, toy_pairs, write, write_pairs

PHONES = {"a": "aː", "k": "k̚", "s": "t͡ɕ͈", "o": "o̞", "m": "m", "e": "."}


def pronunciations(count=400):
    random = Random(0)
    words = ["".join(random.choices("aksome", k=random.randint(2, 5))) + "a" for _ in range(count)]
    return [(word, " ".join(map(PHONES.get, word))) for word in words]


def tokenizers_of(run):
    return RunFolder(run).tokenizers(RunFolder(run).config())


@pytest.mark.parametrize(
    ("pairs", "kinds"),
    [
        (toy_pairs(), ("text", "text")),
        (pronunciations(), ("words", "symbols")),
        ([pair[::-1] for pair in pronunciations()], ("symbols", "words")),
        ([("hello", "HH AH0 L OW1"), ("cat", "K AE1 T")] * 50, ("words", "symbols")),
        ([("w a l k V;PST", "w a l k e d")] * 50, ("symbols", "symbols")),
        ([("Moskva", "Москва")] * 50, ("words", "words")),
        ([("Smith", "史密斯")] * 50, ("words", "words")),
        ([("I am here.", "我在这里。")] * 50, ("text", "text")),
        ([("我在这里。", "ここにいます。")] * 50, ("text", "text")),
        ([("one two.", "a b c")] * 50, ("text", "symbols")),
    ],
)
def test_the_kind_of_each_side_is_seen(pairs, kinds):
    assert kinds_of(pairs) == kinds


@pytest.mark.slow
def test_pronunciation_needs_no_settings(cli, config):
    write_pairs("pairs.tsv", pronunciations())
    result = cli("train", "--config", config, *sets(LEARNS | {"training.max_steps": 200}))
    assert "single words" in result.err
    assert all(f"`{each}`" in result.err for each in ("tokenizer.target.type: word", "training.metric: exact"))
    assert {piece[1:] for piece in tokenizers_of("run").target.pieces[4:]} == set(PHONES.values())
    assert cli("translate", "--model", "run", "smeka").out == "t͡ɕ͈ m . k̚ aː\n"
    assert json.loads(cli("eval", "--model", "run", "--json").out)["exact"] > 80 < metrics("run", "valid")[-1]["exact"]
    assert "Resuming" in cli("train", "--config", "run/config.yaml", "--set", "training.max_steps=201").err


@pytest.mark.parametrize(
    ("given", "shared", "types"),
    [
        ({}, False, ["char", "word"]),
        ({"tokenizer.type": "bpe"}, True, ["bpe", "bpe"]),
        ({"text.protect": True}, False, ["char", "bpe"]),
        ({"training.subword_dropout": 0.1}, True, ["bpe", "bpe"]),
        ({"tokenizer.shared": True}, True, ["char", "char"]),
        ({"model.tie_embeddings": "all"}, True, ["char", "char"]),
        ({"tokenizer.source.type": "unigram"}, False, ["unigram", "word"]),
        ({"tokenizer.type": "char", "tokenizer.target.vocab_size": 9}, False, ["char", "char"]),
    ],
)
def test_a_given_key_wins_over_what_the_corpus_suggests(given, shared, types):
    tokenizer = resolve(
        REQUIRED | given, CorpusProfile(99, 999, 9, source_kind="words", target_kind="symbols")
    ).tokenizer
    assert (tokenizer.shared, [side.type for side in tokenizer.sides]) == (shared, types)


@pytest.mark.parametrize(
    "given",
    [
        {"tokenizer.shared": True, "tokenizer.source.type": "char"},
        {"tokenizer.target.type": "word", "text.protect": True},
        {"tokenizer.source.type": "char", "tokenizer.target.type": "word", "training.subword_dropout": 0.1},
    ],
)
def test_settings_that_cannot_combine_are_refused(given):
    with pytest.raises(nmt.UserError, match=f"`{list(given)[-1]}"):
        resolve(REQUIRED | given)


def test_hangul_is_read_by_letters_and_written_in_syllables():
    words = ["가곡", "한국", "é각"]
    tokenizer = train_tokenizers((words, words), TokenizerConfig(type="char", split_hangul=True)).source
    (ids,) = tokenizer.encode(["é학"])  # a syllable that it has not seen
    assert [tokenizer.pieces[each] for each in ids[1:-1]] == ["é", *unicodedata.normalize("NFD", "학")]
    assert tokenizer.decode(ids) == "é학"


@pytest.mark.slow
def test_korean_words_get_letters_by_default(cli, config):
    write_pairs("pairs.tsv", [("".join(chr(0xAC00 + 29 * ord(each)) for each in a), b) for a, b in pronunciations()])
    assert "`tokenizer.split_hangul: true`" in cli("train", "--config", config).err
    assert not any("가" <= piece <= "힣" for piece in tokenizers_of("run").source.pieces)


def test_word_tokens_are_the_commonest_words(caplog):
    lines = ["a a, <unk> a", "a, bb a, rare", "bb"]
    tokenizer = train_tokenizers((lines, lines), TokenizerConfig(type="word", vocab_size=7)).source
    assert set(tokenizer.pieces[4:]) == {"▁a", "▁a,", "▁bb"}
    assert "only 7 words fit" in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize("normalize", ["nfc", "none"])
def test_text_can_be_left_unnormalised(cli, config, normalize):
    source, target = "ze\u0301ro.", "nu\u0308ll."
    write_pairs("pairs.tsv", [*toy_pairs(), *[(source, target)] * 99])
    held_out = dict.fromkeys(["data.valid", "data.test"], str(write_pairs("few.tsv", toy_pairs(3))))
    settings = held_out | {"text.normalize": normalize, "training.max_steps": 60}
    cli("train", "--config", config, *sets(LEARNS | settings))
    row = json.loads(cli("translate", "--model", "run", "--format", "jsonl", source).out)
    expected = [source, target] if normalize == "none" else ["zéro.", "nüll."]
    assert [row["source"], row["translations"][0]["text"]] == expected
    files = "--source", write("s", source), "--reference", write("r", target)
    assert json.loads(cli("eval", "--model", "run", *files, "--metric", "exact", "--json").out)["exact"] == 100
    memory = write_pairs("memory.tsv", [(f"a {source}", f"b {target}")])
    assert cli("translate", "--model", "run", "--memory", memory, f"a {source}").out == f"b {expected[1]}\n"


@pytest.mark.slow
def test_a_borrowed_tokenizer_lets_models_of_other_data_form_an_ensemble(cli, config, trained):
    write_pairs("pairs.tsv", toy_pairs(seed=7)[:300] + in_words(RUSSIAN, toy_pairs(20)))
    options = ("train", "--config", config, *sets({"tokenizer.path": str(trained)}))
    cli.refuses(*options, "--set", "tokenizer.type=char", saying=["tokenizer.type", "tokenizer.path"])
    cli.refuses(*options, "--set", "data.directions=both", saying=["no tag", "tokenizer.path"])
    assert "lines have text that the tokenizer in `tokenizer.path` lacks" in cli(*options).err
    assert Path("run/tokenizer.model").read_bytes() == (trained / "tokenizer.model").read_bytes()
    assert cli("translate", "--model", trained, "--model", "run", "six.").out.strip()
    assert "Resuming" in cli(*options, "--set", "training.max_steps=13").err
    cli("export", "--model", "run", "--output", "shared")
    assert "path" not in yaml.safe_load(Path("shared/config.yaml").read_text())["tokenizer"]
