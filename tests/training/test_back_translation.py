"""A run back-translates its monolingual text, trains on the result, and resumes in either phase."""

import json
import shutil
import signal
from pathlib import Path

import pytest

import nmt
from nmt.training import back_translation
from nmt.training.batches import TrainingSet
from nmt.training.update import Updater
from nmt.translator import Translator
from tests.support import LEARNS, Killed, assert_same_run, contents, metrics, on_call, sets, throw, toy_pairs, write

pytestmark = pytest.mark.slow

SETTINGS = {"data.monolingual": {"de": "news.de"}, "training.max_steps": 20}


@pytest.fixture(autouse=True)
def news(isolated):
    write("news.de", "".join(f"{target}\n" for _, target in toy_pairs(200, seed=9)))


def made_pairs(run="run"):
    return [line.split("\t") for line in Path(run, "back-translated/pairs.tsv").read_text().splitlines()]


def test_the_text_is_translated_back_and_trained_on(cli, config, monkeypatch):
    epochs, plan = [], TrainingSet.plan
    monkeypatch.setattr(TrainingSet, "plan", lambda *a: epochs.append(sum(map(len, found := plan(*a)))) or found)
    cli("train", "--config", config, *sets(LEARNS | SETTINGS | {"training.max_steps": 500}))
    truth, made = {target: source for source, target in toy_pairs(200, seed=9)}, made_pairs()
    assert sum(truth[target] == source for source, target in made) > 0.7 * len(made) > 70
    assert epochs[-1] == epochs[0] // 2 + len(made)  # first both ways; then one way, with the new pairs
    held_out = {
        line
        for split in ("valid", "test")
        for line in Path(f"run/prepared/{split}.target.txt").read_text().splitlines()
    }
    assert held_out & set(truth)
    assert held_out.isdisjoint(target for _, target in made)
    rates = [line["learning_rate"] for line in metrics("run", "train")]
    assert min(rates[70:78]) < 0.1 * max(rates[78:])

    cli("export", "--model", "run", "--output", "shared")
    assert "news.de" not in Path("shared/config.yaml").read_text() + Path("shared/nmt.json").read_text()
    assert cli("translate", "--model", "shared", "two four.").out == "zwei vier.\n"
    cli.refuses("translate", "--model", "run", "--source-lang", "de", "zwei.", saying=["It has en to de."])


@pytest.mark.parametrize(
    ("owner", "name", "call"), [(Updater, "update", 7), (Translator, "translate", 4), (Updater, "update", 15)]
)
def test_a_run_resumes_exactly_before_during_and_after_back_translating(config, monkeypatch, owner, name, call):
    monkeypatch.setattr(back_translation, "_LINES_AT_A_TIME", 50)
    nmt.train(config, SETTINGS | {"output_dir": "unbroken"})
    with monkeypatch.context() as patch:
        on_call(patch, owner, name, [call], throw(Killed()))
        with pytest.raises(Killed):
            nmt.train(config, SETTINGS)
    if owner is Translator:
        assert len(made_pairs()) == 50
        with Path("run/back-translated/pairs.tsv").open("a") as file:
            file.write("half a li")
    shutil.rmtree("run/prepared")
    nmt.train(config, SETTINGS)
    assert made_pairs() == made_pairs("unbroken")
    assert_same_run("run", "unbroken")


def test_a_signal_stops_the_back_translation_and_a_finished_run_is_left_alone(cli, config, monkeypatch):
    monkeypatch.setattr(back_translation, "_LINES_AT_A_TIME", 50)
    options = "train", "--config", config, *sets(SETTINGS)
    with monkeypatch.context() as patch:
        on_call(patch, Translator, "translate", [3], lambda found: signal.raise_signal(signal.SIGINT) or found)
        result = cli.run(*options)
    assert (result.status, "to resume" in result.err, len(made_pairs())) == (130, True, 50)
    cli(*options)
    before = contents("run")
    assert "The run finished at step 20" in cli(*options).err
    assert contents("run") == before
    mine = Path(shutil.move("run/back-translated/pairs.tsv", "run/back-translated/pairs-cleaned.tsv"))
    cli.refuses(*options, "--set", "training.max_steps=22", saying=["pairs.tsv", "Restore"])
    made = shutil.copy(mine, "run/back-translated/pairs.tsv")
    cli.refuses(*options, "--set", f"data.train={made}", "--restart", saying=["would overwrite", "pairs.tsv"])
    cli.refuses(*options, "--set", "data.monolingual=null", saying=["`data.monolingual` has changed"])
    cli(*options, "--set", "data.monolingual=null", "--restart")
    assert list(mine.parent.iterdir()) == [mine]
    mine.rename(made)
    cli.refuses(*options, "--restart", saying=["would overwrite", "pairs.tsv"])


def test_with_both_directions_each_language_serves_one(cli, config):
    write("news.en", "one one.\r\n\r\nsix six six six six six.\r\nsix six six six six six.\r\n" + "two " * 200)
    settings = SETTINGS | {"data.directions": "both", "data.monolingual": {"de": ["news.de"], "en": "news.en"}}
    cli("train", "--config", config, *sets(settings))
    assert Path("run/back-translated/pairs.2.tsv").read_text().count("\tsix six six six six six.\n") == 1
    counts = json.loads(cli("inspect", "--config", config, *sets(settings), "--json").out)["train"]["monolingual"]
    assert counts["de"] == len(made_pairs())


@pytest.mark.parametrize(
    ("monolingual", "saying"),
    [
        ({"en": "news.de"}, ["text in en", "directions: both"]),
        ({"de": "missing.de"}, ["missing.de"]),
        ({"de": "empty.de"}, ["no usable line"]),
        ({"de": "."}, ["not a file"]),
        ("news.de", ["data.monolingual", "{de: news.de}"]),
    ],
)
def test_mistakes_are_named(cli, config, monolingual, saying):
    write("empty.de", "\n")
    cli.refuses("train", "--config", config, *sets({"data.monolingual": monolingual}), saying=saying)


def test_a_limit_that_leaves_no_room_for_it_is_reported(cli, config):
    assert (
        "before `data.monolingual`" in cli("train", "--config", config, *sets(SETTINGS | {"training.max_steps": 1})).err
    )
