"""Says which keys apply to which models, and which values cannot combine."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from nmt.config.keys import Settings, all_settings, show
from nmt.config.schema import Config
from nmt.errors import UserError

SCORES_WITHOUT_SIZE = ("dot", "scaled_dot", "general", "scaled_general")


class Exclusion(NamedTuple):
    """States that `key` does not apply when `other` has one of `values`.

    The key may still be written with its `harmless` value, which says what that model does anyway.
    """

    key: str
    other: str
    values: tuple[Any, ...]
    harmless: Any = None


def _exclude(other: str, *values: Any, keys: Settings) -> list[Exclusion]:
    return [Exclusion(key, other, values, harmless) for key, harmless in keys.items()]


# Each table maps the keys that do not apply to their harmless values. None means that no value is harmless.
_NEEDS_RNN_ATTENTION: Settings = {
    "model.attention.size": None,
    "model.attention.coverage": False,
    "model.attention.query": None,
    "model.attention.input_feeding": False,
    "model.attention.window": "global",
    "model.attention.window_size": None,
    "model.attention.selection": "soft",
}
_NEEDS_RNN = {
    "model.cell": None,
    "model.bidirectional": True,
    "model.residual": True,
    "model.bridge": None,
    "model.attention.type": None,
    "model.attention.score": "scaled_dot",
}
_NEEDS_ATTENTION = {"model.attention.score": None, "model.attention.heads": 1, "model.attention.dropout": 0.0}
_NEEDS_TRANSFORMER = {
    "model.feedforward_size": None,
    "model.activation": None,
    "model.gated_feedforward": False,
    "model.norm": None,
    "model.norm_type": "layer",
    "model.positions": None,
    "model.max_distance": None,
    "model.attention.head_size": None,
}
EXCLUSIONS = [
    *_exclude("model.type", "rnn", keys=_NEEDS_TRANSFORMER),
    *_exclude("model.positions", "sinusoidal", keys={"model.max_distance": None}),
    *_exclude("model.type", "transformer", keys=_NEEDS_RNN | _NEEDS_RNN_ATTENTION),
    *_exclude("model.attention.type", "none", keys=_NEEDS_ATTENTION | _NEEDS_RNN_ATTENTION),
    *_exclude("model.attention.type", "bahdanau", keys={"model.attention.input_feeding": False}),
    *_exclude("model.attention.score", *SCORES_WITHOUT_SIZE, keys={"model.attention.size": None}),
    *_exclude("model.attention.coverage", False, keys={"training.coverage_weight": 0.0}),
    *_exclude("model.attention.window", "global", keys={"model.attention.window_size": None}),
    *_exclude("model.attention.selection", "hard", keys={"model.attention.dropout": 0.0}),
    *_exclude("text.protect", False, keys={"decoding.ban_repeats": False}),
    *_exclude("data.background", None, keys={"data.background_pairs": None, "data.background_weight": None}),
    *_exclude("training.init_from", None, keys={"training.rehearsal": 0}),
    *_exclude("tokenizer.type", "char", "word", keys={"training.subword_dropout": 0.0}),
]


def exclusions(settings: Settings) -> dict[str, Exclusion]:
    """Returns the keys that do not apply to these settings, each with the first rule that excludes it."""
    by_key: dict[str, Exclusion] = {}
    for rule in EXCLUSIONS:
        if settings.get(rule.other) in rule.values:
            by_key.setdefault(rule.key, rule)
    return by_key


def check(given: Settings, config: Config) -> None:
    """Refuses a given key that would have no effect, and two values that cannot combine.

    `config` is `given` with every default filled in.
    """
    settings = all_settings(config)
    for key, rule in exclusions(settings).items():
        if key in given and given[key] != rule.harmless:
            raise UserError(
                f"{show(key, given[key])} does not apply with {show(rule.other, settings.get(rule.other))}. "
                f"Remove one of them (on the command line: --set {key}=null)."
            )
    for first, second, reason in _conflicts(config):
        raise UserError(
            f"{show(first, settings[first])} cannot combine with {show(second, settings[second])}: {reason}."
        )


def _conflicts(config: Config) -> Iterator[tuple[str, str, str]]:
    """Yields each pair of keys whose values cannot combine, with the reason."""
    model, is_rnn = config.model, config.model.type == "rnn"
    if model.has_one_embedding and not config.tokenizer.shared:
        yield "model.tie_embeddings", "tokenizer.shared", "one embedding needs one vocabulary"
    yield from _tokenizer_conflicts(config)
    if model.hidden_size % model.attention.heads and not model.attention.head_size:
        yield "model.attention.heads", "model.hidden_size", "the heads must divide the width"
    if is_rnn and model.bidirectional and model.hidden_size % 2:
        yield "model.hidden_size", "model.bidirectional", "each direction gets half, so the width must be even"
    if model.attention.type == "none" and model.bridge == "zero":
        yield "model.attention.type", "model.bridge", "the decoder would never see the source"
    if not is_rnn and model.embedding_size != model.hidden_size:
        yield "model.embedding_size", "model.hidden_size", "a Transformer has one width"
    if config.training.consistency_weight and not config.is_noisy:
        yield "training.consistency_weight", "model.dropout", "without dropout the two passes are equal"


def _tokenizer_conflicts(config: Config) -> Iterator[tuple[str, str, str]]:
    tokenizer, types = config.tokenizer, {}
    for name, side in (("source", tokenizer.source), ("target", tokenizer.target)):
        if tokenizer.shared:
            for key in side.model_dump(exclude_none=True):
                yield f"tokenizer.{name}.{key}", "tokenizer.shared", "one vocabulary has one set of settings"
        types[f"tokenizer.{name}.type" if side.type else "tokenizer.type"] = side.type or tokenizer.type
    for key, kind in types.items():
        if kind == "word" and config.text.protect:
            yield key, "text.protect", "a slot must be a token of its own, even beside a comma"
        if config.training.subword_dropout and {"bpe", "unigram"}.isdisjoint(types.values()):
            yield key, "training.subword_dropout", "these tokens cannot be cut"
