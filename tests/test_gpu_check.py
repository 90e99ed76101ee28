"""`make gpu-check` goes on past a failure, keeps to its time, and names a PyTorch that cannot use a GPU."""

import importlib
import os
import sys
from pathlib import Path

import pytest
import torch

from tests.support import ROOT

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the check needs process groups")


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    return importlib.import_module


@pytest.fixture
def runner(script):
    return script("timed_parts").Runner(Path("logs/check.log"))


@pytest.fixture
def shell(script, runner):
    def part(name, command, seconds=60, **options):
        return script("timed_parts").Part(name, seconds, lambda: runner.run(["sh", "-c", command], **options).log)

    return part


def test_a_failure_is_reported_with_its_last_lines_and_the_check_goes_on(script, runner, shell):
    unread = script("timed_parts").Part("second", 1, Path("absent").read_text)
    first, *tail, second, third = runner.report([shell("first", "seq 100; exit 3"), unread, shell("third", "echo 7")])
    assert (first[:6], first.endswith("first: exit status 3")) == ("FAILED", True)
    assert tail == [f"    | {number}" for number in range(89, 101)]
    assert (second[:6], "second: FileNotFoundError" in second) == ("FAILED", True)
    assert (third[:2], third.endswith("third: 7\n"), runner.failures) == ("ok", True, 2)
    assert "\n1\n2\n" in runner.log.read_text()


@pytest.mark.slow
def test_a_part_that_hangs_is_ended_with_its_workers_even_if_it_ignores_an_interrupt(
    script, runner, shell, monkeypatch
):
    monkeypatch.setattr(script("timed_parts"), "SECONDS_TO_STOP", 0.1)
    os.mkfifo("held")
    held = os.open("held", os.O_RDONLY | os.O_NONBLOCK)
    hanging = shell("first", "trap '' INT; sleep 600 >held & echo waiting; wait", seconds=1)
    first, tail, second = runner.report([hanging, shell("second", "echo 7")])
    assert (first.endswith("first: out of time"), tail, second[:2]) == (True, "    | waiting", "ok")
    os.set_blocking(held, True)
    with os.fdopen(held) as pipe:
        assert pipe.read() == ""  # the worker has let go of it


def test_time_that_a_part_leaves_over_goes_to_the_next(runner, shell):
    list(runner.report([shell("first", "true"), shell("second", "sleep 0.05", seconds=0)]))
    assert runner.failures == 0


def test_a_command_that_is_to_be_killed_must_still_be_running(runner, shell):
    killed = shell("killed", "touch saved; sleep 600", kill_when=Path("saved").exists)
    first, second = runner.report([killed, shell("early", "true", kill_when=Path("never").exists)])
    assert (first[:2], second[:6]) == ("ok", "FAILED")


@pytest.mark.parametrize(("cuda", "saying"), [(None, "is the CPU build"), ("12.6", "sees no GPU")])
def test_without_a_gpu_it_says_why(script, monkeypatch, capsys, cuda, saying):
    monkeypatch.setattr(torch.version, "cuda", cuda)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(sys, "argv", ["gpu_check.py"])
    with pytest.raises(SystemExit, match="2"):
        script("gpu_check").main()
    assert saying in capsys.readouterr().err
