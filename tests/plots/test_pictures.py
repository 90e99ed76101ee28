"""Attention maps and training curves are drawn with the right data, labels and fonts."""

from pathlib import Path

import numpy as np
import pytest

from nmt.plots.attention import draw_attention
from nmt.plots.figure import save_figure
from nmt.plots.training import draw_training
from nmt.translator.attention_map import AttentionMap
from tests.support import metrics

MAP = AttentionMap(["▁a", "b", "▁$c$", "</s>"], ["▁x", "▁y", "z"], np.eye(4)[[[2, 0, 1], [2, 3, 1]]])


@pytest.mark.slow
@pytest.mark.parametrize(("name", "start"), [("a.png", b"\x89PNG"), ("a.svg", b"<?xml"), ("a.PDF", b"%PDF")])
def test_attention_is_drawn_in_each_format(cli, trained, name, start):
    assert cli("plot", "attention", "--model", trained, "six.", "--output", name).out == "sechs.\n"
    assert Path(name).read_bytes().startswith(start)


def test_panels_show_the_weights_under_their_labels():
    *panels, _ = draw_attention(MAP, "en", "de", per_head=True).axes
    np.testing.assert_equal([panel.images[0].get_array().data for panel in panels], MAP.weights)
    assert [label.get_text() for label in panels[0].get_xticklabels()] == ["a", "·b", "$c$", "</s>"]
    assert len(draw_attention(MAP, "en", "de", per_head=False).axes) == 2


def test_alignment_is_by_words():
    assert MAP.alignment() == [(1, 0), (0, 1)]


@pytest.mark.slow
def test_a_script_without_a_font_gets_one_hint(caplog, recwarn):
    unassigned = AttentionMap(["▁\U00040000", "\U00040001"], ["▁a"], np.ones((1, 1, 2)))
    save_figure(draw_attention(unassigned, "xx", "en", per_head=False), Path("a.png"))
    assert caplog.text.count("no installed font") == 1
    assert not [warning for warning in recwarn if "Glyph" in str(warning.message)]


@pytest.mark.slow
def test_training_curves_show_the_logged_scores(cli, trained):
    bleu_panel = draw_training([trained, trained]).axes[2]
    assert [list(line.get_ydata()) for line in bleu_panel.lines] == [
        [line["bleu"] for line in metrics(trained, "valid")]
    ] * 2
    cli("plot", "training", trained, "--output", "a.png")
    assert Path("a.png").stat().st_size > 5000


@pytest.mark.slow
def test_a_picture_that_cannot_be_drawn_is_refused(cli, config, trained):
    cli.refuses("plot", "training", trained, "--output", "a.docx", saying=[".png"])
    cli.refuses("plot", "attention", "--model", trained, " ", "--output", "a.png", saying=["blank"])
    cli("train", "--config", config, "--set", "model.attention.type=none")
    cli.refuses("plot", "attention", "--model", "run", "six.", "--output", "a.png", saying=["type: none"])
