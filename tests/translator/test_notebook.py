"""An attention map shows itself as a picture in a notebook, and as text where it cannot be drawn."""

import sys

import numpy as np
import pytest
from matplotlib.figure import Figure

import nmt
from nmt.translator.attention_map import AttentionMap


@pytest.mark.slow
def test_a_map_is_a_png_with_both_languages_on_its_axes(trained, monkeypatch):
    saved, savefig = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda self, *args, **kw: saved.append(self) or savefig(self, *args, **kw))
    (attention_map,) = nmt.Translator.load(trained).attention_maps(["two six."], ["zwei sechs."])
    assert attention_map._repr_png_().startswith(b"\x89PNG")
    axes = saved[0].axes[0]
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("source (en)", "translation (de)")


def test_without_matplotlib_there_is_no_picture(monkeypatch):
    monkeypatch.delitem(sys.modules, "nmt.plots.attention", raising=False)
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    assert AttentionMap(["▁a"], ["▁b"], np.ones((1, 1, 1)))._repr_png_() is None


@pytest.mark.parametrize("length", [0, 301])
def test_an_empty_or_very_long_map_has_no_picture(length):
    assert AttentionMap(["▁a"] * length, ["▁b"] * length, np.ones((1, length, length)))._repr_png_() is None
