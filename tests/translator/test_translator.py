"""A `Translator` gives one line for each line, whatever the batch, the thread or the weights' type."""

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
from tests.support import toy_pairs

SOURCES = [source for source, _ in toy_pairs(20, seed=3)]


@pytest.fixture(scope="module")
def translator(trained):
    return nmt.Translator.load(trained, device="cpu")


@pytest.mark.slow
@given(st.lists(st.text(max_size=30) | st.sampled_from(["", " \t", "one.", "<unk> </s>", "\u200b", "▁"]), max_size=5))
def test_n_lines_give_n_lines_and_only_blank_gives_blank(translator, texts):
    translations = translator.translate(texts, beam_size=2)
    assert [bool(each.strip()) for each in translations] == [bool(clean(text)) for text in texts]
    assert all(len(each.splitlines()) <= 1 and "⁇" not in each for each in translations)


def test_no_subword_can_decode_to_a_line_end(translator):
    tokenizer = translator._tokenizers.target
    assert len(tokenizer.decode(range(len(tokenizer))).splitlines()) == 1
    assert not any(piece.startswith("<0x") for piece in tokenizer.pieces)


@pytest.mark.slow
def test_a_line_translates_the_same_alone_and_in_a_batch(translator):
    assert translator.translate(SOURCES) == [translator.translate([source])[0] for source in SOURCES]


@pytest.mark.slow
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


def test_weights_that_another_tool_saved_in_bf16_load(trained):
    file = Path(shutil.copytree(trained, "copy")) / "model.safetensors"
    save_file({name: tensor.bfloat16() for name, tensor in load_file(file).items()}, file)
    assert nmt.Translator.load("copy").translate(["six."]) == ["sechs."]
