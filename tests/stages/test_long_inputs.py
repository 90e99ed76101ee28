"""These tests check that the stages take linear time on long and odd texts.

The Python lines that run are counted at two sizes. A pattern gets a text that would take minutes if it backtracked.
"""

import re

import pytest

from nmt.stages.glossary import Glossary
from nmt.stages.stage import Draft
from tests.stages.support import (
    assert_linear,
    corpus,
    pipeline_for,
)


@pytest.fixture(scope="module")
def pipeline(tmp_path_factory):
    """Has a glossary too, unlike the fixture of the other files."""
    return pipeline_for(tmp_path_factory.mktemp("long"), corpus(), glossary=Glossary([("bird", "bird")]))


def assert_comes_back_whole(pipeline, middle):
    line = f"The man sees {middle}the hat."
    passage = pipeline.enter(line)
    found = str(passage.finish([Draft(part.text, -1.0, ("a",)) for part in passage.parts]))
    assert re.findall(r"\S", found.casefold()) == re.findall(r"\S", line.casefold())


@pytest.mark.slow
@pytest.mark.parametrize("each", ["<b>dog</b> ", "*dog* ", "BIRD ", "MAN {{a{}}} ", "the DOG and {} ", "A dog. "])
def test_the_stages_are_linear(pipeline, each):
    assert_linear(lambda count: assert_comes_back_whole(pipeline, "".join(map(each.format, range(count)))))


@pytest.mark.slow
@pytest.mark.parametrize(("each", "count"), [("<br>", 30_000), ("\n", 300_000), ("🇩🇪", 30_000)])
def test_many_breaks_come_back(pipeline, each, count):
    assert_comes_back_whole(pipeline, each * count)
