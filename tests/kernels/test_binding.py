"""Tests that the kernels are built where they can be, and that no wrong tensor reaches them."""

import os
import re
import shlex
import shutil
import subprocess
import sysconfig

import pytest
import torch

from nmt.backends.pytorch.runtime import Runtime
from nmt.kernels import binding, layers, loss, matrices
from tests.support import ROOT, needs_kernels, write


def can_compile():
    compiler = shlex.split(os.environ.get("CXX") or sysconfig.get_config_var("CXX") or "c++")
    probe = [*compiler, "-fopenmp-simd", str(write("probe.cpp", "#include <tuple>\nint main() {}"))]
    return shutil.which(compiler[0]) and subprocess.run(probe, capture_output=True).returncode == 0


@pytest.mark.slow
def test_where_there_is_a_compiler_the_kernels_were_built_from_these_sources():
    if os.environ.get("NMT_NO_KERNELS") or not can_compile():
        pytest.skip("the kernels are turned off, or there is no compiler")
    assert binding.library is not None, "the C++ build failed: `pip install -v -e .` shows why"
    newest = max(source.stat().st_mtime for source in (ROOT / "nmt/kernels/cpp").iterdir())
    assert os.path.getmtime(binding.library._name) >= newest, "the last C++ build failed, or is out of date"  # noqa: PTH204


def test_only_the_binding_takes_a_tensors_address():
    assert [path.name for path in (ROOT / "nmt").rglob("*.py") if re.search(r"data_ptr|nmt_\{", path.read_text())] == [
        "binding.py"
    ]


@needs_kernels
def test_kernels_of_another_version_are_not_used(monkeypatch):
    monkeypatch.setattr(binding, "_VERSION", "nmt_version_0")
    assert binding._load() is None


def test_the_device_line_says_when_the_kernels_are_absent(monkeypatch):
    runtime = Runtime.for_training("cpu", "fp32")
    assert ("without the C++ kernels" in str(runtime)) == (binding.library is None)
    monkeypatch.setattr(binding, "library", None)
    assert "without the C++ kernels" in str(runtime)


def backward_of(operation, *shapes):
    return lambda *gradients: operation(*map(torch.randn, shapes))[1](*gradients)


LSTM, GRU, ADDITIVE = [(4, 24), (4, 24), (4, 6)], [(4, 18), (4, 18), (4, 6)], [(4, 3, 6), (4, 5, 6), (6,)]
CALLS = {
    "lstm_forward": (layers.lstm_gates, LSTM),
    "lstm_backward": (backward_of(layers.lstm_gates, *LSTM), [(4, 6), (4, 6)]),
    "gru_forward": (layers.gru_gates, GRU),
    "gru_backward": (backward_of(layers.gru_gates, *GRU), [(4, 6)]),
    "additive_forward": (layers.additive_scores, ADDITIVE),
    "additive_backward": (backward_of(layers.additive_scores, *ADDITIVE), [(4, 3, 5)]),
    "batched_matmul": (layers.batched_matmul, [(4, 3, 6), (4, 5, 6)]),
}
CONVERTED = {
    ("batched_matmul", "strides", 0),
    ("batched_matmul", "strides", 1),
    ("lstm_forward", "type", 2),
    ("gru_forward", "type", 2),
}
FAULTS = {
    "device": lambda tensor: tensor.to("meta"),
    "type": lambda tensor: tensor.double(),
    "length": lambda tensor: tensor[1:],
    "width": lambda tensor: tensor[..., 1:].contiguous(),
    "strides": lambda tensor: torch.stack([tensor, tensor], -1)[..., 0],
}


@needs_kernels
@pytest.mark.parametrize("kernel", CALLS)
@pytest.mark.parametrize("fault", FAULTS)
def test_a_wrong_tensor_in_any_place_is_refused(kernel, fault):
    function, shapes = CALLS[kernel]
    right = [torch.randn(shape) for shape in shapes]
    for place in range(len(right)):
        wrong = [FAULTS[fault](each) if index == place else each for index, each in enumerate(right)]
        if (kernel, fault, place) in CONVERTED:
            torch.testing.assert_close(function(*wrong)[0], function(*right)[0])
            continue
        with pytest.raises(ValueError, match=r"takes a contiguous|float32 or bfloat16"):
            function(*wrong)


@pytest.mark.skipif(not binding.has_avx2(), reason="the matmuls need AVX2")
@pytest.mark.parametrize("fault", ["device", "type", "width"])
def test_packed_matrices_refuse_wrong_inputs(fault):
    matrix, rows = torch.randn(5, 8), FAULTS[fault](torch.randn(3, 8))
    for packed in (matrices.Packed(matrix, None, torch.float32), matrices.PackedInt8(matrix.char(), *torch.ones(2, 5))):
        with pytest.raises(ValueError, match="takes a contiguous"):
            packed(rows)


@needs_kernels
@pytest.mark.parametrize("threads", [2, 3, 40])
@pytest.mark.parametrize("rows", [9, 41, 1999])
def test_threads_that_help_each_other_take_each_row_once(two_threads, threads, rows):
    given, found = [torch.randn(rows, *shape) for shape in ((1, 6), (2, 6), (1, 2))], []
    for count in (1, threads):
        torch.set_num_threads(count)
        _, backward = layers.additive_scores(*given[:2], torch.ones(6))
        found.append(backward(given[2]))  # It adds to sums, so a row that was taken twice would count twice.
    torch.testing.assert_close(*found, rtol=0, atol=0)


@needs_kernels
@pytest.mark.parametrize("label", [-1, 70])
def test_a_label_outside_the_vocabulary_is_refused(label):
    with pytest.raises(ValueError, match="outside"):
        loss.logits_to_gradient(torch.randn(2, 70), torch.tensor([0, label]), 0.1, 0.0)
