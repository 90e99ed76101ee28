"""Implements `nmt sweep`."""

from typing import Annotated

from typer import Option

from nmt.cli import options


def sweep(
    config: options.ConfigFile,
    vary: Annotated[list[str], Option(metavar="KEY=A,B", help="Varies a config key. Repeat it for a grid.")],
    seeds: Annotated[int, Option(metavar="N", min=1, help="Trains each combination with N seeds.")] = 3,
    overrides: options.Overrides = None,
    device: options.Device = "auto",
    precision: options.TrainingPrecision = None,
    plugins: options.Plugins = None,
    encoding: options.Encoding = None,
) -> None:
    """Trains every combination of some settings, and compares them. It resumes when run again."""
    from nmt.cli.overwriting import check_output
    from nmt.sweep.grid import plan_sweep
    from nmt.sweep.run import RESULTS, data_files, run_sweep

    options.load_plugins(plugins)
    plan = plan_sweep(config, options.config_overrides(overrides, encoding, precision), vary, seeds)
    data = data_files(plan)
    for name in RESULTS:
        check_output(plan.folder / name, {"--config": [config], "the sweep's data": data}, plugins=plugins)
    print(run_sweep(plan, device))
