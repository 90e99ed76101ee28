"""These tests check the counts of flags on bad and good lines, and the list of the worst lines."""

import json

import pytest
from sacrebleu import sentence_chrf

from nmt.metrics.flags import FlagCounts
from nmt.metrics.lines import ScoredLine


def line(chrf, *warnings, reference="reference"):
    return ScoredLine(1, chrf, "source", "text", reference, True, 0.5, warnings)


def test_flags_are_counted_on_bad_and_on_good_lines_that_have_a_reference():
    bad = [line(0, "doubtful", "length"), line(29.9)]
    counts = FlagCounts.of([*bad, line(30, "doubtful"), line(70), line(0, reference=" ")])
    assert counts.as_json()["bad"] == {"lines": 2, "flagged": 1, "warnings": {"doubtful": 1, "length": 1}}
    assert str(counts) == (
        "on 50% of 2 bad lines (chrF under 30), 0% of 1 good line (70 or more), and 50% of 4 lines in all"
    )
    assert "no bad lines" in str(FlagCounts.of([line(90)]))


def test_eval_shows_the_worst_lines_of_a_file(cli, tmp_path):
    (tmp_path / "mine.txt").write_text("Der Zug ist spät.\nEs regnet.\nGuten Tag.\nNichts.\n")
    (tmp_path / "theirs.txt").write_text("Der Zug ist spät.\nDie Sonne scheint.\nGuten Abend.\n\n")
    command = "eval", "--hypothesis", tmp_path / "mine.txt", "--reference", tmp_path / "theirs.txt", "--worst", "2"
    first, second = json.loads(cli(*command, "--json").out)["worst"]
    chrf = sentence_chrf("Es regnet.", ["Die Sonne scheint."]).score
    assert first == {"line": 2, "chrf": pytest.approx(chrf), "text": "Es regnet.", "reference": "Die Sonne scheint."}
    assert second["line"] == 3
    assert "Translation: Es regnet.\n  Reference:   Die Sonne scheint.\n\nLine 3" in cli(*command).out


@pytest.mark.slow
def test_eval_of_a_model_reports_its_flags_and_its_worst_lines(cli, trained, tmp_path):
    (tmp_path / "source.txt").write_text("six two.\nthe weather was dreadful yesterday.\n")
    right = cli("translate", "--model", trained, "six two.").out
    (tmp_path / "target.txt").write_text(right + "Gestern war das Wetter furchtbar.\n")
    command = "eval", "--model", trained, "--source", tmp_path / "source.txt", "--reference", tmp_path / "target.txt"
    fields = json.loads(cli(*command, "--worst", "1", "--json").out)
    assert [(fields["flags"][kind]["lines"], fields["flags"][kind]["flagged"]) for kind in ("bad", "good")] == [
        (1, 1),
        (1, 0),
    ]
    (worst,) = fields["worst"]
    assert (worst["line"], worst["source"]) == (2, "the weather was dreadful yesterday.")
    assert "doubtful" in worst["warnings"]
    assert "Flags: on 100% of 1 bad line" in cli(*command).out
