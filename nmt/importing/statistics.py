"""Makes corpus statistics for a model that comes without its corpus, from its vocabulary and its embeddings.

They tell the stages to leave to the network all that it can handle, such as names and numbers, and to protect only
codes and the characters that it lacks.
"""

import unicodedata
from collections.abc import Iterator
from itertools import islice

import numpy as np
import regex
import torch
from torch import Tensor, nn

from nmt.stages.protection.lexicon import Lexicon
from nmt.stages.protection.statistics import Conventions, CorpusStatistics, NumberStyle, case_key, word_classes
from nmt.symbols import UNKNOWN
from nmt.text.quantities import LONGEST_UNIT
from nmt.text.words import TOKEN, WORD, has_words, hashed, stem_hash
from nmt.tokenizer import WORD_START, Tokenizer, Tokenizers
from nmt.tokenizer.model_proto import ModelProto

_OFTEN = 1000  # a count above all the thresholds at which the stages take a character for learnt
_SYMBOL = regex.compile(r"[\p{S}\p{No}]")
_MOST_WORDS, _CHUNK = 30_000, 1024
_NEIGHBOURS = 40  # with 12, 40 and 120, t5-small put 58%, 68% and 70% of tags round the right word


def statistics_for(tokenizers: Tokenizers, source_embedding: Tensor, target_embedding: Tensor) -> CorpusStatistics:
    """Returns the statistics. The embeddings have a row for each token of the tokenizers."""
    words = [word for word in _words(tokenizers.source) if WORD.fullmatch(word)]
    commonest = {case_key(word): word for word in reversed(words)}
    characters = list(_known_characters(tokenizers))
    letters = [letter for letter in characters if letter.isalpha()]
    shapes = {shape for letter in letters for shape in (letter, letter + letter.lower(), letter + letter.swapcase())}
    conventions = Conventions(
        usual={key: word for key, word in commonest.items() if word != key},
        often_capitals=sorted(case_key(word) for word in words if word.isupper()),
        characters=dict.fromkeys(characters, _OFTEN),
        capitalises=False,
        full_stop="",
        rare_endings="",
        suffix="",
        # No word is copied just because the vocabulary lacks it, whatever its class.
        copy_rates={name: 0.0 for shape in sorted(shapes) for name in _classes(shape)},
        translated_kinds=["number"],
        numbers=NumberStyle(),
        knows_titles=True,
    )
    lexicon = _lexicon(tokenizers, source_embedding, target_embedding)
    # A short word may have no subword with the space in it, as `a` in T5, and would be taken for a unit of measure.
    short = [piece for piece in tokenizers.source.pieces if len(piece) <= LONGEST_UNIT and piece.islower()]
    hashes = frozenset(map(hashed, words + short))
    # The vocabulary is public, so an export may keep all of this.
    stems = {stem_hash(word) for tokenizer in tokenizers for word in _words(tokenizer)}
    return CorpusStatistics(conventions, hashes, frozenset(), lexicon, hashes | stems)


def _classes(word: str) -> list[str]:
    """Returns the word's classes, for any length that its subwords may have."""
    wide = word_classes(word, 1)[0]
    return [wide, *(f"{wide} {length}" for length in range(4))]


def _words(tokenizer: Tokenizer) -> dict[str, int]:
    """Returns the id of each subword that starts a word, by its letters, with the commonest first."""
    pieces = sorted(enumerate(ModelProto.FromString(tokenizer.model).pieces), key=lambda each: -each[1].score)
    starts = ((entry.piece[1:], index) for index, entry in pieces if entry.piece.startswith(WORD_START))
    return {word: index for word, index in starts if TOKEN.fullmatch(word) and has_words(word)}


def _known_characters(tokenizers: Tokenizers) -> Iterator[str]:
    """Yields the characters that the network can be trusted with.

    The tokenizer's normaliser may turn `…` into `...`, which is harmless, but also `²` into `2`. So a symbol counts
    only if it is read as itself, and if the target's vocabulary has it too.
    """
    source, target = tokenizers
    normalised = (each for each in map(chr, range(0x10000)) if unicodedata.normalize("NFKC", each) != each)
    candidates = sorted({*"".join(source.pieces), *normalised} - {WORD_START})
    for character, ids in zip(candidates, source.encode(candidates), strict=True):
        read = "".join(source.pieces[token] for token in ids[:-1]).lstrip(WORD_START)
        if UNKNOWN in ids or (not read and not character.isspace()):
            continue
        if not _SYMBOL.match(character) or (read == character and target.id_of(character) is not None):
            yield character


def _lexicon(tokenizers: Tokenizers, source_embedding: Tensor, target_embedding: Tensor) -> Lexicon:
    """Links each source word to the target words whose embeddings are nearest to its own.

    A model whose languages share one matrix keeps a word close to its translations.
    """
    sides = []
    for tokenizer, table in zip(tokenizers, (source_embedding, target_embedding), strict=True):
        words = dict(islice(_words(tokenizer).items(), _MOST_WORDS))
        vectors = table[list(words.values())]
        stems = np.array(list(map(stem_hash, words)), np.uint64)
        sides.append((stems, nn.functional.normalize(vectors - vectors.mean(0), dim=1)))
    (source_stems, sources), (target_stems, targets) = sides
    nearest = [(rows @ targets.T).topk(min(_NEIGHBOURS, len(targets))) for rows in sources.split(_CHUNK)]
    cosines, neighbours = (torch.cat(parts).numpy() for parts in zip(*nearest, strict=True))
    links = (source_stems[:, None] << np.uint64(32) | target_stems[neighbours]).ravel()
    strengths = cosines.ravel().clip(0, 1) ** 2
    strongest_first = np.argsort(-strengths, kind="stable")
    links, firsts = np.unique(links[strongest_first], return_index=True)
    return Lexicon(links, strengths[strongest_first][firsts].astype(np.float16))
