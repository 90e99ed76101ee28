"""Embeddings are trained as sums of the parts that their subwords share."""

from pathlib import Path

import pytest
import torch
from torch import nn

import nmt
from nmt.backends.pytorch.weights import as_arrays
from nmt.folder.tensors import write_tensors
from nmt.symbols import NAMES
from nmt.training.shared_spelling import KernelSpellingAdamW, SpellingAdamW, shared_parts
from tests.support import checkpoint, needs_kernels

PIECES = [*NAMES, "▁Hund", "▁Hundes", "hund", "▁Katze", "▁", "<pad>s", "狗", "▁狗"]


def test_pieces_share_parts_only_where_they_share_letters():
    parts = dict(zip(PIECES, map(set, shared_parts(PIECES)), strict=True))
    assert len(parts["▁Hund"] & parts["▁Hundes"]) == 6  # ▁hu hun und ▁hun hund ▁hund
    assert len(parts["▁Hund"] & parts["hund"]) == 4  # hun und hund, and the bare piece
    assert len(parts["狗"] & parts["▁狗"]) == 1
    assert all(parts[piece] == {PIECES.index(piece)} for piece in (*NAMES, "▁Katze", "▁", "<pad>s"))


def test_the_table_moves_as_if_adamw_trained_its_parts():
    links = shared_parts(PIECES)
    shares = torch.zeros(len(PIECES), 1 + max(map(max, links)), dtype=torch.float64)
    for piece, own in enumerate(links):
        shares[piece, own] = len(own) ** -0.5
    parts = nn.Parameter(torch.randn(shares.size(1), 5, dtype=torch.float64))
    table = nn.Parameter(shares @ parts.detach())
    mine = SpellingAdamW({table: PIECES}, 0.3, torch.float64)
    plain = torch.optim.AdamW([parts], lr=0.1, betas=(0.9, 0.98), weight_decay=0.3)
    mine.param_groups[0]["lr"] = 0.1
    for _ in range(4):
        table.grad = torch.randn_like(table)
        (parts.grad,) = torch.autograd.grad(shares @ parts, parts, table.grad)
        mine.step()
        plain.step()
    torch.testing.assert_close(table, shares @ parts)


@needs_kernels
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 4e-3)])
@pytest.mark.parametrize("size", [1e-9, 1.0])
def test_the_kernels_take_the_plain_step(dtype, tolerance, size):
    start = 0.01 * torch.randn(len(PIECES), 37)
    tables = nn.Parameter(start.clone()), nn.Parameter(start.clone())
    fast, plain = KernelSpellingAdamW({tables[0]: PIECES}, 0.3, dtype), SpellingAdamW({tables[1]: PIECES}, 0.3, dtype)
    for _ in range(4):
        tables[0].grad = tables[1].grad = size * torch.randn_like(start).index_fill(0, torch.tensor([1, 7]), 0)
        for optimizer in (fast, plain):
            optimizer.param_groups[0]["lr"] = 0.1
            optimizer.step()
    assert (tables[0] - tables[1]).norm() < tolerance * tables[1].norm()
    for key, state in plain.state[tables[1]].items():
        assert (fast.state[tables[0]][key] - state).double().norm() <= 1e-5 * state.double().norm()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "tables"),
    [
        ({}, ["target_embedding"]),
        ({"tokenizer.shared": False}, ["source_embedding", "target_embedding"]),
        ({"model.tie_embeddings": "none"}, ["source_embedding", "target_embedding", "untied_output"]),
        ({"training.optimizer": "adamw"}, []),
        ({"training.optimizer": "adamw", "training.share_spelling": True}, ["target_embedding"]),
    ],
    ids=str,
)
def test_each_table_has_parts_and_the_model_has_none(config, settings, tables):
    nmt.train(config, {"training.max_steps": 2} | settings)
    saved = checkpoint("run")[0]
    moments = {key.split("/")[1]: tensor for key, tensor in saved.items() if key.endswith("/exp_avg")}
    assert sorted(name for name, moment in moments.items() if len(moment) > len(saved[f"model/{name}"])) == tables


@pytest.mark.slow
@pytest.mark.parametrize("parameter", ["target_embedding", "output_bias"])
def test_moments_of_another_shape_are_refused(cli, config, parameter):
    cli("train", "--config", config, "--set", "training.max_steps=2")
    tensors, note = checkpoint("run")
    key = f"optimizer/{parameter}/exp_avg"
    write_tensors(Path("run/checkpoint.safetensors"), as_arrays(tensors | {key: tensors[key][:-1]}), note)
    cli.refuses("train", "--config", config, saying=["does not fit"])
