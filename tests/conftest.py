"""Defines the fixtures that all tests share."""

import logging
import os
import socket

import pytest
import torch
from hypothesis import HealthCheck, settings

import nmt
from nmt.export.folder import export_model
from nmt.folder.run import RunFolder
from tests.support import Cli, write_config

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Tiny models gain nothing from threads, and child processes must add up numbers in the same order.
os.environ["OMP_NUM_THREADS"] = "1"
torch.set_num_threads(1)


def pytest_collection_modifyitems(config, items):
    if "hub" not in config.option.markexpr:  # tests that download run only when they are asked for
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("hub")])
        items[:] = [item for item in items if not item.get_closest_marker("hub")]
    for item in items:
        if "trained" in item.fixturenames:  # each process would first have to train that model
            item.add_marker(pytest.mark.slow)
        if item.get_closest_marker("gpu") and not torch.cuda.is_available():
            item.add_marker(pytest.mark.skip(reason="no CUDA GPU"))


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch, caplog):
    """Gives each test its own working directory, a fixed seed, the whole log, and no name lookups."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NMT_DATA_DIR", str(tmp_path / "corpora"))
    monkeypatch.setattr(socket, "getaddrinfo", _loopback_only(socket.getaddrinfo))
    caplog.set_level(logging.INFO, logger="nmt")
    torch.manual_seed(0)


def _loopback_only(lookup):
    def guarded(host, *args, **kwargs):
        assert host in ("127.0.0.1", "localhost"), f"a test tried to reach {host}"
        return lookup(host, *args, **kwargs)

    return guarded


@pytest.fixture
def two_threads():
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(1)


@pytest.fixture(params=["one thread", pytest.param("two threads", marks=pytest.mark.slow)])
def each_thread_count(request):
    if request.param == "two threads":
        request.getfixturevalue("two_threads")


@pytest.fixture
def cli(capfd, caplog):
    return Cli(capfd, caplog)


@pytest.fixture
def config(tmp_path):
    """Returns a config for a run of a few steps on a toy corpus, into the folder `run`."""
    return write_config(tmp_path)


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """Returns a run folder whose model has learnt the toy corpus. Tests must not change it."""
    folder = tmp_path_factory.mktemp("trained")
    settings = {"training.max_steps": 250, "training.validate_every": 125, "training.save_every": 500}
    nmt.train(write_config(folder), settings | {"model.hidden_size": 32, "training.learning_rate": 0.02}, device="cpu")
    return folder / "run"


@pytest.fixture(scope="session")
def exported(trained):
    """Returns the `trained` model as an ONNX export."""
    export_model(RunFolder(trained), trained.parent / "onnx", as_onnx=True)
    return trained.parent / "onnx"
