"""Every default that follows the corpus or another key. The constant ones stand beside their keys in the schema."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeVar, cast

from nmt.config.schema import AttentionConfig, Config, ModelConfig, Section, TokenizerType, TrainingConfig

S = TypeVar("S", bound=Section)
Kind = Literal["text", "words", "symbols"]
"""What a side's lines are: running text, single words, or symbols with spaces between."""


@dataclass(frozen=True)
class CorpusProfile:
    pairs: int
    words: int
    """The mean of the two sides, monolingual text included. In a single word, each letter counts."""
    characters: int
    """Distinct characters, each of which takes a place in the vocabulary."""
    speed: float = 1.0
    """Of the hardware, relative to two CPU cores with bf16."""
    has_gpu: bool = False
    paragraphs: float = 0.0
    """The share of sources that hold several sentences."""
    source_kind: Kind = "text"
    target_kind: Kind = "text"
    has_hangul_words: bool = False
    rare_words: float = 0.0
    """The share of the targets' words that occur only once."""
    letters: str = ""
    """The commonest of each side."""
    repeats: float = 1.0
    """The words in an epoch over `words`, by the directions and the weights."""

    @property
    def is_spelling(self) -> bool:
        """Whether the task turns one sequence of letters or symbols into another, as pronunciation does."""
        return "text" not in (self.source_kind, self.target_kind)


class _Sizes(NamedTuple):
    up_to_words: float
    vocabulary: int
    width: int
    batch_tokens: int


TYPICAL = CorpusProfile(pairs=30_000, words=350_000, characters=100)
"""Stands in until the corpus has been read."""
FINE_TUNING_RATE, RATE_WITH_MEMORY, FEW_CORRECTIONS = 0.001, 0.0002, 1000
_REHEARSED_PER_PAIR, _REHEARSED_EPOCH = 10, 2000
_MANY_RARE_WORDS, _SMALL_CORPUS = 0.12, 1_000_000  # in such a corpus few runs of four words ever match
_SIZES = (
    _Sizes(20_000, 1000, 128, 256),
    _Sizes(100_000, 6000, 128, 1024),
    _Sizes(300_000, 12000, 128, 2048),
    _Sizes(1_500_000, 12000, 160, 2048),
    _Sizes(10_000_000, 16000, 256, 2048),
    _Sizes(math.inf, 16000, 512, 2048),
)
_ALPHABET = 200  # the characters that those vocabularies have room for
_WORDS_PER_MINUTE = 900_000  # trained on, at speed 1 and width 160
_PIECES_PER_WORD = 1.3
_FEW_PASSES, _MANY_PASSES, _VERY_MANY_PASSES = 8, 10, 25
TOKENS_PER_SECOND = _WORDS_PER_MINUTE * _PIECES_PER_WORD / 60
LARGEST_BATCH, _ENOUGH_STEPS = 8192, 5000
_CONSISTENCY_COST = 1.7  # the time of a step with the consistency loss, relative to one without
_FEW_STEPS = 2000
_WORDS_IN_A_SMALL_RUN = 5_000_000
_MANY_PARAGRAPHS = 0.3


def with_defaults(given: Config, profile: CorpusProfile = TYPICAL) -> Config:
    config = given.model_copy(deep=True)
    model, training = _unless_given(config.model), _unless_given(config.training)
    words = max(1, profile.words)
    words_in_time = (training.max_minutes or math.inf) * _WORDS_PER_MINUTE * profile.speed
    # With little time, a corpus counts as only as large as can be read a few times: a small model gets further.
    sizes = _sizes_for(min(words, max(words_in_time / _FEW_PASSES, 200_000)))

    _fit_tokenizer(config, profile)
    _fit_text(config, profile)
    _fit_network(model, _unless_given(model.attention), sizes.width)
    if not config.tokenizer.shared:
        model.tie_embeddings = "target"
    training.batch_tokens = sizes.batch_tokens
    is_sparse = profile.rare_words > _MANY_RARE_WORDS and words < _SMALL_CORPUS
    training.metric = "exact" if profile.is_spelling else "chrf" if is_sparse else "bleu"
    # Above 1 the search pads a translation with repeats. BLEU punishes those, and chrF minds omissions more.
    _unless_given(config.decoding).length_penalty = 1.5 if training.metric in ("chrf", "exact") else 1.0
    if not (training.max_epochs or training.max_steps or training.max_minutes):
        training.max_epochs = _epochs_for(profile)
    if profile.has_gpu and not training.max_steps:
        training.batch_tokens = _gpu_batch(training, profile, words_in_time)
    _fit_regularisation(model, training, profile, words_in_time)
    training.share_spelling = training.optimizer == "muon"  # `adamw` alone means just that
    training.exact_gradient = not config.is_noisy  # a run without noise is kept free of it
    training.learning_rate = round(_learning_rate(model, training, profile), 6)
    return config


def rehearsal_for(pairs: int) -> int:
    """Returns how many of the parent's pairs an epoch of fine-tuning has. A large corpus is a task of its own."""
    return max(0, min(_REHEARSED_PER_PAIR * pairs, _REHEARSED_EPOCH - pairs))


def _sizes_for(words: float) -> _Sizes:
    return next(sizes for sizes in _SIZES if words <= sizes.up_to_words)


def _fit_tokenizer(config: Config, profile: CorpusProfile) -> None:
    """By the corpus alone, so that all runs on it share a vocabulary and can form an ensemble."""
    tokenizer, sides = _unless_given(config.tokenizer), (config.tokenizer.source, config.tokenizer.target)
    tokenizer.vocab_size = _sizes_for(profile.words).vocabulary + max(0, profile.characters - _ALPHABET) // 100 * 100
    tokenizer.split_hangul = profile.has_hangul_words
    types = [_pieces_for(kind, config) for kind in (profile.source_kind, profile.target_kind)]
    sides_differ = types[0] != types[1] and "type" not in tokenizer.model_fields_set
    is_tied = "tie_embeddings" in config.model.model_fields_set and config.model.tie_embeddings == "all"
    tokenizer.shared = not any(side.model_fields_set for side in sides) and (is_tied or not sides_differ)
    if not sides_differ:
        tokenizer.type = types[0]
    elif tokenizer.shared:
        tokenizer.type = "bpe" if "bpe" in types else "char"
    else:
        for side, kind in zip(sides, types, strict=True):
            _unless_given(side).type = kind


def _pieces_for(kind: Kind, config: Config) -> TokenizerType:
    """Slots and subword dropout need smaller pieces, where the user has asked for those."""
    if kind == "text" or config.training.subword_dropout or (kind == "symbols" and config.text.protect):
        return "bpe"
    return "char" if kind == "words" else "word"


def _fit_text(config: Config, profile: CorpusProfile) -> None:
    text = _unless_given(config.text)
    text.protect = not profile.is_spelling and all(side.type != "word" for side in config.tokenizer.sides)
    if profile.is_spelling or profile.source_kind == "symbols":
        text.split = "never"
    else:
        text.split = "long" if profile.paragraphs >= _MANY_PARAGRAPHS else "always"


def _fit_network(model: ModelConfig, attention: AttentionConfig, width: int) -> None:
    is_transformer = model.type == "transformer"
    given_widths = [getattr(model, key) for key in ("hidden_size", "embedding_size") if key in model.model_fields_set]
    if is_transformer:
        model.encoder_layers = model.decoder_layers = 3
        attention.heads = math.gcd(4, *given_widths[:1])
    multiple = math.lcm(attention.heads, 1 if is_transformer else 2)
    model.hidden_size = given_widths[0] if is_transformer and given_widths else math.ceil(width / multiple) * multiple
    model.embedding_size = model.hidden_size
    model.feedforward_size = 4 * model.hidden_size
    attention.size = max(1, model.hidden_size // attention.heads)
    if attention.type == "bahdanau" or attention.coverage or "size" in attention.model_fields_set:
        attention.score = "additive"
    elif attention.heads > 1:
        attention.score = "scaled_dot"  # each head has its own projections already
    if "window_size" in attention.model_fields_set:
        attention.window = "local_p"


def _gpu_batch(training: TrainingConfig, profile: CorpusProfile, words_in_time: float) -> int:
    """An update takes as many operations at any size, so a GPU gets the largest that leaves the run enough of them."""
    words = min(max(1, profile.words) * profile.repeats * (training.max_epochs or math.inf), words_in_time)
    tokens = training.batch_tokens
    while tokens < LARGEST_BATCH and words * _PIECES_PER_WORD / (2 * tokens * training.accumulate) >= _ENOUGH_STEPS:
        tokens *= 2
    return tokens


def _fit_regularisation(
    model: ModelConfig, training: TrainingConfig, profile: CorpusProfile, words_in_time: float
) -> None:
    """The more often a model sees each sentence, the more it must be kept from learning them by heart.

    The consistency loss does that best, if the limit leaves enough passes once it has slowed each of them.
    """
    words = max(1, profile.words)
    passes_in_time = words_in_time / (words * profile.repeats)
    steps_per_pass = words * profile.repeats * _PIECES_PER_WORD / (training.batch_tokens * training.accumulate)
    allowed = min(training.max_epochs or math.inf, (training.max_steps or math.inf) / steps_per_pass)
    passes = min(allowed, passes_in_time)
    consistent_passes = min(allowed, passes_in_time / _CONSISTENCY_COST) if model.dropout else 0
    if passes * steps_per_pass < _FEW_STEPS:
        training.weight_decay = 0.25  # a short run has few steps in which to forget its random start
    if consistent_passes >= _VERY_MANY_PASSES and profile.is_spelling:  # where no letter can be guessed from the rest
        model.dropout, training.word_dropout, training.consistency_weight = 0.25, 0.0, 1.0
    elif consistent_passes >= _VERY_MANY_PASSES:
        model.dropout, training.word_dropout, training.consistency_weight = 0.2, 0.1, 1.0
    elif consistent_passes >= _MANY_PASSES:
        model.dropout, training.word_dropout, training.consistency_weight = 0.1, 0.05, 1.0
    elif passes >= _FEW_PASSES:
        model.dropout, training.word_dropout = 0.2, 0.1
    else:
        model.dropout, training.word_dropout = 0.1, 0.0


def _epochs_for(profile: CorpusProfile) -> int:
    if profile.words > 300_000:
        return 10
    most = 25 if profile.is_spelling and profile.words > 20_000 else 40
    return max(16, min(most, round(_WORDS_IN_A_SMALL_RUN / max(1, profile.words * profile.repeats))))


def _learning_rate(model: ModelConfig, training: TrainingConfig, profile: CorpusProfile) -> float:
    """Wider layers need smaller steps. A normalised RNN with full batches gains from larger ones."""
    if training.optimizer == "adamw":
        return 0.003 * min(1, 256 / model.hidden_size)
    if model.type == "rnn" and model.residual and training.batch_tokens >= 2048:
        return 0.01 * min(1, 160 / model.hidden_size)
    if model.type == "rnn" and model.residual and training.batch_tokens >= 1024 and profile.is_spelling:
        return 0.008 * min(1, 160 / model.hidden_size)
    return 0.005 * min(1, 256 / model.hidden_size)


def _unless_given(section: S) -> S:
    """A view of the section, on which setting a key that the user gave does nothing."""

    class View:
        def __getattr__(self, key: str) -> object:
            return getattr(section, key)

        def __setattr__(self, key: str, value: object) -> None:
            if key not in section.model_fields_set:
                vars(section)[key] = value

    return cast(S, View())
