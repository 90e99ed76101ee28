"""The command line and the translator start without importing what they do not need."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow


def test_help_and_version_do_not_load_torch():
    code = "import sys, nmt.cli.app; sys.exit('torch' in sys.modules or 'pydantic' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
    assert subprocess.check_output([sys.executable, "-m", "nmt", "--version"]).startswith(b"nmt 0.")


def test_translating_text_and_searching_import_no_torch():
    code = "import sys, nmt.translator, nmt.translator.evaluation, nmt.folder.run; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
