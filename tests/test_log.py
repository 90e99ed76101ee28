"""Control characters from a user's file or config are escaped in everything that is printed."""

import json

import pytest

from nmt.sweep.table import Row, Run, as_text
from tests.corpus.support import tmx, zipped
from tests.support import sets, write

ESCAPE = "\x1b[2J"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", f"en\tde\t{ESCAPE}a b\tx y\n" + "a b\tc d\te f\tg h\n" * 9),
        ("a.jsonl", json.dumps({ESCAPE: "a", "b": "c", "d": "e"})),
        ("a.zip", zipped({f"{ESCAPE}.tsv": "a\tb", "b.tsv": "a\tb"})),
        ("a.tmx", tmx([{"\x9b2J": "a"}])),
    ],
    ids=lambda each: each[:7],
)
def test_a_file_cannot_steer_the_terminal(cli, config, name, content):
    write(name, content)
    for changes in ({"data.train": name}, {f"data.{ESCAPE}": 1}):
        result = cli.run("inspect", "--config", config, *sets(changes))
        assert result.err
        assert not {"\x1b", "\x9b"} & set(result.out + result.err)


def test_a_bar_in_a_value_stays_in_its_cell():
    table = as_text(["key"], [Row({"key": "a|b\n\x1b"}, [Run(1, "run", 1, 1.0)], {})])
    assert table.splitlines()[2].startswith("| a\\|b \\x1b ")
