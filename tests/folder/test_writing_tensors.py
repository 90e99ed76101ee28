"""Tensor files are written without a copy in memory, and the safetensors library reads them."""

import tracemalloc
from pathlib import Path

import numpy as np
import safetensors.numpy

from nmt.folder.tensors import write_tensors


def test_tensors_are_saved_without_a_copy_and_as_the_library_reads_them():
    arrays = {"flag": np.array([True]), "step": np.array(3), "empty": np.zeros((0, 2)), "big": np.ones(2**21, "f4")}
    tracemalloc.start()
    write_tensors(Path("a.safetensors"), arrays)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < arrays["big"].nbytes / 10
    np.testing.assert_equal(safetensors.numpy.load_file("a.safetensors"), arrays)
