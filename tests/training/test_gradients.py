"""An update has the same gradient with accumulation, and with loss scaling."""

import pytest
import torch

from nmt.backends.pytorch.runtime import Runtime
from nmt.training.feed import MicroBatch
from tests.support import (
    batch_of,
    random_sentences,
    updater_for,
)


@pytest.mark.parametrize("architecture", ["lstm-luong-last", "gru-bahdanau-sum", "transformer-pre"])
def test_accumulation_gives_the_gradient_of_one_large_batch(architecture):
    sources, targets, found = random_sentences([3, 6, 2, 5]), random_sentences([7, 2, 2, 4]), []
    for parts in ([slice(0, 4)], [slice(0, 1), slice(1, 4)]):
        updater = updater_for(architecture)
        outcome = updater.accumulate_gradients(
            [MicroBatch(batch_of(sources[part], targets[part]), 0, True) for part in parts]
        )
        found.append((outcome, [parameter.grad for parameter in updater.model.parameters()]))
    torch.testing.assert_close(*found, rtol=1e-4, atol=1e-6)


def test_fp16_skips_an_overflowing_step_lowers_its_scale_and_unscales_the_gradient():
    work = [MicroBatch(batch_of(random_sentences([4, 6]), random_sentences([5, 3])), 0, True)]
    half, full = updater_for(runtime=Runtime(torch.device("cpu"), "fp16")), updater_for()
    half.scaler = torch.amp.GradScaler("cpu", init_scale=2.0**24)
    before = half.model.target_embedding.detach().clone()
    assert not half.update(work, 0.1).applied
    assert half.model.target_embedding.equal(before)
    assert half.scaler.get_scale() == 2.0**23
    assert any(half.update(work, 0.0).applied for _ in range(15))
    full.update(work, 0.0)
    torch.testing.assert_close(half.model.target_embedding.grad, full.model.target_embedding.grad, atol=2e-3, rtol=0.02)
