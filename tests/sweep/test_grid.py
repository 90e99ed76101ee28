"""A sweep plans its runs, resumes them, and reports differences with their noise."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

from nmt.metrics.scorer import Scorer
from nmt.sweep.grid import plan_sweep
from nmt.sweep.statistics import Summary, estimates, margin
from nmt.sweep.table import Column, Row, Run, as_csv, seeds_as_csv
from nmt.training.update import Updater
from tests.support import Killed, on_call, throw, toy_pairs

REFERENCES = [target for _, target in toy_pairs(60)]


def read_csv(name):
    return list(csv.DictReader(Path(name).read_text().splitlines()))


@pytest.mark.slow
def test_a_sweep_resumes_leaves_out_keys_that_do_not_apply_and_reports(cli, config, monkeypatch):
    axes = ("--vary", "model.attention.type=none,luong", "--vary", "model.attention.query=last,sum")
    options = ("sweep", "--config", config, *axes, "--seeds", 2)
    with monkeypatch.context() as patch:
        on_call(patch, Updater, "update", [18], throw(Killed()))
        with pytest.raises(Killed):
            cli(*options)
    result = cli(*options)
    assert all(
        part in result.err
        for part in ("finished at step 12", "Resuming at step 4", "`model.attention.query` is left out")
    )
    rows = read_csv("run/sweep.csv")
    assert [(row["model.attention.type"], row["model.attention.query"]) for row in rows] == [
        ("none", ""),
        ("luong", "last"),
        ("luong", "sum"),
    ]
    bleus = []
    for run in Path("run").glob("*=sum/seed-*"):
        files = ("--source", run / "prepared/valid.source.txt", "--reference", run / "prepared/valid.target.txt")
        bleus.append(json.loads(cli("eval", "--model", run, *files, "--json").out)["bleu"])
    assert [float(rows[2]["bleu_mean"]), float(rows[2]["bleu_sd"])] == pytest.approx(
        [np.mean(bleus), np.std(bleus, ddof=1)], abs=1e-3
    )
    assert float(rows[2]["difference"]) == pytest.approx(np.mean(bleus) - float(rows[0]["bleu_mean"]), abs=1e-3)
    assert f"{np.mean(bleus):.2f}" in result.out
    assert all(Path(f"run/sweep.{kind}").exists() for kind in ("png", "pdf"))
    assert all(text in Path("run/sweep.svg").read_text() for text in ("test chrF", "95% interval"))
    seeds = read_csv("run/sweep.seeds.csv")
    assert [row["seed"] for row in seeds] == ["1", "2"] * 3
    kept = [json.loads(Path(row["run"], "test.scores.json").read_text())["chrf"] for row in seeds]
    assert [float(row["test_chrf"]) for row in seeds] == pytest.approx(kept, abs=1e-3)
    assert float(rows[1]["test_chrf_difference"]) == pytest.approx(np.mean(kept[2:4]) - np.mean(kept[:2]), abs=1e-3)
    assert all(f"{each:.2f}" in result.out for each in kept)


@pytest.mark.slow
def test_varying_the_decoding_trains_once(cli, config):
    vary = "--vary", "decoding.beam_size=1,3", "--vary", "decoding.length_penalty=0,null"
    assert (
        cli("sweep", "--config", config, *vary, "--seeds", 1, "--set", "decoding.length_penalty=3").err.count("Model: ")
        == 1
    )
    found = read_csv("run/sweep.seeds.csv")
    assert {row["run"] for row in found} == {str(Path("run/base/seed-1").resolve())}
    for row, (beam, penalty) in zip(found, [(1, 0), (1, 1), (3, 0), (3, 1)], strict=True):
        scores = json.loads(
            cli("eval", "--model", row["run"], "--beam", beam, "--length-penalty", penalty, "--json").out
        )
        assert float(row["test_chrf"]) == pytest.approx(scores["chrf"], abs=1e-3)
    assert len({row["test_chrf"] for row in found}) > 1


@pytest.mark.slow
def test_a_default_that_follows_a_varied_key_is_pointed_out(cli, config):
    out = cli(
        "sweep",
        "--config",
        config,
        "--vary",
        "model.attention.coverage=false,true",
        "--seeds",
        1,
        "--set",
        "training.max_steps=1",
    ).out
    assert "also differ in `model.attention.score` (scaled_general, additive), by default" in out
    assert "attention.coverage: true" in Path("run/sweep.svg").read_text()


def test_decoding_beside_another_key_adds_no_runs(config):
    sweep = plan_sweep(config, {}, ["decoding={beam_size: 1},{beam_size: 2}", "model.cell=lstm,gru"], seeds=1)
    assert [Path(each.runs[0]["output_dir"]).parent.name for each in sweep.combinations] == [
        "cell=lstm",
        "cell=gru",
    ] * 2


@pytest.mark.parametrize(
    ("vary", "saying"),
    [
        ("model.cell=lstm,rnn", "model.cell"),
        ("model.cell", "KEY=A,B"),
        ("model.attention.score=dot,genral", "genral"),
        ("seed=1,2", "--seeds"),
        ("model.norm=pre,post", "model.type"),
    ],
)
def test_a_mistake_in_any_combination_stops_the_sweep_before_it_trains(cli, config, vary, saying):
    cli.refuses("sweep", "--config", config, "--vary", vary, saying=[saying])
    assert not Path("run").exists()


def statistics(spoilt):
    hypotheses = ["ganz falsch ." if index in spoilt else line for index, line in enumerate(REFERENCES)]
    scorer = Scorer([REFERENCES], "de")
    found = estimates(scorer, hypotheses)
    assert {name: each.score for name, each in found.items()} == pytest.approx(scorer.scores(hypotheses).by_metric)
    return found["bleu"]


def test_the_interval_counts_both_sentence_and_seed_noise():
    good, middling, bad = (statistics(range(count)) for count in (0, 10, 20))
    assert margin([good] * 3, [good] * 3) == 0
    sentences_only = margin([good] * 3, [middling] * 3)
    assert sentences_only == pytest.approx(margin([good], [middling]))
    assert 0 < sentences_only < margin([good] * 3, [good, middling, bad]) / 2
    assert margin([good, bad], [good, bad], share_weights=True) == 0 < margin([good, bad], [good, bad])


def test_text_in_the_csv_is_never_a_formula():
    rows = [Row({"key": "=1+1"}, [Run(7, "@run", 5, 6)], {Column("valid", "bleu"): Summary([1.0], -2.0, 1.0)})]
    assert as_csv(["key"], rows).splitlines() == [
        "key,seeds,bleu_mean,bleu_sd,difference,difference_low,difference_high,parameters,tokens_per_second",
        "'=1+1,1,1.0,,-2.0,-3.0,-1.0,5,6",
    ]
    assert seeds_as_csv(["key"], rows).splitlines()[1] == "'=1+1,7,1.0,5,6,'@run"


def test_values_that_look_alike_in_a_file_name_get_folders_of_their_own(config):
    sweep = plan_sweep(config, {}, ["data.train=甲.tsv,乙.tsv,a/b,a-b"], seeds=1)
    assert len({each.runs[0]["output_dir"] for each in sweep.combinations}) == 4


@pytest.mark.slow
def test_a_decoding_key_that_has_no_flag_is_varied_too(cli, config):
    assert (
        cli("sweep", "--config", config, "--vary", "decoding.ban_repeats=true,false", "--seeds", 1).err.count("Model: ")
        == 1
    )
    assert len({row["test_chrf"] for row in read_csv("run/sweep.seeds.csv")}) == 2
