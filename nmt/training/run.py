"""Runs a training from start to end: sets up its folder, builds the model, trains it and scores the test set."""

import time
from collections.abc import Mapping
from contextlib import ExitStack, closing
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any

from nmt.backends.pytorch.runtime import Runtime
from nmt.config.keys import Settings
from nmt.config.loading import load_settings
from nmt.config.resolving import resolve
from nmt.config.schema import Config
from nmt.corpus.directions import Directions
from nmt.errors import UserError
from nmt.fast.cpu.allocator import keeping_large_blocks
from nmt.fast.cpu.contention import handling_cpu_contention
from nmt.folder.run import RunFolder
from nmt.log import log, show_log
from nmt.metrics.scorer import TITLES, Scores
from nmt.training.checkpoint import load_checkpoint
from nmt.training.cuda_graphs import build_updater
from nmt.training.distributed import ProcessGroup, join_process_group, refuse_shared_gpu
from nmt.training.loop import Loop
from nmt.training.phases import run_phases
from nmt.training.progress import Progress
from nmt.training.report import Report
from nmt.training.setup import initial_model, set_up
from nmt.training.signals import StopSignals, saying_how_to_resume
from nmt.training.testing import run_test_sets
from nmt.training.transfer import report_what_is_gained, report_what_is_kept
from nmt.training.validation import Validator


def train(
    config: str | PathLike[str] | Mapping[str, Any],
    overrides: Mapping[str, Any] | None = None,
    *,
    restart: bool = False,
    device: str = "auto",
) -> Scores | None:
    """Trains or resumes the run that a YAML file describes, or a mapping of the same form.

    `overrides` maps dotted keys to values. Returns the test scores; under torchrun, in the main process only.
    """
    show_log()
    given = load_settings(config if isinstance(config, Mapping) else Path(config), overrides)
    if not fit(given, restart, device):
        return None
    with saying_how_to_resume():
        folder = RunFolder(given["output_dir"])
        saved = folder.config()
        scores = run_test_sets(folder, device).scores
        if saved.training.init_from:
            report_what_is_kept(folder, saved, device)
            report_what_is_gained(folder, saved, scores, device)
        return scores


def fit(given: Settings, restart: bool, device: str) -> bool:
    """Starts or resumes a run, and trains it to its limit. Returns whether this is the main process."""
    started = time.monotonic()
    # This finds a wrong config before any work. One that names another model is whole only with that model's settings.
    if "training.init_from" not in given and "tokenizer.path" not in given:
        resolve(given)
    if given.get("training.tensorboard") and not find_spec("tensorboard"):
        raise UserError("`training.tensorboard: true` needs a package: pip install tensorboard")
    refuse_shared_gpu(device)
    runtime = Runtime.for_training(device, given.get("training.precision", "auto"))
    folder = RunFolder(given["output_dir"])
    with saying_how_to_resume(), join_process_group(runtime.device) as process_group, ExitStack() as until_the_end:
        # Only the main process locks the folder and writes in it. Without torchrun, `on_main(f, x)` is just `f(x)`.
        process_group.on_main(until_the_end.enter_context, folder.claimed())
        config = process_group.on_main(set_up, folder, given, restart, runtime, process_group.size)
        if not folder.prepared.path.exists():
            raise UserError(
                f"process {process_group.rank} cannot see {folder.path}. Put output_dir on a shared file system."
            )
        _train(config, folder, runtime, process_group, started)
    return process_group.is_main


def _train(config: Config, folder: RunFolder, runtime: Runtime, process_group: ProcessGroup, started: float) -> None:
    """Builds the model, its optimizer and the loop in a folder that is set up, and runs the training phases."""
    tokenizers, resuming = folder.tokenizers(config), process_group.on_main(folder.checkpoint.exists)
    model = initial_model(config, tokenizers, resuming).to(runtime.device)
    updater = build_updater(model, tokenizers, config, runtime, process_group)
    validator = Validator(model, tokenizers, config, folder, runtime, process_group)
    if resuming:
        progress = load_checkpoint(folder.checkpoint, updater)
        started -= progress.seconds
    else:
        seconds = process_group.from_main(time.monotonic() - started)
        progress = Progress(seconds=seconds, awaits_back_translation=bool(Directions(config.data).back_translated))
        if config.training.max_minutes and seconds > 60 * config.training.max_minutes / 2:
            log.warning(
                f"preparing took {seconds:.0f} s, so `training.max_minutes` leaves little time to train. "
                "Raise it, or use --restart, which reuses the prepared data."
            )
    progress.set_limits(config.training)

    processes = f", {process_group.size} processes" if process_group.size > 1 else ""
    log.info(f"Model: {_describe(config)}, {model.parameter_count():,} parameters")
    log.info(f"Device: {updater.describe()}{processes}")
    with (
        handling_cpu_contention(),
        keeping_large_blocks(model),
        StopSignals(in_process_group=process_group.size > 1) as stop,
        closing(Report(folder if process_group.is_main else None, progress, config.training)) as report,
    ):
        loop = Loop(config, folder, process_group, updater, validator, report, progress, stop, clock_start=started)
        if resuming:
            loop.restore_best_weights()
        if loop.is_finished() and not progress.awaits_back_translation:
            log.info(
                f"The run finished at step {progress.step}. To train on, raise its limit; to start over, use --restart."
            )
        elif progress.step:
            log.info(f"Resuming at step {progress.step}")
        else:
            loop.save()
        run_phases(loop, tokenizers)
    best = f"{TITLES.get(config.training.metric, 'loss')} {abs(progress.best_merit):.2f}"
    log.info(f"{folder.path} keeps the weights of step {progress.best_step} (valid {best}).")


def _describe(config: Config) -> str:
    model = config.model
    size = f"{model.encoder_layers}+{model.decoder_layers} layers of width {model.hidden_size}"
    if model.type == "transformer":
        return f"Transformer, {size}"
    attention = "no" if model.attention.type == "none" else f"{model.attention.type} {model.attention.score}"
    coverage = " with coverage" if model.attention.coverage else ""
    return f"{model.cell.upper()}, {size}, {attention} attention{coverage}"
