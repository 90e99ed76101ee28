"""An update has the same gradient with accumulation, with loss scaling, and after resuming."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from nmt.backends.pytorch.runtime import Runtime
from nmt.tokenizer import Tokenizers
from nmt.training.checkpoint import load_checkpoint, save_checkpoint
from nmt.training.distributed import ProcessGroup
from nmt.training.feed import MicroBatch
from nmt.training.progress import Progress
from nmt.training.update import Updater
from tests.support import (
    batch_of,
    needs_kernels,
    random_sentences,
    tiny_config,
    tiny_model,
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


def sampling_updater(precision):
    tokenizer = SimpleNamespace(pieces=list(map(str, range(2000))))
    model, config = tiny_model("lstm-luong-last", 2000, torch.float32), tiny_config({"training.exact_gradient": False})
    runtime = Runtime(torch.device("cpu"), precision)
    updater = Updater(model, Tokenizers(tokenizer, tokenizer), config, runtime, ProcessGroup())
    updater.expect(SimpleNamespace(dropouts=[], target_counts=lambda size: 10**6 // np.arange(1, size + 1) ** 2))
    return updater


@needs_kernels
def test_sparse_lookups_give_the_dense_gradient():
    work, found = [MicroBatch(batch_of(random_sentences([4, 6]), random_sentences([5, 3])), 0, True)] * 2, []
    updater = sampling_updater("fp32")
    assert updater.plan.has_sparse_lookups
    for updater.plan.has_sparse_lookups in (True, False):
        updater.accumulate_gradients(work)
        found.append([parameter.grad for parameter in updater.model.parameters()])
    torch.testing.assert_close(*found)
    assert 0 < updater.model.output_bias.grad.count_nonzero() <= 512


@needs_kernels
@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_updates_with_a_sampled_vocabulary_resume_bit_for_bit(precision, tmp_path):
    work = [[MicroBatch(batch_of(random_sentences([4, 6]), random_sentences([5, 3])), seed, True)] for seed in range(3)]
    unbroken, resumed = sampling_updater(precision), sampling_updater(precision)
    unbroken.update(work[0], 0.01)
    save_checkpoint(tmp_path / "checkpoint", unbroken, Progress())
    load_checkpoint(tmp_path / "checkpoint", resumed)
    for updater in (unbroken, resumed):
        assert all(updater.update(each, 0.01).applied for each in work[1:])
    torch.testing.assert_close(unbroken.model.state_dict(), resumed.model.state_dict(), rtol=0, atol=0)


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
