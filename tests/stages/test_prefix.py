"""A prefix reaches the network as its source does, and the finished translation starts with exactly that prefix."""

import pytest

from nmt.stages.prefix import Prefix
from nmt.stages.splicing import spliced
from nmt.text.inline import parsed


@pytest.mark.parametrize(
    ("source", "prefix", "shares"),
    [
        ("The dog sees. The man holds.", "Der Hund s", [("Der Hund s", False), ("", False)]),
        ("The dog sees. The man holds.", "Der Hund sieht. Der M", [("Der Hund sieht.", True), ("Der M", False)]),
        ("The dog sees the ball. The man holds.", "Ja. D", [("Ja.", True), ("D", False)]),
        ("The dog sees the ball. The man holds.", "Z. B. der H", [("Z. B. der H", False), ("", False)]),
        ("<p>The dog.</p><p>The man.</p>", "<p>Hund</p><p>M", [("Hund", True), ("M", False)]),
        ("<p>The dog.</p><p>The man.</p>", "<p>Hund</", [("Hund", True), ("", False)]),
        ("  -a    the dog\n  -b    the man\n", "  -a  Hund\n  -b  M", [("Hund", True), ("M", False)]),
        ('- "The dog sees."', "- „Der H", [("Der H", False)]),
        ("The <b>dog</b> sees 2.5.", "Der <b>Hund</b> sieht 2,5 o", [("Der Hund sieht ⓵ o", False)]),
        ("The dog sees 1,500.", "Der Hund sieht 1500 o", [("Der Hund sieht ⓵ o", False)]),
        ("The <b>dog</b> sees.", "Der <b", [("Der ", False)]),
        ("The dog sees {name}.", "Der {na", [("Der ⓵", False)]),
        ("_The dog", "D_er H", [("Der H", False)]),
        (
            "The dog sees {n, plural, one {the man} other {the ball}}.",
            "Er sieht {n, plural, one {ihn} other {s",
            [("Er sieht ⓵", False), ("ihn", True), ("s", False)],
        ),
        (
            "The {n, select, other {the dog}} sees.",
            "Der {n, select, other {Hund}} s",
            [("Der ⓵ s", False), ("Hund", True)],
        ),
    ],
)
def test_each_segment_gets_its_share_of_the_prefix(pipeline, source, prefix, shares):
    assert [(part.prefix.text, part.prefix.is_whole) for part in pipeline.enter(source, prefix=prefix).parts] == shares


def test_a_letter_or_two_may_be_the_start_of_a_name_or_of_any_word():
    doubtful, sure = (Prefix(text).with_slots("⓵ sees ⓶", *[["Anna", "Bob"]] * 2) for text in ("Bob A", "Bob Ann"))
    assert [(each.text, each.next_slots) for each in (doubtful, sure)] == [("⓶ A", "⓵"), ("⓶ ⓵", "⓵")]


@pytest.mark.parametrize(
    ("prefix", "translation", "expected", "is_repaired"),
    [
        ("Ein  <b>roter Hu", "Ein <b>roter</b> Hund rennt.", "Ein  <b>roter Hund</b> rennt.", True),
        ("ein „Hu", 'Ein "Hund" rennt.', 'ein „Hund" rennt.', False),
        ("Ein Hund <i", "Ein Hund <b>bellt</b> <i>laut</i>.", "Ein Hund <i><b>bellt</b> laut</i>.", False),
        ("<b>Ein <i>H", "<b>Ein Hund</b> <i>bellt</i>.", "<b>Ein <i>Hund</i></b> bellt.", False),
        ("Ein <", "<b>Ein</b> Köter bellt.", "Ein <b>Köter</b> bellt.", True),
        ("Der Hund b", "Der %s Hund bellt.", "Der Hund bellt %s.", True),
        ("%s ist w", "%s ist weg %s.", "%s ist weg.", True),
        ("Tu\u0308", "Tür", "Tu\u0308r", False),
    ],
)
def test_the_typed_text_takes_the_place_of_the_translations_start(prefix, translation, expected, is_repaired):
    assert spliced(prefix, parsed(translation), "a %s dog", ["%s"]) == (expected, is_repaired)


@pytest.mark.parametrize("typed", ["2400", "2 400", "2'400", "2,400"])
def test_a_number_that_is_typed_with_other_grouping_is_not_added_again(typed):
    result, _ = spliced(f"Da sind {typed} H", parsed("Da sind 2.400 Hunde."), "2,400 dogs", ["2.400"])
    assert result == f"Da sind {typed} Hunde."
