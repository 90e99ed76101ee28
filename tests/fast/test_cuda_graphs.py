"""Tests training by CUDA graphs as far as a CPU can. test_on_a_gpu.py runs real ones."""

import re
from unittest.mock import Mock

import pytest
import torch
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from nmt.backends.pytorch.runtime import Runtime
from nmt.fast.cuda.graphs import Graphs
from nmt.kernels import binding
from nmt.symbols import PAD
from nmt.training.cuda_graphs import CudaGraphUpdater, build_updater, in_few_shapes
from nmt.training.distributed import ProcessGroup
from nmt.training.loss import Objective
from tests.support import (
    assert_same_updates,
    batch_of,
    every_architecture,
    fast_model,
    gradients,
    random_sentences,
    tiny_config,
    updater_for,
)


class FakeGraph(TorchDispatchMode):
    """Imitates a CUDA graph: it runs the same operations on the same memory again, and none of the Python."""

    def __init__(self, function, inputs):
        super().__init__()
        self.graph, self.inputs, self.calls, self.replays = self, [each.clone() for each in inputs], [], 0
        with self:
            function(*self.inputs)

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        assert not re.search("_local_scalar_dense|nonzero|lift_fresh", str(function)), "it would wait for the GPU"
        result = function(*args, **kwargs or {})
        if function.namespace != "profiler" and not function.is_view and torch.Tag.inplace_view not in function.tags:
            self.calls.append((function, args, kwargs or {}, result))
        return result

    @torch.no_grad()
    def replay(self):
        self.replays += 1
        for function, args, kwargs, result in self.calls if self.replays > 1 else ():  # recording was the first run
            for old, new in zip(tree_leaves(result), tree_leaves(function(*args, **kwargs)), strict=True):
                if old is not new:
                    old.copy_(new)


@pytest.fixture
def fake_graphs(monkeypatch):
    monkeypatch.setattr(binding, "library", None)
    monkeypatch.setattr(Graphs, "_record", staticmethod(FakeGraph))
    monkeypatch.setattr(torch.cuda, "manual_seed", torch.default_generator.manual_seed)
    answers = {"is_current_stream_capturing": False, "mem_get_info": (100, 100), "max_memory_allocated": 10}
    for name in (*answers, "graph_pool_handle", "Stream", "reset_peak_memory_stats", "empty_cache"):
        monkeypatch.setattr(torch.cuda, name, Mock(return_value=answers.get(name)))
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)  # its LSTM keeps nothing without gradients


@every_architecture
@pytest.mark.slow
def test_replayed_updates_equal_plain_ones(fake_graphs, architecture):
    plain, replayed = updater_for(architecture), updater_for(architecture, kind=CudaGraphUpdater)
    assert_same_updates(plain, replayed, tolerance=1e-3)
    assert [each.replays for each in replayed.graphs.recordings.values()] == [3, 3, 3]  # two shapes, and the step


@pytest.mark.slow
def test_a_full_gpu_trains_without_graphs_and_says_so_once(fake_graphs, caplog):
    torch.cuda.max_memory_allocated.return_value = 60
    full = updater_for(kind=CudaGraphUpdater)
    assert_same_updates(updater_for(), full, tolerance=1e-3)
    assert (full.graphs.recordings, caplog.text.count("too little free memory")) == ({}, 1)


@every_architecture
@pytest.mark.parametrize("loss", ["fused", "plain"])
def test_padding_to_few_shapes_changes_neither_loss_nor_gradient(architecture, loss):
    batch = batch_of(random_sentences([7, 2, 4]), random_sentences([3, 6, 5]))
    objective, padded = Objective(fast_model(architecture, planned_for="cuda"), 0.1, 1.0), in_few_shapes(batch, 4)
    if loss == "plain":  # as in fp16
        objective.model.plan.loss = None
    assert [tuple(each.shape) for each in padded] == [(3, 8), (3, 8), (24,), (24,)]
    losses = objective(batch), objective(padded, padded.labels != PAD)
    assert_close(*((value, gradients(objective, value)) for value in losses))


@pytest.mark.parametrize(
    ("is_plug_in", "processes", "switch", "replays"),
    [(False, 1, "1", True), (False, 2, "1", False), (False, 1, "0", False), (True, 1, "1", False)],
)
def test_graphs_are_for_one_process_with_a_built_in_score(is_plug_in, processes, switch, replays, monkeypatch):
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setenv("NMT_CUDA_GRAPHS", switch)
    for kind in ("Updater", "CudaGraphUpdater"):
        monkeypatch.setattr(f"nmt.training.cuda_graphs.{kind}", Mock(return_value=kind))
    monkeypatch.setattr("nmt.training.cuda_graphs.is_plug_in", lambda _: is_plug_in)
    chosen = build_updater(
        None, None, tiny_config({}), Runtime(torch.device("cuda"), "bf16"), ProcessGroup(size=processes)
    )
    assert (chosen == "CudaGraphUpdater") == replays
