from itertools import islice
from pathlib import Path
from typing import Annotated

from typer import Option

from nmt.cli import options

_PAIRS_AT_A_TIME = 4096


def score(
    models: options.Models,
    source: Annotated[Path, Option(metavar="FILE", help="The source sentences.")],
    target: Annotated[Path, Option(metavar="FILE", help="Their translations, line by line.")],
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    plugins: options.Plugins = None,
    encoding: options.Encoding = None,
) -> None:
    """Print the log-probability of each given pair, to filter a corpus or rerank."""
    from nmt.text.aligned import read_aligned
    from nmt.text.files import TextFile

    translator = options.load_translator(models, device, precision, plugins)
    pairs = read_aligned([TextFile(source, encoding), TextFile(target, encoding)])
    while chunk := list(islice(pairs, _PAIRS_AT_A_TIME)):
        for log_prob in translator.score(*zip(*chunk, strict=True)):
            print(f"{log_prob:.6f}")
