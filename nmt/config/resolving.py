"""Turns the keys that the user gave into a whole config, and a whole config into the keys that are saved."""

from nmt.config import rules
from nmt.config.defaults import TYPICAL, CorpusProfile, with_defaults
from nmt.config.keys import Settings, all_settings, nest
from nmt.config.schema import Config

_LOCAL_KEYS = (
    "output_dir",
    *(f"data.{key}" for key in ("train", "valid", "test", "monolingual", "teacher", "encoding")),
    *(f"data.{key}" for key in ("background", "background_pairs", "background_weight")),
    "tokenizer.path",
    "training.init_from",
    "training.rehearsal",
)


def resolve(given: Settings, profile: CorpusProfile = TYPICAL) -> Config:
    """Fills in the defaults for this corpus, and refuses keys that cannot combine."""
    config = with_defaults(given, profile)
    rules.check(given, config)
    return Config.model_validate(nest(all_settings(config)))


def applicable_settings(config: Config) -> Settings:
    """Returns every key that has an effect, and no other. This is what a saved config holds."""
    settings = all_settings(config)
    unused = rules.exclusions(settings)
    return {key: value for key, value in settings.items() if key not in unused}


def portable_settings(config: Config) -> Settings:
    """Returns the applicable keys without those that name local files. This is what a model without a run holds."""
    return {key: value for key, value in applicable_settings(config).items() if key not in _LOCAL_KEYS}
