"""The door to C++: it is there when it can be, and it lets no wrong tensor through."""

import os
import re
import shlex
import shutil
import subprocess
import sysconfig

import pytest
import torch

from nmt.backends.pytorch.runtime import Runtime
from nmt.kernels import binding, cells, int8, layers, logits, matrices
from tests.support import ROOT, needs_kernels, write


def can_compile():
    compiler = shlex.split(os.environ.get("CXX") or sysconfig.get_config_var("CXX") or "c++")
    probe = [*compiler, "-fopenmp-simd", str(write("probe.cpp", "#include <tuple>\nint main() {}"))]
    return shutil.which(compiler[0]) and subprocess.run(probe, capture_output=True).returncode == 0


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


CALLS = {
    "lstm_forward": (cells.GateKernels(binding.run).lstm_forward, [(4, 24), (4, 24), (4, 6), (4, 24)]),
    "lstm_backward": (cells.GateKernels(binding.run).lstm_backward, [(4, 24), (4, 6), (4, 6), (4, 6)]),
    "gru_forward": (cells.GateKernels(binding.run).gru_forward, [(4, 18), (4, 18), (4, 6)]),
    "gru_backward": (cells.GateKernels(binding.run).gru_backward, [(4, 18), (4, 18), (4, 6), (4, 6)]),
    "additive_forward": (layers.additive_forward, [(4, 3, 6), (4, 5, 6), (6,)]),
    "additive_backward": (layers.add_additive_gradients, [(4, 3, 6), (4, 5, 6), (6,), (4, 3, 5), (4, 5, 6), (4, 1, 6)]),
    "sentence_products": (layers.sentence_products, [(4, 3, 6), (4, 5, 6)]),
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
        if (kernel, fault) == ("sentence_products", "strides"):  # it takes any
            torch.testing.assert_close(function(*wrong), function(*right))
            continue
        with pytest.raises(ValueError, match=r"takes a contiguous|float32 or bfloat16"):
            function(*wrong)


@pytest.mark.skipif(not binding.has_avx2(), reason="the matrix products need AVX2")
@pytest.mark.parametrize("fault", ["device", "type", "width"])
def test_packed_matrices_refuse_wrong_inputs(fault):
    matrix, rows = torch.randn(5, 8), FAULTS[fault](torch.randn(3, 8))
    for packed in (matrices.Packed(matrix, None, torch.float32), int8.PackedInt8(matrix.char(), *torch.ones(2, 5))):
        with pytest.raises(ValueError, match="takes a contiguous"):
            packed(rows)


@needs_kernels
@pytest.mark.parametrize("threads", [2, 3, 40])
@pytest.mark.parametrize("rows", [9, 41, 1999])
def test_threads_that_help_each_other_take_each_row_once(two_threads, threads, rows):
    given, found = [torch.randn(rows, *shape) for shape in ((1, 6), (2, 6), (1, 2))], []
    for count in (1, threads):
        torch.set_num_threads(count)
        sums = torch.zeros(rows, 2, 6), torch.zeros(rows, 1, 6)  # a row that was taken twice would be added twice
        found.append([layers.add_additive_gradients(*given[:2], torch.ones(6), given[2], *sums), *sums])
    torch.testing.assert_close(*found, rtol=0, atol=0)


@needs_kernels
@pytest.mark.parametrize("label", [-1, 70])
def test_a_label_outside_the_vocabulary_is_refused(label):
    with pytest.raises(ValueError, match="outside"):
        logits.logits_to_gradient(torch.randn(2, 70), torch.tensor([0, label]), 0.1, 0.0)
