"""A matrix [O, I] of int8 numbers, and its products with rows [N, I], which are rounded likewise."""

import torch
from torch import Tensor, float32, int32, nn

from nmt.kernels import binding
from nmt.kernels.binding import Array, run
from nmt.kernels.logits import room_for_best
from nmt.kernels.matrices import PANEL, avx2_shape, pack_avx2

_TILE, _MOST_TILES = 32, 8  # of rows in a task
_WORTH_THREADS = 1 << 22  # multiplications


def has_int8() -> bool:
    return binding.has_avx2()


class PackedInt8:
    """Each output has a scale and a bias."""

    def __init__(self, integers: Tensor, scales: Tensor, bias: Tensor) -> None:
        (self.outputs, self.inputs), self.has_vnni = integers.shape, binding.has_vnni()
        integers = nn.functional.pad(integers, (0, -self.inputs % 4, 0, -self.outputs % PANEL))  # to words and panels
        filled, self.depth = len(integers), integers.size(1) // 4
        words = (integers.view(torch.uint8) ^ 128).view(int32)  # the instructions want their weights unsigned
        words = words.unflatten(0, (-1, PANEL)).mT.contiguous() if self.has_vnni else pack_avx2(words)
        shape = (filled // PANEL, self.depth, PANEL) if self.has_vnni else avx2_shape(self.outputs, self.depth)
        vectors = [(nn.functional.pad(each, (0, filled - len(each))), float32, (filled,)) for each in (scales, bias)]
        self._arrays = (words, int32, shape), *vectors

    def __call__(self, inputs: Tensor) -> Tensor:
        """inputs [..., I] give [..., O]."""
        shape, count = (*inputs.shape[:-1], self.outputs), inputs.numel() // self.inputs
        results, (blocks, block) = inputs.new_empty(shape), _blocks(count)
        shares = 1  # of the outputs, where there are too few rows to keep the threads busy
        if blocks < (threads := torch.get_num_threads()) and count * self.outputs * self.inputs >= _WORTH_THREADS:
            shares = threads
        share = -(-self.outputs // (shares * PANEL)) * PANEL
        tasks = blocks * -(-self.outputs // share)
        run("multiply_int8", float32, tasks, *self._given(inputs, count), block, (results, float32, shape), share)
        return results

    def best_tokens(self, rows: Tensor, count: int, end: int) -> tuple[Tensor, Tensor]:
        """As `logits.best_pieces` of the product."""
        (values, tokens), (blocks, block) = room_for_best(len(rows), self.outputs, count, end), _blocks(len(rows))
        run("best_int8_pieces", float32, blocks, *self._given(rows, len(rows)), block, values, tokens, count, end)
        return values[0], tokens[0]

    def _given(self, inputs: Tensor, count: int) -> tuple[Array | int, ...]:
        rows = inputs.contiguous(), float32, (*inputs.shape[:-1], self.inputs)
        return rows, *self._arrays, count, self.outputs, self.inputs, self.depth, self.has_vnni


def _blocks(rows: int) -> tuple[int, int]:
    """Their number, and the rows in each. All threads get the same number."""
    threads = torch.get_num_threads()
    rounds = max(1, -(-rows // (threads * _MOST_TILES * _TILE)))
    block = max(1, -(-rows // (rounds * threads * _TILE))) * _TILE
    return -(-rows // block), block
