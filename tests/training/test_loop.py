import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import nmt
from nmt.backends.pytorch.runtime import Runtime
from nmt.config.schema import TrainingConfig
from nmt.training.feed import MicroBatch
from nmt.training.progress import Progress
from nmt.training.validation import Validation, Validator
from tests.support import (
    batch_of,
    checkpoint,
    contents,
    metrics,
    needs_kernels,
    random_sentences,
    sets,
    toy_pairs,
    updater_for,
    write_pairs,
)

CPU = torch.device("cpu")


def test_a_run_learns_and_logs(trained):
    assert nmt.Translator.load(trained).translate(["two five one.", "six."]) == ["zwei fünf eins.", "sechs."]
    train, valid = metrics(trained, "train"), metrics(trained, "valid")
    assert all({"step", "seconds", "loss", "tokens_per_second"} <= line.keys() for line in train)
    assert [line["step"] for line in valid] == [125, 250]
    assert valid[-1]["bleu"] > 80
    assert train[-1]["loss"] < train[0]["loss"] / 2


def test_train_says_what_it_runs_on_and_ends_with_the_test_score(cli, config):
    result = cli(
        "train", "--config", config, "--device", "cpu", "--precision", "bf16", "--set", "model.attention.query=learned"
    )
    assert "Device: cpu (1 threads), bf16" in result.err
    assert "Query weights, lowest layer first" in result.err
    assert sum(metrics("run", "valid")[-1]["query_weights"]) == pytest.approx(1)
    assert result.out == "Test: " + cli("eval", "--model", "run").out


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


def test_the_first_limit_reached_ends_the_run(config, caplog):
    nmt.train(config, {"training.max_steps": 1000, "training.max_epochs": 2})
    assert metrics("run")[-1]["epoch"] == 2
    nmt.train(config, {"training.max_steps": 1000, "training.max_minutes": 1e-6}, restart=True)
    assert metrics("run")[-1]["step"] == 1
    assert "`training.max_minutes` leaves little time" in caplog.text


def rates(config, progress, advance):
    progress.aim_at(config)
    while progress.fraction_done() < 1:
        yield progress.learning_rate(config)
        progress.step += 1
        advance(progress)


@pytest.mark.parametrize(
    ("limit", "advance"),
    [
        ({"max_steps": 200}, lambda progress: None),
        ({"max_epochs": 2}, lambda progress: setattr(progress, "batch", progress.step)),
        ({"max_minutes": 10}, lambda progress: setattr(progress, "seconds", 3 * progress.step)),
    ],
)
def test_the_schedule_fits_any_limit(limit, advance):
    schedule = list(
        rates(
            TrainingConfig(learning_rate=1, warmup_steps=10, decay_fraction=0.7, **limit),
            Progress(epoch_batches=100),
            advance,
        )
    )
    assert len(schedule) == 200
    assert [schedule[step] for step in (0, 9, 60, 130, 199)] == pytest.approx([0.1, 1, 1, 0.5, 1 / 140])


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


@pytest.mark.parametrize("architecture", ["lstm-luong-last", "gru-bahdanau-sum", "transformer-pre"])
def test_accumulation_gives_the_gradient_of_one_large_batch(architecture):
    sources, targets, found = random_sentences([3, 6, 2, 5]), random_sentences([7, 2, 2, 4]), []
    for parts in ([slice(0, 4)], [slice(0, 1), slice(1, 4)]):
        updater = updater_for(architecture)
        outcome = updater.accumulate_gradients(
            [MicroBatch(batch_of(sources[part], targets[part]), 0, True) for part in parts]
        )
        found.append((outcome, [parameter.grad for parameter in updater.model.parameters()]))
    torch.testing.assert_close(*found, rtol=1e-4, atol=1e-6)


def test_fp16_skips_an_overflowing_step_lowers_its_scale_and_unscales_the_gradient():
    work = [MicroBatch(batch_of(random_sentences([4, 6]), random_sentences([5, 3])), 0, True)]
    half, full = updater_for(runtime=Runtime(CPU, "fp16")), updater_for()
    half.scaler = torch.amp.GradScaler("cpu", init_scale=2.0**24)
    before = half.model.target_embedding.detach().clone()
    assert not half.update(work, 0.1).applied
    assert half.model.target_embedding.equal(before)
    assert half.scaler.get_scale() == 2.0**23
    assert any(half.update(work, 0.0).applied for _ in range(15))
    full.update(work, 0.0)
    torch.testing.assert_close(half.model.target_embedding.grad, full.model.target_embedding.grad, atol=2e-3, rtol=0.02)


@pytest.mark.parametrize(
    ("option", "value"), [("--device", "tpu"), ("--device", "cuda:99"), ("--precision", "int8"), ("--precision", "fp8")]
)
def test_a_wrong_device_or_precision(cli, config, option, value):
    cli.refuses("train", "--config", config, option, value, saying=[value])


def test_prepared_data_is_reused_until_the_files_or_the_tokenizer_change(cli, config):
    def is_reused(*options):
        return (
            "is reused" in cli("train", "--config", config, "--restart", "--set", "training.max_steps=1", *options).err
        )

    assert [
        is_reused(),
        is_reused("--set", "model.cell=gru"),
        is_reused("--set", "tokenizer.vocab_size=40"),
        is_reused(),
    ] == [False, True, False, False]
    write_pairs("pairs.tsv", toy_pairs(seed=1))
    assert not is_reused()


def test_tensorboard_gets_the_same_figures(config):
    nmt.train(config, {"training.tensorboard": True})
    logged = EventAccumulator("run/tensorboard").Reload().Scalars("valid/loss")
    assert [event.value for event in logged] == pytest.approx([line["loss"] for line in metrics("run", "valid")])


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
