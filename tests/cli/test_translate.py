import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

import nmt
from nmt.text.lines import clean
from tests.support import contents, sets, start, toy_pairs, write

SOURCES = [source for source, _ in toy_pairs(20, seed=3)]


@pytest.fixture(scope="module")
def translator(trained):
    return nmt.Translator.load(trained, device="cpu")


def rows(result):
    return [json.loads(line) for line in result.out.splitlines()]


@given(st.lists(st.text(max_size=30) | st.sampled_from(["", " \t", "one.", "<unk> </s>", "\u200b", "▁"]), max_size=5))
def test_n_lines_give_n_lines_and_only_blank_gives_blank(translator, texts):
    translations = translator.translate(texts, beam_size=2)
    assert [bool(each.strip()) for each in translations] == [bool(clean(text)) for text in texts]
    assert all(len(each.splitlines()) <= 1 and "⁇" not in each for each in translations)


def test_no_piece_can_decode_to_a_line_end(translator):
    tokenizer = translator._tokenizers.target
    assert len(tokenizer.decode(range(len(tokenizer))).splitlines()) == 1
    assert not any(piece.startswith("<0x") for piece in tokenizer.pieces)


def test_a_line_translates_the_same_alone_and_in_a_batch(translator):
    assert translator.translate(SOURCES) == [translator.translate([source])[0] for source in SOURCES]


def test_threads_may_share_a_translator_and_the_thread_count_never_moves(translator, two_threads):
    def count_in_a_new_thread():
        with ThreadPoolExecutor(1) as fresh:
            return fresh.submit(torch.get_num_threads).result()

    expected, counts = translator.translate(SOURCES), set()
    with ThreadPoolExecutor(4) as pool:
        calls = [pool.submit(translator.translate, SOURCES, batch_size=2) for _ in range(8)]
        while not all(call.done() for call in calls):
            counts.add(count_in_a_new_thread())
    assert [call.result() for call in calls] == [expected] * 8
    assert counts | {torch.get_num_threads(), count_in_a_new_thread()} == {2}


@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16", "int8"])
def test_every_precision_decodes(cli, trained, precision):
    result = cli(
        "translate", "--model", trained, "--device", "cpu", "--precision", precision, "two five one.", "", "six."
    )
    assert result.out == "zwei fünf eins.\n\nsechs.\n"


def test_a_paragraph_is_translated_whole_on_one_line_with_one_warning(cli, trained):
    paragraph = " ".join(["two five one. six."] * 1250)
    result = cli("translate", "--model", trained, "--input", write("in.txt", f"{paragraph}\nsix.\n{paragraph}\n"))
    assert result.out == "{0}\nsechs.\n{0}\n".format(" ".join(["zwei fünf eins. sechs."] * 1250))
    assert result.err.count("one sentence at a time") == 1


def test_nbest_widens_the_beam_and_scores_follow_the_length_penalty(cli, trained):
    options = ("translate", "--model", trained, "--beam", 2, "--nbest", 6, "--length-penalty", 0.6, "one two.")
    (row,) = rows(cli(*options, "--format", "jsonl", "--pieces"))
    found = row["translations"]
    assert (row["source"], len({tuple(each["pieces"]) for each in found})) == ("one two.", 6)
    assert [each["score"] for each in found] == sorted(
        (each["log_prob"] / len(each["pieces"]) ** 0.6 for each in found), reverse=True
    )
    assert cli(*options).out == "\t".join(each["text"] for each in found) + "\n"


def test_jsonl_adds_attention_and_alignments(cli, trained):
    options = ("translate", "--model", trained, "--format", "jsonl")
    assert rows(cli(*options, "six."))[0]["translations"][0].keys() == {
        "text",
        "log_prob",
        "score",
        "confidence",
        "warnings",
        "origin",
    }
    short, blank, long = rows(cli(*options, "--attention", "--alignment", "two five one.", "", "six. " * 12))
    for row in (short, long):
        (best,) = row["translations"]
        assert [len(weights) for weights in best["attention"]] == [len(row["source_pieces"])] * len(best["pieces"])
        assert [sum(weights) for weights in best["attention"]] == pytest.approx([1] * len(best["pieces"]), abs=1e-3)
    assert [target for _, target in short["translations"][0]["alignment"]] == [0, 1, 2]
    assert long["translations"][0]["alignment"] == [[word, word] for word in range(12)]
    assert blank["translations"][0]["alignment"] == []


def test_overwrite_lets_the_output_be_the_input_and_a_failure_leaves_it_whole(cli, trained):
    cli("translate", "--model", trained, "--input", write("a.txt", "six.\n"), "--output", "a.txt", "--overwrite")
    write("bad.txt", b"six.\n" * 15_000 + b"caf\xe9\n")
    before = contents(".")
    cli.refuses(
        "translate", "--model", trained, "--beam", 1, "--input", "bad.txt", "--output", "a.txt", saying=["line 15001"]
    )
    assert contents(".") == before
    assert Path("a.txt").read_text() == "sechs.\n"


def test_an_open_pipe_is_answered_at_once_in_utf8_and_may_be_closed_early(trained):
    with start(
        "translate", "--model", trained, env=os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0"}, bufsize=0
    ) as process:
        process.stdin.write(b"two five one.\n")
        assert process.stdout.readline() == "zwei fünf eins.\n".encode()
        process.stdout.close()
        process.stdin.write(b"six.\n" * 100)
        assert (process.wait(60), process.stderr.read()) == (0, b"")


@pytest.mark.parametrize(
    ("arguments", "saying"),
    [
        (["--beam", 0, "a"], "beam"),
        (["--length-penalty", "nan", "a"], "length penalty"),
        (["--input", "absent"], "absent does not exist"),
        (["--input", "x", "a"], "not both"),
        (["--attention", "a"], "--format jsonl"),
        (["--precision", "fp8", "a"], "fp8"),
        (["--model", "absent", "a"], "absent does not exist"),
        (["--model", ".", "a"], "not a model folder"),
        (["--output", ".", "a"], "cannot write"),
    ],
)
def test_mistakes(cli, trained, arguments, saying):
    cli.refuses("translate", "--model", trained, *arguments, saying=[saying])


def test_score_agrees_with_the_beam(cli, trained, translator):
    found = [each[0] for each in translator.translate_nbest(SOURCES, 1)]
    files = ("--source", write("s", "\n".join(SOURCES)), "--target", write("t", "\n".join(each.text for each in found)))
    scores = list(map(float, cli("score", "--model", trained, *files).out.split()))
    assert scores == pytest.approx([each.log_prob for each in found], abs=1e-4)
    cli.refuses(
        "score", "--model", trained, "--source", "s", "--target", write("t", "a\n"), saying=["20 lines", "1 lines"]
    )


def test_an_ensemble_of_a_model_with_itself_is_the_model(trained, translator):
    doubled, single = (
        nmt.Translator.load([trained, trained], "cpu").translate_nbest(SOURCES, 2),
        translator.translate_nbest(SOURCES, 2),
    )
    assert [each.text for line in doubled for each in line] == [each.text for line in single for each in line]
    assert [line[0].log_prob for line in doubled] == pytest.approx([line[0].log_prob for line in single], abs=1e-5)


def test_an_ensemble_takes_any_architecture_but_one_tokenizer(cli, trained, config):
    cli("train", "--config", config, *sets({"model.type": "transformer", "seed": 2}))
    assert cli("translate", "--model", trained, "--model", "run", "six.").out == "sechs.\n"
    cli("train", "--config", config, "--restart", "--set", "tokenizer.type=char")
    cli.refuses("translate", "--model", trained, "--model", "run", "six.", saying=["different tokenizers"])


def test_an_export_holds_the_model_and_nothing_private(cli, trained, translator):
    cli("export", "--model", trained, "--output", "shared")
    files = contents(shutil.move("shared", "moved"))
    assert {path.name for path in files} == {
        "nmt.json",
        "config.yaml",
        "tokenizer.model",
        "model.safetensors",
        "habits.safetensors",
    }
    assert not any(secret in content for content in files.values() for secret in (bytes(trained.parent), b"pairs.tsv"))
    assert nmt.Translator.load("moved", "cpu").translate(SOURCES) == translator.translate(SOURCES)
    cli.refuses("export", "--model", trained, "--output", "moved", saying=["already exists"])
    cli.refuses("eval", "--model", "moved", saying=["no test set", "--source"])


def test_weights_that_another_tool_saved_in_bf16_load(trained):
    file = Path(shutil.copytree(trained, "copy")) / "model.safetensors"
    save_file({name: tensor.bfloat16() for name, tensor in load_file(file).items()}, file)
    assert nmt.Translator.load("copy").translate(["six."]) == ["sechs."]


def test_output_to_a_descriptor_appends(cli, trained):
    with write("log.txt", "earlier\n").open("a") as log:
        cli("translate", "--model", trained, "six.", "--output", f"/dev/fd/{log.fileno()}")
    assert Path("log.txt").read_text() == "earlier\nsechs.\n"


def test_a_line_too_long_to_score_is_named(cli, trained):
    files = ("--source", write("s", "one.\none.\n"), "--target", write("t", "eins.\n" + "eins " * 5000))
    cli.refuses("score", "--model", trained, *files, saying=["t, line 2", "4,096"])
