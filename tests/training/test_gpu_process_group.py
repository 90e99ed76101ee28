"""Tests how a process group on GPUs starts and fails, with PyTorch's calls mocked."""

import pytest
import torch
import torch.distributed as dist

from nmt import RunError
from nmt.training.distributed import join_process_group

CUDA = torch.device("cuda", 0)


@pytest.fixture
def destroyed(monkeypatch):
    """Mocks a process group of two, and lists the calls that end it."""
    calls = []
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setattr(torch.cuda, "set_device", lambda _: None)
    for name, result in {"init_process_group": None, "new_group": None, "get_rank": 0, "get_world_size": 2}.items():
        monkeypatch.setattr(dist, name, lambda *_, result=result, **__: result)
    monkeypatch.setattr(dist, "is_initialized", lambda: True)
    monkeypatch.setattr(dist, "destroy_process_group", lambda: calls.append("destroyed"))
    return calls


def test_a_failing_gpu_process_does_not_wait_for_the_others(destroyed):
    with pytest.raises(ZeroDivisionError), join_process_group(CUDA):
        raise ZeroDivisionError
    assert not destroyed
    with join_process_group(CUDA):
        pass
    assert destroyed


@pytest.mark.parametrize(
    ("cause", "summary"),
    [("NCCL error\nDuplicate GPU detected", "cannot communicate"), ("Connection reset by peer", "has stopped")],
)
def test_a_communication_error_keeps_its_cause(destroyed, cause, summary):
    with pytest.raises(RunError, match=f"{summary}.*{cause.splitlines()[-1]}$"), join_process_group(CUDA):
        raise dist.DistBackendError(f"{cause}\nException raised from somewhere:\nframe #0")


def test_several_processes_may_not_share_one_gpu(cli, config, monkeypatch):
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    cli.refuses("train", "--config", config, "--device", "cuda:0", saying=["one GPU", "CUDA_VISIBLE_DEVICES"])
