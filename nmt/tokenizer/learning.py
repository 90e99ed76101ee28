"""Learns a vocabulary from text, or adds to one what it cannot spell."""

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
from nmt.tokenizer.rare_pieces import rare_pieces
from nmt.tokenizer.tokenizer import HANGUL_LETTERS, WORD_START, Tokenizer, Tokenizers, hangul_in

_TRAINERS_OWN = "▅"  # SentencePiece leaves out any sentence that has it
_USES_PER_NEW_PIECE = 20
_CHARACTERS_IN_A_FLOAT = 10_000_000


class Material(NamedTuple):
    """What one vocabulary is made from."""

    texts: Sequence[str]
    config: TokenizerConfig
    tags: Sequence[str]
    title: str


def train_tokenizers(
    texts: tuple[Sequence[str], Sequence[str]], config: TokenizerConfig, reserved: str = "", tags: Sequence[str] = ()
) -> Tokenizers:
    """From the sources and the targets. Each `reserved` character is a piece, and their ids come first, in order."""

    def train(side: int, material: Material) -> Tokenizer:
        kind, ceiling = material.config.type, material.config.vocab_size
        tokenizer = _train(material, "" if kind == "word" else reserved)
        if kind in ("bpe", "unigram"):
            pairs = [" ".join(sorted(pair)) for pair in zip_longest(*texts, fillvalue="")]  # alike either way round
            tokenizer = _without(tokenizer, rare_pieces(tokenizer, pairs))
        log.info(f"{material.title}: {len(tokenizer):,} {kind} pieces")
        if kind == "word" and (unknown := unknown_parts(tokenizer, material.texts)):
            log.warning(
                f"only {len(tokenizer):,} words fit `tokenizer.vocab_size`, so the model can neither read nor write "
                f"the others, such as {unknown[0]:.40}. Raise it, or use `type: bpe`."
            )
        elif len(tokenizer) > ceiling:
            log.warning(
                f"the corpus has more characters than `tokenizer.vocab_size: {ceiling}`, so the size is "
                f"{len(tokenizer):,} and pieces are single characters. Raise it to allow longer ones."
            )
        return _with_controls(tokenizer, [*material.tags, *[HANGUL_LETTERS] * config.split_hangul])

    return _for_each_vocabulary(train, texts, config, tags)


def grow_tokenizers(
    old: Tokenizers, texts: tuple[Sequence[str], Sequence[str]], config: TokenizerConfig, tags: Sequence[str]
) -> Tokenizers:
    """Every old piece keeps its id. New ones are made of new characters only, so old text is cut as before."""

    def grow(side: int, material: Material) -> Tokenizer:
        tokenizer, own = old[side], material.config
        if unknown := unknown_parts(tokenizer, material.texts):
            size = own.vocab_size if own.type == "word" else min(own.vocab_size, len(unknown) // _USES_PER_NEW_PIECE)
            new = _train(material._replace(texts=unknown, config=own.model_copy(update={"vocab_size": size})), "")
            tokenizer = _with_pieces_of(tokenizer, new)
            log.info(
                f"{material.title}: the parent's {len(old[side]):,} pieces, and {len(tokenizer) - len(old[side]):,} new"
            )
        return _with_controls(tokenizer, material.tags)

    return _for_each_vocabulary(grow, texts, config, tags)


def unknown_parts(tokenizer: Tokenizer, texts: Sequence[str]) -> list[str]:
    lacking = (text for text, ids in zip(texts, tokenizer.encode(texts), strict=True) if symbols.UNKNOWN in ids)
    pieces = (piece for text in lacking for piece in tokenizer.spell(text))
    return [piece.replace(WORD_START, " ").strip(" ") for piece in pieces if tokenizer.id_of(piece) is None]


def _for_each_vocabulary(
    make: Callable[[int, Material], Tokenizer],
    texts: tuple[Sequence[str], Sequence[str]],
    config: TokenizerConfig,
    tags: Sequence[str],
) -> Tokenizers:
    if config.shared:
        shared = make(0, Material([*texts[0], *texts[1]], config, tags, "Vocabulary"))
        return Tokenizers(shared, shared)
    return Tokenizers(
        make(0, Material(texts[0], config.sides[0], tags, "Source vocabulary")),
        make(1, Material(texts[1], config.sides[1], (), "Target vocabulary")),
    )


def _train(material: Material, reserved: str) -> Tokenizer:
    config = material.config
    sentences = [hangul_in("letters", each) for each in material.texts] if config.split_hangul else material.texts
    characters = {" ", *reserved}
    for sentence in sentences:
        characters.update(sentence)
    if _TRAINERS_OWN in characters:
        sentences, reserved = [each.replace(_TRAINERS_OWN, " ") for each in sentences], reserved + _TRAINERS_OWN
    # The unigram trainer needs room for one piece beyond the characters.
    needed = len(symbols.NAMES) + (
        1 + len(reserved) if config.type == "word" else len(characters) + (config.type == "unigram")
    )
    controls = len(material.tags) + config.split_hangul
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
        num_threads=8,  # not by the machine, since the order of a unigram model's sums follows it
        minloglevel=2,
    )
    return Tokenizer(model.getvalue())


def _rarest(sentences: Sequence[str]) -> set[str]:
    """SentencePiece adds up the characters' shares as a float, which may reach 1 before it comes to these."""
    most = sum(map(len, sentences)) // _CHARACTERS_IN_A_FLOAT
    counts = Counter(chain.from_iterable(sentences if most else ()))
    return {character for character, count in counts.items() if count <= most}


def _with_controls(tokenizer: Tokenizer, names: Sequence[str]) -> Tokenizer:
    """No text is ever cut into a control piece."""
    model = ModelProto.FromString(tokenizer.model)
    for name in names:
        if tokenizer.id_of(name) is None:
            model.pieces.add(piece=name, type=CONTROL)
    return Tokenizer(model.SerializeToString()) if len(model.pieces) > len(tokenizer) else tokenizer


def _without(tokenizer: Tokenizer, pieces: set[str]) -> Tokenizer:
    model = ModelProto.FromString(tokenizer.model)
    for index in reversed([index for index, each in enumerate(model.pieces) if each.piece in pieces]):
        del model.pieces[index]
    return Tokenizer(model.SerializeToString()) if pieces else tokenizer


def _with_pieces_of(tokenizer: Tokenizer, other: Tokenizer) -> Tokenizer:
    model, offered = ModelProto.FromString(tokenizer.model), ModelProto.FromString(other.model).pieces
    model.pieces.extend(each for each in offered[len(symbols.NAMES) :] if tokenizer.id_of(each.piece) is None)
    return Tokenizer(model.SerializeToString())
