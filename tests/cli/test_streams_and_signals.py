"""Closed streams and signals end a command with a message, or do it no harm."""

import signal
import subprocess
from pathlib import Path

import pytest

from tests.support import NMT, metrics, start, wait_for, write

pytestmark = pytest.mark.slow


def test_training_goes_on_when_nobody_reads_its_log(config):
    with start("train", "--config", config, stderr=subprocess.STDOUT) as process:
        process.stdout.readline()
        process.stdout.close()
    assert (process.returncode, metrics("run")[-1]["step"]) == (0, 12)


@pytest.mark.parametrize(
    ("closing", "status", "shown"), [("2>&-", 0, "BLEU"), (">&-", 2, "is closed"), ("<&-", 0, "BLEU")]
)
def test_a_closed_stream_gives_a_message_or_does_no_harm(closing, status, shown):
    write("a.txt", "a b c d\n")
    command = ["sh", "-c", f'"$@" {closing}', "sh", *NMT, "eval", "--hypothesis", "a.txt", "--reference", "a.txt"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, shown in done.stdout + done.stderr, "Traceback" in done.stderr) == (status, True, False)


def test_sigterm_leaves_no_partial_output(trained):
    with start("translate", "--model", trained, "--output", "out.de") as process:
        wait_for(lambda: list(Path().glob(".out.de.*.partial")))
        process.send_signal(signal.SIGTERM)
        assert (process.wait(), b"Interrupted" in process.stderr.read()) == (130, True)
    assert not list(Path().glob("*out.de*"))


@pytest.mark.parametrize("place", ["nmt.training.setup.prepare", "nmt.training.run.run_test_sets"])
def test_an_interruption_outside_the_steps_says_how_to_resume(cli, config, monkeypatch, place):
    monkeypatch.setattr(place, lambda *_: signal.default_int_handler(signal.SIGTERM, None))
    result = cli.run("train", "--config", config)
    assert (result.status, "to resume" in result.err, list(Path().rglob("*.partial"))) == (130, True, [])
