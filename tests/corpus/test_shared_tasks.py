"""Tests the SGML and XML in which WMT and IWSLT give their test sets."""

import json

import pytest

from tests.corpus.examples import WMT
from tests.corpus.support import PAIRS, entry_texts, iwslt, sgm
from tests.support import write


@pytest.mark.parametrize("form", [sgm, iwslt])
def test_segment_files_are_aligned_files(form):
    assert entry_texts({"source": str(write("a", form(0))), "target": str(write("b", form(1)))}) == PAIRS


def test_markup_earns_no_bleu(cli):
    write("ref.sgm", sgm(1))
    write("junk.sgm", sgm(0))
    write("wmt.xml", WMT)
    for files in (("junk.sgm", "ref.sgm"), ("wmt.xml", "wmt.xml")):
        assert json.loads(cli("eval", "--hypothesis", files[0], "--reference", files[1], "--json").out)["bleu"] < 10


def test_each_source_of_a_corpus_is_translated(cli, trained):
    write("a.sgm", '<srcset>\n<doc docid="1">\n<seg id="1">four five.</seg>\n</doc>\n</srcset>\n')
    assert cli("translate", "--model", trained, "--input", "a.sgm").out == "vier fünf.\n"
