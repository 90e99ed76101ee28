"""Holds the attention weights of one translation, and derives a word alignment from them."""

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
    """Shows where the model looked in the source while it wrote each subword of a translation.

    Both lists of subwords include the end symbol. A slot shows as the text that it stands for.
    """

    source_pieces: list[str]
    target_pieces: list[str]
    weights: np.ndarray  # [heads, target subwords, source subwords]
    texts: tuple[str, str] | None = None
    """These are the line and its finished translation, some of whose words the network may not have seen."""
    languages: tuple[str, str] = ("?", "?")
    """The source and the target language label the picture's axes."""

    def alignment(self) -> list[tuple[int, int]]:
        """Returns a pair (source word, target word) for each target word, with the source word it attended to most.

        Words are counted from 0.
        """
        source_text, target_text = self.texts or (None, None)
        source = _word_membership(self.source_pieces, source_text)
        target = _word_membership(self.target_pieces, target_text)
        if not source.size or not target.size:
            return []
        by_word = target.T @ self.weights.mean(0) @ source
        return [(int(by_word[word].argmax()), int(word)) for word in np.flatnonzero(target.any(0))]

    def mean_weights(self, digits: int) -> list[list[float]]:
        """Returns the weights averaged over the heads and rounded, as lists [target][source] for JSON."""
        return self.weights.mean(0).astype(float).round(digits).tolist()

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


def _word_membership(subwords: Sequence[str], text: str | None) -> np.ndarray:
    """Returns a matrix [subwords, words], with a 1 where a subword is part of a word of the text.

    End symbols, language tags and the subwords of a match from the memory are part of no word.
    """
    spelt, subword_of_character, is_in_match = "", list[int](), False
    for index, subword in enumerate(subwords):
        is_in_match = subword == MATCH or (is_in_match and subword != NAMES[END])
        is_text = not (is_in_match or subword == NAMES[END] or tagged_language(subword))
        spelt += subword.replace(WORD_START, " ") if is_text else " "
        subword_of_character += [index] * (len(spelt) - len(subword_of_character))
    words = list(regex.finditer("[^ ]+", spelt))
    positions = range(len(words)) if text is None else _word_positions([word[0] for word in words], text.split())
    membership = np.zeros((len(subwords), max(positions, default=-1) + 1), dtype=np.float32)
    for word, position in zip(words, positions, strict=True):
        membership[subword_of_character[word.start() : word.end()], position] = 1
    return membership


def _word_positions(network_words: list[str], user_words: list[str]) -> list[int]:
    """Returns, for each word that the network saw, its position among the words that the user sees."""
    if len(network_words) == len(user_words):
        return list(range(len(network_words)))
    blocks = SequenceMatcher(None, _without_markup(network_words), _without_markup(user_words)).get_opcodes()
    return [max(0, min(first + step, last - 1)) for _, start, end, first, last in blocks for step in range(end - start)]


def _without_markup(words: list[str]) -> list[str]:
    return [regex.sub(r"^[^<]*>|<[^>]*>?|\W", "", word).casefold() for word in words]


def block_diagonal(blocks: list[np.ndarray]) -> np.ndarray:
    """Joins the weights [H, T, S] of a line's segments into one array. Each attends only to its own source."""
    rows, columns = ([0, *accumulate(block.shape[axis] for block in blocks)] for axis in (1, 2))
    whole = np.zeros((len(blocks[0]) if blocks else 1, rows[-1], columns[-1]), dtype=np.float32)
    for index, block in enumerate(blocks):
        whole[:, rows[index] : rows[index + 1], columns[index] : columns[index + 1]] = block
    return whole
