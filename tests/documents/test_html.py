"""Tests the translation of HTML pages."""

import html

import pytest
from hypothesis import given

from tests.documents.support import by_word, copying, nested, skeleton, translated, without_markup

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


STATEMENTS = [
    ("{% if n > 3 and dog %}", "{% endif %}"),
    ("{%- for dog in dogs -%}", "{%- endfor -%}"),
    ("{{#each dogs as |dog|}}", "{{/each}}"),
    ('{{ if gt .dog "<b>" }}', "{{ end }}"),
    ('{{< note title="dog" >}}', "{{< /note >}}"),
    ("<?php if ($dog->age > 3 && $red): ?>", "<?php endif ?>"),
    ("<% dogs.each do |dog| %>", "<% end %>"),
    ("[% IF dog > 3 %]", "[% END %]"),
    ("<#if (dog > 3)>", "</#if>"),
    ("{if $dog > 3}", "{/if}"),
    ("{#if dog > 3}", "{:else}{/if}"),
    ("@if (count($dog) > 3) ", " @endif"),
    ("@foreach (var dog in dogs) {\n", "\n} else {\n}\n"),
    ("#if($dog > 3) ", " #end"),
    ("\n% if dog > 3:\n", "\n% endif\n"),
    ("{% comment %}dog{% endcomment %}", "{% highlight c %}dog > 1{% endhighlight %}"),
]


@pytest.mark.parametrize(("opening", "closing"), STATEMENTS)
def test_prose_stays_in_its_block_of_a_template(opening, closing):
    page = "<p><b>One {} {}{} runs {}</b></p>"
    found = translated("a.html", page.format("red", opening, "dog", closing), without_markup)
    assert found == page.replace("One", "Ein").replace("runs", "rennt").format("röter", opening, "Hund", closing)


@pytest.mark.parametrize(
    "code",
    ['{{ dog | default: "a > b" }}', "{{{ dog }}}", "<?= $dog->red ?>", "<%= dog && red %>", "${dog > 1}", "{$dog}",
     "{!! $dog !!}", "[% dog %]", '@Html.Raw("dog")', "{# dog #}", "{{!-- dog }} --}}", "{dog.length > 1 ? f(a) : b}"],
)  # fmt: skip
def test_what_a_template_prints_stays_byte_for_byte(code):
    page = '<p title="{1} {0}" {0}>{0} {1} {0}</p>'
    assert translated("a.html", page.format(code, "runs")) == page.format(code, "rennt")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("---\ntitle: dog\n---\n<p>dog", "---\ntitle: dog\n---\n<p>Hund"),
        ('<p {% if a > b %}class="dog"{% endif %}>dog', '<p {% if a > b %}class="dog"{% endif %}>Hund'),
        ("<p>dog > &#123;&#123; &copy; & dog", "<p>Hund > &#123;&#123; &copy; & Hund"),
        ("<p>d&#111;g&nbsp;runs", "<p>Hund&nbsp;rennt"),
        ('<meta name="description" content="dog">', '<meta name="description" content="Hund">'),
        ('<meta name="author" content="dog"><input value="dog"><button value="dog">', None),
        (
            '<input type=button value="dog"><input type=submit value="dog">',
            '<input type=button value="Hund"><input type=submit value="Hund">',
        ),
        ('<input type="submit" name="do" value="dog">', None),
        ('<th abbr="dog"><track label="dog">', '<th abbr="Hund"><track label="Hund">'),
        (
            '<optgroup label="dog"><option> dog &amp;\n "cat"<option>cat'
            "<option value=dog>dog</option><option>dog</option>",
            '<optgroup label="Hund"><option value="dog &amp; &quot;cat&quot;"> Hund &amp; "cat"<option>cat'
            '<option value=dog>Hund</option><option value="dog">Hund</option>',
        ),
    ],
)
def test_people_read_the_translation_and_programs_read_the_same(before, after):
    assert translated("a.html", before) == (after or before)


@pytest.mark.parametrize("reading", ["<rp>(</rp><rt>dog</rt><rp>)</rp>", "<rp>(<rt>dog<rp>)"])
def test_a_ruby_is_part_of_its_sentence_and_its_reading_is_not(reading):
    sent = []
    found = translated(
        "a.html", f"<p>One <ruby>dog{reading}</ruby> runs</p>", lambda text: sent.append(text) or by_word(text)
    )
    assert (found, len(sent)) == (f"<p>Ein <ruby>Hund{reading}</ruby> rennt</p>", 1)
