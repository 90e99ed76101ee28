"""Models that share a tokenizer decode together."""

import pytest

import nmt
from tests.support import sets, toy_pairs

SOURCES = [source for source, _ in toy_pairs(20, seed=3)]


@pytest.fixture(scope="module")
def translator(trained):
    return nmt.Translator.load(trained, device="cpu")


def test_an_ensemble_of_a_model_with_itself_is_the_model(trained, translator):
    doubled, single = (
        nmt.Translator.load([trained, trained], "cpu").translate_nbest(SOURCES, 2),
        translator.translate_nbest(SOURCES, 2),
    )
    assert [each.text for line in doubled for each in line] == [each.text for line in single for each in line]
    assert [line[0].log_prob for line in doubled] == pytest.approx([line[0].log_prob for line in single], abs=1e-5)


@pytest.mark.slow
def test_an_ensemble_takes_any_architecture_but_one_tokenizer(cli, trained, config):
    cli("train", "--config", config, *sets({"model.type": "transformer", "seed": 2}))
    assert cli("translate", "--model", trained, "--model", "run", "six.").out == "sechs.\n"
    cli("train", "--config", config, "--restart", "--set", "tokenizer.type=char")
    cli.refuses("translate", "--model", trained, "--model", "run", "six.", saying=["different tokenizers"])
