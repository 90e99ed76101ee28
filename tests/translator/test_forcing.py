"""Teacher forcing gives the attention and the log-probabilities of a translation that the user supplies."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import nmt
from nmt.stages.pipeline import network_pair
from nmt.text.spans import Span
from tests.support import write


@pytest.fixture
def translator(trained):
    return nmt.Translator.load(trained, precision="fp32")


def scored(cli, trained, sources, targets, *flags):
    files = "--source", write("a.en", sources), "--target", write("a.de", targets)
    return cli("score", "--model", trained, "--precision", "fp32", *files, *flags).out.splitlines()


def test_a_string_gives_the_map_of_the_same_translation(translator):
    ((own,),) = translator.translate_nbest(["two six one."], 1)
    found, given = translator.attention_maps(["two six one."] * 2, [own, own.text])
    assert (given.source_pieces, given.target_pieces) == (found.source_pieces, found.target_pieces)
    np.testing.assert_allclose(given.weights, found.weights, atol=1e-6)
    assert given.alignment() == found.alignment()


def test_slots_and_unknown_letters_show_as_their_text(translator):
    (found,) = translator.attention_maps(["two 1374 and 52."], ["52 Ω zwei 1374."])
    assert "".join(found.target_pieces) == "▁52▁Ω▁zwei▁1374.</s>"
    assert found.weights.shape == (1, len(found.target_pieces), len(found.source_pieces))
    assert [target for _, target in found.alignment()] == [0, 1, 2, 3]


def test_each_side_shows_its_own_spelling_of_a_number():
    span = Span(4, 7, "number", "2,5")
    segment, _ = network_pair(SimpleNamespace(spans=lambda _: [span]), "two 2.5", "zwei 2,5", None)
    assert (segment.labels, segment.target_labels) == (("2.5",), ("2,5",))


def test_jsonl_adds_up_to_the_plain_score_and_keeps_every_line(cli, trained):
    texts = "two six.\n\none.\nfive.\n", "zwei sechs.\neins.\n\nvier vier.\n"
    rows = [json.loads(line) for line in scored(cli, trained, *texts, "--format", "jsonl")]
    assert [row["log_prob"] for row in rows] == pytest.approx(list(map(float, scored(cli, trained, *texts))), abs=1e-5)
    assert [row["target"] for row in rows] == texts[1].splitlines()
    for row in rows:
        assert sum(row["piece_log_probs"]) == pytest.approx(row["log_prob"])
        assert row["length"] == len(row["pieces"]) == len(row["piece_log_probs"])
        assert "attention" not in row
    assert min(rows[3]["piece_log_probs"]) < -2 < min(rows[0]["piece_log_probs"])

    mapped = [json.loads(line) for line in scored(cli, trained, *texts, "--attention", "--alignment")]
    for row in mapped:
        assert np.shape(row["attention"]) == (row["length"], len(row["source_pieces"]))
        assert np.sum(row["attention"], 1) == pytest.approx(1, abs=1e-3)
    assert [len(row["alignment"]) for row in mapped] == [2, 0, 0, 2]


@pytest.mark.slow
def test_the_picture_shows_the_target(cli, trained):
    out = cli("plot", "attention", "--model", trained, "six.", "--target", "drei vier.", "--output", "a.svg").out
    assert out == "drei vier.\n"
    assert "vier" in Path("a.svg").read_text()
    assert "sechs" not in Path("a.svg").read_text()


def test_a_blank_long_or_unpaired_target_is_refused(cli, trained, translator):
    plot = "plot", "attention", "--model", trained, "six.", "--output", "a.png", "--target"
    cli.refuses(*plot, " ", saying=["--target is blank"])
    cli.refuses(*plot, "sechs.", "--beam", 2, saying=["--beam"])
    score = (
        "score",
        "--model",
        trained,
        "--source",
        write("a", "one.\nsix.\n"),
        "--target",
        write("b", "a\n" + "eins " * 3000),
    )
    cli.refuses(*score, "--alignment", saying=["b, line 2", "2,048"])
    cli.refuses(*score, "--attention", "--format", "text", saying=["jsonl"])
    with pytest.raises(nmt.UserError, match="2 sources but 1"):
        translator.attention_maps(["one.", "six."], ["eins."])
    with pytest.raises(TypeError, match="one string"):
        translator.attention_maps(["one."], "a")
