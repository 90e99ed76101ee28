"""Tests the translation of SRT subtitles."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.documents.support import TEXTS, TIMES, copying, translated

SRT_CASES = {
    "One <i>red</i> dog": "Ein Hund <i>röter</i>",
    "One red\ndog runs": "Ein Hund\nröter rennt",
    "- One red\n- dog runs": "- Ein röter\n- Hund rennt",
    '{\\an8}<font color="#f00">dog</font>': '{\\an8}<font color="#f00">Hund</font>',
    "<i>- dog</i>\n<i>- runs</i>": "<i>- Hund</i>\n<i>- rennt</i>",
    "1984\n♪": None,
}


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("before", "after"), SRT_CASES.items())
def test_only_the_text_changes(before, after, newline):
    before, after = (
        f"1\n{TIMES}\n{text}\n\n2\n{TIMES} X1:1\n\n3\n{TIMES}\n{text}\n".replace("\n", newline)
        for text in (before, after or before)
    )
    assert translated("a.srt", before) == after


@copying
@pytest.mark.slow
@given(cues=st.lists(st.lists(TEXTS.filter(str.strip), max_size=3), min_size=1, max_size=4))
def test_copied_subtitles_equal_the_original(model, undo, cues):
    before = "".join(
        f"{n}\n{TIMES}\n" + "".join(f"{line}\n" for line in lines) + "\n" for n, lines in enumerate(cues, 1)
    )
    found = undo(translated("a.srt", before, model)).replace("‹", "<")
    assert found.replace("\\", "").split() == before.replace("\\", "").split()
    assert found.count("\n\n") == before.count("\n\n")
