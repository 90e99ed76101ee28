"""Chooses the defaults for training on from a public model, such as T5 or OPUS-MT.

Such a model is ten or more times the size of ours, and has little left to learn. So it gets few passes, and none of the
aids that make a step dearer. As in `defaults.py`, each rule is a pure function.
"""

import math
from typing import NamedTuple

from nmt.config.defaults import CorpusProfile, ramp
from nmt.config.keys import Settings

# Two cores train on this many words a minute, if the layers have as many weights as those of t5-small and OPUS-MT.
_WORDS_PER_MINUTE, _USUAL_WEIGHTS = 18_000, 44_000_000
_MINUTES = 8  # with preparing and scoring, and on slower cores, a run without a limit then takes up to 20
_GPU_SPEED = 20
_TOKENS_PER_WORD = 2  # a public vocabulary was not made for the corpus

# These are points for `ramp`: the words in an epoch, and the value at that size.
_MOST_EPOCHS = ((1e3, 10), (10e3, 5))
_BATCH_TOKENS = ((2e3, 256), (40e3, 1024))
# The rate is a share of the weights' size, which in T5 is many times that in other models. After 24 steps of t5-small,
# shares of about 0.0018 and 0.0035 gave a held-out loss of 1.031 and 1.036, and 0.01 one of 1.095.
_RELATIVE_RATE = ((1e3, 0.001), (20e3, 0.0025))


class PublicParent(NamedTuple):
    """Holds what the defaults need to know about the parent's network."""

    layer_weights: int
    """The number of weights in the encoder and the decoder, which sets the time of a step."""
    weight_size: float
    """The root mean square of a typical matrix's entries."""


def public_model_defaults(given: Settings, parent: PublicParent, profile: CorpusProfile, rehearsal: int) -> Settings:
    """Returns the defaults. `rehearsal` is the number of the parent's pairs in each epoch."""
    background, background_words = _background(given, profile)
    words = profile.words_per_epoch * (1 + rehearsal / max(1, profile.pairs)) + background_words
    words_per_minute = _WORDS_PER_MINUTE * _USUAL_WEIGHTS / parent.layer_weights
    defaults: Settings = background | {
        "training.batch_tokens": round(ramp(words, *_BATCH_TOKENS)),
        # Muon would spend longer on orthogonalising these matrices than the batch takes.
        "training.optimizer": "adamw",
        "training.learning_rate": float(f"{parent.weight_size * ramp(words, *_RELATIVE_RATE):.2g}"),
        "training.share_spelling": False,
        "training.exact_gradient": False,
        "training.weight_decay": 0.0,
        "training.label_smoothing": 0.0,
        "training.word_dropout": 0.0,
        "training.consistency_weight": 0.0,
        "training.log_every": 10,
        "training.save_every": 200,
    }
    if given.keys().isdisjoint(("training.max_steps", "training.max_minutes")):
        # The limit ignores a CPU's speed, so that the same command gives the same model on any.
        in_time = _MINUTES * words_per_minute * (_GPU_SPEED if profile.has_gpu else 1) / words
        defaults["training.max_epochs"] = round(max(1, min(in_time, ramp(words, *_MOST_EPOCHS))), 1)
    passes = _passes(defaults | given, words, words_per_minute * profile.speed)
    # Dropout slows learning, and pays only once the pairs come round often.
    needs_dropout = passes >= 3 or given.get("training.consistency_weight")
    return defaults | {"model.dropout": 0.1 if needs_dropout else 0.0}


def _background(given: Settings, profile: CorpusProfile) -> tuple[Settings, float]:
    """Returns the defaults for a background, and its words in each epoch.

    The parent has read far more already. So it gets only as much as the user's own text, and half of that in an epoch.
    """
    if not profile.background_pairs:
        return {}, 0.0
    pair_words = max(1, profile.background_words / profile.background_pairs)
    pairs = given.get("data.background_pairs", math.ceil(profile.words_per_epoch / pair_words))
    pairs, weight = min(pairs, profile.background_pairs), given.get("data.background_weight", 0.5)
    return {"data.background_pairs": pairs, "data.background_weight": weight}, pairs * pair_words * weight


def _passes(settings: Settings, words: float, words_per_minute: float) -> float:
    """Estimates the passes over an epoch of so many words, until the first limit."""
    step_words = settings["training.batch_tokens"] * settings.get("training.accumulate", 1) / _TOKENS_PER_WORD
    in_steps = settings.get("training.max_steps", math.inf) * step_words / words
    in_time = settings.get("training.max_minutes", math.inf) * words_per_minute / words
    return min(settings.get("training.max_epochs", math.inf), in_steps, in_time)
