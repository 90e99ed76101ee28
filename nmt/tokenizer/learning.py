"""Learns a vocabulary from text, or extends one by the characters that it lacks."""

import io
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

import sentencepiece

from nmt import symbols
from nmt.config.schema import TokenizerConfig
from nmt.log import log
from nmt.tokenizer.model_proto import CONTROL, ModelProto
from nmt.tokenizer.rare_subwords import rare_subwords
from nmt.tokenizer.tokenizer import HANGUL_LETTERS, WORD_START, Tokenizer, Tokenizers, hangul_in

_RESERVED_BY_TRAINER = "▅"  # SentencePiece leaves out any sentence that has it
_USES_PER_NEW_TOKEN = 20
_CHARACTERS_IN_A_FLOAT = 10_000_000


class _TrainingText(NamedTuple):
    """Holds what one vocabulary is learnt from. `title` names the vocabulary in the log."""

    texts: Sequence[str]
    config: TokenizerConfig
    tags: Sequence[str]
    title: str


def train_tokenizers(
    texts: tuple[Sequence[str], Sequence[str]], config: TokenizerConfig, reserved: str = "", tags: Sequence[str] = ()
) -> Tokenizers:
    """Learns the vocabularies from the source and the target texts.

    Each `reserved` character becomes a token, and their ids come first, in order. `tags` are language tags.
    """

    def train(side: int, training: _TrainingText) -> Tokenizer:
        kind, limit = training.config.type, training.config.vocab_size
        tokenizer = _train(training, "" if kind == "word" else reserved)
        if kind in ("bpe", "unigram"):
            # Sorting makes a pair count once, even if it is trained in both directions.
            pairs = [" ".join(sorted(pair)) for pair in zip_longest(*texts, fillvalue="")]
            tokenizer = _without(tokenizer, rare_subwords(tokenizer, pairs))
        log.info(f"{training.title}: {len(tokenizer):,} {kind} tokens")
        if kind == "word" and (unknown := unknown_parts(tokenizer, training.texts)):
            log.warning(
                f"only {len(tokenizer):,} words fit `tokenizer.vocab_size`, so the model can neither read nor write "
                f"the others, such as {unknown[0]:.40}. Raise it, or use `type: bpe`."
            )
        elif len(tokenizer) > limit:
            log.warning(
                f"the corpus has more characters than `tokenizer.vocab_size: {limit}`, so the size is "
                f"{len(tokenizer):,} and tokens are single characters. Raise it to allow longer ones."
            )
        return _with_controls(tokenizer, [*training.tags, HANGUL_LETTERS] if config.split_hangul else training.tags)

    return _for_each_vocabulary(train, texts, config, tags)


def grow_tokenizers(
    old: Tokenizers, texts: tuple[Sequence[str], Sequence[str]], config: TokenizerConfig, tags: Sequence[str]
) -> Tokenizers:
    """Extends a parent model's vocabularies so that they can spell the new texts.

    Every old token keeps its id. New ones are made of new characters only, so old text is cut as before.
    """

    def grow(side: int, training: _TrainingText) -> Tokenizer:
        tokenizer, settings = old[side], training.config
        if unknown := unknown_parts(tokenizer, training.texts):
            if settings.type != "word":
                size = min(settings.vocab_size, len(unknown) // _USES_PER_NEW_TOKEN)
                settings = settings.model_copy(update={"vocab_size": size})
            new = _train(training._replace(texts=unknown, config=settings), "")
            tokenizer = _extended_by(tokenizer, new)
            kept = len(old[side])
            log.info(f"{training.title}: the parent's {kept:,} tokens, and {len(tokenizer) - kept:,} new")
        return _with_controls(tokenizer, training.tags)

    return _for_each_vocabulary(grow, texts, config, tags)


def unknown_parts(tokenizer: Tokenizer, texts: Sequence[str]) -> list[str]:
    """Returns each stretch of the texts that the tokenizer would read as unknown."""
    lacking = (text for text, ids in zip(texts, tokenizer.encode(texts), strict=True) if symbols.UNKNOWN in ids)
    pieces = (piece for text in lacking for piece in tokenizer.spell(text))
    return [piece.replace(WORD_START, " ").strip(" ") for piece in pieces if tokenizer.id_of(piece) is None]


def _for_each_vocabulary(
    make: Callable[[int, _TrainingText], Tokenizer],
    texts: tuple[Sequence[str], Sequence[str]],
    config: TokenizerConfig,
    tags: Sequence[str],
) -> Tokenizers:
    """Calls `make` once for a shared vocabulary, or else for the source (side 0) and the target (side 1)."""
    if config.shared:
        shared = make(0, _TrainingText([*texts[0], *texts[1]], config, tags, "Vocabulary"))
        return Tokenizers(shared, shared)
    return Tokenizers(
        make(0, _TrainingText(texts[0], config.sides[0], tags, "Source vocabulary")),
        make(1, _TrainingText(texts[1], config.sides[1], (), "Target vocabulary")),
    )


def _train(training: _TrainingText, reserved: str) -> Tokenizer:
    config = training.config
    sentences = [hangul_in("letters", text) for text in training.texts] if config.split_hangul else training.texts
    characters = {" ", *reserved, *chain.from_iterable(sentences)}
    if _RESERVED_BY_TRAINER in characters:
        sentences = [text.replace(_RESERVED_BY_TRAINER, " ") for text in sentences]
        reserved += _RESERVED_BY_TRAINER
    needed = len(symbols.NAMES) + (1 + len(reserved) if config.type == "word" else len(characters))
    if config.type == "unigram":
        needed += 1  # that trainer needs room for one piece beyond the characters
    controls = len(training.tags) + config.split_hangul
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(sentences),
        model_writer=model,
        model_type=config.type,
        vocab_size=max(config.vocab_size - controls, needed),
        hard_vocab_limit=False,
        character_coverage=1.0,
        normalization_rule_name="identity",  # the default, NFKC, would change ½ and full-width marks
        max_sentence_length=1 << 24,
        pad_id=symbols.PAD,
        unk_id=symbols.UNKNOWN,
        bos_id=symbols.START,
        eos_id=symbols.END,
        # Clean text has no control characters, so `<unk>` in a sentence is text like any other.
        pad_piece="\x01pad",
        unk_piece="\x01unk",
        bos_piece="\x01start",
        eos_piece="\x01end",
        user_defined_symbols=list(reserved),
        required_chars="" if config.type == "word" else "".join(sorted(_rarest(sentences) - {" ", *reserved})),
        num_threads=8,  # fixed, since a unigram model depends on the order of its sums
        minloglevel=2,
    )
    return Tokenizer(model.getvalue())


def _rarest(sentences: Sequence[str]) -> set[str]:
    """Returns the characters that are so rare that SentencePiece must be told to keep them.

    It adds up the characters' shares as a float, which may reach 1 before it comes to these.
    """
    most = sum(map(len, sentences)) // _CHARACTERS_IN_A_FLOAT
    counts = Counter(chain.from_iterable(sentences if most else ()))
    return {character for character, count in counts.items() if count <= most}


def _with_controls(tokenizer: Tokenizer, names: Sequence[str]) -> Tokenizer:
    """Adds control tokens, such as language tags. No text is ever cut into one."""
    model = ModelProto.FromString(tokenizer.model)
    for name in names:
        if tokenizer.id_of(name) is None:
            model.pieces.add(piece=name, type=CONTROL)
    return Tokenizer(model.SerializeToString()) if len(model.pieces) > len(tokenizer) else tokenizer


def _without(tokenizer: Tokenizer, pieces: set[str]) -> Tokenizer:
    model = ModelProto.FromString(tokenizer.model)
    for index in reversed([index for index, entry in enumerate(model.pieces) if entry.piece in pieces]):
        del model.pieces[index]
    return Tokenizer(model.SerializeToString()) if pieces else tokenizer


def _extended_by(tokenizer: Tokenizer, other: Tokenizer) -> Tokenizer:
    model, offered = ModelProto.FromString(tokenizer.model), ModelProto.FromString(other.model).pieces
    model.pieces.extend(entry for entry in offered[len(symbols.NAMES) :] if tokenizer.id_of(entry.piece) is None)
    return Tokenizer(model.SerializeToString())
