"""Says in the log which defaults the corpus has moved, and why."""

import math

from nmt.config.defaults import CorpusProfile
from nmt.config.keys import Settings, all_settings, show
from nmt.config.schema import Config
from nmt.corpus.directions import Directions
from nmt.log import log

_KINDS = {"text": "running text", "words": "single words", "symbols": "symbols with spaces between"}
_BY_KIND = (
    "tokenizer.type",
    "tokenizer.source.type",
    "tokenizer.target.type",
    "tokenizer.split_hangul",
    "text.protect",
    "text.split",
)
_LIMITS = ("max_epochs", "max_steps", "max_minutes")
_REASONS = {
    "chrf": "so many target words are rare that BLEU would be mostly noise",
    "exact": "a word is right or wrong",
}


def explain_choices(given: Settings, config: Config, profile: CorpusProfile, has_own_tokenizer: bool) -> None:
    """Logs the defaults that differ because the corpus is not running text, and why the metric is not BLEU."""
    settings = all_settings(config)
    if has_own_tokenizer and {profile.source_kind, profile.target_kind} != {"text"}:
        applies = {"tokenizer.type": config.tokenizer.shared, "tokenizer.split_hangul": config.tokenizer.split_hangul}
        keys = [key for key in _BY_KIND if key in settings and key not in given and applies.get(key, True)]
        chosen = [show(key, settings[key]) for key in keys]
        learns_both_ways = config.data.directions == "both" or Directions(config.data).back_translated
        kinds = _KINDS | ({"words": "single words or symbols"} if learns_both_ways else {})
        message = f"The sources are {kinds[profile.source_kind]}, and the targets are {kinds[profile.target_kind]}"
        log.info(f"{message}, so these were chosen: {', '.join(chosen)}" if chosen else message)
    if pairs := config.data.background_pairs:
        log.info(
            f"Of the background's {profile.background_pairs:,} pairs, the {min(pairs, profile.background_pairs):,} "
            f"most like yours are used, with {show('data.background_weight', config.data.background_weight)}."
        )
    if has_own_tokenizer and "training.metric" not in given and (reason := _REASONS.get(config.training.metric)):
        log.info(f"{show('training.metric', config.training.metric)} picks the best weights, since {reason}.")


def warn_of_unused_background(given: Settings, saved: Config, config: Config, profile: CorpusProfile) -> None:
    """Warns if a run resumes with a higher limit than the one that its part of the background was chosen for."""
    pairs = config.data.background_pairs
    if not pairs or pairs >= profile.background_pairs or "data.background_pairs" in given:
        return
    limits = ((getattr(each.training, key) or math.inf for each in (saved, config)) for key in _LIMITS)
    if any(old < new for old, new in limits):
        log.warning(
            f"the run keeps to the {pairs:,} of the background's {profile.background_pairs:,} pairs that were chosen "
            "as it started. To choose for the new limit, start over with --restart."
        )
