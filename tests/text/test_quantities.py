"""These tests check which numbers are amounts, with a few words in place of a corpus."""

import pytest

from nmt.text.quantities import Quantities
from nmt.text.spans import find_spans

FUNCTION_WORDS = {"a", "am", "and", "at", "in", "is", "of", "the", "to", "y"}
WORDS = FUNCTION_WORDS | {"men", "min", "ft", "m"}


def found(text, language="en"):
    learnt = FUNCTION_WORDS | {"men", "min", "m"}
    quantities = Quantities(language, "s", WORDS.__contains__, learnt.__contains__, FUNCTION_WORDS.__contains__)
    spans = quantities.widened(text, find_spans(text))
    return [span.text for span in spans], [span.text for span in quantities.amounts(text, spans)]


@pytest.mark.parametrize(
    ("text", "language", "quantities"),
    [
        ("5 men and 2 in a car wait 10 min", "en", ["5", "2", "10"]),
        ("a wall of 4 ft and 6 m", "en", ["4 ft", "6 m"]),
        ("at 8 am", "en", ["8 am"]),
        ("um 8 am Bahnhof", "de", ["8"]),
        ("entre 5 y 6", "es", ["5", "6"]),
        ("THE 5 and GBP 5", "en", ["5", "GBP 5"]),
        ("5 km", "hch", ["5 km"]),
    ],
)
def test_a_unit_joins_its_number_unless_it_is_a_word_that_the_network_has_learnt(text, language, quantities):
    assert found(text, language)[0] == quantities


@pytest.mark.parametrize(
    "text", ["they eat 2.5 pizzas", "it costs 3.20", "a score of 9.5", "nearly 1.5 feet", "x 1.125"]
)
def test_a_number_that_counts_or_measures_is_an_amount(text):
    assert len(found(text)[1]) == 1


@pytest.mark.parametrize(
    "text",
    ["see figure 2.3", "Table 1.2 shows it", "clause 7.4 is long", "3.1 Setup", "at 8.30", "9.15 to 10.45", "§ 2.1"],
)
def test_a_time_or_a_label_is_no_amount(text):
    assert found(text)[1] == []
