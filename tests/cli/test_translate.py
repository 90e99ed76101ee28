"""`nmt translate` gives one line for each line, in text or JSON, and names the mistakes in its options."""

import json
import os
from pathlib import Path

import pytest

from tests.support import contents, start, write


def rows(result):
    return [json.loads(line) for line in result.out.splitlines()]


@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16", "int8"])
def test_every_precision_decodes(cli, trained, precision):
    result = cli(
        "translate", "--model", trained, "--device", "cpu", "--precision", precision, "two five one.", "", "six."
    )
    assert result.out == "zwei fünf eins.\n\nsechs.\n"


@pytest.mark.slow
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
        "omitted_words",
        "added_words",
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


@pytest.mark.slow
def test_overwrite_lets_the_output_be_the_input_and_a_failure_leaves_it_whole(cli, trained):
    cli("translate", "--model", trained, "--input", write("a.txt", "six.\n"), "--output", "a.txt", "--overwrite")
    write("bad.txt", b"six.\n" * 15_000 + b"caf\xe9\n")
    before = contents(".")
    cli.refuses(
        "translate", "--model", trained, "--beam", 1, "--input", "bad.txt", "--output", "a.txt", saying=["line 15001"]
    )
    assert contents(".") == before
    assert Path("a.txt").read_text() == "sechs.\n"


@pytest.mark.slow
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
def test_a_mistake_in_the_options_is_named(cli, trained, arguments, saying):
    cli.refuses("translate", "--model", trained, *arguments, saying=[saying])


@pytest.mark.slow
@pytest.mark.parametrize("flag", ["--attention", "--alignment"])
def test_attention_has_a_stated_limit(cli, trained, flag):
    texts = "one.", "one two. " * 600
    cli.refuses("translate", "--model", trained, "--format", "jsonl", flag, *texts, saying=["line 2", "2,048 subwords"])
