"""These tests check which tags, placeholders, codes and numbers are found by their form."""

import pytest

from nmt.text.spans import find_spans

KINDS = {
    "placeholder": [
        *["%s", "%-10s", "%.*s", "%2$d", "%(name)s", "%lu", "%<PRIuMAX>", "%1", "%@", "%PATH%", "{}", "{0}", "{name}"],
        *[
            "{price:.2f}",
            "{{ user.name }}",
            "${HOME}",
            "$USER",
            "%{count}",
            '<x id="1"/>',
            '<img src="a.png">',
            "<x0/>",
        ],
        '<ph id="1">&lt;br/&gt;</ph>',
    ],
    "tag": ["<b>", "</b>", '<a href="/x?a=1&b=>">', "<f0>", "<br/>", '<g id="1">', '<bpt i="1">&lt;b&gt;</bpt>', "<0>"],
    "code": [
        *["https://example.com/a_(b)?c=1&d=%20", "www.example.org", "a.b+c@example.co.uk", "notes.txt", "main.c"],
        *["/usr/local/bin", "~/.config/app", r"C:\Users\me\a.doc", "--dry-run", "snake_case", "A380", "&amp;", "#tag"],
    ],
    "number": ["7", "1374", "1,234.56", "-3", "$5", "50%", "12:30", "2024-05-01", "3/4", "٣٤"],
}


@pytest.mark.parametrize(("kind", "text"), [(kind, text) for kind, texts in KINDS.items() for text in texts])
@pytest.mark.parametrize("frame", ["See {} now", "See {}.", "({}), too", "请看{}。"])
def test_a_span_is_found_whole(kind, text, frame):
    assert [(span.kind, span.text) for span in find_spans(frame.replace("{}", text))] == [(kind, text)]


@pytest.mark.parametrize("text", ["a < b and c > d", "e.g. this, i.e. that", "and/or", "well-known - isn't it?"])
def test_prose_has_no_spans(text):
    assert find_spans(text) == ()
