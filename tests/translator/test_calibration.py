"""These tests check how a run fits its confidence and its threshold, and that they go with the model."""

import json
import shutil

import numpy as np
import pytest

from nmt.folder.manifest import Calibration
from nmt.folder.run import RunFolder
from nmt.metrics.lines import ScoredLine
from nmt.translator import Translator
from nmt.translator.calibration import calibrate_run, fit


def lines(count, chrf, lowest, highest, *warnings):
    ratings = np.linspace(lowest, highest, count).tolist()
    return [ScoredLine(1, chrf, "source", "text", "reference", True, rating, warnings) for rating in ratings]


def doubted(some, calibration):
    return np.mean([line.confidence**calibration.exponent < calibration.threshold for line in some])


def test_the_mean_confidence_follows_the_mean_chrf():
    assert fit(lines(100, 36, 0.5, 0.7)).exponent == 2
    assert fit(lines(100, 60, 0.5, 0.7)).exponent == 1


def test_the_threshold_flags_few_good_lines_and_leaves_room_for_other_warnings():
    good, bad = lines(200, 80, 0.3, 0.9), lines(100, 20, 0.1, 0.4)
    alone, beside_others = fit(good + bad), fit(good + bad + lines(8, 80, 0.5, 0.6, "omitted"))
    assert 0.06 < doubted(good, alone) <= 0.08
    assert doubted(bad, alone) > 0.75
    assert 0.02 < doubted(good, beside_others) <= 0.045


def test_no_more_lines_are_doubtful_than_are_poor():
    every = lines(100, 80, 0.7, 0.9) + lines(80, 60, 0.4, 0.7) + lines(20, 20, 0.2, 0.4)
    assert doubted(every, fit(every)) == pytest.approx(0.1, abs=0.015)


def test_other_warnings_cannot_switch_doubtful_off():
    bad = lines(100, 20, 0.1, 0.4)
    assert doubted(bad, fit(lines(200, 80, 0.3, 0.9) + bad + lines(100, 80, 0.5, 0.6, "omitted"))) > 0.6


def test_a_model_that_is_never_wrong_flags_only_what_is_unlike_its_validation_set():
    good = lines(200, 100, 0.8, 0.99)
    calibration = fit(good)
    assert doubted(good, calibration) <= 0.01
    assert doubted(lines(10, 0, 0.1, 0.7), calibration) == 1


def test_a_model_that_is_never_right_flags_its_lines():
    bad = lines(200, 15, 0.2, 0.6)
    assert doubted(bad, fit(bad)) > 0.95


@pytest.mark.parametrize("few", [[], lines(20, 80, 0.1, 0.2), lines(20, 80, 0.1, 0.2) + lines(200, 100, 1, 1)])
def test_too_few_lines_from_the_network_give_the_default(few):
    assert fit(few) == Calibration()


@pytest.fixture
def run(trained, tmp_path):
    return RunFolder(shutil.copytree(trained, tmp_path / "run"))


def store(run, calibration):
    manifest = run.manifest()
    manifest.directions[0].calibration = calibration
    run.write_manifest(manifest)


@pytest.mark.slow
def test_a_run_is_calibrated_on_its_validation_set_whatever_it_had_before(run):
    for side in ("source", "target"):  # the run's own set is too small
        file = run.prepared.path / f"valid.{side}.txt"
        file.write_text(file.read_text() * 5)
    calibrate_run(run, "cpu")
    first = run.manifest().directions[0].calibration
    assert first != Calibration()
    store(run, Calibration(exponent=3, threshold=1))
    calibrate_run(run, "cpu")
    assert run.manifest().directions[0].calibration == first


@pytest.mark.slow
def test_a_folder_without_a_calibration_gets_the_default(run):
    fields = json.loads((run.path / "nmt.json").read_text())
    del fields["directions"][0]["calibration"]
    (run.path / "nmt.json").write_text(json.dumps(fields))
    assert Translator.load(run.path).direction.calibration == Calibration()


@pytest.mark.slow
@pytest.mark.parametrize("how", ["export", "onnx", "ensemble"])
def test_the_calibration_goes_with_the_model(cli, run, tmp_path, how):
    store(run, Calibration(exponent=3, threshold=1))
    model = [run.path, run.path] if how == "ensemble" else tmp_path / "export"
    if how != "ensemble":
        cli("export", "--model", run.path, "--output", model, *(["--format", "onnx"] if how == "onnx" else []))
    (own,), (other,) = (Translator.load(each).translate_nbest(["six two."], 1)[0] for each in (run.path, model))
    assert own.warnings == other.warnings == ["doubtful"]
    assert other.confidence == pytest.approx(own.confidence, abs=0.05)
