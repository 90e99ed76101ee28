"""`nmt eval` gives sacreBLEU's scores, compares systems, and names the mistakes in its options."""

import importlib.util
import json

import pytest
import sacrebleu

from tests.support import toy_pairs, write

REFERENCES = ["Der Hund rennt über die Wiese.", "", "Zwei Männer stehen vor einem Haus."]
OTHERS = ["Ein Hund läuft über eine Wiese.", "", "Zwei Männer sind vor dem Haus."]
HYPOTHESES = ["Ein Hund rennt über die Wiese.", "", "Zwei Männer stehen vor dem Haus."]


def file(name, lines):
    return write(name, "".join(f"{line}\n" for line in lines))


@pytest.mark.parametrize("second", [["--reference", "b"], ["b"]])
def test_scores_are_sacrebleus_with_several_references(cli, second):
    file("h", HYPOTHESES), file("a", REFERENCES), file("b", OTHERS)
    scores = json.loads(cli("eval", "--hypothesis", "h", "--reference", "a", *second, "--json").out)
    assert scores["bleu"] == sacrebleu.corpus_bleu(HYPOTHESES, [REFERENCES, OTHERS]).score
    assert scores["chrf"] == sacrebleu.corpus_chrf(HYPOTHESES, [REFERENCES, OTHERS]).score
    assert scores["signature"].startswith("nrefs:2|case:mixed|eff:no|tok:13a")


def test_a_model_is_scored_on_given_files(cli, trained):
    files = ("--source", file("s", ["two five one.", "six."]), "--reference", file("r", ["zwei fünf eins.", "sechs."]))
    assert cli("eval", "--model", trained, *files).out.startswith("BLEU 100.00  chrF 100.00")


@pytest.mark.slow
def test_several_hypotheses_are_tested_against_the_first(cli):
    good = [target for _, target in toy_pairs(100)]
    systems = [good, good, [line.replace("zwei", "drei") for line in good], ["falsch.", *good[1:]]]
    options = [part for index, lines in enumerate(systems) for part in ("--hypothesis", file(f"h{index}", lines))]
    first, same, worse, close = json.loads(cli("eval", *options, "--reference", "h0", "--json").out)
    assert "p_value" not in first
    assert worse["p_value"] < 0.01 < 0.05 < close["p_value"] < same["p_value"] == 1
    assert "p = 0.0010  h2" in cli("eval", *options, "--reference", "h0").out


@pytest.mark.parametrize(
    ("language", "module", "name"),
    [("zh-CN", "sacrebleu", "zh"), ("ja", "MeCab", "ja-mecab"), ("ko", "mecab_ko", "ko-mecab")],
)
def test_the_target_language_picks_the_tokeniser(cli, language, module, name):
    result = cli("eval", "--hypothesis", file("h", ["我们今天去学校。"]), "--reference", "h", "--target-lang", language)
    is_installed = importlib.util.find_spec(module) is not None
    assert f"tok:{name if is_installed else 'char'}" in result.out
    assert (f"sacrebleu[{language}]" in result.err) != is_installed


@pytest.mark.parametrize(
    ("arguments", "saying"),
    [
        (["--hypothesis", "short", "--reference", "r"], ["short has 1 lines", "r has 3 lines"]),
        (["--hypothesis", "r"], ["--reference"]),
        (["--hypothesis", "r", "--reference", "r", "--beam", 2], ["--beam", "--model"]),
        (["--model", "m", "--source", "r"], ["--reference"]),
        ([], ["--model", "--hypothesis"]),
    ],
)
def test_a_mistake_in_the_options_is_named(cli, arguments, saying):
    file("short", ["a"]), file("r", REFERENCES)
    cli.refuses("eval", *arguments, saying=saying)


def test_a_file_belongs_to_the_option_before_it(cli):
    file("h", HYPOTHESES), file("r", REFERENCES)
    first, second = json.loads(cli("eval", "--hypothesis", "h", "h", "--reference", "r", "--json").out)
    assert first["bleu"] == second["bleu"] == sacrebleu.corpus_bleu(HYPOTHESES, [REFERENCES]).score


@pytest.mark.slow
def test_further_metrics_are_sacrebleus_and_have_signatures_and_p_values(cli):
    file("h", HYPOTHESES), file("a", REFERENCES), file("b", OTHERS)
    options = "--reference", "a", "b", "--metric", "chrf++", "--metric", "TER", "--metric", "exact"
    first, second, same = json.loads(cli("eval", "--hypothesis", "h", "a", "h", *options, "--json").out)
    assert first["chrf++"] == sacrebleu.corpus_chrf(HYPOTHESES, [REFERENCES, OTHERS], word_order=2).score
    assert first["ter"] == sacrebleu.corpus_ter(HYPOTHESES, [REFERENCES, OTHERS]).score
    assert (first["exact"], second["exact"]) == (pytest.approx(100 / 3), 100)
    assert ("nw:2" in first["signatures"]["chrf++"], "tok:tercom" in first["signatures"]["ter"]) == (True, True)
    assert list(first["signatures"]) == list(second["p_values"]) == ["bleu", "chrf", "chrf++", "ter", "exact"]
    assert max(second["p_values"].values()) < 0.5
    assert set(same["p_values"].values()) == {1}
    assert "exact 33.33" in cli("eval", "--hypothesis", "h", "a", *options).out
    cli.refuses("eval", "--hypothesis", "h", "--reference", "a", "--metric", "comet", saying=["comet", "chrf++"])


def test_a_table_as_the_reference_is_read_by_its_header_or_refused(cli):
    rows = [f"{source}\t{target}" for source, target in toy_pairs(30)]
    command = "eval", "--hypothesis", file("out", [target for _, target in toy_pairs(30)]), "--json", "--reference"
    assert json.loads(cli(*command, file("labelled.tsv", ["source\ttarget", *rows])).out)["chrf"] == 100
    cli.refuses(*command, file("bare.tsv", rows), saying=["bare.tsv", "no header"])
