"""Tests that each way of picking a search's next tokens gives the end symbol and the top k."""

import pytest
import torch
from torch.testing import assert_close

from nmt.fast.best_tokens import best_tokens
from nmt.fast.cpu import search
from nmt.symbols import END
from tests.fast.support import needs_avx2, on_both_thread_counts
from tests.support import fast_model, needs_kernels

pytestmark = on_both_thread_counts


@pytest.mark.parametrize("width", [16, 4000, 4007])
@pytest.mark.parametrize(
    "pick", [best_tokens, search.grouped_best_tokens, pytest.param(search.kernel_best_tokens, marks=needs_kernels)]
)
def test_the_best_tokens_are_the_end_symbol_and_the_top_k(width, pick):
    scores = torch.randn(5, width)
    scores[0, -1], scores[1, :12], scores[2, :END] = 9, 5 + torch.arange(12), 9
    expected = torch.cat([torch.full((5, 1), END), scores[:, END + 1 :].topk(10).indices + END + 1], dim=1)
    assert_close(pick(scores, 10), (scores.log_softmax(1).gather(1, expected), expected))


@needs_avx2
@pytest.mark.parametrize(("rows", "vocabulary", "count"), [(1, 9, 10), (5, 256, 6), (37, 1001, 1), (300, 700, 40)])
def test_the_best_tokens_need_no_logits(each_cpu, rows, vocabulary, count):
    model = fast_model("none", vocabulary, torch.float32, precision="int8", training=False)
    features = 5 * torch.randn(rows, 8)
    with torch.no_grad():
        model.output_weight[-2:], model.output_bias[-2:] = 0, 30  # a tie
        log_probs = model.log_probs(features)
        values, tokens = search.int8_best_tokens(model, features, count)
    best = log_probs[:, END + 1 :].argsort(descending=True, stable=True)[:, :count] + END + 1
    assert tokens.tolist() == [[END, *each] for each in best.tolist()]
    assert_close(values, log_probs.gather(1, tokens))
