"""Builds the parts of a run, trains, and scores the test set."""

import math
import time
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any

import torch

from nmt.backends.pytorch.runtime import Runtime
from nmt.config.defaults import CorpusProfile
from nmt.config.keys import Settings
from nmt.config.loading import load_settings
from nmt.config.resolving import resolve
from nmt.config.schema import Config
from nmt.errors import UserError
from nmt.fast.cpu.contention import handling_cpu_contention
from nmt.folder.model import ModelFolder
from nmt.folder.prepared import Prepared
from nmt.folder.run import RunFolder
from nmt.log import log, show_log
from nmt.metrics.scorer import TITLES, Scores
from nmt.model.seq2seq import Seq2Seq
from nmt.tokenizer import Tokenizers
from nmt.training.checkpoint import load_checkpoint
from nmt.training.cuda_graphs import build_updater
from nmt.training.distributed import ProcessGroup, join_process_group, refuse_shared_gpu
from nmt.training.feed import batch_stream
from nmt.training.loop import Loop
from nmt.training.phases import train_to_the_limit, training_set
from nmt.training.progress import Progress
from nmt.training.report import Report
from nmt.training.setup import set_up
from nmt.training.signals import saying_how_to_resume, stop_requests
from nmt.training.speed import relative_speed
from nmt.training.testing import run_test_sets
from nmt.training.transfer import inherited_weights, report_what_is_kept
from nmt.training.validation import Validator


def train(
    config: str | PathLike[str] | Mapping[str, Any],
    overrides: Mapping[str, Any] | None = None,
    *,
    restart: bool = False,
    device: str = "auto",
) -> Scores | None:
    """Trains or resumes the run that a YAML file describes, or a mapping of the same form.

    `overrides` maps dotted keys to values. Returns the test scores; under torchrun, in the first process only.
    """
    show_log()
    given = load_settings(config if isinstance(config, Mapping) else Path(config), overrides)
    if not fit(given, restart, device):
        return None
    with saying_how_to_resume():
        folder = RunFolder(given["output_dir"])
        saved = folder.config()
        if saved.training.init_from:
            report_what_is_kept(folder, saved, device)
        return run_test_sets(folder, device).scores


def fit(given: Settings, restart: bool, device: str) -> bool:
    """Trains to the limit. Returns whether this process is the leader."""
    started = time.monotonic()
    if given.keys().isdisjoint(
        ["training.init_from", "tokenizer.path"]
    ):  # else the rules apply once the model's own settings are in
        resolve(given)
    if given.get("training.tensorboard") and not find_spec("tensorboard"):
        raise UserError("`training.tensorboard: true` needs a package: pip install tensorboard")
    refuse_shared_gpu(device)
    runtime = Runtime.for_training(device, given.get("training.precision", "auto"))
    folder = RunFolder(given["output_dir"])
    with saying_how_to_resume(), join_process_group(runtime.device) as process_group, ExitStack() as claim:
        speed = cache(partial(relative_speed, runtime))

        def on_hardware(profile: CorpusProfile) -> CorpusProfile:
            own = speed() if given.get("training.max_minutes") else 1.0
            return replace(profile, speed=own * process_group.size, has_gpu=runtime.device.type == "cuda")

        def lead() -> tuple[Config, bool]:
            claim.enter_context(folder.claimed())
            config = set_up(folder, given, restart, on_hardware, partial(_try_step, runtime))
            return config, folder.checkpoint.exists()

        config, resuming = process_group.on_main(lead)
        if not folder.prepared.path.exists():
            raise UserError(
                f"process {process_group.rank} cannot see {folder.path}. Put output_dir on a shared file system."
            )
        _train(config, folder, runtime, process_group, resuming, started)
    return process_group.is_main


def _train(
    config: Config, folder: RunFolder, runtime: Runtime, process_group: ProcessGroup, resuming: bool, started: float
) -> None:
    tokenizers = folder.tokenizers(config)
    model = _first_model(config, tokenizers, resuming).to(runtime.device)
    updater = build_updater(model, tokenizers, config, runtime, process_group)
    progress = (
        load_checkpoint(folder.checkpoint, updater)
        if resuming
        else Progress(awaits_back_translation=bool(config.data.monolingual))
    )
    clock_start = started - progress.seconds
    validator = Validator(model, tokenizers, config, folder, runtime, process_group)
    if not resuming:
        progress.seconds = process_group.on_main(lambda: time.monotonic() - clock_start)
        if progress.seconds > 60 * (config.training.max_minutes or math.inf) / 2:
            log.warning(
                f"preparing took {progress.seconds:.0f} s, so `training.max_minutes` leaves little time to train. "
                "Raise it, or use --restart, which reuses the prepared data."
            )
    progress.aim_at(config.training)

    processes = f", {process_group.size} processes" if process_group.size > 1 else ""
    log.info(f"Model: {_describe(config)}, {model.parameter_count():,} parameters")
    log.info(f"Device: {updater.describe()}{processes}")
    with (
        handling_cpu_contention(),
        stop_requests(in_process_group=process_group.size > 1) as stop_requested,
        Report(folder if process_group.is_main else None, progress, config.training) as report,
    ):
        loop = Loop(config, folder, process_group, updater, validator, report, progress, clock_start)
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
        train_to_the_limit(loop, runtime, tokenizers, stop_requested)
    best = f"{TITLES.get(config.training.metric, 'loss')} {abs(progress.best_merit):.2f}"
    log.info(f"{folder.path} keeps the weights of step {progress.best_step} (valid {best}).")


def _try_step(runtime: Runtime, config: Config, prepared: Prepared) -> None:
    tokenizers, alone = prepared.tokenizers(), ProcessGroup()
    model = _first_model(config, tokenizers, False).to(runtime.device)
    updater = build_updater(model, tokenizers, config, runtime, alone)
    batches = next(
        batch_stream(training_set(config, prepared, tokenizers), config.training, alone, runtime.device, 0, 0)
    )
    updater.update(batches.micro_batches, config.training.learning_rate)


def _first_model(config: Config, tokenizers: Tokenizers, resuming: bool) -> Seq2Seq:
    torch.manual_seed(config.seed)
    model = Seq2Seq(config.model, len(tokenizers.source), len(tokenizers.target), config.training.word_dropout)
    if config.training.init_from and not resuming:
        model.load_state_dict(inherited_weights(ModelFolder(config.training.init_from), tokenizers, model.state_dict()))
    return model


def _describe(config: Config) -> str:
    model = config.model
    size = f"{model.encoder_layers}+{model.decoder_layers} layers of width {model.hidden_size}"
    if model.type == "transformer":
        return f"Transformer, {size}"
    attention = "no" if model.attention.type == "none" else f"{model.attention.type} {model.attention.score}"
    return f"{model.cell.upper()}, {size}, {attention} attention" + " with coverage" * model.attention.coverage
