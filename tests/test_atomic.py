"""Files and folders are written whole or not at all."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

from nmt import RunError, UserError
from nmt.atomic import new_folder, remove_partials, replacing, write_whole

KILLED = """
import os, sys
from pathlib import Path
from nmt import atomic

def move(path, place, move=atomic.move):
    if place.name == sys.argv[1]:
        os._exit(9)
    move(path, place)

atomic.move = move
with atomic.new_folder(Path("out"), last="a") as staging:
    for name in "abc":
        (staging / name).write_text("old")
    if sys.argv[1] == "writing":
        os._exit(9)
"""


def names(folder="."):
    return sorted(entry.name for entry in Path(folder).iterdir())


def test_two_writers_of_one_file_do_not_mix():
    with replacing(Path("out")) as first:
        first.write(b"the first and longer")
        first.flush()
        write_whole(Path("out"), "second")
        assert Path("out").read_text() == "second"
    assert (Path("out").read_text(), names()) == ("the first and longer", ["out"])


@pytest.mark.parametrize("name", ["a" * 255, "𠀀" * 63], ids=["ascii", "wide"])
def test_the_longest_name_is_written_with_ordinary_permissions(name):
    Path("plain").touch()
    write_whole(Path(name), "text")
    assert Path(name).stat().st_mode == Path("plain").stat().st_mode


def test_only_temporary_files_are_cleared_away():
    Path(".notes.partial").touch()
    with pytest.raises(UserError), replacing(Path("out")):  # noqa: PT012
        remove_partials(Path())
        assert names() == [".notes.partial"]


@pytest.mark.parametrize("exists", [False, True])
def test_a_folder_is_absent_after_a_full_disk(exists):
    if exists:
        Path("out").mkdir()
    with pytest.raises(RunError, match="disk is full"), new_folder(Path("out")) as staging:  # noqa: PT012
        (staging / "a").touch()
        raise OSError(errno.ENOSPC, "No space left on device")
    assert list(Path().rglob("*")) == ([Path("out")] if exists else [])


@pytest.mark.slow
@pytest.mark.parametrize(("exists", "moment"), [(False, "writing"), (False, "out"), (True, "writing"), (True, "a")])
def test_a_folder_can_be_written_again_after_a_kill(exists, moment):
    if exists:
        Path("out").mkdir()
    assert subprocess.run([sys.executable, "-c", KILLED, moment]).returncode == 9
    assert (Path("out").exists(), Path("out/a").exists()) == (exists, False)
    with new_folder(Path("out")) as staging:
        (staging / "a").touch()
    assert (names(), names("out")) == (["out"], ["a"])


def test_the_working_directory_is_filled_and_then_refused():
    with new_folder(Path()) as staging:
        (staging / "a").touch()
    with pytest.raises(UserError, match="not an empty folder"), new_folder(Path()):
        pass
    assert os.listdir() == ["a"]  # noqa: PTH208
