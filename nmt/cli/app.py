"""The `nmt` command, and the one place where failures become messages and exit statuses."""

import atexit
import errno
import gc
import io
import os
import signal
import sys
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

import nmt
from nmt.cli import evaluate, export, init, inspect, plot, score, serve, sweep, train, translate
from nmt.cli.variadic import VariadicCommand
from nmt.errors import RunError, UserError, is_out_of_memory

_ONLY_WITH_TRAINER = ("torch", "onnx", "matplotlib", "pooch")


def _reporting_failures(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def run(**options: Any) -> None:
        from nmt.log import discard, say, show_log

        show_log()
        try:
            command(**options)
            sys.stdout.flush()
        except BrokenPipeError:  # the reader has all it wants, as in `nmt translate | head -1`
            discard(sys.stdout)
        except (UserError, RunError, OSError) as error:
            if isinstance(error, OSError) and error.errno == errno.EBADF:
                discard(sys.stdout)
                error = UserError("standard input or output is closed. Use a file, or /dev/null, in its place.")
            say(f"error: {error}")
            raise typer.Exit(2 if isinstance(error, UserError) else 1) from None
        except ModuleNotFoundError as error:
            if error.name not in _ONLY_WITH_TRAINER:
                raise
            say(
                f"error: this needs {error.name}, and only what translating needs is installed. Install nmt-trainer, "
                "or use a model from `nmt export --format onnx`."
            )
            raise typer.Exit(2) from None
        except KeyboardInterrupt as interruption:
            say(str(interruption) or "Interrupted. No file is left half-written, so the same command can be run again.")
            raise typer.Exit(130) from None
        except Exception as error:
            if not is_out_of_memory(error):
                raise
            say("error: out of memory. Use a smaller model, beam or batch.")
            raise typer.Exit(1) from None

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
        group.command(name, cls=VariadicCommand)(_reporting_failures(command))
    return group


app = _group(
    "Train, run and score neural translation models. Start with `nmt init`.",
    {
        "init": init.init,
        "inspect": inspect.inspect,
        "train": train.train,
        "translate": translate.translate,
        "eval": evaluate.evaluate,
        "score": score.score,
        "export": export.export,
        "serve": serve.serve,
        "sweep": sweep.sweep,
    },
)
app.add_typer(
    _group(
        "Draw attention, training, or the score by length.",
        {"attention": plot.attention, "length": plot.length, "training": plot.training},
    ),
    name="plot",
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"nmt {nmt.__version__}")
        raise typer.Exit


@app.callback()
def _top_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Prints the version.")
    ] = False,
) -> None:
    pass


def _fill_closed_streams() -> None:
    """Else the next file to be opened would take a closed stream's number. Using input or output then fails."""
    for name, mode, flag in (("stdin", "r", os.O_WRONLY), ("stdout", "w", os.O_RDONLY), ("stderr", "w", os.O_WRONLY)):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, flag), mode))


def main() -> None:
    _fill_closed_streams()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Importing torch makes so many objects that searching them for garbage, then and on exit, is slow.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    app(prog_name="nmt")
