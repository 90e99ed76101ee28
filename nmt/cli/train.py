"""Implements `nmt train`."""

from typing import Annotated

from typer import Option

from nmt.cli import options


def train(
    config: options.ConfigFile,
    overrides: options.Overrides = None,
    restart: Annotated[bool, Option("--restart", help="Discards the run in output_dir and starts over.")] = False,
    device: options.Device = "auto",
    precision: options.TrainingPrecision = None,
    plugins: options.Plugins = None,
    encoding: options.Encoding = None,
) -> None:
    """Trains a model, or resumes its run, and scores it on the test set."""
    from nmt.config.loading import load_settings

    settings = options.config_overrides(overrides, encoding, precision)
    load_settings(config, settings)  # This reports a typo at once, without the wait for importing torch.
    from nmt.training import run

    options.load_plugins(plugins)
    if scores := run.train(config, settings, restart=restart, device=device):
        print(f"Test: {scores}")
