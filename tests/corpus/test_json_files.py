"""Tests the errors of JSON records. `test_formats` has the files that are read."""

import pytest

from nmt.errors import UserError
from tests.corpus.support import read


@pytest.mark.parametrize(
    ("name", "content", "keys", "message"),
    [
        ("a.jsonl", '{"en": "a", "de": "b"}\n{"en": \n', {}, "line 2: not a JSON object"),
        ("a.jsonl", '{"en": ["a"], "de": "b"}\n', {}, "`en` must hold one string"),
    ],
)
def test_a_faulty_record_is_refused_with_its_cause(name, content, keys, message):
    with pytest.raises(UserError, match=message):
        read(name, content, **keys)
