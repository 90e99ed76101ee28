"""Runs a test on each kind of CPU, and keeps only a few cases of each test among the quick ones."""

from collections import defaultdict
from pathlib import Path

import pytest

from nmt.kernels import binding

QUICK_CASES = 2
LACKING = {
    "this CPU": set(),
    "no AMX": {"use_amx"},
    "plain AVX-512": {"use_amx", "has_bf16", "has_vnni"},
    "only AVX2": {"use_amx", "has_bf16", "has_vnni", "use_avx512"},
}


@pytest.fixture(params=LACKING)
def each_cpu(request, monkeypatch):
    for name in binding.FLAGS.keys() & LACKING[request.param]:
        monkeypatch.setattr(binding.FLAGS[name], "value", False)


@pytest.hookimpl(tryfirst=True)  # It must come before `-m` picks the tests.
def pytest_collection_modifyitems(items):
    """Marks the cases of each test here as slow, but for a few that are spread evenly over its parameters."""
    families = defaultdict(list)
    for item in items:
        if item.path.parent == Path(__file__).parent and not item.get_closest_marker("slow"):
            families[item.path, item.originalname].append(item)
    for cases in families.values():
        quick = {len(cases) * (2 * part + 1) // (2 * QUICK_CASES) for part in range(QUICK_CASES)}
        for index, case in enumerate(cases):
            if index not in quick:
                case.add_marker(pytest.mark.slow)
