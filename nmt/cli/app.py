"""Builds the `nmt` command. This is the one place where failures become messages and exit statuses."""

import atexit
import errno
import gc
import io
import os
import signal
import sys
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, NoReturn

import typer

import nmt
from nmt.cli import evaluate, export, importing, init, inspect, plot, score, serve, sweep, train, translate
from nmt.cli.variadic import VariadicCommand
from nmt.errors import RunError, UserError, is_out_of_memory

# The distribution nmt-translator lacks these packages.
_ONLY_WITH_TRAINER = ("torch", "onnx", "matplotlib", "pooch", "huggingface_hub")


def _reporting_failures(command: Callable[..., None]) -> Callable[..., None]:
    """Wraps a command, so that a foreseen failure ends it with a message and a status, and not with a traceback."""

    @wraps(command)
    def run(**options: Any) -> None:
        from nmt.log import discard, say, show_log

        def stop(message: str, status: int) -> NoReturn:
            say(message)
            raise typer.Exit(status) from None

        show_log()
        try:
            command(**options)
            sys.stdout.flush()
        except BrokenPipeError:  # The reader has all that it wants, as in `nmt translate | head -1`.
            discard(sys.stdout)
        except UserError as error:
            stop(f"error: {error}", 2)
        except (RunError, OSError) as error:
            if isinstance(error, OSError) and error.errno == errno.EBADF:
                discard(sys.stdout)
                stop("error: standard input or output is closed. Use a file, or /dev/null, in its place.", 2)
            stop(f"error: {error}", 1)
        except ModuleNotFoundError as error:
            if error.name not in _ONLY_WITH_TRAINER:
                raise
            remedy = "Install nmt-trainer, or use a model from `nmt export --format onnx`."
            stop(f"error: this needs {error.name}, and only what translating needs is installed. {remedy}", 2)
        except KeyboardInterrupt as interruption:
            advice = "Interrupted. No file is left half-written, so the same command can be run again."
            stop(str(interruption) or advice, 130)
        except Exception as error:
            if not is_out_of_memory(error):
                raise
            stop("error: out of memory. Use a smaller model, beam or batch.", 1)

    return run


def _group(description: str, commands: dict[str, Callable[..., None]]) -> typer.Typer:
    group = typer.Typer(
        help=description,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    for name, command in commands.items():
        # Without `short_help`, the list of commands would cut each description off at the end of the line.
        group.command(name, cls=VariadicCommand, short_help=command.__doc__)(_reporting_failures(command))
    return group


app = _group(
    "Trains, runs and scores neural translation models. Start with `nmt init`.",
    {
        "init": init.init,
        "inspect": inspect.inspect,
        "train": train.train,
        "translate": translate.translate,
        "eval": evaluate.evaluate,
        "score": score.score,
        "export": export.export,
        "import": importing.import_,
        "serve": serve.serve,
        "sweep": sweep.sweep,
    },
)
_PLOTS: dict[str, Callable[..., None]] = {"attention": plot.attention, "length": plot.length, "training": plot.training}
app.add_typer(_group("Draws attention, training curves, or the score by length.", _PLOTS), name="plot")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"nmt {nmt.__version__}")
        raise typer.Exit


_VERSION = typer.Option("--version", callback=_print_version, is_eager=True, help="Prints the version.")


@app.callback()
def _top_options(version: Annotated[bool, _VERSION] = False) -> None:
    """Declares the options that come before a command."""


def _fill_closed_streams() -> None:
    """Opens the null device for each closed standard stream, so that no other file takes the stream's number.

    Input and output are opened the wrong way round, so that using them still fails.
    """
    for name, mode, flag in (("stdin", "r", os.O_WRONLY), ("stdout", "w", os.O_RDONLY), ("stderr", "w", os.O_WRONLY)):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, flag), mode))


def main() -> None:
    """Prepares the process and runs the command line."""
    _fill_closed_streams()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # SIGTERM then acts as Ctrl-C does.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Importing torch makes so many objects that searching them for garbage, then and on exit, is slow.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    app(prog_name="nmt")
