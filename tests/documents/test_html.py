"""Tests the translation of HTML pages."""

import html

import pytest
from hypothesis import given

from tests.documents.support import copying, nested, skeleton, translated, without_markup

HTML_CASES = {
    '<p class="dog">\n  One <b>red</b>\n  dog.\n</p>': '<p class="dog">\n  Ein Hund <b>röter</b>.\n</p>',
    'One <a href="1">red</a> <a href="2">dog</a>': 'Ein <a href="2">Hund</a> <a href="1">röter</a>',
    '<a href="1">red</a> <a href="2">dog</a>': '<a href="1">röter</a> <a href="2">Hund</a>',
    "<p>dog <?php echo $dog->dog; ?> runs": "<p>Hund <?php echo $dog->dog; ?> rennt",
    "<textarea title=dog>dog</textarea>": '<textarea title="Hund">dog</textarea>',
    "<p>dog <img src=dog alt=dog TITLE='red'> runs<br/>dog": (
        "<p>Hund <img src=dog alt=\"Hund\" TITLE='röter'> rennt<br/>Hund"
    ),
    "<title>dog</title><ul><li>dog<li>runs</ul>": "<title>Hund</title><ul><li>Hund<li>rennt</ul>",
    "dog <code>dog</code> <!-- dog --> &lt;b&gt; &amp; <b>dog</b>": (
        "Hund <code>dog</code> <!-- dog --> &lt;b&gt; &amp; <b>Hund</b>"
    ),
    '<p translate="no">dog<p>dog <i translate=no title=dog>dog</i>': (
        '<p translate="no">dog<p>Hund <i translate=no title=dog>dog</i>'
    ),
    '<div translate="no"><div>dog</div>dog<p translate="yes">dog</p></div>': (
        '<div translate="no"><div>dog</div>dog<p translate="yes">Hund</p></div>'
    ),
    '<a href="x"><h1>dog</h1>runs</a> <b>dog': '<a href="x"><h1>Hund</h1>rennt</a> <b>Hund',
    '<script>a = "<p>dog</p>"</script><style>dog {}</style><pre>dog\n dog</pre><p>&copy; cat</p>': None,
}


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("before", "after"), HTML_CASES.items())
def test_only_the_text_changes(before, after, newline):
    before, after = (
        f"<!DOCTYPE html>\n<html><body>{text}</body></html>\n".replace("\n", newline)
        for text in (before, after or before)
    )
    assert translated("a.html", before) == after


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('lang="en"', 'lang="de"'),
        ("LANG=en-US xml:lang='en'", 'LANG="de" xml:lang="de"'),
        ('lang="{{ site.lang }}"', 'lang="{{ site.lang }}"'),
        ('lang="en" translate="no"', 'lang="en" translate="no"'),
    ],
)
def test_a_page_names_its_new_language(before, after):
    rest = '<link hreflang="en"><img alt="dog"><code lang="en">x</code></html>'
    found = translated("a.html", f"<html {before}>{rest}")
    assert found.startswith(f'<html {after}><link hreflang="en">')
    assert '<code lang="en">' in found


def test_tags_that_a_model_loses_stay_where_they_were():
    assert translated("a.html", "<p>One <b>red</b> dog, %s</p>", without_markup) == "<p>Ein <b>röter</b> Hund, %s</p>"


PAGES = nested(
    [
        "<br>",
        "\n",
        "<!-- dog -->",
        '<img alt="dog" id=1>',
        "<code>dog</code>",
        "<script>dog</script>",
        "<i>",
        "</u>",
        "<li>",
    ],
    [
        ("<b>", "</b>"),
        ('<a href="?a&amp;b" title=dog>', "</a>"),
        ('<p id="p">', "</p>"),
        ("<span translate=no>", "</span>"),
    ],
)


@copying
@pytest.mark.slow
@given(page=PAGES)
def test_a_copied_page_equals_the_original(model, undo, page):
    found = undo(translated("a.html", f"<html>{page}</html>", model))
    assert skeleton(found) == skeleton(f"<html>{page}</html>")
    assert (
        html.unescape(found).replace('"', "").split() == html.unescape(f"<html>{page}</html>").replace('"', "").split()
    )
