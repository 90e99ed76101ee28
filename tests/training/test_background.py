"""A run learns from other people's pairs, which are never scored on, never approved and never set its terms."""

import json
import shutil
from pathlib import Path
from random import Random

import pytest

import nmt
from nmt.config.loading import load_settings
from nmt.config.resolving import resolve
from nmt.corpus.splits import open_corpus
from nmt.folder.run import RunFolder
from nmt.server.editor import explaining
from nmt.stages.memory import StoredMemory
from nmt.stages.memory_index import MemoryIndex
from nmt.stages.pipeline import load_statistics
from nmt.sweep.grid import plan_sweep
from nmt.training.batches import TrainingSet
from nmt.training.memory import build_memory
from nmt.training.terms import Terms
from nmt.training.update import Updater
from nmt.translator import Translator
from tests.support import (
    FRENCH,
    LEARNS,
    NUMBERS,
    Killed,
    assert_same_run,
    in_words,
    metrics,
    on_call,
    sets,
    throw,
    toy_pairs,
    write_config,
    write_pairs,
)

THEIRS = NUMBERS | {"two": "zwo", "seven": "sieben", "eight": "acht"}
SETTINGS = {"data.background": "others.tsv", "data.memory": True}


def others_pairs(count=1500):
    """Returns pairs with two words that the user lacks, and with another word for `two`."""
    random = Random(5)
    sentences = [random.choices(list(THEIRS), k=random.randint(2, 5)) for _ in range(count)]
    return [(" ".join(words) + ".", " ".join(map(THEIRS.get, words)) + ".") for words in sentences]


@pytest.fixture(autouse=True)
def others(isolated):
    write_pairs("others.tsv", others_pairs())


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("background")
    background = str(write_pairs(folder / "others.tsv", others_pairs()))
    settings = LEARNS | SETTINGS | {"data.background": background, "training.max_steps": 500}
    nmt.train(write_config(folder), settings, device="cpu")
    return folder / "run"


def new_pairs(word, count=30):
    """Returns sentences of the background that have this word and that the user lacks, as the user would put them."""
    own = dict(toy_pairs())
    pairs = [(source, target.replace("zwo", "zwei")) for source, target in others_pairs() if source not in own]
    return [pair for pair in pairs if word in pair[0]][:count]


@pytest.mark.slow
@pytest.mark.parametrize("word", ["seven", "two"])
def test_the_model_learns_new_words_and_keeps_the_users_own(model, word):
    sources, targets = zip(*new_pairs(word), strict=True)
    translations = Translator.load(model).translate(sources)
    assert sum(map(str.__eq__, translations, targets)) >= 0.8 * len(targets)
    assert not any("zwo" in translation for translation in translations)


@pytest.mark.slow
def test_a_pair_of_the_background_is_never_approved(model):
    translator = Translator.load(model)
    for (translation,) in translator.translate_nbest([source for source, _ in new_pairs("eight")], 1):
        assert (translation.origin, bool(translation.pieces)) == ("model", True)
        assert (translation.match or 0) < 1
    source = next(source for source, _ in new_pairs("eight") if "two" not in source)
    assert translator.memory.nearest(source)[::2][:2] == (source, 0.9)
    assert translator.translate_nbest([toy_pairs()[0][0]], 1)[0][0].origin == "memory"


@pytest.mark.slow
def test_exports_and_children_keep_the_background_as_matches_and_name_no_file(cli, config, model):
    cli("export", "--model", model, "--output", "shared", "--with-memory")
    assert "others.tsv" not in Path("shared/config.yaml").read_text() + Path("shared/nmt.json").read_text()
    write_pairs("corrections.tsv", [("seven eight.", "sieben und acht.")])
    data = {"source_lang": "en", "target_lang": "de", "train": "corrections.tsv"}
    nmt.train({"output_dir": "child", "data": data, "training": {"init_from": str(model), "max_steps": 2}})
    source = next(source for source, _ in new_pairs("eight") if "two" not in source and source.count(" ") > 2)
    for folder in ("shared", "child"):
        assert Translator.load(folder).memory.nearest(source).source == source


@pytest.mark.slow
def test_the_held_out_sets_are_the_users_and_do_not_leak(config):
    write_pairs("others.tsv", [*toy_pairs(), *others_pairs(50)])
    nmt.train(config, {"output_dir": "alone"})
    nmt.train(config, SETTINGS)
    for split in ("valid", "test"):
        sources, targets = RunFolder("run").prepared.held_out(split)
        assert (sources, targets) == RunFolder("alone").prepared.held_out(split)
        background = dict(Translator.load("run").memory.background.pairs())
        assert background
        assert background.keys().isdisjoint(sources)
    assert RunFolder("run").prepared.blocks()[-1].pairs <= 50


@pytest.mark.slow
def test_an_epoch_has_the_users_pairs_and_a_draw_of_the_background(config, monkeypatch):
    epochs, plan = [], TrainingSet.plan
    monkeypatch.setattr(TrainingSet, "plan", lambda *a: epochs.append(sum(map(len, found := plan(*a)))) or found)
    write_pairs("others.tsv", [pair for pair in others_pairs() if "two" not in pair[0]])  # none goes against a term
    nmt.train(config, SETTINGS | {"data.background_pairs": 400, "data.background_weight": 0.25})
    assert epochs[0] == RunFolder("run").prepared.blocks()[0].pairs + 100


@pytest.mark.slow
def test_other_languages_are_dropped_halfway_and_a_run_resumes_on_either_side(config, monkeypatch):
    write_pairs("en-fr.tsv", in_words(FRENCH, toy_pairs(600, seed=3)))
    settings = {"data.background": {"path": "en-fr.tsv", "target_lang": "fr"}, "training.max_steps": 20}
    epochs, plan = [], TrainingSet.plan
    monkeypatch.setattr(TrainingSet, "plan", lambda *a: epochs.append(sum(map(len, found := plan(*a)))) or found)
    nmt.train(config, settings | {"output_dir": "unbroken"})
    assert epochs[0] > epochs[-1] == RunFolder("unbroken").prepared.blocks()[0].pairs
    assert [line["step"] for line in metrics("unbroken", "valid")] == [12, 18, 20]
    for call in (7, 10):
        with monkeypatch.context() as patch:
            on_call(patch, Updater, "update", [call], throw(Killed()))
            with pytest.raises(Killed):
                nmt.train(config, settings)
    nmt.train(config, settings)
    assert_same_run("run", "unbroken")


@pytest.mark.slow
def test_other_languages_are_tagged_and_not_offered(cli, config):
    write_pairs("fr-en.tsv", [pair[::-1] for pair in in_words(FRENCH, toy_pairs(600, seed=3))])
    background = {"path": "fr-en.tsv", "source_lang": "fr", "target_lang": "en"}
    result = cli(
        "train", "--config", config, *sets(LEARNS | {"data.background": background, "training.max_steps": 400})
    )
    assert "600 pairs from en to fr" in result.err
    assert cli("translate", "--model", "run", "two four six.").out == "zwei vier sechs.\n"
    cli.refuses("translate", "--model", "run", "--target-lang", "fr", "two.", saying=["It has en to de."])


@pytest.mark.slow
def test_a_run_resumes_exactly_and_notices_another_background(cli, config, monkeypatch):
    nmt.train(config, SETTINGS | {"output_dir": "unbroken"})
    with monkeypatch.context() as patch:
        on_call(patch, Updater, "update", [7], throw(Killed()))
        with pytest.raises(Killed):
            nmt.train(config, SETTINGS)
    shutil.rmtree("run/prepared")
    nmt.train(config, SETTINGS)
    assert_same_run("run", "unbroken")
    assert json.loads(Path("run/nmt.json").read_text())["fixed_settings"]["data.background_pairs"] > 0
    write_pairs("others.tsv", others_pairs(100))
    cli.refuses("train", "--config", config, *sets(SETTINGS), saying=["`data.background` has changed"])


@pytest.mark.slow
def test_the_server_shows_no_pair_of_the_background_as_a_match(model):
    translator, own = Translator.load(model), dict(toy_pairs())
    sources = [source for source, _ in new_pairs("eight") if "two" not in source]
    best = [nbest[0] for nbest in translator.translate_nbest(sources, 1)]
    matches = [explaining._matches(translator, *each, is_identical=False) for each in zip(sources, best, strict=True)]
    shown = [match["source"] for nearest in matches for match in nearest]
    assert shown
    assert set(shown) <= set(own)


def read_corpus(config, settings):
    with open_corpus(resolve(load_settings(config, settings)).data) as corpus:
        return corpus


def test_a_run_in_both_directions_leaves_out_the_users_sentences_of_both_languages(config):
    write_pairs("others.tsv", [("seven.", "sieben."), *((f"just {source}", target) for source, target in toy_pairs())])
    assert len(read_corpus(config, SETTINGS).background) > 1
    background = read_corpus(config, SETTINGS | {"data.directions": "both"}).background
    assert [pair[:2] for pair in background] == [("seven.", "sieben.")]


def test_another_source_language_gives_away_no_reference(config):
    french = (source for _, source in in_words(FRENCH, toy_pairs()))
    write_pairs("fr-de.tsv", zip(french, (target for _, target in toy_pairs()), strict=True))
    corpus = read_corpus(config, {"data.background": {"path": "fr-de.tsv", "source_lang": "fr"}})
    references = {target for split in ("valid", "test") for _, target in corpus.held_out_pairs(split)}
    assert references.isdisjoint(pair.target for pair in corpus.background)


def test_a_parents_background_gives_away_no_test_sentence_of_its_child(config):
    tested, other = ("seven one.", "sieben eins."), ("eight one.", "acht eins.")
    parent = StoredMemory(MemoryIndex.of([]), MemoryIndex.of(toy_pairs(5)), MemoryIndex.of([tested, other]))
    data = resolve(load_settings(config, {"data.test": str(write_pairs("test.tsv", [tested]))})).data
    with open_corpus(data) as corpus:
        assert list(build_memory(corpus, ("en", "de"), parent).background.pairs()) == [other]


@pytest.mark.slow
def test_the_background_sets_no_convention(config):
    write_pairs("pairs.tsv", [(source, target.capitalize()) for source, target in toy_pairs()])
    write_pairs(
        "others.tsv", [(f"seven Five Paris {source}", f"sieben fünf Paris {t}") for source, t in others_pairs(40)]
    )
    nmt.train(config, {"data.background": "others.tsv", "training.max_steps": 1, "decoding.beam_size": 1})
    folder = RunFolder("run")
    statistics = load_statistics(folder, folder.directions(folder.config())[0])
    assert statistics.conventions.first_letters == []
    assert (statistics.usual_form("FIVE"), statistics.usual_form("PARIS")) == ("five", "Paris")


@pytest.mark.slow
def test_a_raised_limit_and_a_borrowed_tokenizer_say_what_the_background_loses(cli, config, trained):
    settings = {"data.background": "others.tsv", "tokenizer.path": str(trained), "decoding.beam_size": 1}
    first, same, raised = (
        cli("train", "--config", config, *sets(settings | {"training.max_steps": steps})).err for steps in (1, 1, 2)
    )
    assert "cannot tell the background's wording from yours" in first
    assert ["To choose for the new limit" in log for log in (same, raised)] == [False, True]


def test_a_sweep_compares_a_run_with_a_background_and_one_without(config):
    sweep = plan_sweep(config, {"data.background_weight": 0.5}, ["data.background=null,others.tsv"], 1)
    assert [each.given.get("data.background_weight") for each in sweep.combinations] == [None, 0.5]


@pytest.mark.parametrize(
    ("settings", "saying"),
    [
        ({"data.background": "pairs.tsv"}, "pairs.tsv has no pair to add"),
        ({"data.background": {"path": "others.tsv", "weight": 2}}, "give `background_weight`"),
        ({"data.background_pairs": 10}, "does not apply"),
        ({"data.background": "missing.tsv"}, "missing.tsv"),
    ],
)
def test_a_background_that_cannot_serve_is_refused(cli, config, settings, saying):
    cli.refuses("train", "--config", config, *sets(settings), saying=[saying])
    assert not Path("run").exists()


def test_a_term_is_a_word_that_the_user_nearly_always_translates_alike():
    verbs = [("Open", "Öffne"), ("Close", "Schließe"), ("Print", "Drucke"), ("Read", "Lies"), ("Send", "Sende")]
    nouns = [("file", "Datei"), ("page", "Seite"), ("page", "Blatt"), ("key", "Schlüssel")]
    terms = Terms.learn([(f"{verb[0]} {noun[0]}", f"{verb[1]} {noun[1]}") for verb in verbs for noun in nouns])
    assert terms.are_kept(("Lock the log file", "Sperre die Protokolldatei"))
    assert terms.are_kept(("Lock the page", "Sperre den Bogen"))
    assert not terms.are_kept(("Lock the FILE", "Sperre die Akte"))
    agreeing = [("A key", "Ein Schlüssel")] * 9 + [("A key", "Eine Taste"), ("A file", "Eine Datei")]
    assert terms.without_rivals([*agreeing, ("No file", "Keine Akte")]) == agreeing
