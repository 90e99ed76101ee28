"""The loop learns, logs, follows its options, keeps the best weights and stops when it should."""

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import nmt
from nmt.training.validation import Validation, Validator
from tests.support import (
    checkpoint,
    contents,
    metrics,
    needs_kernels,
    sets,
    toy_pairs,
    write_pairs,
)


def test_a_run_learns_and_logs(trained):
    assert nmt.Translator.load(trained).translate(["two five one.", "six."]) == ["zwei fünf eins.", "sechs."]
    train, valid = metrics(trained, "train"), metrics(trained, "valid")
    assert all({"step", "seconds", "loss", "tokens_per_second"} <= line.keys() for line in train)
    assert [line["step"] for line in valid] == [125, 250]
    assert valid[-1]["bleu"] > 80
    assert train[-1]["loss"] < train[0]["loss"] / 2


@pytest.mark.slow
def test_train_says_what_it_runs_on_and_ends_with_the_test_score(cli, config):
    result = cli(
        "train", "--config", config, "--device", "cpu", "--precision", "bf16", "--set", "model.attention.query=learned"
    )
    assert "Device: cpu (1 thread), bf16" in result.err
    assert "Query weights, lowest layer first" in result.err
    assert sum(metrics("run", "valid")[-1]["query_weights"]) == pytest.approx(1)
    assert result.out == "Test: " + cli("eval", "--model", "run").out


@pytest.mark.slow
@pytest.mark.parametrize(
    "change",
    [
        {"seed": 2},
        {"training.optimizer": "adamw", "training.learning_rate": 0.005},
        {"training.accumulate": 2},
        {"training.warmup_steps": 0},
        {"training.decay_fraction": 0.1},
        {"training.weight_decay": 0},
        {"training.clip_norm": 0.01},
        {"training.label_smoothing": 0},
        {"training.word_dropout": 0.3},
        {"training.subword_dropout": 0.3},
        {"training.consistency_weight": 1},
        {"training.share_spelling": False},
        {"model.attention.dropout": 0.3},
    ],
    ids=str,
)
def test_each_training_option_has_an_effect(config, change):
    nmt.train(config, {"training.max_steps": 4})
    nmt.train(config, {"training.max_steps": 4, "output_dir": "changed"} | change)
    assert not checkpoint("run")[0]["model/target_embedding"].equal(checkpoint("changed")[0]["model/target_embedding"])


@pytest.mark.slow
@needs_kernels
def test_a_large_vocabularys_gradient_is_sampled_from_the_seed_unless_it_must_be_exact(config, caplog):
    characters = "".join(map(chr, range(0x4E00, 0x4E00 + 1600)))
    write_pairs("pairs.tsv", toy_pairs(50) + [(f"number {at}", characters[at : at + 8]) for at in range(0, 1600, 8)])
    held_out = dict.fromkeys(["data.valid", "data.test"], str(write_pairs("few.tsv", toy_pairs(2, seed=1))))

    def weights(settings):
        nmt.train(config, held_out | {"training.max_steps": 3} | settings, restart=True, device="cpu")
        return checkpoint("run")[0]["model/target_embedding"].clone()

    exact, noiseless = {"training.exact_gradient": True}, {"model.dropout": 0, "training.word_dropout": 0}
    assert weights(noiseless).equal(weights(noiseless | exact))
    assert "sampled gradient" not in caplog.text
    assert weights({}).equal(weights({}))
    assert "sampled gradient" in caplog.text
    assert not weights({}).equal(weights(exact))


@pytest.mark.slow
def test_the_first_limit_reached_ends_the_run(config, caplog):
    nmt.train(config, {"training.max_steps": 1000, "training.max_epochs": 2})
    assert metrics("run")[-1]["epoch"] == 2
    nmt.train(config, {"training.max_steps": 1000, "training.max_minutes": 1e-6}, restart=True)
    assert metrics("run")[-1]["step"] == 1
    assert "`training.max_minutes` leaves little time" in caplog.text


@pytest.mark.slow
def test_a_raised_limit_warms_up_again_and_a_finished_run_is_left_alone(cli, config):
    options = ("train", "--config", config, "--set", "training.log_every=1")
    first = cli(*options)
    before = contents("run")
    again = cli(*options)
    assert (again.out, contents("run")) == (first.out, before)
    assert "finished at step 12" in again.err
    cli(*options, "--set", "training.max_steps=42")
    later = [line["learning_rate"] for line in metrics("run", "train")][12:]
    assert len(later) == 30
    assert later[0] < later[1] < later[5] > later[-2] > later[-1]


@pytest.mark.slow
def test_the_best_weights_are_kept_and_patience_stops_the_run(cli, config, monkeypatch):
    scores, seen = iter([(5.0, 2.0), (9.0, 1.0), (8.0, 1.5), (7.0, 1.5)]), []

    def validate(validator):
        seen.append(validator.model.output_bias.detach().clone())
        bleu, loss = next(scores)
        return Validation(loss, {"bleu": bleu, "chrf": 0.0}, {}, [])

    monkeypatch.setattr("nmt.training.validation.Validator.__call__", validate)
    log = cli("train", "--config", config, *sets({"training.max_steps": 99, "training.patience": 2})).err
    assert "Stopped early" in log
    assert metrics("run")[-1]["step"] == 24
    assert nmt.Translator.load("run")._backend.models[0].output_bias.equal(seen[1])


@pytest.mark.parametrize(
    ("option", "value"), [("--device", "tpu"), ("--device", "cuda:99"), ("--precision", "int8"), ("--precision", "fp8")]
)
def test_a_wrong_device_or_precision(cli, config, option, value):
    cli.refuses("train", "--config", config, option, value, saying=[value])


@pytest.mark.slow
def test_tensorboard_gets_the_same_figures(config):
    nmt.train(config, {"training.tensorboard": True})
    logged = EventAccumulator("run/tensorboard").Reload().Scalars("valid/loss")
    assert [event.value for event in logged] == pytest.approx([line["loss"] for line in metrics("run", "valid")])


@pytest.mark.slow
@pytest.mark.parametrize(("metric", "best", "last"), [("bleu", 1, 5), ("chrf", 2, 5), ("exact", 4, 6), ("loss", 3, 5)])
def test_the_metric_picks_the_weights_and_drives_patience(config, monkeypatch, metric, best, last):
    steps = iter(range(1, 99))

    def validation(_):
        step = next(steps)
        scores = {name: float(step == peak) for name, peak in {"bleu": 1, "chrf": 2, "exact": 4}.items()}
        return Validation(9.0 + abs(step - 3), scores, {}, [])

    monkeypatch.setattr(Validator, "__call__", validation)
    nmt.train(config, {"training.metric": metric, "training.validate_every": 1, "training.patience": 2})
    progress = checkpoint("run")[1]["progress"]
    assert (progress["best_step"], progress["step"]) == (best, last)
