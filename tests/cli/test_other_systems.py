"""Tests the console and the files of other systems, such as Windows, with their calls mocked."""

import io
import os
import sys
from pathlib import Path

import pytest

from nmt import UserError, atomic
from nmt.text.lines import read_standard_input
from tests.support import write


@pytest.mark.parametrize(("refusals", "expected"), [(3, "new"), (100, "old")])
def test_a_file_that_another_program_holds_is_waited_for(monkeypatch, refusals, expected):
    path, replace, left = write("model", "old"), Path.replace, iter(range(refusals, -99, -1))

    def held(*arguments):
        if next(left) > 0:
            raise PermissionError(13, "Access is denied")
        return replace(*arguments)

    monkeypatch.setattr(Path, "replace", held)
    monkeypatch.setattr(atomic.time, "sleep", lambda _: None)
    if expected == "new":
        atomic.write_whole(path, "new")
    else:
        with pytest.raises(UserError, match="Access is denied"):
            atomic.write_whole(path, "new")
    assert (path.read_text(), list(Path().glob(".*.partial"))) == (expected, [])


def test_typed_text_comes_through_pythons_console_stream(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO("fünf\r\nшесть\r\n".encode()))))
    assert list(read_standard_input(None)) == ["fünf", "шесть"]


def test_standard_input_that_does_not_wait_is_named(monkeypatch):
    reader, writer = os.pipe()
    os.set_blocking(reader, False)
    with os.fdopen(reader) as stdin, os.fdopen(writer, "w"):
        monkeypatch.setattr(sys, "stdin", stdin)
        with pytest.raises(UserError, match="not to wait"):
            list(read_standard_input(None))


def test_the_hint_names_windows_own_keys(cli, trained, monkeypatch):
    cli("translate", "--model", trained, "one.")  # imports what is needed, as this system
    typed = io.TextIOWrapper(io.BytesIO(b"one.\r\n"))
    typed.isatty = lambda: True
    monkeypatch.setattr(sys, "stdin", typed)
    monkeypatch.setattr("nmt.cli.translate.sys", type("Windows", (), {"platform": "win32", "stdin": typed}))
    assert "Ctrl-Z and Enter ends" in cli("translate", "--model", trained).err
