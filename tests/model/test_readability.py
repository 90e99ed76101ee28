"""What the code promises to its readers."""

import re
import subprocess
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
    own = {file for file in files if file.is_relative_to(ROOT / "nmt")}
    assert own == {ROOT / "nmt/model" / name for name in ONE_STEP}
    assert not [
        file for file in own if re.search("kernel|int8|device|native|autocast|cpu|cuda", file.read_text(), re.I)
    ]


def test_translating_text_and_searching_import_no_torch():
    code = "import sys, nmt.translator, nmt.translator.evaluation, nmt.folder.run; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
