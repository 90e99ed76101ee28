"""A call in a second process gives what it would give here."""

import os
import select
import subprocess
import sys
import time
from pathlib import Path

import pytest

from nmt.config.loading import load_settings
from nmt.folder.model import COUNTERPARTS
from nmt.stages.protection.counting import count_counterparts
from nmt.text.messages import MessageUsage, with_usage
from nmt.training import preparation
from nmt.training.run import fit
from nmt.training.second_process import started

pytestmark = pytest.mark.slow


def test_the_call_is_made_elsewhere():
    with started(os.getppid) as result:
        assert result() != os.getppid()


def test_the_counterparts_are_the_same():
    nouns = {"dog": "Hund", "tree": "Baum", "man": "Mann", "ball": "Ball"}
    pairs = [
        (
            with_usage(f"the {one} and not the {other}", MessageUsage("menu")),
            f"der {nouns[one]} und nicht der {nouns[other]}",
        )
        for one in nouns
        for other in nouns
    ]
    with started(count_counterparts, pairs) as result:
        there, here = result(), count_counterparts(pairs)
    assert all(map(len, here.values()))
    assert {name: each.tolist() for name, each in there.items()} == {name: each.tolist() for name, each in here.items()}


def test_a_run_stores_the_same_counterparts_either_way(config, monkeypatch):
    for fewest in (0, 10**6):
        monkeypatch.setattr(preparation, "_WORTH_A_PROCESS", fewest)
        settings = {"output_dir": f"run-{fewest}", "training.max_steps": 1, "text.protect": True}
        fit(load_settings(Path(config), settings), False, "cpu")
    there, here = (Path(f"run-{fewest}", COUNTERPARTS).read_bytes() for fewest in (0, 10**6))
    assert there == here


def test_an_error_is_raised_here():
    with started(int, "x") as result, pytest.raises(ValueError, match="'x'"):
        result()


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="it needs a named pipe")
def test_the_process_ends_when_its_parent_is_killed(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    call = f"pipe = open({str(pipe)!r}, 'w'); import time; time.sleep(120)"
    program = f"from nmt.training.second_process import started\nwith started(exec, {call!r}) as result: result()"
    with subprocess.Popen([sys.executable, "-c", program]) as parent, pipe.open() as held_open:
        parent.kill()
        assert select.select([held_open], [], [], 60)[0]  # It is readable once its writer has gone.


def test_an_interruption_does_not_wait_for_the_call():
    with pytest.raises(KeyboardInterrupt), started(time.sleep, 3600):
        raise KeyboardInterrupt
