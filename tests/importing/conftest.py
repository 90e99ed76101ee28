"""Builds each family's tiny model once."""

import pytest

from nmt.importing.folder import import_model
from tests.importing.support import tiny_marian, tiny_t5


@pytest.fixture(scope="session", params=["t5", "marian"])
def imported(request, tmp_path_factory):
    """Returns a folder that was imported from random weights, for English to German. Tests must not change it."""
    folder = tmp_path_factory.mktemp(request.param)
    build = tiny_t5 if request.param == "t5" else tiny_marian
    import_model(str(build(folder / "public")), folder / "imported", "en", "de")
    return folder / "imported"
