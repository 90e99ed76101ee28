"""`nmt init` writes a config that loads, or says what is missing."""

from pathlib import Path

import pytest

from nmt.config.loading import load_settings
from nmt.config.resolving import applicable_settings, resolve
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
