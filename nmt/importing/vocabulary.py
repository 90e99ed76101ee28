"""Rewrites a public model's vocabulary in our order, and adds the tokens that our stages need.

Each token names the row of the public model's embeddings that it takes. So no map of ids is needed afterwards, and a
token that the network has never seen, such as a slot, can borrow the row of one that it knows.
"""

from collections.abc import Mapping, Sequence
from itertools import cycle, islice
from typing import Any, NamedTuple

from nmt import symbols
from nmt.importing.files import ModelFiles
from nmt.importing.network import Network, Vocabulary
from nmt.tokenizer import WORD_START, Tokenizer
from nmt.tokenizer.model_proto import CONTROL, NORMAL, UNKNOWN_PIECE, USER_DEFINED, ModelProto, TrainerSpec
from nmt.tokenizer.tokenizer import tag_for

_RESERVED_TYPES = (CONTROL, UNKNOWN_PIECE, CONTROL, CONTROL)
# Of 69 subwords that were tried in the place of a placeholder, t5-small translated best with these. Rare acronyms are
# copied with a probability of over 0.9, and single capitals with under 0.3.
_COPIED_SUBWORDS = ["SYS", "DW", "VB", "TZ", "JS", "LK", "KT", "JC"]
_LARGE_VOCABULARY = 10_000  # from this size on, the donors are so rare that a vocabulary can do without them


class Rewritten(NamedTuple):
    """Holds a tokenizer in our order, and for each of its ids the row that the token had in the public model."""

    tokenizer: Tokenizer
    rows: list[int]


def read_sentencepiece(files: ModelFiles, file: str) -> Any:
    """Reads a SentencePiece model, and checks that SentencePiece can load it."""
    content = files.first_of(file).read_bytes()
    try:
        if content and len(Tokenizer(content)):
            return ModelProto.FromString(content)
    except (RuntimeError, ValueError):
        pass
    raise files.damaged(file)


def rewrite(network: Network) -> tuple[Rewritten, Rewritten]:
    """Returns the source's and the target's vocabulary. They are one object if the model has one vocabulary."""
    donors, tags = _slot_donors(network.source, network.target), dict[str, int]()
    for (_, target_lang), rows in network.prefixes.items():
        tags |= zip(symbols.tag_tokens(tag_for(target_lang), len(rows)), rows, strict=False)
    source = _rewritten(network.source, donors, tags)
    return source, source if network.source == network.target else _rewritten(network.target, donors, {})


def _rewritten(vocabulary: Vocabulary, donors: Sequence[str], tags: Mapping[str, int]) -> Rewritten:
    """Lists the reserved tokens, the slots, the separator of a match, the subwords and the tags, in that order."""
    # The normaliser stays, since the network learnt on text that had passed through it.
    trainer = TrainerSpec(model_type=TrainerSpec.FromString(vocabulary.model.trainer_spec).model_type)
    model = ModelProto(trainer_spec=trainer.SerializeToString(), normalizer_spec=vocabulary.model.normalizer_spec)
    rows = []

    def add(piece: str, kind: int, row: int, score: float = 0.0) -> None:
        model.pieces.add(piece=piece, type=kind, score=score)
        rows.append(row)

    for name, kind, row in zip(symbols.NAMES, _RESERVED_TYPES, vocabulary.reserved_rows, strict=True):
        add(name, kind, row)
    for slot, donor in zip(symbols.SLOTS, donors, strict=True):
        add(slot, USER_DEFINED, vocabulary.rows.get(donor, rows[symbols.UNKNOWN]))
    add(symbols.MATCH, USER_DEFINED, rows[symbols.END])
    # A donor that stays may be written where the search forbids its slot. One that goes is spelt by shorter subwords.
    subwords = _subwords(vocabulary)
    replaced = {donor for donor in donors if len(donor) > 1 and len(subwords) >= _LARGE_VOCABULARY}
    for entry in subwords:
        if entry.piece not in replaced:
            add(entry.piece, entry.type or NORMAL, vocabulary.rows[entry.piece], entry.score)
    for tag, row in tags.items():
        add(tag, CONTROL, row)
    return Rewritten(Tokenizer(model.SerializeToString()), rows)


def _subwords(vocabulary: Vocabulary) -> list[Any]:
    """Returns the pieces that text is cut into, that have a row, and that mean nothing else to us."""
    reserved = {*symbols.SLOTS, symbols.MATCH}
    return [
        entry
        for entry in vocabulary.model.pieces
        if (entry.type or NORMAL) in (NORMAL, USER_DEFINED) and entry.piece in vocabulary.rows
        if reserved.isdisjoint(entry.piece) and entry.piece not in symbols.NAMES
        if not symbols.tagged_language(entry.piece)
    ]


def _slot_donors(source: Vocabulary, target: Vocabulary) -> list[str]:
    """Picks the subword whose row each slot takes: one of both sides that is likely to be copied, and seldom needed.

    A slot follows a space as a token of its own, so a donor must not have the space in it.
    """
    written = {entry.piece for entry in _subwords(target)}
    by_rarity = [entry.piece for entry in sorted(_subwords(source), key=lambda entry: entry.score)]
    both = [piece for piece in by_rarity if piece in written and not piece.startswith(WORD_START)]
    measured = [piece for piece in _COPIED_SUBWORDS if piece in both]
    others = sorted(both, key=lambda piece: (not piece.isupper(), len(piece) == 1, not piece.isascii()))
    return list(
        islice(cycle(dict.fromkeys([*measured, *others] or [symbols.NAMES[symbols.UNKNOWN]])), len(symbols.SLOTS))
    )
