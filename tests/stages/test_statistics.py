"""These tests check how numbers are written, as learnt from a corpus."""

import pytest

from nmt.stages.protection.statistics import NumberStyle


@pytest.mark.parametrize(
    ("number", "written"),
    [("2.75", "2,75"), ("1,234.5", "1.234,5"), ("12,000", "12.000"), ("1374", "1374"), ("1.2.3", "1.2.3")],
)
def test_numbers_are_written_as_the_corpus_writes_them(number, written):
    assert NumberStyle.learn([("1.5", "1,5"), ("3.25", "3,25")]).write(number) == written
    assert NumberStyle.learn([("1.5", "1.5"), ("3.25", "3.25"), ("2.5", "2,5")]).write(number) == number


def test_other_digits_are_learnt():
    assert NumberStyle.learn([("12", "१२"), ("7", "७")]).write("305") == "३०५"
