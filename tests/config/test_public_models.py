"""The defaults for a public parent fit its size and the corpus's, and follow the given keys."""

from dataclasses import replace

import pytest

from nmt.config.defaults import CorpusProfile
from nmt.config.public_models import PublicParent, public_model_defaults

SMALL = PublicParent(layer_weights=44_000_000, weight_size=0.6)


def defaults(pairs, given=None, parent=SMALL, rehearsal=0, **hardware):
    profile = replace(CorpusProfile(pairs, 8 * pairs, 100), **hardware)
    return public_model_defaults(given or {}, parent, profile, rehearsal)


def epochs(pairs, **options):
    return defaults(pairs, **options)["training.max_epochs"]


def test_more_work_in_an_epoch_means_fewer_epochs_but_every_pair_is_read():
    assert [epochs(pairs) for pairs in (20, 2000, 9000, 1_000_000)] == [10, 5, 2, 1]
    assert epochs(9000, parent=SMALL._replace(layer_weights=200_000_000)) == 1
    assert epochs(200, rehearsal=8800) == epochs(9000)


def test_a_gpu_gets_more_epochs_and_a_faster_cpu_the_same():
    assert epochs(9000, has_gpu=True) > epochs(9000, speed=4) == epochs(9000)


def test_the_rate_follows_the_size_of_the_weights_and_is_lower_for_a_few_pairs():
    key = "training.learning_rate"
    assert defaults(9000, parent=SMALL._replace(weight_size=0.06))[key] == pytest.approx(defaults(9000)[key] / 10)
    assert defaults(20)[key] < defaults(9000)[key] / 2


@pytest.mark.parametrize(
    ("given", "dropout"),
    [
        ({}, 0),
        ({"training.max_epochs": 8}, 0.1),
        ({"training.max_steps": 100}, 0),
        ({"training.max_steps": 5000}, 0.1),
        ({"training.max_minutes": 5}, 0),
        ({"training.max_minutes": 120}, 0.1),
        ({"training.consistency_weight": 1}, 0.1),
    ],
)
def test_dropout_is_on_where_the_pairs_come_round_often(given, dropout):
    assert defaults(9000, given)["model.dropout"] == dropout


@pytest.mark.parametrize("limit", ["training.max_steps", "training.max_minutes"])
def test_a_given_limit_is_the_only_one(limit):
    assert "training.max_epochs" not in defaults(9000, {limit: 10})


def test_a_background_takes_its_share_of_the_time_and_adds_none():
    background = {"background_pairs": 100_000, "background_words": 800_000}
    chosen = defaults(9000, **background)
    words = 8 * (9000 + chosen["data.background_pairs"] * chosen["data.background_weight"])
    assert words * chosen["training.max_epochs"] == pytest.approx(8 * 9000 * epochs(9000), rel=0.05)
    assert epochs(9000, given={"data.background_pairs": 50_000}, **background) == 1
