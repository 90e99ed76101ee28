"""These tests check that unnamed codes and quantities come through, round a dictionary in place of the network."""

from itertools import product
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt.folder.upgrade import with_prose_shapes
from nmt.stages.protection.statistics import RULES
from nmt.stages.quality import Checks
from nmt.stages.stage import Draft, Segment
from nmt.symbols import SLOTS
from tests.stages.support import NOUNS, WORDS, corpus, loaded, pipeline_for, seen, through

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def quoting(tmp_path_factory):
    """Has a corpus with quotation marks, so that the network reads them."""
    pairs = [(f"The '{noun}' sees.", f"Der „{german}“ sieht.") for noun, german in NOUNS.items()]
    return pipeline_for(tmp_path_factory.mktemp("quoting"), corpus() + pairs)


@pytest.mark.parametrize(
    "code",
    [
        *(":dog", "__dog__", "[[dog]]", "[[DOG]]", "[y/N]", "dd/MM/yyyy", "%(red dog)s", "@MAN@"),
        *("[red dog]", r"\ref{dog}", r"\(a + dog\)", "$$a = dog$$", '[gallery size="red dog" id=hat]'),
    ],
)
def test_a_code_that_no_pattern_names_comes_through(pipeline, code):
    draft = through(pipeline, f"The man sees {code} and the hat.")
    assert (draft.text, draft.warnings) == (f"Der Mann sieht {code} und den Hut.", ())
    assert through(pipeline, f"THE MAN SEES THE HAT WITH {code}.").text == f"DER MANN SIEHT DEN HUT MIT {code}."


@pytest.mark.parametrize(
    ("text", "warnings"), [("/_Ball", ("copied",)), ("--ball", ()), ("%(Ball)s", ()), ("https://example.org/Ball", ())]
)
def test_a_line_that_is_one_code_is_flagged_if_it_may_be_a_label(pipeline, text, warnings):
    draft = through(pipeline, text)
    assert (draft.text, draft.warnings[:1]) == (text, warnings)


@pytest.mark.parametrize(("is_translated", "shown"), [(True, "The man sees ^dog^."), (False, "The man sees ⓵.")])
def test_the_corpus_shows_whether_a_shape_is_prose(tmp_path, is_translated, shown):
    pairs = [
        (f"The {a} sees ^{b}^.", f"Der {NOUNS[a]} sieht ^{NOUNS[b] if is_translated else b}^.")
        for a, b in product(NOUNS, NOUNS)
    ]
    pipeline = pipeline_for(tmp_path, corpus() + pairs * 3)
    assert seen(pipeline, "The man sees ^dog^.") == [shown]
    assert seen(pipeline, "The man sees :dog.") == ["The man sees ⓵."]


@pytest.mark.parametrize(
    ("quantity", "written"),
    [
        *[(each, each) for each in ("5 - 10", "- 5", "−5 °C", "5 ft", "5 m", "50 km/h", "3 m²", "40 sq ft", "7 %")],
        *[(each, each) for each in ("9.45 pm", "9 am", "7:15 a.m.", "555.987.6543", "(555) 987-6543", '27"')],
        ("2,500–3,500", "2.500–3.500"),
        ("1.5 - 2.25 kg", "1,5 - 2,25 kg"),
        ("3 x 4.5 m", "3 x 4,5 m"),
        ("EUR 4.20", "EUR 4,20"),
        ("US$1,200.50", "US$1.200,50"),
        ("2.5e-4", "2,5e-4"),
        ("1.5 Gbit/s", "1,5 Gbit/s"),
        ("2.5 miles", "2,5 miles"),
    ],
)
def test_a_quantity_takes_one_slot_and_is_written_in_one_convention(pipeline, quantity, written):
    source = f"The man finds {quantity} and 1,500."
    assert seen(pipeline, source) == ["The man finds ⓵ and ⓶."]
    draft = through(pipeline, source)
    assert (draft.text, draft.warnings) == (f"Der Mann findet {written} und 1.500.", ())


@pytest.mark.parametrize(
    ("words", "numbers"),
    [
        ("chapter 4.1", "4.1"),
        ("firmware 1.20 and 1.30", "1.20 und 1.30"),
        ("version 2.10 birds", "2.10"),
        ("Python 3.11", "3.11"),
        ("the hat with 9.15", "9.15"),
        ("the hat with 2.75", "2,75"),
        ("nearly 2.5 hours", "2,5"),
    ],
)
def test_only_an_amount_gets_the_decimal_comma(pipeline, words, numbers):
    assert numbers in through(pipeline, f"The man sees {words}.").text


@pytest.mark.parametrize(
    ("source", "written", "is_flagged"),
    [
        ("2 of 300", "2 von 300", False),
        ("2 of 300", "2 300", True),
        ("1,500 from 1990-2000", "1 500 von 1990 bis 2000", False),
        ("5 to 10 hats", "5 bis zu 10 Hüte", False),
        ("5 to 10 hats", "5 Mützen zu 10", True),
        ("12 and 34", "13 und 24", True),
        ("at -5", "bei 5", True),
        ("at -5", "bei −5", False),
        ("use [FILE] or a=b", "nimm [DATEI] oder a=b", False),
        ("use [FILE]", "nimm DATEI", True),
        ("use a + b", "nimm a b", True),
    ],
)
def test_the_last_check_compares_numbers_signs_and_marks(source, written, is_flagged):
    draft = Checks(None)(Segment(source)).finish([Draft(written, -1.0, ("piece",))])
    assert draft.warnings == (("changed",) if is_flagged else ())


@pytest.mark.parametrize("sign", [" 大阪", " ★", " 🎈 🎈", "🎈", " Київ"])
def test_a_sign_before_the_full_stop_is_hidden_and_stays_there(pipeline, sign):
    assert seen(pipeline, f"The man holds{sign}.") == ["The man holds."]
    assert through(pipeline, f"The man holds{sign}!").text == f"Der Mann hält{sign}!"


def test_a_sign_that_a_function_word_leads_up_to_takes_a_slot(pipeline):
    assert seen(pipeline, "The man sees the 大阪.") == ["The man sees the ⓵."]


@pytest.mark.parametrize(
    ("source", "written", "target", "warnings"),
    [
        ("The man sees 4 with 250.", "Der Mann sieht ⓵ ⓶.", "Der Mann sieht 4 with 250.", ("repaired",)),
        ("The man sees 4 with 250.", "Der Mann sieht ⓵,⓶.", "Der Mann sieht 4 with 250.", ("repaired",)),
        ("The man sees 4 and 250.", "Der Mann sieht ⓵, ⓶.", "Der Mann sieht 4, 250.", ()),
        ("The man sees 'no-cache'.", "Der Mann sieht „⓵'s.", "Der Mann sieht 'no-cache'.", ()),
        ("The man sees 'no-cache'.", "Der Mann sieht ⓵.", "Der Mann sieht 'no-cache'.", ()),
        ("The man sees 'no-cache'.", "Der Mann sieht « ⓵ ».", "Der Mann sieht « no-cache ».", ()),
        ("The man sees 7:15 a.m.", "Der Mann sieht ⓵.", "Der Mann sieht 7:15 a.m.", ()),
    ],
)
def test_what_the_network_drops_beside_a_span_is_put_back(quoting, source, written, target, warnings):
    draft = through(quoting, source, lambda _: written)
    assert (draft.text, tuple(each for each in draft.warnings if each != "doubtful")) == (target, warnings)


_names = st.sampled_from(["dog", "HAT", "red_ball", "man.tree"])
_mirrored = st.tuples(st.text("$%#@^+=§", min_size=1, max_size=2), _names).map(lambda e: e[0] + e[1] + e[0][::-1])
_prefixed = st.tuples(st.text("$#@:!?^", min_size=1, max_size=2), _names).map("".join)
_bracketed = st.tuples(st.sampled_from(["[[]]", "(())", "{{}}", "[%%]", "{##}", "<$$>"]), _names).map(
    lambda each: each[0][:2] + each[1] + each[0][2:]
)
_quantities = st.tuples(
    st.sampled_from(["", "−", "~", "$"]), st.sampled_from(["17", "3 - 9", "40–60"]), st.sampled_from(["", " kg", " °F"])
).map("".join)


@given(
    st.lists(_mirrored | _prefixed | _bracketed | _quantities, min_size=1, max_size=4),
    st.lists(st.sampled_from([*WORDS.values(), *SLOTS[:5]]), min_size=1, max_size=9),
)
def test_whatever_the_network_writes_each_code_and_quantity_comes_once(pipeline, things, written):
    source = f"The man sees {' and the hat with '.join(things)} and the bird."
    target = through(pipeline, source, lambda _: " ".join(written)).text
    assert [target.count(thing) for thing in things] == [source.count(thing) for thing in things]


def test_stored_statistics_without_shapes_trust_only_the_marks_that_were_common():
    note = {"characters": {"[": 900, "]": 900, ":": 900, "%": 900, "=": 20}}
    upgraded = with_prose_shapes("habits.safetensors", note)
    assert set(upgraded["prose_shapes"]) == {"[a", "a[a", "a[", "]a", "a]a", "a]", "a:a", "a:"}
    assert with_prose_shapes("habits.safetensors", note | {"knows_titles": True})["prose_shapes"] == []
    assert with_prose_shapes("habits.safetensors", note | {"rules": RULES}) == note | {"rules": RULES}


def test_what_a_model_of_the_first_rules_is_shown():
    """A change that fails this test raises `RULES`, and needs a measurement on stored models."""
    pipeline = loaded(Path(__file__).parents[1] / "formats/2/protected")
    assert (pipeline.span_finder.statistics.conventions.rules, RULES) == (1, 2)
    shown = {
        "one two three.": "one two three.",
        "one %s two 12 three.": "one ⓵ two ⓶ three.",
        "one [[two]] three :four.": "one ⓵ three ⓶.",
        "one 5 - 10 km two.": "one ⓵ two.",
    }
    assert {text: seen(pipeline, text) for text in shown} == {text: [form] for text, form in shown.items()}
