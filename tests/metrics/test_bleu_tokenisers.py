"""BLEU's tokeniser follows the script of the references."""

import pytest

from nmt.metrics.scorer import Scorer


@pytest.mark.parametrize(
    ("line", "language", "tokenizer"),
    [
        ("สุนัขวิ่งในสวน", "th", "char"),
        ("ឆ្កែរត់នៅក្នុងសួន", None, "char"),
        ("犬が公園を走る", "jp", "ja-mecab|char"),
        ("狗在公园里跑", "cmn", "zh"),
    ],
)
def test_the_tokeniser_follows_the_script(line, language, tokenizer):
    scores = Scorer([[line] * 2], language).scores([line] * 2)
    assert round(scores.bleu) == 100
    assert any(f"tok:{name}" in scores.signature for name in tokenizer.split("|"))
