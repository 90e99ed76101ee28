"""The defaults follow the corpus and the given keys, and change smoothly with the size of the corpus."""

import itertools
import math

import pytest

from nmt.config.defaults import CorpusProfile
from nmt.config.resolving import applicable_settings, resolve
from tests.support import ARCHITECTURES, REQUIRED, every_architecture


@pytest.mark.parametrize(
    ("settings", "key", "expected"),
    [
        ({"model.attention.type": "bahdanau"}, "model.attention.score", "additive"),
        ({"model.attention.size": 8}, "model.attention.score", "additive"),
        ({"model.attention.window_size": 3}, "model.attention.window", "local_p"),
        ({"tokenizer.shared": False}, "model.tie_embeddings", "target"),
        ({"model.hidden_size": 50}, "model.embedding_size", 50),
        ({"model.attention.heads": 7}, "model.hidden_size", 168),
        ({"model.type": "transformer", "model.embedding_size": 30}, "model.attention.heads", 2),
        ({"training.max_steps": 5}, "training.max_epochs", None),
        ({"model.attention.type": "none"}, "model.attention.score", None),
        ({}, "model.feedforward_size", None),
    ],
)
def test_defaults_follow_the_given_keys(settings, key, expected):
    assert applicable_settings(resolve(REQUIRED | settings)).get(key) == expected


@pytest.mark.parametrize(
    ("limit", "weight"),
    [({}, 1), ({"max_epochs": 3}, 0), ({"max_minutes": 2}, 0), ({"max_minutes": 10}, 1), ({"max_steps": 500}, 0)],
)
def test_the_consistency_loss_is_on_when_the_limit_leaves_room_for_it(limit, weight):
    given = REQUIRED | {f"training.{key}": value for key, value in limit.items()}
    assert resolve(given).training.consistency_weight == weight
    assert resolve(given | {"model.dropout": 0}).training.consistency_weight == 0


@pytest.mark.parametrize(("epochs", "dropout"), [(1, 0.03), (4, 0.03), (6, 0.1), (8, 0.2)])
def test_dropout_rises_with_the_passes(epochs, dropout):
    assert resolve(REQUIRED | {"training.max_epochs": epochs}).model.dropout == dropout


def test_sizes_follow_the_corpus():
    small, large = (resolve(REQUIRED, CorpusProfile(pairs, 12 * pairs, 90)) for pairs in (1000, 3_000_000))
    assert small.model.hidden_size < large.model.hidden_size
    assert small.tokenizer.vocab_size < large.tokenizer.vocab_size
    assert resolve(REQUIRED, CorpusProfile(1000, 12_000, 3000)).tokenizer.vocab_size > 3000


@pytest.mark.parametrize("words", [5_000, 250_000, 350_000, 20_000_000])
def test_the_vocabulary_follows_neither_the_time_nor_the_hardware(words):
    sizes = {
        resolve(REQUIRED | limit, CorpusProfile(words // 12, words, 90, speed)).tokenizer.vocab_size
        for limit in ({}, {"training.max_minutes": 0.1}, {"training.max_minutes": 600}, {"training.max_steps": 5})
        for speed in (0.3, 10)
    }
    assert len(sizes) == 1


@every_architecture
def test_a_saved_config_is_itself_a_valid_one(architecture):
    saved = applicable_settings(resolve(REQUIRED | ARCHITECTURES[architecture]))
    assert applicable_settings(resolve(saved, CorpusProfile(10, 10, 10))) == saved


ROUNDING_STEPS = {
    "tokenizer.vocab_size": 100,
    "model.hidden_size": 32,
    "training.max_epochs": 1,
    "model.dropout": 0.01,
    "training.word_dropout": 0.01,
}
DROPOUTS = {"model.dropout", "training.word_dropout"}
SPELLING = {"source_kind": "words", "target_kind": "symbols"}


def numbers(given, words, **profile):
    settings = applicable_settings(resolve(REQUIRED | given, CorpusProfile(words // 12, words, 90, **profile)))
    return {key: value for key, value in settings.items() if type(value) in (int, float)}


def jumps(before, after):
    """Returns the keys that moved by more than a few percent and by more than one rounding step."""
    moved = set()
    for key in before:
        # Weight decay follows the number of steps, which may follow the batch, so two ramps can multiply.
        share = 0.1 if key == "training.weight_decay" else 0.05
        if not math.isclose(before[key], after[key], rel_tol=share, abs_tol=ROUNDING_STEPS.get(key, 0) + 1e-9):
            moved.add(key)
    return moved


@pytest.mark.slow
@pytest.mark.parametrize(
    ("given", "profile"),
    [
        ({}, {}),
        ({}, SPELLING),
        ({}, {"has_gpu": True}),
        ({"training.max_epochs": 3}, {}),
        ({"training.max_minutes": 2}, {}),
        ({"training.max_steps": 3000}, {}),
    ],
    ids=str,
)
def test_one_percent_more_words_moves_no_default_far(given, profile):
    sizes = [round(5000 * 1.01**power) for power in range(850)]  # up to 23 million words
    resolved = [numbers(given, words, **profile) for words in sizes]
    for words, (before, after) in zip(sizes[1:], itertools.pairwise(resolved), strict=True):
        # Other defaults follow the width and the epochs, and so share their rounding steps. Those two are held still.
        stepped = {key: before[key] for key in ("model.hidden_size", "training.max_epochs") if key in before}
        assert not jumps(stepped, after), words
        if any(after[key] != value for key, value in stepped.items()):
            after = numbers(given | stepped, words, **profile)
        # The consistency loss is on or off, and takes over part of dropout's work.
        switched = before["training.consistency_weight"] != after["training.consistency_weight"]
        assert jumps(before, after) <= (DROPOUTS | {"training.consistency_weight"} if switched else set()), words


@pytest.mark.parametrize("words", [20_000, 100_000, 300_000, 1_500_000, 10_000_000])
def test_one_more_word_changes_nothing_at_a_round_size(words):
    assert numbers({}, words) == numbers({}, words + 1)


@pytest.mark.parametrize(
    ("words", "profile", "expected"),
    [
        (55_000, {}, [6000, 128, 0.2, 40, 1024, 0.005, 0.1]),
        (59_000, SPELLING, [6000, 128, 0.25, 25, 1024, 0.008, 0.25]),
        (172_000, {}, [12_000, 128, 0.2, 29, 2048, 0.01, 0.1]),
        (319_000, {}, [12_000, 160, 0.1, 10, 2048, 0.01, 0.1]),
    ],
)
def test_the_measured_recipes_lie_on_plateaus(words, profile, expected):
    keys = ["tokenizer.vocab_size", "model.hidden_size", "model.dropout"]
    keys += [f"training.{key}" for key in ("max_epochs", "batch_tokens", "learning_rate", "weight_decay")]
    assert list(map(numbers({}, words, **profile).get, keys)) == expected
