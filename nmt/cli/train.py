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
    """Train a model, or resume its run, and score the test set."""
    from nmt.config.loading import load_settings

    settings = options.config_overrides(overrides, encoding, precision)
    load_settings(config, settings)  # a typo is reported at once, without the wait for torch
    from nmt.training import run

    options.load_plugins(plugins)
    if scores := run.train(config, settings, restart=restart, device=device):
        print(f"Test: {scores}")
