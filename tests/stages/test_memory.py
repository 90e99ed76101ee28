"""These tests check a run's own translation memory, and memories that are given when translating."""

import json
import re
import shutil
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import nmt
from nmt.folder.run import RunFolder
from nmt.stages.memory_index import MemoryIndex
from tests.corpus.support import tmx
from tests.support import assert_same_run, contents, metrics, sets, toy_pairs, write, write_config, write_pairs

APPROVED = [("one  %s two.\n", "eins:  %s zwei!\n"), ("six 17 six.", "17 Sechser."), ("one " * 300, "eins " * 300)]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("memory")
    write(folder / "approved.tmx", tmx([{"en": source, "de": target} for source, target in APPROVED]))
    files = {"data.train": [str(folder / "pairs.tsv"), str(folder / "approved.tmx")]}
    nmt.train(write_config(folder), files | {"data.memory": True}, device="cpu")
    return folder / "run"


def best(cli, *arguments):
    lines = cli("translate", "--format", "jsonl", *arguments).out.splitlines()
    return [json.loads(line)["translations"][0] for line in lines]


@pytest.mark.slow
def test_an_exact_match_comes_back_as_approved(run):
    found = [each[0] for each in nmt.Translator.load(run).translate_nbest([source for source, _ in APPROVED], 1)]
    assert [each.text for each in found] == [target for _, target in APPROVED]
    assert {(each.origin, each.match, each.confidence, *each.warnings) for each in found} == {("memory", 1, 1)}


@pytest.mark.slow
def test_a_match_that_differs_only_in_a_number_gets_the_new_number(cli, run):
    (found,) = best(cli, "--model", run, "six 45 six.")
    assert (found["text"], found["origin"]) == ("45 Sechser.", "memory")
    assert 0.5 < found["match"] < 1


@pytest.mark.slow
@pytest.mark.parametrize("split", ["valid", "test"])
def test_a_pair_that_was_split_off_comes_back_but_is_scored_as_unseen(cli, run, split):
    sources, references = RunFolder(run).prepared.held_out(split)
    assert [(each["text"], each["origin"]) for each in best(cli, "--model", run, *sources)] == [
        (reference, "memory") for reference in references
    ]
    unseen = nmt.Translator.load(run).without_held_out().translate_nbest(sources, 1)
    assert {each.origin for (each,) in unseen} == {"model"}
    assert 0.6 <= min(matches := [each.match for (each,) in unseen if each.match]) <= max(matches) < 1
    files = "--source", run / f"prepared/{split}.source.txt", "--reference", run / f"prepared/{split}.target.txt"
    assert json.loads(cli("eval", "--model", run, *files, "--metric", "exact", "--json").out)["exact"] < 50


@pytest.mark.slow
def test_training_and_eval_give_the_scores_of_unseen_pairs(cli, run):
    scores = json.loads(cli("eval", "--model", run, "--json").out)
    assert scores["chrf"] == json.loads((run / "test.scores.json").read_text())["chrf"] < 90
    assert scores["baselines"]["match"]["chrf"] < 100
    assert max(line["chrf"] for line in metrics(run, "valid")) < 90


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "origin"),
    [
        ("one 9 two 4.", "model"),  # nothing shows which 2 is which
        ("one 9 two 9.", "memory"),
        ("three 8 three.", "model"),  # the second 7 would stay
        ("four %s five %d.", "memory"),
    ],
)
def test_a_match_is_filled_with_new_spans_only_where_their_places_are_sure(cli, run, source, origin):
    pairs = [("one 2 two 2.", "zwei 2 eins 2."), ("three 7 three.", "drei 7 (7) drei."), ("four %s five %s.", "%s %s.")]
    (found,) = best(cli, "--model", run, "--memory", write_pairs("approved.tsv", pairs), source)
    assert found["origin"] == origin
    assert sorted(re.findall(r"\d", found["text"])) == sorted(re.findall(r"\d", source))


@pytest.mark.slow
def test_a_given_validation_set_stays_out_even_if_train_has_it(cli, config):
    write_pairs("valid.tsv", toy_pairs()[:5])
    cli("train", "--config", config, *sets({"data.memory": True, "data.valid": "valid.tsv"}))
    assert {each["origin"] for each in best(cli, "--model", "run", *dict(toy_pairs()[:5]))} == {"model"}


@pytest.mark.slow
def test_a_memory_file_counts_at_once_for_any_model_and_later_files_win(cli, trained, run):
    first, second = (
        write_pairs("a.tsv", [("six.", "A"), ("one.", "B")]),
        write("b.tmx", tmx([{"en": "six.", "de": "C"}])),
    )
    for model in (trained, run):
        assert cli("translate", "--model", model, "--memory", first, "--memory", second, "six.", "one.").out == "C\nB\n"
    assert nmt.Translator.load(trained, memory=first).translate(["one. Two five one."]) != ["B"]
    cli.refuses("translate", "--model", trained, "--memory", "absent.tmx", "six.", saying=["absent.tmx"])


@pytest.mark.slow
def test_an_export_has_the_memory_only_if_asked(cli, run, trained):
    said = cli("export", "--model", run, "--output", "bare").err
    assert re.search(r"memory \(en to de, 403 pairs\) is left out.*chrF goes from [\d.]+ to [\d.]+", said)
    assert "left out" not in cli("export", "--model", run, "--output", "full", "--with-memory").err
    assert not any(b"17 Sechser" in content for content in contents("bare").values())
    assert [best(cli, "--model", each, "six 17 six.")[0]["origin"] for each in ("bare", "full")] == ["model", "memory"]
    cli.refuses("export", "--model", trained, "--output", "none", "--with-memory", saying=["has no memory"])


@pytest.mark.slow
def test_a_run_with_a_memory_resumes_exactly_even_without_its_prepared_data(cli, config, monkeypatch):
    options = ("train", "--config", config, "--set", "data.memory=true")
    cli(*options, "--set", "output_dir=whole")
    cli(*options, "--set", "output_dir=parts")
    shutil.rmtree("parts/prepared")
    for folder in ("whole", "parts"):
        cli(*options, *sets({"output_dir": folder, "training.max_steps": 20}))
    assert_same_run("whole", "parts")


@pytest.mark.slow
def test_attention_and_scores_work_with_slots_matches_and_approved_lines(run):
    translator, texts = nmt.Translator.load(run), ["six <b>five</b> 12 two. one %d.", "six 17 six.", "..."]
    found = [each[0] for each in translator.translate_nbest(texts, 1)]
    maps = translator.attention_maps(texts, found)
    assert [each.weights.shape[1:] for each in maps] == [(len(m.target_pieces), len(m.source_pieces)) for m in maps]
    assert {"12", "%d"} <= set(maps[0].source_pieces)
    assert all(i < len(texts[0].split()) and j < len(found[0].text.split()) for i, j in maps[0].alignment())
    assert all(score < 0 for score in translator.score(texts, [each.text for each in found]))


@pytest.mark.parametrize(("name", "is_on"), [("a.tmx", True), ("a.tsv", False)])
def test_init_turns_the_memory_on_for_a_translators_formats(cli, name, is_on):
    write("a.tmx", tmx([{"en": source, "de": target} for source, target in toy_pairs()]))
    write_pairs("a.tsv", toy_pairs())
    cli("init", "--train", name, "--source-lang", "en", "--target-lang", "de")
    assert yaml.safe_load(Path("config.yaml").read_text())["data"].get("memory", False) is is_on


def test_a_score_stands_beside_those_of_copying_and_of_the_nearest_match(cli, trained):
    scores = json.loads(cli("eval", "--model", trained, "--json").out)
    assert scores["baselines"]["copy"]["chrf"] < scores["baselines"]["match"]["chrf"] < scores["chrf"]
    assert "The nearest match: BLEU" in cli("eval", "--model", trained).out


@pytest.mark.slow
@given(st.dictionaries(st.text("abc 好", min_size=1, max_size=12).map(str.strip).filter(bool), st.text(max_size=5)))
def test_the_index_finds_every_pair_that_it_holds(pairs):
    index = MemoryIndex.of(pairs.items())
    for source, target in pairs.items():
        assert (source, target) in index.written_as(" ".join(source.split()))
        assert index.nearest(" ".join(source.split())).similarity == 1
    assert (index.written_as("absent"), index.nearest("absent")) == ([], None)


@pytest.mark.slow
def test_of_two_units_for_one_source_the_newer_comes_back_wherever_it_stands(cli, config, trained):
    units = "".join(
        f'<tu changedate="{date}T120000Z"><tuv xml:lang="en"><seg>nine.</seg></tuv>'
        f'<tuv xml:lang="de"><seg>{target}</seg></tuv></tu>'
        for date, target in [("20250301", "neu."), ("20190301", "alt.")]
    )
    write("dated.tmx", f'<tmx version="1.4"><header/><body>{units}</body></tmx>')
    assert cli("translate", "--model", trained, "--memory", "dated.tmx", "nine.").out == "neu.\n"
    cli("train", "--config", config, *sets({"data.memory": True, "data.train": ["pairs.tsv", "dated.tmx"]}))
    assert cli("translate", "--model", "run", "nine.").out == "neu.\n"


@pytest.mark.slow
def test_an_unseen_word_that_a_match_translates_is_not_kept_as_a_name(cli, run):
    approved = write_pairs("approved.tsv", [("Pay 3 Invoices one.", "Zahle 3 Rechnungen eins.")])
    (found,) = best(cli, "--model", run, "--memory", approved, "Pay 12 Invoices one.")
    assert (found["text"], found["origin"]) == ("Zahle 12 Rechnungen eins.", "memory")
