"""A student who follows one decoder step has only a few files of `model/` to read."""

import sys
from pathlib import Path

import pytest
import torch

from tests.support import ROOT, tiny_model

ONE_STEP = {"seq2seq.py", "decoder.py", "recurrence.py", "attention.py", "scores.py"}


@pytest.mark.parametrize("architecture", ["lstm-luong-last", "input-feeding", "gru-bahdanau-sum"])
def test_a_decoder_step_runs_through_five_plain_files(architecture):
    model, files = tiny_model(architecture), set()
    state = model.start(torch.tensor([[4, 5, 3]]))
    sys.setprofile(lambda frame, *_: files.add(Path(frame.f_code.co_filename)))
    try:
        model.log_probs(model.step(torch.tensor([[2]]), state)[0])
    finally:
        sys.setprofile(None)
    package_files = {file for file in files if file.is_relative_to(ROOT / "nmt")}
    assert package_files == {ROOT / "nmt/model" / name for name in ONE_STEP}
