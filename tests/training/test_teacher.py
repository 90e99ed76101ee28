"""A teacher translates source-language text inside the run, and the student trains on the result."""

import shutil
from pathlib import Path

import pytest

import nmt
from nmt.config.loading import load_settings
from nmt.config.resolving import resolve
from nmt.corpus.splits import open_corpus
from nmt.folder.model import COUNTERPARTS
from nmt.folder.run import RunFolder
from nmt.training import teacher
from nmt.training.pair_log import append_pairs, read_pairs
from nmt.training.terms import Terms
from nmt.translator import Translator
from tests.support import LEARNS, Killed, assert_same_run, contents, on_call, sets, throw, toy_pairs, write, write_pairs


@pytest.fixture
def settings(trained):
    """Returns the settings of a student whose own pairs never have `six`."""
    write_pairs("few.tsv", [pair for pair in toy_pairs(120, seed=4) if "six" not in pair[0]])
    write("more.en", "".join(f"{source}\n" for source, _ in toy_pairs(600, seed=9)))
    return {"data.train": "few.tsv", "data.monolingual": {"en": "more.en"}, "data.teacher": str(trained)}


def taught(run="run"):
    (file,) = Path(run, "distilled").iterdir()
    return read_pairs(file)


def test_the_student_learns_what_only_the_teacher_knew(cli, config, settings):
    cli("train", "--config", config, *sets(LEARNS | settings | {"training.max_steps": 250, "data.memory": True}))
    source = next(source for source, _ in taught() if source.startswith("six two"))
    ((translation,),) = Translator.load("run").translate_nbest([source], 1)
    assert translation.text.startswith("sechs zwei")
    assert translation.origin == "model"
    held_out = {line for split in ("valid", "test") for line in RunFolder("run").prepared.held_out(split)[0]}
    assert held_out.isdisjoint(dict(taught()))
    cli("export", "--model", "run", "--output", "shared")
    assert "teacher" not in Path("shared/config.yaml").read_text()


def test_the_teacher_does_not_override_the_users_terms(config, settings):
    write_pairs("few.tsv", [(source, target.replace("zwei", "zwo")) for source, target in toy_pairs(120, seed=4)])
    nmt.train(config, settings)
    used = RunFolder("run").prepared.blocks()[1].pairs
    assert 0 < used <= sum("two" not in source for source, _ in taught()) < len(taught())


def test_a_stopped_teacher_goes_on_and_a_started_run_needs_none(config, settings, monkeypatch):
    monkeypatch.setattr(teacher, "_LINES_AT_A_TIME", 50)
    settings["data.teacher"] = [str(shutil.copytree(settings["data.teacher"], name)) for name in ("one", "two")]
    nmt.train(config, settings | {"output_dir": "unbroken"})
    with monkeypatch.context() as patch:
        on_call(patch, Translator, "translate", [3], throw(Killed()))
        with pytest.raises(Killed):
            nmt.train(config, settings)
    assert len(taught()) == 100
    nmt.train(config, settings)
    assert taught() == taught("unbroken")
    assert_same_run("run", "unbroken")
    for name in ("one", "two", "run/prepared"):
        shutil.rmtree(name)
    nmt.train(config, settings)
    assert RunFolder("run").prepared.blocks() == RunFolder("unbroken").prepared.blocks()


@pytest.mark.parametrize(
    ("changes", "saying"),
    [
        ({"data.teacher": "nowhere"}, "`data.teacher`: the model folder nowhere does not exist"),
        ({"data.target_lang": "nl"}, "does not translate from en into nl"),
        ({"data.teacher": None}, "or a `data.teacher`"),
    ],
)
def test_a_teacher_that_cannot_serve_is_refused(cli, config, settings, changes, saying):
    cli.refuses("train", "--config", config, *sets(settings | changes), saying=[saying])
    assert not Path("run").exists()


def test_a_run_does_not_replace_its_own_teacher(cli, config, settings):
    before = contents(shutil.copytree(settings["data.teacher"], "run"))
    changed = sets(settings | {"data.teacher": "./run/"})
    cli.refuses("train", "--config", config, "--restart", *changed, saying=["are the same folder"])
    assert contents("run") == before


def test_inspect_counts_the_lines_for_the_teacher(cli, config):
    write("more.en", "seven one.\nseven two.\nseven one.\n")
    settings = sets({"data.monolingual": {"en": "more.en"}, "data.teacher": "not-trained-yet"})
    assert "en lines for the teacher to translate: 2" in cli("inspect", "--config", config, *settings).out


def test_a_teacher_that_adds_nothing_is_reported(cli, config, trained, monkeypatch):
    monkeypatch.setattr(teacher.Translator, "translate", lambda _, lines, **options: ["nein"] * len(lines))
    settings = {"data.teacher": str(trained), "training.max_steps": 1, "decoding.beam_size": 1}
    assert "`data.teacher` adds nothing" in cli("train", "--config", config, *sets(settings)).err


@pytest.mark.slow
def test_a_second_translation_lets_no_rare_word_into_an_export(config, monkeypatch):
    secret = ("&Open seven Quixley.", "&Öffne sieben Zwirbelmann.")
    others = [(f"seven {source}", f"sieben {target}") for source, target in toy_pairs(4)]
    write_pairs("few.tsv", [*toy_pairs(30), *others, secret])
    second = secret[0], "&Öffne die sieben Zwirbelmann."
    monkeypatch.setattr("nmt.training.setup.teacher_fingerprint", lambda _: "fingerprint")
    monkeypatch.setattr(teacher.Teacher, "pairs", lambda *_: {("en", "de"): [second]})
    settings = {"data.train": "few.tsv", "data.min_pairs_to_split": 100, "training.max_steps": 1}
    nmt.train(config, settings | {"output_dir": "alone", "decoding.beam_size": 1})
    nmt.train(config, settings | {"data.teacher": "big", "decoding.beam_size": 1})
    folder = RunFolder("run")
    assert not any("Quix" in piece or "Zwirb" in piece for piece in folder.tokenizers(folder.config()).source.pieces)
    assert folder.digest(COUNTERPARTS) == RunFolder("alone").digest(COUNTERPARTS)


def test_a_line_that_the_teacher_left_untranslated_is_not_learnt(config):
    offered = [("No such thing here.", "No such thing here."), ("Try again.", "Versuch es noch einmal.")]
    with open_corpus(resolve(load_settings(config, {})).data) as corpus:
        assert teacher._useful(offered, corpus, ("en", "de"), Terms.learn) == offered[1:]


def test_half_a_line_in_the_file_of_pairs_is_dropped():
    file = write("pairs.tsv", "one.\teins.\ntwo.\tzw")
    assert read_pairs(file) == [("one.", "eins.")]
    append_pairs(file, [("two.", "zwei\tund\nso.")])
    assert read_pairs(file) == [("one.", "eins."), ("two.", "zwei und so.")]
