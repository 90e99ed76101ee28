"""Tests which segments of an XLIFF corpus are read. `test_approved_pairs` has their states."""

from tests.corpus.support import texts


def test_xliff_gives_the_translated_segments_of_the_files_in_these_languages():
    marked = '<mrk mtype="seg" mid="1">{}</mrk> <mrk mtype="seg" mid="2">{}</mrk>'.format
    unit = f"<source>A. B.</source><seg-source>{marked('A.', 'B.')}</seg-source><target>{marked('Ä.', '')}</target>"
    file = '<file source-language="en" target-language="{}"><trans-unit>' + unit + "</trans-unit></file>"
    assert texts("a.xlf", f"<xliff>{file.format('fr')}{file.format('de')}</xliff>") == [("A.", "Ä."), ("B.", "")]
    assert not texts("b.xlf", '<xliff><segment state="initial"><source>A</source><target>A</target></segment></xliff>')
