"""Implements `nmt score`."""

from itertools import islice
from pathlib import Path
from typing import Annotated

from typer import Option

from nmt.cli import options
from nmt.cli.options import Format
from nmt.errors import UserError

_PAIRS_PER_CHUNK, _PAIRS_PER_CHUNK_WITH_ATTENTION = 4096, 64


def score(
    models: options.Models,
    source: Annotated[Path, options.file(help="Names the source sentences.")],
    target: Annotated[Path, options.file(help="Names their translations, line by line.")],
    output_format: Annotated[Format | None, Option("--format", help="jsonl adds each subword's score.")] = None,
    attention: Annotated[bool, Option("--attention", help="Prints jsonl, with the attention weights.")] = False,
    alignment: Annotated[bool, Option("--alignment", help="Prints jsonl, with word alignments.")] = False,
    source_lang: options.SourceLang = None,
    target_lang: options.TargetLang = None,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    plugins: options.Plugins = None,
    encoding: options.Encoding = None,
) -> None:
    """Prints the log-probability of each given pair, to filter a corpus or to rerank."""
    from nmt.cli.reading import read_rows
    from nmt.cli.rows import scored_rows
    from nmt.translator.forcing import TooLong

    needs_attention = attention or alignment
    if needs_attention and output_format == Format.text:
        raise UserError("--attention and --alignment need --format jsonl.")
    options.load_plugins(plugins)
    translator = options.load_translator(models, device, precision, (source_lang, target_lang))
    pairs, first_line = read_rows(source, [], [target], translator.direction.languages, encoding), 1
    while chunk := list(islice(pairs, _PAIRS_PER_CHUNK_WITH_ATTENTION if needs_attention else _PAIRS_PER_CHUNK)):
        sources, targets = zip(*chunk, strict=True)
        try:
            if needs_attention or output_format == Format.jsonl:
                print(*scored_rows(translator, sources, targets, attention, alignment), sep="\n")
            else:
                print(*(f"{log_prob:.6f}" for log_prob in translator.score(sources, targets)), sep="\n")
        except TooLong as error:
            raise UserError(f"{(source, target)[error.side]}, line {first_line + error.index}: {error}") from None
        first_line += len(chunk)
