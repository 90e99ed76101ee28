"""Chooses every default that follows the corpus or another key. The constant ones are in the schema.

Each rule is a pure function that returns defaults by their dotted keys. A number that follows the corpus's size has
plateaus, with ramps between them, so that a few more sentences never make a very different run. The figures in the
comments are validation scores with one seed. The ramps themselves, and sizes above a million words, are not measured.
"""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

from nmt.config.background import mix_of
from nmt.config.keys import Settings, given_settings, nest
from nmt.config.schema import Config, TokenizerType

Kind = Literal["text", "words", "symbols"]
"""Says what a side's lines are: running text, single words, or symbols with spaces between."""


@dataclass(frozen=True)
class CorpusProfile:
    """Holds what the defaults need to know about the corpus and the hardware."""

    pairs: int
    words: int
    """The mean number of words on the two sides, unpaired text included. In a single word, each letter counts."""
    characters: int
    """The number of distinct characters, each of which takes a place in the vocabulary."""
    speed: float = 1.0
    """The hardware's training speed, relative to two CPU cores with bf16."""
    has_gpu: bool = False
    paragraphs: float = 0.0
    """The share of sources that hold several sentences."""
    source_kind: Kind = "text"
    target_kind: Kind = "text"
    has_hangul_words: bool = False
    rare_words: float = 0.0
    """The share of the targets' words that occur only once."""
    letters: str = ""
    """The commonest letters of each side."""
    repeats: float = 1.0
    """How often an epoch has the average word, given the directions and the corpus weights."""
    background_pairs: int = 0
    background_words: int = 0
    """The two sizes of the background. They are not part of `pairs` and `words`."""

    @property
    def is_spelling(self) -> bool:
        """Says whether the task turns one sequence of letters or symbols into another, as pronunciation does."""
        return "text" not in (self.source_kind, self.target_kind)

    @property
    def words_per_epoch(self) -> float:
        """Returns the number of words that one epoch trains on."""
        return max(1, self.words) * self.repeats


TYPICAL = CorpusProfile(pairs=30_000, words=350_000, characters=100)
"""This profile is used until the corpus has been read."""
FEW_CORRECTIONS = 1000
"""Fine-tuning on fewer pairs than this holds none of them out."""
LARGEST_BATCH = 8192
_WORDS_PER_MINUTE = 900_000  # the training speed at `speed` 1 and width 160
_TOKENS_PER_WORD = 1.3
TOKENS_PER_SECOND = _WORDS_PER_MINUTE * _TOKENS_PER_WORD / 60
_CONSISTENCY_COST = 1.7  # the time of a step with the consistency loss, relative to one without

# These are points for `ramp`: the corpus's size in words, and the value at that size.
# Large vocabularies win even on little data: at 170,000 words, 2,000 → 8,000 → 16,000 gave BLEU 9.0 → 12.0 → 12.9.
_VOCABULARY = ((10e3, 1000), (20e3, 6000), (72e3, 6000), (100e3, 12_000), (1e6, 12_000), (2.25e6, 16_000))
_VOCABULARY_BACKGROUND = 500_000  # more words of background do not enlarge the vocabulary
_WIDTH = ((250e3, 128), (360e3, 160), (1e6, 160), (2.25e6, 256), (7e6, 256), (14e6, 512))
# A small corpus gets small batches, so that its run still has a thousand updates or more.
_BATCH_TOKENS = ((10e3, 256), (20e3, 1024), (72e3, 1024), (100e3, 2048))


def with_defaults(given: Settings, profile: CorpusProfile = TYPICAL) -> Config:
    """Returns the config in which each key that was not given has its default.

    The rules run in order. Each one sees a config made of the given keys and the earlier rules' defaults.
    """
    config = Config.model_validate(nest(given))
    given, defaults = given_settings(config), Settings()
    for rule in (_tokenizer, _text, _metric, _epochs, _background):
        defaults |= rule(config, given, profile)
        config = Config.model_validate(nest(defaults | given))
    for rule in (_network, _batch, _weight_decay, _dropout, _optimizer):
        defaults |= rule(config, given, _with_background(profile, config))
        config = Config.model_validate(nest(defaults | given))
    return config


def _tokenizer(config: Config, given: Settings, profile: CorpusProfile) -> Settings:
    """Chooses the vocabulary. It ignores time and hardware, so that all runs on one corpus can form an ensemble."""
    source, target = (_tokenizer_type(kind, config) for kind in (profile.source_kind, profile.target_kind))
    sides_differ = source != target and "tokenizer.type" not in given
    has_side_keys = any(key.startswith(("tokenizer.source.", "tokenizer.target.")) for key in given)
    is_tied = "model.tie_embeddings" in given and config.model.has_one_embedding
    shared = given.get("tokenizer.shared", not has_side_keys and (is_tied or not sides_differ))
    large_alphabet = max(0, profile.characters - 200) // 100 * 100  # the sizes have room for 200 characters
    words = profile.words + min(profile.background_words, _VOCABULARY_BACKGROUND)
    defaults = {
        "tokenizer.vocab_size": _rounded(ramp(words, *_VOCABULARY), 100) + large_alphabet,
        "tokenizer.split_hangul": profile.has_hangul_words,
        "tokenizer.shared": shared,
        "model.tie_embeddings": "all" if shared else "target",
    }
    if not sides_differ:
        return defaults | {"tokenizer.type": source}
    if shared:
        return defaults | {"tokenizer.type": "bpe" if "bpe" in (source, target) else "char"}
    return defaults | {"tokenizer.source.type": source, "tokenizer.target.type": target}


def _tokenizer_type(kind: Kind, config: Config) -> TokenizerType:
    """Chooses one side's tokenizer. Protected spans and subword dropout need subwords, if the user asked for those."""
    if kind == "text" or config.training.subword_dropout or (kind == "symbols" and config.text.protect):
        return "bpe"
    return "char" if kind == "words" else "word"


def _text(config: Config, given: Settings, profile: CorpusProfile) -> Settings:
    """Turns on protection and sentence splitting for running text only."""
    protect = not profile.is_spelling and all(side.type != "word" for side in config.tokenizer.sides)
    if profile.is_spelling or profile.source_kind == "symbols":
        return {"text.protect": protect, "text.split": "never"}
    return {"text.protect": protect, "text.split": "long" if profile.paragraphs >= 0.3 else "always"}


def _network(config: Config, given: Settings, profile: CorpusProfile) -> Settings:
    """Chooses the network's sizes, and the score and window that the given attention keys imply."""
    attention, is_transformer = config.model.attention, config.model.type == "transformer"
    given_width = given.get("model.hidden_size", given.get("model.embedding_size") if is_transformer else None)
    heads = given.get("model.attention.heads", math.gcd(4, given_width or 4) if is_transformer else 1)
    multiple = heads if is_transformer else math.lcm(heads, 2)  # each direction of an RNN encoder gets half
    width = _rounded(ramp(_words_to_size_for(config, profile), *_WIDTH), 32)  # the kernels are fastest at these
    width = given_width or math.ceil(width / multiple) * multiple
    defaults = {
        "model.hidden_size": width,
        "model.embedding_size": width,
        "model.feedforward_size": 4 * width,
        "model.attention.heads": heads,
        "model.attention.size": max(1, width // heads),
        "model.attention.window": "local_p" if "model.attention.window_size" in given else "global",
    }
    if is_transformer:
        defaults |= {"model.encoder_layers": 3, "model.decoder_layers": 3}
    if attention.type == "bahdanau" or attention.coverage or "model.attention.size" in given:
        defaults["model.attention.score"] = "additive"
    elif heads > 1:
        defaults["model.attention.score"] = "scaled_dot"  # each head has its own projections already
    return defaults


def _metric(config: Config, given: Settings, profile: CorpusProfile) -> Settings:
    """Chooses the validation metric, and the length penalty that suits it."""
    # In a small corpus with many rare words few 4-grams ever match, so BLEU is mostly noise.
    is_sparse = profile.rare_words > 0.12 and profile.words < 1_000_000
    metric = given.get("training.metric", "exact" if profile.is_spelling else "chrf" if is_sparse else "bleu")
    # A higher penalty makes longer translations: 1 → 1.5 cost up to 1.2 BLEU, and gained up to 0.7 chrF.
    # A model with a background is meant for unfamiliar text too, where it leaves words out. There 1.5 gained 1.3 chrF
    # and on the user's own text 0.6, each for under 0.1 BLEU.
    favours_length = metric in ("chrf", "exact") or config.data.background
    return {"training.metric": metric, "decoding.length_penalty": 1.5 if favours_length else 1.0}


def _epochs(config: Config, given: Settings, profile: CorpusProfile) -> Settings:
    """Limits a run that has no limit: to 10 epochs, or on a small corpus to about five million words."""
    if config.training.max_steps or config.training.max_minutes:
        return {}
    return {"training.max_epochs": _usual_epochs(profile)}


def _usual_epochs(profile: CorpusProfile) -> int:
    # At 54,000 words, 10 → 40 epochs gave chrF 22.9 → 23.4. On pronunciations, 12 → 25 gave 13.5% → 12.0% wrong.
    most = ramp(profile.words, (10e3, 40), (20e3, 25)) if profile.is_spelling else 40
    if_small = max(16, min(most, 5e6 / profile.words_per_epoch))
    return round(ramp(profile.words, (250e3, if_small), (315e3, 10)))


def _background(config: Config, given: Settings, profile: CorpusProfile) -> Settings:
    """Chooses how much of the background is used and how often, so that it fits the run's limit."""
    if not config.data.background or not profile.background_pairs:
        return {}
    training, pair_words = config.training, profile.background_words / profile.background_pairs
    in_steps = (training.max_steps or math.inf) * training.batch_tokens * training.accumulate / _TOKENS_PER_WORD
    available = min(profile.background_pairs, config.data.background_pairs or math.inf) * pair_words
    budget, max_epochs = min(in_steps, _words_in_time(config, profile)), given.get("training.max_epochs")
    mix = mix_of(profile.words_per_epoch, available, _usual_epochs(profile), max_epochs, budget)
    pairs = config.data.background_pairs or max(1, round(mix.words / pair_words))
    weight = min(1.0, mix.weight * mix.words / min(available, pairs * pair_words))
    defaults = {"data.background_pairs": pairs, "data.background_weight": max(0.001, round(weight, 3))}
    return defaults | {"training.max_epochs": round(mix.epochs)} if budget == math.inf else defaults


def _with_background(profile: CorpusProfile, config: Config) -> CorpusProfile:
    """Returns the profile of all that the run trains on, which includes the background that it uses."""
    if not config.data.background or not profile.background_pairs:
        return profile
    used = profile.background_words * min(1, (config.data.background_pairs or 0) / profile.background_pairs)
    words, per_epoch = profile.words + used, profile.words_per_epoch + used * (config.data.background_weight or 1)
    return replace(profile, words=round(words), repeats=per_epoch / words)


def _batch(config: Config, given: Settings, profile: CorpusProfile) -> Settings:
    """Chooses the batch size. A GPU is faster with large batches, and gets them as far as 5,000 updates remain."""
    training, tokens = config.training, ramp(_words_to_size_for(config, profile), *_BATCH_TOKENS)
    if profile.has_gpu and not training.max_steps:
        words = min(profile.words_per_epoch * (training.max_epochs or math.inf), _words_in_time(config, profile))
        largest = words * _TOKENS_PER_WORD / (5000 * training.accumulate)
        plateau = ramp(largest, (3000, 2048), (4096, 4096), (6000, 4096), (LARGEST_BATCH, LARGEST_BATCH))
        tokens = max(tokens, min(largest, plateau))
    return {"training.batch_tokens": round(tokens)}


def _weight_decay(config: Config, given: Settings, profile: CorpusProfile) -> Settings:
    """Gives a short run more weight decay, since it has few steps in which to forget its random start."""
    steps = _passes(config, profile) * _steps_per_epoch(config, profile)
    # In 600 steps, 0.25 and a longer decay of the rate gave a loss of 1.879, against 1.908. The recipe for running
    # text was measured with 0.1 at just over 2,000 steps, and that for spelling with 0.25 at just under.
    short, long = (2000, 3000) if profile.is_spelling else (1625, 2025)
    return {"training.weight_decay": round(ramp(steps, (short, 0.25), (long, 0.1)), 3)}


def _dropout(config: Config, given: Settings, profile: CorpusProfile) -> Settings:
    """Regularises more, the more often the model sees each sentence.

    The consistency loss does that best: 9.5 epochs with it gave BLEU 38.8, and 16 without it, in the same time, 37.6.
    So it is on if ten passes remain once it has slowed each of them. It then does part of dropout's work.
    """
    share_seen = min(1, config.data.background_weight or 1)  # an epoch has only so much of a large background
    consistent_passes = share_seen * _passes(config, profile, _CONSISTENCY_COST)
    is_consistent = consistent_passes >= 10 and given.get("model.dropout") != 0
    # Each pair is (dropout, word dropout), for a run of few passes and for one of many.
    if is_consistent:
        # In a spelling task, a dropped letter cannot be guessed from the others.
        few, many = (0.1, 0.05), (0.25, 0.0) if profile.is_spelling else (0.2, 0.1)
        share = _position(consistent_passes, 18, 25)
    else:
        # In under four passes there is little to learn by heart: 0.1 → 0.03 lowered the loss from 1.833 to 1.798.
        passes = share_seen * _passes(config, profile)
        few, many, share = (ramp(passes, (4, 0.03), (6, 0.1)), 0.0), (0.2, 0.1), _position(passes, 7, 8)
    dropout, word_dropout = (round(low + share * (high - low), 2) for low, high in zip(few, many, strict=True))
    return {
        "model.dropout": dropout,
        "training.word_dropout": word_dropout,
        "training.consistency_weight": float(is_consistent),
    }


def _optimizer(config: Config, given: Settings, profile: CorpusProfile) -> Settings:
    """Chooses the learning rate, which falls with the width, and the shortcuts that an update may take."""
    model, training = config.model, config.training
    rate = (0.003 if training.optimizer == "adamw" else 0.005) * min(1, 256 / model.hidden_size)
    if training.optimizer == "muon" and model.type == "rnn" and model.residual:
        # With full batches a normalised RNN gains from more: 0.005 → 0.01 → 0.018 gave a loss of 1.977 → 1.908 → 1.907.
        scale = min(1, 160 / model.hidden_size)
        at_half = 0.008 * scale if profile.is_spelling else rate
        rate = ramp(training.batch_tokens, (512, rate), (1024, at_half), (2048, 0.01 * scale))
    return {
        "training.learning_rate": round(rate, 6),
        "training.share_spelling": training.optimizer == "muon",  # it gained 0.3 to 0.4 BLEU; `adamw` stays plain
        "training.exact_gradient": not config.is_noisy,  # sampling cost 0.001 in loss, but adds noise of its own
    }


def fine_tuning_rate(parent: Config, most: float = 0.001) -> float:
    """Returns a learning rate that is low enough not to undo the parent's training."""
    return min(most, parent.training.learning_rate)


def rehearsal_defaults(given: Settings, parent: Config, profile: CorpusProfile) -> Settings:
    """Returns the defaults for fine-tuning on a few corrections, which must not cost the model what it knows.

    Each new pair is mixed with ten of the parent's, up to an epoch of 2,000. A larger corpus is a task of its own.
    """
    rehearsal = given.get("training.rehearsal", max(0, min(10 * profile.pairs, 2000 - profile.pairs)))
    if not rehearsal:
        return {}
    defaults = {"training.rehearsal": rehearsal, "training.weight_decay": 0.0}
    # A memory returns the corrections at once. Without one the network must learn them, which takes small batches:
    # with the parent's batch size, only 5 of 20 came back.
    if given.get("data.memory"):
        defaults["training.batch_tokens"] = parent.training.batch_tokens
        defaults["training.learning_rate"] = fine_tuning_rate(parent, most=0.0002)
        if given.keys().isdisjoint(("training.max_steps", "training.max_minutes")):
            defaults["training.max_epochs"] = 15
    return defaults


def _words_in_time(config: Config, profile: CorpusProfile) -> float:
    return (config.training.max_minutes or math.inf) * _WORDS_PER_MINUTE * profile.speed


def _words_to_size_for(config: Config, profile: CorpusProfile) -> float:
    """Counts only as much of the corpus as can be read eight times. In little time, a small model gets further."""
    return min(profile.words, max(_words_in_time(config, profile) / 8, 200_000))


def _steps_per_epoch(config: Config, profile: CorpusProfile) -> float:
    return profile.words_per_epoch * _TOKENS_PER_WORD / (config.training.batch_tokens * config.training.accumulate)


def _passes(config: Config, profile: CorpusProfile, step_cost: float = 1.0) -> float:
    """Estimates the passes over the corpus until the first limit, if a step takes `step_cost` times as long."""
    in_steps = (config.training.max_steps or math.inf) / _steps_per_epoch(config, profile)
    in_time = _words_in_time(config, profile) / profile.words_per_epoch / step_cost
    return min(config.training.max_epochs or math.inf, in_steps, in_time)


def ramp(x: float, *points: tuple[float, float]) -> float:
    """Interpolates geometrically between (x, y) points. The result is constant before the first and after the last."""
    for (start, low), (end, high) in pairwise(points):
        if x < end:
            return low * (high / low) ** _position(x, start, end)
    return points[-1][1]


def _position(x: float, start: float, end: float) -> float:
    """Returns how far x lies from `start` towards `end` on a logarithmic scale, from 0 to 1."""
    return math.log(min(max(x, start), end) / start) / math.log(end / start)


def _rounded(value: float, multiple: int) -> int:
    return round(value / multiple) * multiple
