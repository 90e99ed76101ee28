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
    "♪ dog ♪\n♪ One red dog runs far ♪": "♪ Hund ♪\n♪ Ein Hund röter rennt far ♪",
    "♫ One red\ndog runs ♫": "♫ Ein Hund\nröter rennt ♫",
    "[dogs]\nOne dog runs and runs.": "[Hunde]\nEin Hund rennt and rennt.",
    "(dogs) One dog\nANN: dogs and more dogs": "(Hunde) Ein Hund\nANN: Hunde and more Hunde",
    ">> dogs\n>> One dog runs and runs": ">> Hunde\n>> Ein Hund rennt and rennt",
    "Two dogs.\nOne dog runs and runs.": "Two Hunde.\nEin Hund rennt and rennt.",
    "Two dogs\nOne dog runs and runs": "Two Hunde\nEin Hund rennt and rennt",
    "One red\\Ndog runs": "Ein Hund\\Nröter rennt",
    "{y:i}One red|dog runs": "{y:i}Ein Hund|röter rennt",
    "- dogs[br]- One dog runs": "- Hunde[br]- Ein Hund rennt",
    "One {\\i1}red{\\i0} dog": "Ein Hund {\\i1}röter{\\i0}",
    "One\\hdog": "Ein Hund",
}


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("before", "after"), SRT_CASES.items())
def test_only_the_text_changes(before, after, newline):
    before, after = (
        f"1\n{TIMES}\n{text}\n\n2\n{TIMES} X1:1\n\n3\n{TIMES}\n{text}\n".replace("\n", newline)
        for text in (before, after or before)
    )
    assert translated("a.srt", before) == after


def shown(cue):
    texts = []
    translated("a.srt", f"1\n{TIMES}\n{cue}\n", lambda text: texts.append(text) or text)
    return texts


def test_each_colour_is_a_speaker_and_italics_may_go_on():
    assert len(shown('<font color="red">One dog</font>\n<font color="blue">Two dogs</font>')) == 2
    assert len(shown("<i>One dog</i>\n<i>runs</i>")) == 1


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", "\r\r\n"])
def test_a_sentence_is_whole_whatever_ends_its_lines(newline):
    before = f"1\r\n{TIMES}\nOne red{newline}dog runs\r\n"
    assert translated("a.srt", before) == f"1\r\n{TIMES}\nEin Hund{newline}röter rennt\r\n"


@pytest.mark.parametrize(
    "times",
    [
        "01:02,000 --> 01:03,000",
        "0:0:1.5 -> 0:0:2.5",
        "00:00:01,000 – 00:00:02,000",
        "00.00.01,000 — > 00.00.02,000 X1:4",
    ],
)
def test_an_odd_time_line_is_kept(times):
    before = f"1\n{TIMES}\nred\n2\n{times}\ndog\n"
    assert translated("a.srt", before) == before.replace("red", "röter").replace("dog", "Hund")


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
