"""Tests how the files of a corpus are found in a folder."""

from pathlib import Path

import pytest

from nmt.errors import UserError
from tests.corpus.support import PAIRS, TSV, catalogue, entry_texts, lines, xlsx
from tests.support import write


def test_a_folder_gives_the_pairs_of_all_its_files_in_these_languages(caplog):
    Path("all/more").mkdir(parents=True)
    files = {"a.xlsx": xlsx(a=PAIRS), "b.en": lines(0), "b.de": lines(1), "more/de.po": str(catalogue())}
    files |= {"more/de.mo": catalogue().to_binary(), "more/LINGUAS": "de fr", "c.en-fr.tsv": TSV}
    for name, content in (
        files | {"more/fr.po": str(catalogue(language="fr")), "README.md": "#", ".DS_Store": "\0"}
    ).items():
        write(f"all/{name}", content)
    assert entry_texts("all") == PAIRS * 3
    assert entry_texts({"path": "all", "member": "b.*"}) == PAIRS


def test_a_folder_of_several_splits_is_not_mixed_unasked():
    Path("all").mkdir()
    write("all/train.tsv", TSV)
    write("all/test.tsv", TSV)
    with pytest.raises(UserError, match=r"different splits.*member"):
        entry_texts("all")
