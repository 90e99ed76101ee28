"""Sizes and regularisation that suit a corpus, and the time there is to train on it."""

import math
from dataclasses import dataclass

from nmt.config.keys import Settings


@dataclass(frozen=True)
class Workload:
    pairs: int
    words: int
    """In one language: the mean of the two sides."""
    characters: int
    """Distinct characters, each of which takes a place in the vocabulary."""
    speed: float = 1.0
    """Of the hardware, relative to two CPU cores with bf16."""


# For up to so many words: the vocabulary, the width, and the tokens in a batch.
_SIZES = {
    20_000: (1000, 128, 256),
    100_000: (6000, 128, 1024),
    300_000: (8000, 128, 2048),
    1_500_000: (12000, 160, 2048),
    10_000_000: (16000, 256, 2048),
    math.inf: (16000, 512, 2048),
}
_ALPHABET = 200  # the characters that those vocabularies have room for
_WORDS_PER_MINUTE = 900_000  # trained on, at speed 1 and width 160
_PIECES_PER_WORD = 1.3
_FEW_PASSES, _MANY_PASSES, _VERY_MANY_PASSES = 8, 10, 25
_CONSISTENCY_COST = 1.7  # the time of a step with the consistency loss, relative to one without
_FEW_STEPS = 2000


def suited_settings(given: Settings, workload: Workload) -> Settings:
    words = max(1, workload.words)
    in_time = given.get("training.max_minutes", math.inf) * _WORDS_PER_MINUTE * workload.speed
    # With little time, a corpus counts as only as large as can be read a few times: a small model gets further.
    usable = min(words, max(in_time / _FEW_PASSES, 200_000))
    vocabulary, width, batch_tokens = next(sizes for limit, sizes in _SIZES.items() if usable <= limit)

    tokens = given.get("training.batch_tokens", batch_tokens) * given.get("training.accumulate", 1)
    steps_per_pass = words * _PIECES_PER_WORD / tokens
    settings: Settings = {
        "tokenizer.vocab_size": vocabulary + max(0, workload.characters - _ALPHABET) // 100 * 100,
        "model.hidden_size": width,
        "training.batch_tokens": batch_tokens,
    }
    allowed = min(
        given.get("training.max_epochs", math.inf), given.get("training.max_steps", math.inf) / steps_per_pass
    )
    if allowed == in_time == math.inf:
        allowed = settings["training.max_epochs"] = 10 if words > 300_000 else 16 if words > 100_000 else 40
    passes, consistent_passes = min(allowed, in_time / words), min(allowed, in_time / words / _CONSISTENCY_COST)
    if passes * steps_per_pass < _FEW_STEPS:
        settings["training.weight_decay"] = 0.25  # a short run has few steps in which to forget its random start
    return settings | _regularisation(passes, consistent_passes if given.get("model.dropout") != 0 else 0)


def _regularisation(passes: float, consistent_passes: float) -> Settings:
    """The more often a model sees each sentence, the more it must be kept from learning them by heart.

    The consistency loss does that best, if the limit leaves enough passes once it has slowed each of them.
    """
    if consistent_passes >= _VERY_MANY_PASSES:
        return {"model.dropout": 0.2, "training.word_dropout": 0.1, "training.consistency_weight": 1.0}
    if consistent_passes >= _MANY_PASSES:
        return {"model.dropout": 0.1, "training.word_dropout": 0.05, "training.consistency_weight": 1.0}
    if passes >= _FEW_PASSES:
        return {"model.dropout": 0.2, "training.word_dropout": 0.1}
    return {"model.dropout": 0.1, "training.word_dropout": 0.0}
