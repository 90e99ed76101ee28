"""Groups the training pairs into batches of similar length, under a budget of tokens.

A row is a pair's index in the prepared corpus, and the budget is `training.batch_tokens`. The plan of an epoch is the
list of its batches, each given by its rows. It depends only on the corpus, the seed, the epoch and the budget, so every
process computes the same one, and resuming needs only a position in it.
"""

import math
from collections.abc import Container, Sequence

import numpy as np

from nmt.backends.pytorch.batch import Batch, make_batch
from nmt.folder.encoded import EncodedSide
from nmt.folder.prepared import BACKGROUND, OTHER_LANGUAGES, Block
from nmt.training.subword_dropout import SubwordDropout

_VARIANT_SHARE = 0.12  # variants make up this share of an epoch
_MOST_REPEATS = 5  # where few pairs have a variant, each is drawn up to so many times as often
_SYNTHETIC_PER_PAIR = 4  # more back-translated pairs in one epoch would drown the real ones
_COUNTED_AT_ONCE = 1 << 22  # tokens


def plan_epoch(
    source_lengths: np.ndarray, target_lengths: np.ndarray, budget: int, seed: int, epoch: int
) -> list[np.ndarray]:
    """Returns the rows of each batch, with the batches shuffled. A pair over the budget is a batch of its own.

    The pairs are sorted by one number, their width. That is the target's length, or the source's if that is larger once
    it is scaled by the corpus's ratio of the two. So batches come in few shapes. That matters on a CPU, where PyTorch's
    library oneDNN compiles and stores a kernel for every new shape.
    """
    random = np.random.default_rng([seed, epoch])
    length_ratio = np.float32(target_lengths.mean() / source_lengths.mean())
    widths = np.maximum(target_lengths, np.ceil(source_lengths.astype(np.float32) * length_ratio).astype(np.int32))
    order = np.arange(len(widths), dtype=np.min_scalar_type(len(widths)))
    random.shuffle(order)
    order = order[np.argsort(widths[order], kind="stable")]
    batches, end = [], len(order)
    while end > 0:
        size = max(1, budget // int(widths[order[end - 1]]))
        batches.append(order[max(0, end - size) : end])
        end -= size
    return [batches[index] for index in random.permutation(len(batches))]


class TrainingSet:
    """Plans the batches of each epoch, and builds them from the encoded pairs.

    `sides` are the token ids of the sources and of the targets. Their first rows are the real pairs, in one block for
    each corpus and direction, and then the background. The variants follow. A variant is a copy of a pair in which a
    few words have become slots, so that the network learns to copy slots, and `variant_rows` has the row of each one's
    original. `synthetic` holds the back-translated pairs, whose rows follow all of those.
    """

    def __init__(
        self,
        sides: Sequence[EncodedSide],
        blocks: Sequence[Block],
        variant_rows: np.ndarray,
        dropouts: Sequence[SubwordDropout],
        seed: int,
        synthetic: Sequence[EncodedSide] = (),
    ) -> None:
        self.sides, self.blocks, self.dropouts, self.seed, self.synthetic = sides, blocks, dropouts, seed, synthetic
        self.pairs, self.variant_rows = len(sides[0].lengths) - len(variant_rows), variant_rows

    def leave_out(self, directions: Container[int]) -> None:
        """Keeps the blocks of these directions out of all later plans."""
        self.blocks = [block._replace(weight=0) if block.direction in directions else block for block in self.blocks]

    def target_counts(self, vocabulary: int) -> np.ndarray:
        """Returns how often the targets have each token."""
        counts = np.zeros(vocabulary, np.int64)
        for side in (self.sides[1], *self.synthetic[1:]):
            for start in range(0, len(side.ids), _COUNTED_AT_ONCE):
                counts += np.bincount(side.ids[start : start + _COUNTED_AT_ONCE], minlength=vocabulary)
        return counts

    def plan(self, budget: int, epoch: int) -> list[np.ndarray]:
        """Draws the pairs of one epoch, and returns the rows of each batch."""
        lengths = [side.lengths for side in self.sides]
        random = np.random.default_rng([self.seed, epoch, 1])
        rows = self._weighted(self._with_variants(random), random)
        if self.synthetic:
            drawn = random.permutation(len(self.synthetic[0].lengths))[: _SYNTHETIC_PER_PAIR * len(rows)]
            rows = np.concatenate([rows, len(lengths[0]) + drawn])
            lengths = [np.concatenate([real, side.lengths]) for real, side in zip(lengths, self.synthetic, strict=True)]
        return [rows[batch] for batch in plan_epoch(lengths[0][rows], lengths[1][rows], budget, self.seed, epoch)]

    def _with_variants(self, random: np.random.Generator) -> np.ndarray:
        """Returns a row for each pair, which for a drawn share of them is their variant's."""
        rows = np.arange(self.pairs, dtype=np.min_scalar_type(len(self.sides[0].lengths)))
        own = self.pairs - sum(block.pairs for block in self.blocks if block.direction in (BACKGROUND, OTHER_LANGUAGES))
        chance = _VARIANT_SHARE * own / max(own / _MOST_REPEATS, len(self.variant_rows))
        chosen = np.flatnonzero(random.random(len(self.variant_rows)) < chance)
        rows[self.variant_rows[chosen]] = self.pairs + chosen
        return rows

    def _weighted(self, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Repeats each block's rows by its weight. With 2.5, each comes twice, and a drawn half once more."""
        parts, ends = [], np.cumsum([block.pairs for block in self.blocks])
        for block, block_rows in zip(self.blocks, np.split(rows, ends), strict=False):
            parts += [block_rows] * int(block.weight)
            if rest := math.ceil(block.weight % 1 * block.pairs):
                parts.append(random.choice(block_rows, rest, replace=False))
        return np.concatenate(parts)

    def batch(self, sentences: np.ndarray, epoch: int) -> Batch:
        """Builds the padded batch of these rows, with subword dropout if the run uses it."""
        sides = [self._take(side, sentences) for side in (0, 1)]
        if self.dropouts:
            random = np.random.default_rng([self.seed, epoch, int(sentences[0])])
            sides = [dropout(*side, random) for dropout, side in zip(self.dropouts, sides, strict=True)]
        return make_batch(*sides)

    def _take(self, side: int, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not self.synthetic:
            return self.sides[side].take(rows)
        first = len(self.sides[side].lengths)
        ids, lengths = self.sides[side].take(rows[rows < first])
        synthetic_ids, synthetic_lengths = self.synthetic[side].take(rows[rows >= first] - first)
        return np.concatenate([ids, synthetic_ids]), np.concatenate([lengths, synthetic_lengths])
