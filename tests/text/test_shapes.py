"""These tests check which tokens are kept whole because they do not look like prose."""

import pytest

from nmt.text.shapes import conserved_spans, shaped_tokens

TOKENS = [
    *[":count", ":first_name", ":smile:", "::slot", "!user", "?id", "&who", "=total=", "~city~", "§town§", "@:key"],
    *["@NAME@", "#city#", "$place$", "%count%", "%page", "%%town%%", "%first name%", "++sum++", "*|FIRST NAME|*"],
    *["[city]", "[[town]]", "[[ home town ]]", "<<home town>>", "((sum))", "⟦sum⟧", "{home town}", "{{{body}}}"],
    *["[% sum %]", "{# a note #}", "<$sum$>", "$t(menu.open, x)", "$[a b]", "%(home town)s", "Map::get()", "a->b"],
    *["[Y/n]", "(j/n)", "[y|N]", "yyyy-MM-dd", "dd.MM.yy", "HH:mm", "MM/DD/YYYY", "d'arcy@example.org", "C++"],
]


def kept(text, prose_shapes=()):
    return [span.text for span in conserved_spans(text, frozenset(prose_shapes))]


@pytest.mark.parametrize("frame", ["See {} now", "See {}.", "({} too)", 'Is it "{}"?', "请看{}。"])
def test_a_token_of_any_syntax_is_kept_whole(frame):
    assert [kept(frame.replace("{}", token)) for token in TOKENS] == [[token] for token in TOKENS]


@pytest.mark.parametrize(
    "text",
    [
        "Pick the file(s), e.g. this and/or that (or the dogs').",
        "Wait...what?! It's a well-known U.S. rock'n'roll band—really.",
        "Note:This has no space,and neither has File>Open or Home|Help.",
        "**A dog runs. [A cat sleeps] in the hat(a red one)*",
        "{n, plural, one {a dog} other {many dogs}}",
    ],
)
def test_the_marks_of_ordinary_writing_give_no_shape(text):
    assert not shaped_tokens(text)


def test_words_beside_codes_stay_prose():
    assert kept("[b]dog[/b] and [the cat](http://example.org) Error:%s") == ["[b]", "[/b]", "http://example.org", "%s"]


def test_a_compound_is_a_literal_only_in_quotes():
    assert kept("Send 'Keep-Alive' as a well-known header") == ["Keep-Alive"]


def test_a_shape_that_is_prose_leaves_only_the_named_spans():
    text, usage = "cp [OPTION] --mode=MODE [[name]] [y/N]", ["[a", "a]", "a=a"]
    assert kept(text) == ["[OPTION]", "--mode=MODE", "[[name]]", "[y/N]"]
    assert kept(text, usage) == ["--mode", "[[name]]", "[y/N]"]


def test_a_token_round_a_placeholder_is_a_placeholder():
    assert [(span.kind, span.text) for span in conserved_spans("at %s:%d")] == [("placeholder", "%s:%d")]


@pytest.mark.parametrize("each", [":", "[[a ", "a/", "$a ", "{a ", "a(", ">", "'a-"])
def test_a_long_run_of_marks_does_not_make_the_patterns_backtrack(each):
    assert len(shaped_tokens(each * 5000)) <= 5000
