"""Real gloo processes under torchrun, on loopback, train as one process does."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import nmt
from tests.support import assert_same_run, checkpoint, has_logged, metrics, sets, wait_for, write

pytestmark = pytest.mark.slow

TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--master-addr", "127.0.0.1"]
LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return str(probe.getsockname()[1])


def launch(config, settings, port, *layout):
    command = [
        *TORCHRUN,
        "--master-port",
        port,
        *layout,
        "-m",
        "nmt",
        "train",
        "--config",
        config,
        "--device",
        "cpu",
        *sets(settings),
    ]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=os.environ | LOOPBACK
    )


def two_nodes(config, settings):
    port = free_port()
    return [launch(config, settings, port, "--nnodes", "2", "--node-rank", rank) for rank in "01"]


def finish(*processes):
    try:
        return [(*process.communicate(timeout=120), process.returncode) for process in processes]
    finally:
        for process in processes:
            process.terminate()


def test_two_processes_equal_one_with_accumulation_and_one_process_takes_over(cli, config):
    settings = {"training.batch_tokens": 225, "training.optimizer": "adamw", "model.attention.type": "bahdanau"}
    ((out, err, status),) = finish(
        launch(config, settings | {"training.accumulate": 2}, free_port(), "--nproc-per-node", "2")
    )
    assert (status, out.count("Test: BLEU"), err.count("2 processes")) == (0, 1, 1), err
    nmt.train(config, settings | {"training.accumulate": 4, "output_dir": "alone"}, device="cpu")
    assert checkpoint("run")[1]["progress"]["epoch_batches"] % 4 == 1  # so one process runs a filler
    torch.testing.assert_close(checkpoint("run")[0], checkpoint("alone")[0], rtol=1e-3, atol=1e-5)
    assert [line["loss"] for line in metrics("run")] == pytest.approx(
        [line["loss"] for line in metrics("alone")], rel=1e-5
    )
    assert metrics("run")[-1]["bleu"] == metrics("alone")[-1]["bleu"]
    assert "Resuming at step 12" in cli("train", "--config", config, *sets(settings | {"training.max_steps": 14})).err


def test_two_processes_back_translate_and_score_both_directions(config):
    write("news.de", "sechs sechs sechs eins eins eins.\n")
    settings = {"data.monolingual": {"de": "news.de"}, "data.directions": "both"}
    ((out, err, status),) = finish(launch(config, settings, free_port(), "--nproc-per-node", "2"))
    assert (status, err.count("Back-translating 1 line"), out.count("de to en: BLEU")) == (0, 1, 1), err


@pytest.mark.skipif(sys.platform != "linux", reason="finds the worker through /proc")
def test_when_a_node_dies_the_other_ends_and_the_same_commands_resume_exactly(config):
    settings = {"training.max_steps": 120, "training.validate_every": 60}
    assert [status for _, _, status in finish(*two_nodes(config, settings | {"output_dir": "unbroken"}))] == [0, 0]
    nodes = two_nodes(config, settings)
    wait_for(lambda: has_logged("run", 3))
    (worker,) = Path(f"/proc/{nodes[1].pid}/task/{nodes[1].pid}/children").read_text().split()
    os.kill(int(worker), 9)
    (_, err, status), _ = finish(*nodes)
    assert status != 0
    assert "another process of this job has stopped" in err
    (_, err, status), _ = finish(*two_nodes(config, settings))
    assert (status, "Resuming at step" in err) == (0, True), err
    assert_same_run("run", "unbroken")
