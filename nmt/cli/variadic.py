"""Lets `--reference a b` mean `--reference a --reference b`."""

from typing import Any

from typer.core import TyperCommand

_TAKE_SEVERAL_FILES = ("--train", "--reference", "--hypothesis")


class VariadicCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        expanded: list[str] = []
        option = ""
        for argument in args:
            if argument.startswith("-"):
                option = argument.partition("=")[0]
            elif option in _TAKE_SEVERAL_FILES and expanded[-1] != option:
                is_config = argument.lower().endswith((".yaml", ".yml"))  # the PATH of `nmt init`
                expanded += [] if is_config else [option]
            expanded.append(argument)
        return super().parse_args(ctx, expanded)
