"""Cleaning drops invisible characters, but keeps the joiners that a script needs."""

import pytest

from nmt.text.lines import clean


@pytest.mark.parametrize("text", ["gui\xadtar", "gui\u200btar", "\u200eguitar\u2060", "gui\u200ctar"])
def test_text_that_looks_the_same_is_the_same(text):
    assert clean(text) == "guitar"


@pytest.mark.parametrize("text", ["می\u200cروم", "क्\u200dष", "👨\u200d👩", "ไป\u200bมา"])
def test_joiners_that_a_script_needs_stay(text):
    assert clean(text) == text
