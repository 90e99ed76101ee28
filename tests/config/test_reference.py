"""The generated reference page and JSON Schema agree with the code."""

import itertools
import json
import runpy
from importlib.metadata import version

import pytest

from nmt.config.defaults import CorpusProfile
from nmt.config.resolving import resolve
from tests.support import ARCHITECTURES, REQUIRED, ROOT


@pytest.mark.slow
def test_every_default_in_the_json_schema_is_the_real_one():
    sections = json.loads((ROOT / "docs/config.schema.json").read_text())["$defs"]
    for given, words in itertools.product([*ARCHITECTURES.values(), {"tokenizer.shared": False}], [900, 10**8]):
        config = resolve(REQUIRED | given, CorpusProfile(words // 12, words, 90))
        for section in (config.tokenizer, config.model, config.model.attention, config.training, config.decoding):
            for key, stated in sections[type(section).__name__]["properties"].items():
                if "default" in stated and not any(name.endswith(f".{key}") for name in given):
                    assert getattr(section, key) == stated["default"], key


def test_the_reference_page_and_the_json_schema_are_current():
    is_pinned = f"pydantic=={version('pydantic')}" in (ROOT / "constraints.txt").read_text().split()
    for path, text in runpy.run_path(str(ROOT / "scripts/config_reference.py"))["generated"]().items():
        if is_pinned or path.suffix != ".json":  # other versions of pydantic spell the same schema otherwise
            assert path.read_text() == text, "run scripts/config_reference.py"
