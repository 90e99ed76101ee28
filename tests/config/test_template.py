"""`nmt init` writes a config that loads, or says what is missing."""

from pathlib import Path

import pytest

from nmt.config.loading import load_settings
from nmt.config.resolving import applicable_settings, resolve
from tests.corpus.support import catalogue
from tests.support import toy_pairs, write_pairs


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "train"),
    [
        ([], [{"corpus": "synthetic", "split": "train"}]),
        (["--source", "a.no", "--target", "a.de"], [{"source": "a.no", "target": "a.de"}]),
        (
            ["--train", "x, y: z.tsv", "b.tsv", "--source-lang", "no", "--target-lang", "de"],
            [{"path": "x, y: z.tsv"}, {"path": "b.tsv"}],
        ),
        (
            ["--train", "b.tsv", "--columns", "2,1", "--source-lang", "de", "--target-lang", "en"],
            [{"path": "b.tsv", "columns": [2, 1]}],
        ),
    ],
)
def test_init_writes_a_config_that_loads_and_never_overwrites_one(cli, arguments, train):
    for name in ("a.no", "a.de", "x, y: z.tsv", "b.tsv"):
        write_pairs(name, toy_pairs())
    cli("init", *arguments)
    written = Path("config.yaml").read_text()
    assert applicable_settings(resolve(load_settings(Path("config.yaml"))))["data.train"] == train
    cli.refuses("init", *arguments, saying=["config.yaml already exists"])
    assert Path("config.yaml").read_text() == written


def test_init_explains_what_is_missing(cli):
    cli.refuses("init", "--train", write_pairs("a.tsv", toy_pairs()), saying=["--source-lang"])
    cli.refuses("init", "--source", "a.en", saying=["--target"])
    cli.refuses("init", "--source", "a.en", "--target", "a.de", saying=["a.en does not exist"])
    cli.refuses(
        "init", "--train", "a.tsv", "typo.tsv", "--source-lang", "en", "--target-lang", "de", saying=["typo.tsv"]
    )
    assert [path.name for path in Path().iterdir()] == ["a.tsv"]


@pytest.mark.slow
def test_with_background_init_leaves_the_sizes_and_the_limit_to_the_defaults(cli):
    Path("de").mkdir()
    for number in range(12):
        catalogue([(f"Open window {number}", f"Fenster {number} öffnen")] if number else []).save(f"de/app{number}.po")
    other, own = write_pairs("other.tsv", [("Good night", "Gute Nacht")]), write_pairs("a.tsv", toy_pairs())
    languages = "--source-lang", "en", "--target-lang", "de"
    cli("init", "--train", own, *languages, "--background", *Path("de").iterdir(), "--background", other)
    given = load_settings(Path("config.yaml"))
    assert given["data.background"] == [{"path": "de/*.po"}, {"path": "other.tsv"}]
    assert all(key.startswith("data.") for key in given.keys() - {"output_dir"})
    assert "# hidden_size: " in Path("config.yaml").read_text()


def test_init_from_a_model_takes_its_languages_and_sets_nothing_against_it(cli, trained):
    few = write_pairs("few.tsv", toy_pairs()[:3])
    cli("init", "--train", few, "--from", trained)
    assert load_settings(Path("config.yaml")) == {
        "output_dir": "runs/run-tuned",
        "data.source_lang": "en",
        "data.target_lang": "de",
        "data.train": [{"path": "few.tsv"}],
        "training.init_from": str(trained),
    }
    cli("train", "--config", "config.yaml", "--set", "training.max_steps=2")
    cli("init", "french.yaml", "--train", few, "--from", trained, "--source-lang", "en", "--target-lang", "fr")
    assert load_settings(Path("french.yaml"))["data.target_lang"] == "fr"


def test_init_needs_the_users_pairs_and_a_model_that_exists(cli):
    cli.refuses("init", "--background", "other.tsv", saying=["--background needs", "--train"])
    cli.refuses("init", "--from", "model", saying=["--from needs", "--train"])
    cli.refuses("init", "--from", "no-model", "--train", "a.tsv", saying=["no-model"])
