"""Fits a config to a saved one: to resume a run, or to take over a model or its tokenizer."""

from collections.abc import Collection

from nmt.config.defaults import FINE_TUNING_RATE, RATE_WITH_MEMORY, CorpusProfile, rehearsal_for
from nmt.config.keys import Settings, all_settings, nest, show
from nmt.config.resolving import applicable_settings, resolve
from nmt.config.schema import Config
from nmt.errors import UserError

_LIMITS = ("training.max_epochs", "training.max_steps", "training.max_minutes")
# These change how long or on what hardware a run goes on, but not what it is.
# Whether the corpus is the same is judged by its content, so its paths may change too.
_FREE_ON_RESUME = (
    "output_dir",
    "data.train",
    "data.valid",
    "data.test",
    "data.monolingual",
    "data.encoding",
    *_LIMITS,
    "training.batch_tokens",
    "training.accumulate",
    "training.exact_gradient",
    "training.precision",
    "training.validate_every",
    "training.save_every",
    "training.log_every",
    "training.show_samples",
    "training.patience",
    "training.tensorboard",
    "text.split",
    "decoding.beam_size",
    "decoding.length_penalty",
)
_DROPOUTS = ("model.dropout", "model.attention.dropout")
_PIECES = ("tokenizer.", "text.protect", "text.normalize")


def fixed_settings(config: Config) -> Settings:
    return {key: value for key, value in applicable_settings(config).items() if key not in _FREE_ON_RESUME}


def saved_config(on_disk: Config, fixed: Settings) -> Config:
    """People edit a run's config file, so only the free keys are taken from it. One newer than the run is plain."""
    free = {key: value for key, value in all_settings(on_disk).items() if key in _FREE_ON_RESUME}
    return Config.model_validate(nest(free | fixed))


def resumed_config(given: Settings, saved: Config, first_given: Collection[str]) -> Config:
    """A key that was never given keeps its saved value, even if its default has moved since."""
    old, applicable = all_settings(saved), applicable_settings(saved)
    inherited = _starting_with(saved, "model.", *_PIECES) if "training.init_from" in given else {}
    new = all_settings(resolve(inherited | given))
    stated = {*given, *first_given}
    for key in sorted(stated - set(_FREE_ON_RESUME), key=lambda key: (key not in applicable, key not in given, key)):
        if old.get(key) != new.get(key) and (key in applicable or key not in old):
            now = f"has {show(key, given[key])}" if key in given else "leaves it out"
            raise UserError(
                f"the run in {given['output_dir']} has {show(key, old.get(key))}, but the config now {now}. "
                "Put it back to resume, choose another output_dir, or discard the run with --restart."
            )
    if stated & set(_LIMITS):  # a limit that is given replaces the default one
        stated |= set(_LIMITS)
    stated |= {key for key in _FREE_ON_RESUME if key.startswith("data.")}
    stated |= {"training.precision", "training.tensorboard"}
    return Config.model_validate(nest(old | {key: new.get(key) for key in stated & set(_FREE_ON_RESUME)}))


def with_network(given: Settings, parent: Config, keeps_pieces: bool) -> Settings:
    """`given`, with the architecture of the model that it starts from."""
    network = {key: value for key, value in _starting_with(parent, "model.").items() if key not in _DROPOUTS}
    if not keeps_pieces and parent.model.tie_embeddings == "all":  # one table can start two, for two vocabularies
        del network["model.tie_embeddings"]
    return _imposed(network, given, "training.init_from", "its architecture is kept")


def with_pieces(given: Settings, other: Config, key: str) -> Settings:
    """`given`, with the tokenizer's settings from the model that `key` names."""
    pieces = _starting_with(other, *_PIECES)
    if key == "tokenizer.path" and not given.get("text.protect", True):  # slots may stay unused
        del pieces["text.protect"]
    return _imposed(pieces, given, key, "its tokenizer and its slots are kept")


def for_fine_tuning(given: Settings, parent: Config) -> Settings:
    """The parent's task goes on, so a few new pairs do not set the defaults."""
    task = _starting_with(parent, *_DROPOUTS, "text.split", "training.metric", "decoding.")
    rate = min(FINE_TUNING_RATE, parent.training.learning_rate)
    return task | {"training.learning_rate": rate} | given


def with_rehearsal(given: Settings, parent: Config, profile: CorpusProfile) -> Settings:
    """Adds the defaults for a few corrections, which must not cost the model what it knows."""
    if not (rehearsal := given.get("training.rehearsal", rehearsal_for(profile.pairs))):
        return given
    gentle = {"training.rehearsal": rehearsal, "training.weight_decay": 0.0}
    if given.get("data.memory"):  # it returns the corrections at once, so the network need not learn them by heart
        gentle["training.batch_tokens"] = parent.training.batch_tokens
        gentle["training.learning_rate"] = min(RATE_WITH_MEMORY, parent.training.learning_rate)
        if given.keys().isdisjoint(_LIMITS):
            gentle["training.max_epochs"] = 15
    return gentle | given


def _imposed(inherited: Settings, given: Settings, source: str, reason: str) -> Settings:
    own_sides = (key for key in given if key.startswith(("tokenizer.source.", "tokenizer.target.")))
    for key in (*inherited, *(own_sides if "tokenizer.type" in inherited else ())):
        if key in given and given[key] != inherited.get(key):
            raise UserError(
                f"{show(key, given[key])} conflicts with `{source}`, whose model has "
                f"{show(key, inherited.get(key))}. Remove the key: {reason}."
            )
    return inherited | given


def _starting_with(config: Config, *prefixes: str) -> Settings:
    settings = applicable_settings(config)
    return {key: value for key, value in settings.items() if key.startswith(prefixes) and key != "tokenizer.path"}
