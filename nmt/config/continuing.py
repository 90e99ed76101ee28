"""Fits a config to a saved one: to resume a run, or to take over a model or its tokenizer."""

from collections.abc import Collection

from nmt.config.defaults import CorpusProfile, fine_tuning_rate, rehearsal_defaults
from nmt.config.keys import Settings, all_settings, nest, show
from nmt.config.resolving import applicable_settings, resolve
from nmt.config.schema import Config
from nmt.errors import UserError

_LIMITS = ("training.max_epochs", "training.max_steps", "training.max_minutes")
_DATA_FILES = ("data.train", "data.valid", "data.test", "data.monolingual", "data.background", "data.encoding")
# These change how long or on what hardware a run goes on, but not what it is.
# Whether the corpus is the same is judged by its content, so its paths may change too.
_FREE_ON_RESUME = (
    "output_dir",
    *_DATA_FILES,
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
    "decoding.ban_repeats",
)
_DROPOUTS = ("model.dropout", "model.attention.dropout")
_TOKENIZER_KEYS = ("tokenizer.", "text.protect", "text.normalize")


def fixed_settings(config: Config) -> Settings:
    """Returns the settings that may not change when the run resumes."""
    return {key: value for key, value in applicable_settings(config).items() if key not in _FREE_ON_RESUME}


def saved_config(on_disk: Config, fixed: Settings) -> Config:
    """Rebuilds a run's config from its fixed settings and its config file.

    People edit that file, so only the keys that may change on resuming are taken from it. A key that is in neither gets
    the schema's value.
    """
    free = {key: value for key, value in all_settings(on_disk).items() if key in _FREE_ON_RESUME}
    return Config.model_validate(nest(free | fixed))


def resumed_config(given: Settings, saved: Config, first_given: Collection[str]) -> Config:
    """Returns the config that a run resumes with, and refuses a change to a fixed setting.

    `first_given` names the keys that were given when the run started. A key that was never given keeps its saved value,
    even if its default has moved since.
    """
    old, applicable = all_settings(saved), applicable_settings(saved)
    inherited = _settings_under(saved, "model.", *_TOKENIZER_KEYS) if "training.init_from" in given else {}
    new = all_settings(resolve(inherited | given))
    stated = {*given, *first_given}
    # The key that is reported is, if possible, one that applies and that the config has now.
    for key in sorted(stated - set(_FREE_ON_RESUME), key=lambda key: (key not in applicable, key not in given, key)):
        if old.get(key) != new.get(key) and (key in applicable or key not in old):
            now = f"has {show(key, given[key])}" if key in given else "leaves it out"
            raise UserError(
                f"the run in {given['output_dir']} has {show(key, old.get(key))}, but the config now {now}. "
                "Put it back to resume, choose another output_dir, or discard the run with --restart."
            )
    if stated & set(_LIMITS):  # a limit that is given replaces the default one
        stated |= set(_LIMITS)
    # These are always read anew, so that leaving one out brings its default back.
    stated |= {*_DATA_FILES, "training.precision", "training.tensorboard"}
    return Config.model_validate(nest(old | {key: new.get(key) for key in stated & set(_FREE_ON_RESUME)}))


def with_network(given: Settings, parent: Config, keeps_tokenizer: bool) -> Settings:
    """Adds the architecture of the model that the run starts from to the given settings."""
    network = {key: value for key, value in _settings_under(parent, "model.").items() if key not in _DROPOUTS}
    if not keeps_tokenizer and parent.model.tie_embeddings == "all":  # one table can start two, for two vocabularies
        del network["model.tie_embeddings"]
    elif not keeps_tokenizer and parent.model.tie_embeddings == "inputs":
        network["model.tie_embeddings"] = "none"
    return _inherit(network, given, "training.init_from", "its architecture is kept")


def with_tokenizer(given: Settings, other: Config, key: str) -> Settings:
    """Adds the tokenizer's settings from the model that `key` names to the given settings."""
    inherited = _settings_under(other, *_TOKENIZER_KEYS)
    if key == "tokenizer.path" and not given.get("text.protect", True):  # slots may stay unused
        del inherited["text.protect"]
    return _inherit(inherited, given, key, "its tokenizer and its slots are kept")


def for_fine_tuning(given: Settings, parent: Config) -> Settings:
    """Adds the defaults for fine-tuning. The parent's task goes on, so its settings count, and not the new corpus."""
    task = _settings_under(parent, *_DROPOUTS, "text.split", "training.metric", "decoding.")
    return task | {"training.learning_rate": fine_tuning_rate(parent)} | given


def with_rehearsal(given: Settings, parent: Config, profile: CorpusProfile) -> Settings:
    """Adds the defaults for mixing the parent's training pairs with a few new ones."""
    return rehearsal_defaults(given, parent, profile) | given


def _inherit(inherited: Settings, given: Settings, source: str, reason: str) -> Settings:
    """Adds the inherited settings to the given ones, and refuses a given key that contradicts them."""
    keys = list(inherited)
    if "tokenizer.type" in inherited:  # the model also fixes the keys of each side that it leaves out
        keys += [key for key in given if key.startswith(("tokenizer.source.", "tokenizer.target."))]
    for key in keys:
        if key in given and given[key] != inherited.get(key):
            raise UserError(
                f"{show(key, given[key])} conflicts with `{source}`, whose model has "
                f"{show(key, inherited.get(key))}. Remove the key: {reason}."
            )
    return inherited | given


def _settings_under(config: Config, *prefixes: str) -> Settings:
    settings = applicable_settings(config)
    return {key: value for key, value in settings.items() if key.startswith(prefixes) and key != "tokenizer.path"}
