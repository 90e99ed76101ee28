"""Training again never loses the user's config or data, nor the old run before the new one has begun."""

from pathlib import Path

import pytest

from tests.support import contents, sets, write

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("options", [[], ["--restart"]])
def test_a_config_that_a_person_wrote_into_the_run_is_kept(cli, config, options):
    cli("train", "--config", config)
    cli("train", "--config", config, *options)
    assert not list(Path("run").glob("config.yours*"))
    own = write("run/config.yaml", "# mine\n" + config.read_text()).read_text()
    assert "config.yours.yaml" in cli("train", "--config", "run/config.yaml", *options).err
    assert Path("run/config.yours.yaml").read_text() == own


def test_data_inside_the_run_is_never_overwritten(cli, config):
    cli("train", "--config", config)
    files = {side: f"run/prepared/sample.{side}.txt" for side in ("source", "target")}
    before = contents("run")
    cli.refuses("train", "--config", config, "--restart", *sets({"data.train": files}), saying=["sample.source.txt"])
    assert contents("run") == before


def test_the_old_run_stays_until_the_new_one_has_taken_a_step(cli, config, monkeypatch):
    def run_out(*_):
        raise MemoryError

    cli("train", "--config", config)
    before = contents("run")
    monkeypatch.setattr("nmt.training.update.Updater.update", run_out)
    cli.refuses("train", "--config", config, "--restart", "--set", "data.seed=2", saying=["out of memory"], status=1)
    assert contents("run") == before
