"""`translate --output` compresses as the name says, and can add to a descriptor."""

import bz2
import gzip
import lzma
import zipfile
from pathlib import Path

import pytest

from tests.support import write


@pytest.mark.parametrize("unpack", [gzip, bz2, lzma, zipfile])
def test_output_is_packed_as_its_name_says(cli, trained, unpack):
    name = {gzip: "o.de.gz", bz2: "o.de.bz2", lzma: "o.de.xz", zipfile: "o.de.zip"}[unpack]
    cli("translate", "--model", trained, "four five.", "--output", name)
    found = zipfile.Path(name, "o.de").read_bytes() if unpack is zipfile else unpack.decompress(Path(name).read_bytes())
    assert found.decode() == "vier fünf.\n"


def test_output_to_a_descriptor_appends(cli, trained):
    with write("log.txt", "earlier\n").open("a") as log:
        cli("translate", "--model", trained, "six.", "--output", f"/dev/fd/{log.fileno()}")
    assert Path("log.txt").read_text() == "earlier\nsechs.\n"
