"""Fills in the keys that the user left out, so that they agree with those given."""

import math

from nmt.config import rules
from nmt.config.keys import Settings, all_settings, nest
from nmt.config.schema import Config
from nmt.config.sizing import Workload, suited_settings

# Stands in until the corpus has been read. No rule's verdict depends on it.
_TYPICAL = Workload(pairs=30_000, words=350_000, characters=100)


def resolve(given: Settings, workload: Workload = _TYPICAL) -> Config:
    settings = with_defaults(given, workload)
    rules.check(given, settings)
    return Config.model_validate(nest(settings))


def applicable_settings(config: Config) -> Settings:
    """What a saved config holds: every key that has an effect, and no other."""
    settings = all_settings(config)
    unused = rules.exclusions(settings)
    return {key: value for key, value in settings.items() if key not in unused}


def with_defaults(given: Settings, workload: Workload = _TYPICAL) -> Settings:
    suited = suited_settings(given, workload)
    settings = all_settings(Config.model_validate(nest(given))) | suited | given

    def default(key: str, value: object) -> None:
        settings[key] = given.get(key, value)

    is_transformer = settings["model.type"] == "transformer"
    if is_transformer:
        default("model.encoder_layers", 3)
        default("model.decoder_layers", 3)
        given_width = given.get("model.hidden_size") or given.get("model.embedding_size", 0)
        default("model.attention.heads", math.gcd(4, given_width))
    multiple = math.lcm(settings["model.attention.heads"], 1 if is_transformer else 2)
    default("model.hidden_size", math.ceil(suited["model.hidden_size"] / multiple) * multiple)
    if is_transformer and "model.embedding_size" in given:
        default("model.hidden_size", given["model.embedding_size"])
    width = settings["model.hidden_size"]
    default("model.embedding_size", width)
    default("model.feedforward_size", 4 * width)
    default("model.attention.size", max(1, width // settings["model.attention.heads"]))

    if not settings["tokenizer.shared"]:
        default("model.tie_embeddings", "target")
    if settings["model.attention.type"] == "bahdanau" or "model.attention.size" in given:
        default("model.attention.score", "additive")
    elif settings["model.attention.heads"] > 1:
        default("model.attention.score", "scaled_dot")  # each head has its own projections already
    if "model.attention.window_size" in given:
        default("model.attention.window", "local_p")
    default("training.share_spelling", settings["training.optimizer"] == "muon")  # `adamw` alone means just that
    default("training.exact_gradient", not rules.is_noisy(settings))  # a run without noise is kept free of it
    default("training.learning_rate", round(_learning_rate(settings), 6))
    return settings


def _learning_rate(settings: Settings) -> float:
    """Wider layers need smaller steps. A normalised RNN with full batches gains from larger ones."""
    width = settings["model.hidden_size"]
    if settings["training.optimizer"] == "adamw":
        return 0.003 * min(1, 256 / width)
    if settings["model.type"] == "rnn" and settings["model.residual"] and settings["training.batch_tokens"] >= 2048:
        return 0.01 * min(1, 160 / width)
    return 0.005 * min(1, 256 / width)
