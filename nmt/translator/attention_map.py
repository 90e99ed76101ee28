"""Where the model looked while it wrote one line's translation."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import regex

from nmt.errors import UserError
from nmt.symbols import END, MATCH, NAMES, tagged_language
from nmt.tokenizer import WORD_START


@dataclass(frozen=True)
class AttentionMap:
    """Both lists of pieces include the end symbol. A slot shows as the text that it stands for."""

    source_pieces: list[str]
    target_pieces: list[str]
    weights: np.ndarray  # [H, T, S]
    texts: tuple[str, str] | None = None
    """The line and its finished translation, whose words the stages may have hidden from the network."""
    languages: tuple[str, str] = ("?", "?")
    """The source and the target language, which label the picture's axes."""

    def alignment(self) -> list[tuple[int, int]]:
        """(source word, target word), counted from 0: for each target word, the one it attended to most."""
        source_text, target_text = self.texts or (None, None)
        source, target = _membership(self.source_pieces, source_text), _membership(self.target_pieces, target_text)
        if not source.size or not target.size:
            return []
        by_word = target.T @ self.weights.mean(0) @ source
        return [(int(by_word[word].argmax()), int(word)) for word in np.flatnonzero(target.any(0))]

    def _repr_png_(self) -> bytes | None:
        """Returns the heat map that a notebook shows. None makes the notebook show the ordinary text."""
        if not self.weights.size:
            return None
        try:
            from nmt.plots.attention import draw_attention
            from nmt.plots.figure import save_figure

            figure = draw_attention(self, *self.languages, per_head=False)
        except (ImportError, UserError):  # matplotlib is not installed, or the line is too long to draw
            return None
        with TemporaryDirectory() as folder:
            picture = Path(folder, "attention.png")
            save_figure(figure, picture)
            return picture.read_bytes()


def _membership(pieces: Sequence[str], text: str | None) -> np.ndarray:
    """[pieces, words], with a 1 where a piece is part of a word. An end symbol, a tag or a match is part of none."""
    spelt, owners, is_match = "", list[int](), False
    for index, piece in enumerate(pieces):
        is_match = piece == MATCH or (is_match and piece != NAMES[END])
        spelt += " " if is_match or piece == NAMES[END] or tagged_language(piece) else piece.replace(WORD_START, " ")
        owners += [index] * (len(spelt) - len(owners))
    words = list(regex.finditer("[^ ]+", spelt))
    places = _places([word[0] for word in words], text.split()) if text is not None else range(len(words))
    membership = np.zeros((len(pieces), max(places, default=-1) + 1), dtype=np.float32)
    for word, place in zip(words, places, strict=True):
        membership[owners[word.start() : word.end()], place] = 1
    return membership


def _places(seen: list[str], written: list[str]) -> list[int]:
    """For each word that the network saw, its place among those that the user sees."""
    if len(seen) == len(written):
        return list(range(len(seen)))
    mine, theirs = (
        [regex.sub(r"^[^<]*>|<[^>]*>?|\W", "", word).casefold() for word in words] for words in (seen, written)
    )
    blocks = SequenceMatcher(None, mine, theirs).get_opcodes()
    return [max(0, min(first + step, last - 1)) for _, start, end, first, last in blocks for step in range(end - start)]


def block_diagonal(blocks: list[np.ndarray]) -> np.ndarray:
    """The parts of a line attend to their own source only."""
    rows, columns = ([0, *accumulate(block.shape[axis] for block in blocks)] for axis in (1, 2))
    whole = np.zeros((len(blocks[0]) if blocks else 1, rows[-1], columns[-1]), dtype=np.float32)
    for index, block in enumerate(blocks):
        whole[:, rows[index] : rows[index + 1], columns[index] : columns[index + 1]] = block
    return whole
