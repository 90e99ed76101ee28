from itertools import islice
from pathlib import Path
from typing import Annotated

from typer import Option

from nmt.cli import options
from nmt.cli.options import Format
from nmt.errors import UserError

_PAIRS_AT_A_TIME, _MAPPED_PAIRS_AT_A_TIME = 4096, 64


def score(
    models: options.Models,
    source: Annotated[Path, Option(metavar="FILE", help="The source sentences.")],
    target: Annotated[Path, Option(metavar="FILE", help="Their translations, line by line.")],
    output_format: Annotated[
        Format | None, Option("--format", help="jsonl adds the length, and each piece with its log-probability.")
    ] = None,
    attention: Annotated[bool, Option("--attention", help="Prints jsonl, with the attention weights.")] = False,
    alignment: Annotated[bool, Option("--alignment", help="Prints jsonl, with word alignments.")] = False,
    source_lang: options.SourceLang = None,
    target_lang: options.TargetLang = None,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    plugins: options.Plugins = None,
    encoding: options.Encoding = None,
) -> None:
    """Print the log-probability of each given pair, to filter a corpus or rerank."""
    from nmt.cli.reading import read_rows
    from nmt.cli.rows import scored_rows
    from nmt.translator.forcing import TooLong

    is_mapped = attention or alignment
    if is_mapped and output_format == Format.text:
        raise UserError("--attention and --alignment need --format jsonl.")
    translator = options.load_translator(
        models, device, precision, plugins, source_lang=source_lang, target_lang=target_lang
    )
    files, languages = (source, target), (translator.source_lang, translator.target_lang)
    pairs, first_line = read_rows(source, [], [target], languages, encoding), 1
    while chunk := list(islice(pairs, _MAPPED_PAIRS_AT_A_TIME if is_mapped else _PAIRS_AT_A_TIME)):
        sources, targets = zip(*chunk, strict=True)
        try:
            if is_mapped or output_format == Format.jsonl:
                print(*scored_rows(translator, sources, targets, attention, alignment), sep="\n")
            else:
                print(*(f"{log_prob:.6f}" for log_prob in translator.score(sources, targets)), sep="\n")
        except TooLong as error:
            raise UserError(f"{files[error.side]}, line {first_line + error.index}: {error}") from None
        first_line += len(chunk)
