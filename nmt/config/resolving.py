"""From the keys that the user gave to a whole config, and back to the keys that are saved."""

from nmt.config import rules
from nmt.config.defaults import TYPICAL, CorpusProfile, with_defaults
from nmt.config.keys import Settings, all_settings, nest
from nmt.config.schema import Config


def resolve(given: Settings, profile: CorpusProfile = TYPICAL) -> Config:
    config = with_defaults(Config.model_validate(nest(given)), profile)
    rules.check(given, config)
    return Config.model_validate(nest(all_settings(config)))


def applicable_settings(config: Config) -> Settings:
    """What a saved config holds: every key that has an effect, and no other."""
    settings = all_settings(config)
    unused = rules.exclusions(settings)
    return {key: value for key, value in settings.items() if key not in unused}
