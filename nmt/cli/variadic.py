"""Lets `--reference a b` mean `--reference a --reference b`."""

from typing import Any

from typer.core import TyperCommand

_TAKE_SEVERAL_FILES = ("--train", "--background", "--reference", "--hypothesis")


class VariadicCommand(TyperCommand):
    """Lets some options take several files, as a shell pattern gives them."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Repeats the option before each of its further files, and then parses the arguments as usual."""
        expanded: list[str] = []
        option = ""
        for argument in args:
            if argument.startswith("-"):
                option = argument.partition("=")[0]
            elif option in _TAKE_SEVERAL_FILES and expanded[-1] != option:
                is_config = argument.lower().endswith((".yaml", ".yml"))  # That is the PATH of `nmt init`.
                if not is_config:
                    expanded.append(option)
            expanded.append(argument)
        return super().parse_args(ctx, expanded)
