"""These fixtures give the stages of one tiny model to all tests of this folder."""

import pytest

from tests.stages.support import (
    corpus,
    loaded,
    pipeline_for,
)


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stages")
    pipeline_for(folder, corpus())
    return folder


@pytest.fixture(scope="session")
def pipeline(folder):
    return loaded(folder)
